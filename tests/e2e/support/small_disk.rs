//! A small filesystem of a test's own.

use std::path::PathBuf;
use std::process::Command;

pub struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Only root can mount one, so mark the test `without_root`.
    #[track_caller]
    pub fn mount(path: PathBuf, size: &str) -> Self {
        let is_root = rustix::process::geteuid().is_root();
        assert!(is_root, "only root can mount a small disk");
        std::fs::create_dir_all(&path).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", &format!("size={size}"), "tmpfs"]);
        assert!(mount.arg(&path).status().unwrap().success());
        Self(path)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
