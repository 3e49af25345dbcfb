//! An engine says this of itself. It chooses words and settings, and never proves that a limit holds.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::discovery::is_installed;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct EngineInfo {
    #[serde(skip)]
    pub is_podman: bool,
    pub server_version: String,
    #[serde(rename = "NCPU")]
    pub cpus: u64,
    #[serde(rename = "MemTotal")]
    pub memory_bytes: u64,
    pub cgroup_version: String,
    pub swap_limit: bool,
    pub driver: String,
    pub(super) driver_status: Option<Vec<Vec<String>>>,
    pub(super) docker_root_dir: PathBuf,
    pub(super) security_options: Option<Vec<String>>,
    pub(super) runtimes: Option<HashMap<String, IgnoredAny>>,
}

impl EngineInfo {
    pub fn name(&self) -> &'static str {
        match (self.is_podman, self.has("rootless")) {
            (true, true) => "rootless Podman",
            (true, false) => "Podman",
            (false, true) => "rootless Docker",
            (false, false) => "Docker",
        }
    }

    /// This says whether a security option is on: `rootless`, `userns`, `selinux` and so on.
    pub fn has(&self, name: &str) -> bool {
        let mut options = self.security_options.iter().flatten();
        options.any(|option| {
            let first = option.split(',').next().unwrap_or_default();
            first.strip_prefix("name=") == Some(name) && !option.contains("unconfined")
        })
    }

    /// Containers' own files are in these. With containerd's image store, they are under its root.
    pub(super) fn storage_folders(&self) -> Vec<PathBuf> {
        let mut status = self.driver_status.iter().flatten().flatten();
        let uses_containerd = status.any(|word| word.starts_with("io.containerd.snapshotter"));
        let containerd = (uses_containerd && !self.has("rootless")).then(containerd_root);
        Vec::from_iter([self.docker_root_dir.clone()].into_iter().chain(containerd))
    }

    /// Podman reaches a GPU only through a CDI specification. Docker has hooks and a runtime too.
    pub(super) fn has_nvidia_toolkit(&self) -> bool {
        let has_runtime = (self.runtimes.iter()).any(|runtimes| runtimes.contains_key("nvidia"));
        let hooks = ["nvidia-container-runtime-hook", "nvidia-cdi-hook"];
        let folders = ["/etc/cdi", "/var/run/cdi"].map(Path::new);
        let mut files = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        match self.is_podman {
            true => files.any(|file| file.file_name().to_string_lossy().contains("nvidia")),
            false => has_runtime || hooks.into_iter().any(is_installed),
        }
    }
}

fn containerd_root() -> PathBuf {
    let settings = fs::read_to_string("/etc/containerd/config.toml").unwrap_or_default();
    let settings: toml::Table = settings.parse().unwrap_or_default();
    let root = settings.get("root").and_then(toml::Value::as_str);
    root.unwrap_or("/var/lib/containerd").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn containerds_image_store_is_watched_beside_the_engines_own_folder() {
        let folders = |kind: &str| {
            let info =
                serde_json::json!({"DockerRootDir": "/d", "DriverStatus": [["driver-type", kind]]});
            EngineInfo::deserialize(info).unwrap().storage_folders()
        };
        assert_eq!(folders("other"), [Path::new("/d")]);
        let both = [PathBuf::from("/d"), containerd_root()];
        assert_eq!(folders("io.containerd.snapshotter.v1"), both);
    }
}
