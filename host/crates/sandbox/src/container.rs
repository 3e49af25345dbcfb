//! A container is started, checked, frozen and killed through the engine.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, ContainerUpdateBody};
use bollard::query_parameters::{
    AttachContainerOptions, InspectContainerOptions, KillContainerOptions,
};
use futures::{StreamExt, TryStreamExt};
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::limits::{Limit, Limits};
use proctor_core::text;
use tokio_util::io::StreamReader;

use super::attempt_folder::AttemptFolder;
use super::configuration::{Configuration, resources};
use super::engine::{self, Engine};
use super::engine_info::EngineInfo;
use super::link::Channel;
use super::protocol::{Bounds, Message, Readings};
use super::spec::{Role, Spec};
use super::{cgroup, programs, read_back, tree};
use crate::limits::{ENGINE_REQUEST, FREEZE_TRIES};

#[derive(Clone)]
pub struct Container {
    engine: Engine,
    id: String,
}

impl Container {
    /// This returns once the supervisor has read its limits back. The container goes when its
    /// channel is dropped. The spec's volumes must be resolved, with nothing running to change them.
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
        let configuration = Configuration {
            engine: engine.info().await?,
            waived: engine.waived(),
            label: folder.name(),
            workspace: &folder.workspace(),
            programs: &programs,
            spec,
            role,
        };
        let body = configuration.body();
        // The start has a task of its own, so that no container appears after a cancelled attempt's
        // cleanup.
        let started = folder.track(Self::create_and_start(engine.clone(), body));
        let (container, mut channel) = started.await.map_err(|error| abort(error.into()))??;

        let greeting = tokio::time::timeout(ENGINE_REQUEST, channel.receiver.next()).await;
        match greeting.ok().flatten().map(|frame| frame.message) {
            Some(Message::Ready(readings)) => {
                // Nothing of the agent's runs in a container that reclaims.
                if !matches!(role, Role::Reclaim(_)) {
                    container.check(&readings, spec).await?;
                }
                Ok((container, channel))
            }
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

    async fn check(&self, readings: &Readings, spec: &Spec) -> Result<(), Stop> {
        let info = self.engine.info().await?;
        let mut unheld = self.exceeded(&readings.bounds, spec).await;
        // gVisor has no filter to show, as it answers system calls itself.
        let is_filtered = readings.is_filtered || (spec.runtime.is_some() && info.has("seccomp"));
        for (limit, is_held, why) in [
            (Limit::Seccomp, is_filtered, "no system call is filtered"),
            (
                Limit::Signals,
                readings.can_signal,
                "a command could not be killed",
            ),
        ] {
            if !is_held && !self.engine.waived().contains(&limit) {
                unheld.push((limit, why.into()));
            }
        }
        match unheld.is_empty() {
            true => Ok(()),
            false => Err(Stop::Abort(read_back::refusal(info, &unheld))),
        }
    }

    /// This lists the spec's limits that the container's own bounds do not keep, and are not waived.
    pub async fn exceeded(&self, seen: &Bounds, spec: &Spec) -> Vec<(Limit, String)> {
        let mut unheld = read_back::exceeded(seen, &spec.limits);
        // A runtime with a kernel of its own hides the host's cgroups, so they are read out here.
        if !unheld.is_empty()
            && spec.runtime.is_some()
            && let Ok(container) = self.engine.docker().inspect_container(&self.id, None).await
            && let Some(pid) = container.state.and_then(|state| state.pid)
        {
            unheld = read_back::exceeded(&cgroup::bounds(&format!("/proc/{pid}")), &spec.limits);
        }
        unheld.retain(|(limit, _)| !self.engine.waived().contains(limit));
        unheld
    }

    async fn create_and_start(
        engine: Engine,
        body: ContainerCreateBody,
    ) -> Result<(Self, Channel), Failure> {
        let (docker, image) = (engine.docker(), body.image.clone().unwrap_or_default());
        let info = engine.info().await?;
        let failure = |error| failed_start(&engine, info, &image, &error);
        let created = docker.create_container(None, body).await.map_err(failure)?;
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
        let change = resources(limits, self.engine.waived(), self.engine.is_podman());
        if change == ContainerUpdateBody::default() {
            return Ok(());
        }
        let update = self.engine.docker().update_container(&self.id, change);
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
            true => self.freeze().await,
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

    /// On cgroup v1 a process must run to be frozen, and on a busy machine runc gives up too soon.
    async fn freeze(&self) -> Result<(), Error> {
        let pause = || self.engine.docker().pause_container(&self.id);
        for _ in 1..FREEZE_TRIES {
            match pause().await {
                Err(error) if engine::reason(&error).contains("unable to freeze") => {}
                done => return done,
            }
        }
        pause().await
    }
}

fn failed_start(engine: &Engine, info: &EngineInfo, image: &str, error: &Error) -> Failure {
    let (name, reason) = (engine.name(), engine::reason(error));
    let message = format!("{name} cannot start a container: {reason}");
    match (engine::status(error), read_back::named_in(&reason)) {
        (None, _) => engine.down(error).into(),
        (Some(404), _) if reason.contains("image") => {
            Fault::ImageUnavailable(format!("{name} has no image {image}: pull or build it")).into()
        }
        (_, Some(limit)) => Stop::Abort(read_back::refusal(info, &[(limit, reason)])).into(),
        (Some(400), _) => Stop::Abort(message).into(),
        _ => Fault::EngineDown(message).into(),
    }
}
