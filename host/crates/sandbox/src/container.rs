//! This file holds all that the engine is ever asked to run, and the restrictions on it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bollard::errors::Error;
use bollard::models::{
    ContainerCreateBody, ContainerUpdateBody, DeviceRequest, HealthConfig, HostConfig,
    HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
};
use bollard::query_parameters::{
    AttachContainerOptions, InspectContainerOptions, KillContainerOptions,
};
use futures::{StreamExt, TryStreamExt};
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::limits::Limits;
use proctor_core::text;
use tokio_util::io::StreamReader;

use super::attempt_folder::{AttemptFolder, LABEL};
use super::engine::{self, Engine};
use super::link::Channel;
use super::protocol::{self, Message, Reclaim};
use super::{programs, tree};
use crate::limits::ENGINE_REQUEST;

/// apt needs the first five. Without KILL a timeout cannot end a process that changed user.
const CAPABILITIES: [&str; 6] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "SETUID",
    "SETGID",
    "KILL",
];

/// An attempt's containers are made from this. The agent has no say in any of it.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub image: String,
    pub runtime: Option<String>,
    pub limits: Limits,
    pub gpu: bool,
    pub environment: Vec<(String, String)>,
    /// Each host path comes with the place where it is mounted read-only.
    pub mounts: Vec<(PathBuf, String)>,
    /// This folder may hold `proxy.sock` and `gateway.sock`, for the forwarder.
    pub sockets: Option<PathBuf>,
    /// This leaves `/workspace` to the image, and the container can write nothing on the host.
    pub hides_workspace: bool,
}

/// The role says what the supervisor is to do as process 1.
pub enum Role {
    /// It serves commands. `/code`, `/data` and `/results` lead into this capsule's folder.
    Shell(Option<String>),
    /// It runs the command of one `docker run`.
    Sibling,
    /// It gives the workspace, or a part of it, to the host's user.
    Reclaim(Reclaim),
}

#[derive(Clone)]
pub struct Container {
    engine: Engine,
    id: String,
}

impl Container {
    /// This returns once the supervisor is ready. The container goes when its channel is dropped.
    pub async fn start(
        engine: &Engine,
        folder: &Arc<AttemptFolder>,
        spec: &Spec,
        role: Role,
    ) -> Result<(Self, Channel), Failure> {
        let abort = |error| Stop::Abort(format!("{error:#}"));
        let programs = programs::install().map_err(abort)?;
        folder
            .expect_containers(engine, &spec.image)
            .map_err(abort)?;
        let body = configuration(folder.name(), &folder.workspace(), spec, role, &programs);
        // The start has a task of its own, so that no container appears after a cancelled attempt's
        // cleanup.
        let started = folder.track(Self::create_and_start(engine.clone(), body));
        let (container, mut channel) = started.await.map_err(|error| abort(error.into()))??;

        let greeting = tokio::time::timeout(ENGINE_REQUEST, channel.receiver.next()).await;
        match greeting.ok().flatten().map(|frame| frame.message) {
            // gVisor has no filter to show, as it answers system calls itself.
            Some(Message::Ready(is_filtered)) if is_filtered || engine.has_seccomp().await? => {
                Ok((container, channel))
            }
            Some(Message::Ready(_)) => Err(Stop::Abort(
                "the Docker engine runs containers without seccomp: give it back its default profile".into(),
            ))?,
            Some(Message::Failed(reason)) => Err(Stop::Abort(format!(
                "the image {} cannot be used: {}",
                spec.image,
                text::one_line(&reason, 400)
            )))?,
            _ => {
                engine.probe().await?;
                Err(Fault::EngineDown(
                    "the container ended as it started: run `proctor doctor`".into(),
                ))?
            }
        }
    }

