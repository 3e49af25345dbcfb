//! This file holds all that the engine is ever asked to run, and the restrictions on it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bollard::models::{
    ContainerCreateBody, ContainerUpdateBody, DeviceRequest, HealthConfig, HostConfig,
    HostConfigLogConfig, Mount, MountType, ResourcesUlimits,
};
use proctor_core::limits::{LEAST_CPUS, Limit, Limits};

use super::attempt_folder::LABEL;
use super::engine_info::EngineInfo;
use super::protocol::{self, BROKER, HIDDEN_WORKSPACE, HOSTNAME, PROGRAMS, SOCKETS, WORKSPACE};
use super::spec::{Role, Spec};

/// apt needs the first five. Without KILL a timeout cannot end a process that changed user.
const CAPABILITIES: [&str; 6] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "SETUID",
    "SETGID",
    "KILL",
];

const CPU_PERIOD_MICROSECONDS: i64 = 100_000;

pub struct Configuration<'a> {
    pub engine: &'a EngineInfo,
    pub waived: &'a BTreeSet<Limit>,
    pub label: &'a str,
    pub workspace: &'a Path,
    pub programs: &'a Path,
    /// Its volumes have been resolved.
    pub spec: &'a Spec,
    pub role: Role,
}

struct Bind {
    source: PathBuf,
    target: String,
    is_read_only: bool,
    /// SELinux must let containers use it. A volume has its label from the workspace.
    needs_label: bool,
}

pub fn resources(
    limits: &Limits,
    waived: &BTreeSet<Limit>,
    is_podman: bool,
) -> ContainerUpdateBody {
    let has = |limit| !waived.contains(&limit);
    let memory = has(Limit::Memory).then(|| limits.memory_bytes.try_into().unwrap_or(i64::MAX));
    // The engine reads zero as no limit.
    let cpus = has(Limit::Cpus).then(|| limits.cpus.max(LEAST_CPUS));
    // Podman ignores a change to NanoCpus.
    let (nano_cpus, quota) = if is_podman {
        (None, cpus)
    } else {
        (cpus, None)
    };
    ContainerUpdateBody {
        memory,
        // This limit is for memory and swap together, so there is no swap.
        memory_swap: memory,
        nano_cpus: nano_cpus.map(|cpus| (cpus * 1e9).round() as i64),
        cpu_period: quota.map(|_| CPU_PERIOD_MICROSECONDS),
        cpu_quota: quota.map(|cpus| (cpus * CPU_PERIOD_MICROSECONDS as f64).round() as i64),
        pids_limit: has(Limit::Processes).then(|| limits.processes.max(1).into()),
        ..Default::default()
    }
}