    async fn create_and_start(
        engine: Engine,
        body: ContainerCreateBody,
    ) -> Result<(Self, Channel), Failure> {
        let (docker, image) = (engine.docker(), body.image.clone().unwrap_or_default());
        let failure = |error: Error| -> Failure {
            let reason = engine::reason(&error);
            let message = format!("the Docker engine cannot start a container: {reason}");
            match engine::status(&error) {
                None => engine.down(&error).into(),
                Some(400) => Stop::Abort(message).into(),
                Some(404) if reason.contains("image") => Fault::ImageUnavailable(format!(
                    "the Docker engine has no image {image}: pull or build it"
                ))
                .into(),
                Some(_) => Fault::EngineDown(message).into(),
            }
        };
        let created = docker.create_container(None, body).await.map_err(failure)?;
        if let Some(warning) = created.warnings.iter().find(|w| w.contains("discarded")) {
            Err(Stop::Abort(format!(
                "the Docker engine cannot enforce a limit: {warning}"
            )))?;
        }
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            ..Default::default()
        };
        let attached = docker.attach_container(&created.id, Some(options));
        let attached = attached.await.map_err(failure)?;
        let started = docker.start_container(&created.id, None);
        started.await.map_err(failure)?;

        let output = (attached.output)
            .map_ok(|chunk| chunk.into_bytes())
            .map_err(io::Error::other);
        let channel = Channel::new(StreamReader::new(output), attached.input);
        let id = created.id;
        Ok((Self { engine, id }, channel))
    }

    /// This returns once no process of the container lives. The engine then removes it.
    pub async fn kill(&self) {
        let (docker, signal) = (self.engine.docker(), "KILL".into());
        let options = KillContainerOptions { signal };
        if let Err(error) = docker.kill_container(&self.id, Some(options)).await
            && !matches!(engine::status(&error), Some(404 | 409))
        {
            tracing::debug!("cannot kill the container {:.12}: {error}", self.id);
            // It was ending by itself, or the engine is down and this fails as well.
            let _ = docker.wait_container(&self.id, None).next().await;
        }
    }

    pub async fn set_limits(&self, limits: &Limits) -> Result<(), String> {
        let update = self
            .engine
            .docker()
            .update_container(&self.id, resources(limits));
        update.await.map_err(|error| engine::reason(&error))
    }

    /// This counts the bytes written outside the workspace. It is None if they cannot be counted.
    pub async fn layer_bytes(&self) -> Option<u64> {
        let inspect = |size| {
            let options = Some(InspectContainerOptions { size });
            self.engine.docker().inspect_container(&self.id, options)
        };
        // An error means that the container is gone, or the engine is. Neither is a full disk.
        let Ok(container) = inspect(false).await else {
            return Some(0);
        };
        // With some storage drivers the engine counts by comparing the whole image, which is slow.
        let layer = container
            .graph_driver
            .and_then(|mut driver| driver.data.remove("UpperDir"));
        match layer.map(PathBuf::from).filter(|layer| layer.is_dir()) {
            Some(layer) if rustix::process::geteuid().is_root() => {
                Some(tree::measure(layer).await?.bytes)
            }
            _ => match inspect(true).await {
                Ok(container) => container.size_rw?.try_into().ok(),
                Err(_) => Some(0),
            },
        }
    }

    /// The result says whether the engine did it.
    pub async fn set_paused(&self, is_paused: bool) -> bool {
        let docker = self.engine.docker();
        let result = match is_paused {
            true => docker.pause_container(&self.id).await,
            false => docker.unpause_container(&self.id).await,
        };
        // A container that has ended is as still as a paused one.
        if let Err(error) = result
            && !matches!(engine::status(&error), Some(404 | 409))
        {
            tracing::warn!("cannot pause or resume a container: {error}");
            return false;
        }
        true
    }
}

fn resources(limits: &Limits) -> ContainerUpdateBody {
    let memory = i64::try_from(limits.memory_bytes).unwrap_or(i64::MAX);
    ContainerUpdateBody {
        memory: Some(memory),
        // This limit is for memory and swap together, so there is no swap.
        memory_swap: Some(memory),
        // The engine takes no less than a hundredth of a CPU, and reads zero as no limit.
        nano_cpus: Some((limits.cpus.max(0.01) * 1e9).round() as i64),
        pids_limit: Some(limits.processes.max(1).into()),
        ..Default::default()
    }
}

fn configuration(
    label: &str,
    workspace: &Path,
    spec: &Spec,
    role: Role,
    programs: &Path,
) -> ContainerCreateBody {
    let bind = |source: &Path, target: &str, read_only| Mount {
        typ: Some(MountType::BIND),
        source: Some(source.to_string_lossy().into_owned()),
        target: Some(target.into()),
        read_only: Some(read_only),
        ..Default::default()
    };
    let mut mounts = vec![bind(programs, protocol::PROGRAMS, true)];
    mounts.extend((spec.mounts.iter()).map(|(source, target)| bind(source, target, true)));
    mounts.extend((spec.sockets.iter()).map(|folder| bind(folder, protocol::SOCKETS, true)));

    let mut entrypoint = vec![format!("{}/{}", protocol::PROGRAMS, protocol::SUPERVISOR)];
    let mut workspace_target = protocol::WORKSPACE;
    match role {
        Role::Shell(capsule) => {
            entrypoint.extend(["shell".into(), spec.limits.processes.to_string()]);
            entrypoint.extend(capsule);
        }
        Role::Sibling => {
            entrypoint.push("sibling".into());
            workspace_target = protocol::SIBLING_WORKSPACE;
            mounts.retain(|mount| mount.target.as_deref() != Some(protocol::BROKER));
        }
        Role::Reclaim(what) => entrypoint.push(what.role().into()),
    }
    mounts.push(match spec.hides_workspace {
        true => bind(workspace, protocol::HIDDEN_WORKSPACE, true),
        false => bind(workspace, workspace_target, false),
    });

    let variables = spec.environment.iter();
    let mut environment: Vec<_> = variables.map(|(k, v)| format!("{k}={v}")).collect();
    if !spec.gpu {
        // An image can ask for every GPU by this variable, where NVIDIA's runtime is the default.
        environment.push("NVIDIA_VISIBLE_DEVICES=void".into());
    }
    let gpu = DeviceRequest {
        count: Some(-1),
        capabilities: Some(vec![vec!["gpu".into()]]),
        ..Default::default()
    };
    let resources = resources(&spec.limits);

    ContainerCreateBody {
        image: Some(spec.image.clone()),
        entrypoint: Some(entrypoint),
        env: Some(environment),
        user: Some("0:0".into()),
        working_dir: Some("/".into()),
        hostname: Some("sandbox".into()),
        labels: Some(HashMap::from([(LABEL.into(), label.into())])),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..Default::default()
        }),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        open_stdin: Some(true),
        // The supervisor ends with its input, so with `auto_remove` a killed host leaves nothing.
        stdin_once: Some(true),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            network_mode: Some("none".into()),
            ipc_mode: Some("private".into()),
            cap_drop: Some(vec!["ALL".into()]),
            cap_add: Some(CAPABILITIES.map(String::from).into()),
            security_opt: Some(vec!["no-new-privileges".into()]),
            // A log would copy all that the container prints to the host's disk.
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            memory: resources.memory,
            memory_swap: resources.memory_swap,
            // It counts as memory. PyTorch's data loaders need more than the engine's 64 MiB.
            shm_size: resources.memory.map(|memory| memory / 2),
            nano_cpus: resources.nano_cpus,
            pids_limit: resources.pids_limit,
            ulimits: Some(vec![ResourcesUlimits {
                name: Some("core".into()),
                soft: Some(0),
                hard: Some(0),
            }]),
            device_requests: spec.gpu.then(|| vec![gpu]),
            runtime: spec.runtime.clone(),
            mounts: Some(mounts),
            ..Default::default()
        }),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gpu_task_asks_for_a_device() {
        let body = |gpu| {
            let spec = Spec {
                gpu,
                ..Spec::default()
            };
            configuration(
                "label",
                Path::new("/w"),
                &spec,
                Role::Sibling,
                Path::new("/p"),
            )
        };
        let requests = |gpu| serde_json::json!(body(gpu).host_config.unwrap().device_requests);
        assert_eq!(
            requests(true),
            serde_json::json!([{"Count": -1, "Capabilities": [["gpu"]]}])
        );
        assert!(requests(false).is_null());
        assert_eq!(body(false).env.unwrap(), ["NVIDIA_VISIBLE_DEVICES=void"]);
    }
}