impl Configuration<'_> {
    pub fn body(&self) -> ContainerCreateBody {
        ContainerCreateBody {
            image: Some(self.spec.image.clone()),
            entrypoint: Some(self.entrypoint()),
            env: Some(self.environment()),
            user: Some("0:0".into()),
            working_dir: Some("/".into()),
            hostname: Some(HOSTNAME.into()),
            // Docker takes a third of a container's time to set up even the network `none`. Without
            // that, the container still has its own loopback, and the supervisor writes /etc/hosts.
            network_disabled: Some(true),
            labels: Some(HashMap::from([(LABEL.into(), self.label.into())])),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            open_stdin: Some(true),
            // The supervisor ends with its input, so with `auto_remove` a killed host leaves nothing.
            stdin_once: Some(true),
            host_config: Some(self.restrictions()),
            ..Default::default()
        }
    }

    fn restrictions(&self) -> HostConfig {
        let resources = resources(&self.spec.limits, self.waived, self.engine.is_podman);
        // With that option crun stacks two AppArmor profiles, which deny every signal between them.
        // The supervisor forgoes new privileges by itself.
        let stacks_profiles = self.engine.is_podman && self.engine.has("apparmor");
        HostConfig {
            auto_remove: Some(true),
            network_mode: Some("none".into()),
            ipc_mode: Some("private".into()),
            cap_drop: Some(vec!["ALL".into()]),
            cap_add: Some(CAPABILITIES.map(String::from).into()),
            security_opt: (!stacks_profiles).then(|| vec!["no-new-privileges".into()]),
            // A log would copy all that the container prints to the host's disk.
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            memory: resources.memory,
            memory_swap: resources.memory_swap,
            // It counts as memory. PyTorch's data loaders need more than the engine's 64 MiB.
            shm_size: i64::try_from(self.spec.limits.memory_bytes / 2).ok(),
            nano_cpus: resources.nano_cpus,
            cpu_period: resources.cpu_period,
            cpu_quota: resources.cpu_quota,
            pids_limit: resources.pids_limit,
            ulimits: Some(vec![ResourcesUlimits {
                name: Some("core".into()),
                soft: Some(0),
                hard: Some(0),
            }]),
            device_requests: self.spec.gpu.then(|| vec![self.gpu()]),
            runtime: self.spec.runtime.clone(),
            ..self.mounts()
        }
    }

    fn entrypoint(&self) -> Vec<String> {
        let supervisor = format!("{PROGRAMS}/{}", protocol::SUPERVISOR);
        match self.role {
            Role::Shell => vec![
                supervisor,
                "shell".into(),
                self.spec.limits.processes.to_string(),
            ],
            Role::Sibling => vec![supervisor, "sibling".into()],
            Role::Reclaim(what) => vec![supervisor, what.role().into()],
        }
    }

    fn environment(&self) -> Vec<String> {
        let variables = self.spec.environment.iter();
        let mut environment: Vec<_> = variables.map(|(k, v)| format!("{k}={v}")).collect();
        let threads = self.spec.limits.cpus.ceil().max(1.0);
        environment.push(format!("{}={threads}", protocol::THREADS));
        if !self.spec.gpu {
            // An image can ask for every GPU by this variable, where NVIDIA's runtime is the default.
            environment.push("NVIDIA_VISIBLE_DEVICES=void".into());
        }
        environment
    }

    fn gpu(&self) -> DeviceRequest {
        match self.engine.is_podman {
            true => DeviceRequest {
                driver: Some("cdi".into()),
                device_ids: Some(vec!["nvidia.com/gpu=all".into()]),
                ..Default::default()
            },
            false => DeviceRequest {
                count: Some(-1),
                capabilities: Some(vec![vec!["gpu".into()]]),
                ..Default::default()
            },
        }
    }

    fn binds(&self) -> Vec<Bind> {
        let (spec, is_sibling) = (self.spec, self.role == Role::Sibling);
        let own = |source: &Path, target: &str, is_read_only| Bind {
            source: source.into(),
            target: target.into(),
            is_read_only,
            needs_label: true,
        };
        let mut binds = vec![own(self.programs, PROGRAMS, true)];
        let mounts = spec.mounts.iter();
        let mounts = mounts.filter(|(_, target)| !(is_sibling && target == BROKER));
        binds.extend(mounts.map(|(source, target)| own(source, target, true)));
        binds.extend(spec.sockets.iter().map(|folder| own(folder, SOCKETS, true)));
        if spec.hides_workspace {
            binds.push(own(self.workspace, HIDDEN_WORKSPACE, true));
        } else if !is_sibling && !spec.volumes.iter().any(|volume| volume.target == WORKSPACE) {
            binds.push(own(self.workspace, WORKSPACE, false));
        }
        binds.extend(spec.volumes.iter().map(|volume| Bind {
            source: self.workspace.join(&volume.source).components().collect(),
            target: volume.target.clone(),
            is_read_only: volume.is_read_only,
            needs_label: !is_sibling && volume.target == WORKSPACE,
        }));
        binds
    }

    /// Only `Binds` can label. And Podman joins `Mounts` with commas, which a name could exploit.
    fn mounts(&self) -> HostConfig {
        let (binds, has_selinux) = (self.binds().into_iter(), self.engine.has("selinux"));
        match has_selinux || self.engine.is_podman {
            true => HostConfig {
                binds: Some(binds.map(|bind| bind.to_text(has_selinux)).collect()),
                ..Default::default()
            },
            false => HostConfig {
                mounts: Some(binds.map(Mount::from).collect()),
                ..Default::default()
            },
        }
    }
}

impl Bind {
    fn to_text(&self, has_selinux: bool) -> String {
        let mode = if self.is_read_only { "ro" } else { "rw" };
        let label = if has_selinux && self.needs_label {
            ",z"
        } else {
            ""
        };
        format!("{}:{}:{mode}{label}", self.source.display(), self.target)
    }
}

impl From<Bind> for Mount {
    fn from(bind: Bind) -> Self {
        Self {
            typ: Some(MountType::BIND),
            source: Some(bind.source.to_string_lossy().into_owned()),
            target: Some(bind.target),
            read_only: Some(bind.is_read_only),
            ..Default::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::volume::Volume;
    use super::*;

    fn body(engine: &EngineInfo, spec: &Spec) -> ContainerCreateBody {
        let configuration = Configuration {
            engine,
            waived: &BTreeSet::new(),
            label: "label",
            workspace: Path::new("/w"),
            programs: Path::new("/p"),
            spec,
            role: Role::Shell,
        };
        configuration.body()
    }

    #[test]
    fn only_a_gpu_task_asks_for_a_device() {
        let body = |gpu| {
            let spec = Spec {
                gpu,
                ..Spec::default()
            };
            body(&EngineInfo::default(), &spec)
        };
        let requests = |gpu| serde_json::json!(body(gpu).host_config.unwrap().device_requests);
        assert_eq!(
            requests(true),
            serde_json::json!([{"Count": -1, "Capabilities": [["gpu"]]}])
        );
        assert!(requests(false).is_null());
        let variables = ["PROCTOR_THREADS=2", "NVIDIA_VISIBLE_DEVICES=void"];
        assert_eq!(body(false).env.unwrap(), variables);
    }

    #[test]
    fn mounts_are_labelled_for_selinux() {
        let engine = EngineInfo {
            security_options: Some(vec!["name=selinux".into()]),
            ..EngineInfo::default()
        };
        let spec = Spec {
            volumes: vec![Volume::new("c/data", "/data")],
            ..Spec::default()
        };
        assert_eq!(
            body(&engine, &spec).host_config.unwrap().binds.unwrap(),
            [
                "/p:/.proctor:ro,z",
                "/w:/workspace:rw,z",
                "/w/c/data:/data:rw"
            ]
        );
    }
}
