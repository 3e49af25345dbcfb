//! A volume is a part of the workspace that is mounted in a container.
//!
//! The engine follows symlinks in both of a mount's paths, as root. So it is given only paths that
//! have none, and the attempt stands still from the moment that they are resolved until they are
//! mounted.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use proctor_core::failure::CallError;
use proctor_core::text;

use super::protocol::{PROGRAMS, SOCKETS, WORKSPACE};
use super::symlinks;

/// These folders of a capsule are also at the root of the container.
pub const CAPSULE_FOLDERS: [&str; 3] = ["code", "data", "results"];
/// The engine and Proctor mount these, and no volume may be in one or above one.
const RESERVED: [&str; 8] = [
    "/proc",
    "/sys",
    "/dev",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
    PROGRAMS,
    SOCKETS,
];
/// NVIDIA's toolkit reads and writes these folders of a container as the host's root.
const DRIVER_FOLDERS: [&str; 8] = [
    "/bin", "/etc", "/lib", "/lib64", "/run", "/sbin", "/usr", "/var",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// This is relative to the workspace, once it is in a `Spec`.
    pub source: String,
    pub target: String,
    pub is_read_only: bool,
    /// Otherwise a missing source is made, as a folder.
    pub must_exist: bool,
}

impl Volume {
    pub fn new(source: impl Into<String>, target: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            target: target.into(),
            ..Self::default()
        }
    }
}

/// A resolved volume's source has no symlink in it, and neither has its target within another's.
pub struct Resolved {
    pub volume: Volume,
    /// These are the source's device and inode.
    pub identity: (u64, u64),
    pub is_folder: bool,
}

pub struct Refusal {
    pub error: CallError,
    /// The host's user may not enter this path in the workspace, until it is reclaimed.
    pub closed: Option<String>,
}

pub struct Resolver {
    workspace: Dir,
    capsule: Option<String>,
}

impl Resolver {
    pub fn new(workspace: &Path, capsule: Option<&str>) -> io::Result<Self> {
        Ok(Self {
            workspace: Dir::open_ambient_dir(workspace, ambient_authority())?,
            capsule: capsule.map(String::from),
        })
    }

    /// This lists the capsule's folders that can be mounted at the root. One may be a symlink.
    pub fn capsule_volumes(&self) -> Vec<Volume> {
        let volume = |name| {
            let source = format!("{}/{name}", self.capsule.as_ref()?);
            let volume = Volume::new(source, format!("/{name}"));
            Some(self.resolve_source(&volume).ok()?.volume)
        };
        CAPSULE_FOLDERS.into_iter().filter_map(volume).collect()
    }

    /// No target may lead through a symlink of the image's.
    pub fn resolve(&self, volumes: &[Volume]) -> Result<Vec<Resolved>, Refusal> {
        let mut resolved = Vec::new();
        for volume in volumes {
            resolved.push(self.resolve_source(volume)?);
        }
        resolved.sort_by(|a, b| Path::new(&a.volume.target).cmp(b.volume.target.as_ref()));
        for (index, inner) in resolved.iter().enumerate() {
            let mut outer_ones = resolved[..index].iter().rev();
            let nearest = outer_ones.find_map(|outer| {
                let rest = Path::new(&inner.volume.target).strip_prefix(&outer.volume.target);
                Some((outer, rest.ok()?))
            });
            if let Some((outer, rest)) = nearest {
                self.check_mount_point(inner, outer, rest)?;
            }
        }
        Ok(resolved)
    }

    fn resolve_source(&self, volume: &Volume) -> Result<Resolved, Refusal> {
        let path = Path::new(WORKSPACE).join(&volume.source);
        let real = symlinks::follow(&path, |path| self.read_link(path));
        let real =
            real.ok_or_else(|| refuse(volume, "its source has too many names or symlinks"))?;
        let outside = |_| {
            refuse(
                volume,
                "its source is a symlink that leads outside the workspace",
            )
        };
        let source = real.strip_prefix(WORKSPACE).map_err(outside)?;
        // Podman joins a mount's paths and options with colons.
        let source =
            (source.to_str()).filter(|name| !name.contains(':') && !volume.target.contains(':'));
        let source = source.ok_or_else(|| refuse(volume, "a path has a colon, or is not UTF-8"))?;

        let failed = |error| unreachable(volume, source, &error);
        let mut found = self.inspect(source.as_ref()).map_err(failed)?;
        if found.is_none() && !volume.must_exist {
            self.workspace.create_dir_all(source).map_err(failed)?;
            found = self.inspect(source.as_ref()).map_err(failed)?;
        }
        let file = found.ok_or_else(|| refuse(volume, "its source does not exist"))?;
        if !file.is_dir() && !file.is_file() {
            return Err(refuse(
                volume,
                "its source is not a folder or a regular file",
            ));
        }
        Ok(Resolved {
            volume: Volume {
                source: source.into(),
                ..volume.clone()
            },
            identity: (file.dev(), file.ino()),
            is_folder: file.is_dir(),
        })
    }

    /// This reads a path as the attempt's shell sees it.
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        if let Ok(inside) = path.strip_prefix(WORKSPACE) {
            return self.workspace.read_link_contents(inside).ok();
        }
        let name = path.strip_prefix("/").ok()?.to_str()?;
        let capsule = Path::new(WORKSPACE).join(self.capsule.as_ref()?);
        CAPSULE_FOLDERS.contains(&name).then(|| capsule.join(name))
    }

    /// The engine makes the mount point inside the outer volume, if it is missing.
    fn check_mount_point(
        &self,
        inner: &Resolved,
        outer: &Resolved,
        rest: &Path,
    ) -> Result<(), Refusal> {
        if rest.as_os_str().is_empty() {
            return Err(refuse(&inner.volume, "two volumes have that target"));
        }
        let point = Path::new(&outer.volume.source).join(rest);
        let failed = |error| unreachable(&inner.volume, &point.to_string_lossy(), &error);
        let reason = match self.inspect(&point).map_err(failed)? {
            None if outer.volume.is_read_only => "it does not exist, and is in a read-only volume",
            Some(file) if inner.is_folder && !file.is_dir() => {
                "it is not a folder, and its source is"
            }
            Some(file) if !inner.is_folder && !file.is_file() => {
                "it is not a file, and its source is"
            }
            _ => return Ok(()),
        };
        Err(refuse(&inner.volume, reason))
    }

    /// The result is None if the path is missing. A symlink anywhere in it is an error.
    fn inspect(&self, path: &Path) -> io::Result<Option<Metadata>> {
        let (mut step, mut file) = (PathBuf::new(), self.workspace.dir_metadata()?);
        for name in path {
            step.push(name);
            file = match self.workspace.symlink_metadata(&step) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                file => file?,
            };
            if file.is_symlink() {
                return Err(io::Error::other("it is a symlink, or lies beyond one"));
            }
        }
        Ok(Some(file))
    }
}

/// A volume's place in a sibling must leave the container's own mounts alone, and its spec's.
pub fn check_target(
    target: &str,
    has_gpu: bool,
    mounts: &[(PathBuf, String)],
) -> Result<(), CallError> {
    let path = Path::new(target);
    let overlaps = |own: &&str| path.starts_with(own) || Path::new(own).starts_with(path);
    let is_taken = RESERVED.iter().any(overlaps)
        || mounts.iter().any(|(_, own)| overlaps(&own.as_str()))
        || (has_gpu && DRIVER_FOLDERS.iter().any(overlaps));
    if is_taken || !path.is_absolute() {
        return Err(CallError::Invalid(format!(
            "nothing can be mounted at {}. Choose another absolute path, such as /data.",
            text::one_line(target, 200)
        )));
    }
    Ok(())
}

fn refuse(volume: &Volume, reason: &str) -> Refusal {
    let target = text::one_line(&volume.target, 200);
    Refusal {
        error: CallError::Invalid(format!("cannot mount {target}: {reason}")),
        closed: None,
    }
}

fn unreachable(volume: &Volume, path: &str, error: &io::Error) -> Refusal {
    let reason = format!("{WORKSPACE}/{}: {error}", text::one_line(path, 200));
    Refusal {
        closed: (error.raw_os_error() == Some(libc::EACCES)).then(|| path.into()),
        ..refuse(volume, &reason)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn resolve(volumes: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let workspace = tempfile::tempdir().unwrap();
        fs::create_dir_all(workspace.path().join("c/data")).unwrap();
        for (name, target) in [
            ("c/relative", "./data"),
            ("absolute", "/workspace/c/relative"),
            ("mounted", "/data/new"),
            ("outside", "/etc"),
            ("climbs", "c/../.."),
            ("loop", "loop"),
            ("colon", "a:b"),
        ] {
            symlink(target, workspace.path().join(name)).unwrap();
        }
        let volumes = volumes
            .iter()
            .map(|&(source, target)| Volume::new(source, target));
        let resolver = Resolver::new(workspace.path(), Some("c")).unwrap();
        match resolver.resolve(&Vec::from_iter(volumes)) {
            Ok(all) => Ok(all.into_iter().map(|one| one.volume.source).collect()),
            Err(refusal) => Err(refusal.error.to_string()),
        }
    }

    #[test]
    fn a_source_follows_symlinks_only_within_the_workspace() {
        let found = resolve(&[("absolute", "/a"), ("mounted", "/b"), ("", "/c")]);
        assert_eq!(found.unwrap(), ["c/data", "c/data/new", ""]);
        for source in ["outside", "outside/x", "climbs", "loop", "colon", "/etc"] {
            assert!(resolve(&[(source, "/v")]).is_err(), "{source}");
        }
    }

    #[test]
    fn a_target_in_another_volume_follows_no_symlink() {
        assert!(resolve(&[("c", "/v/c/data/x"), ("", "/v"), ("c", "/v-c")]).is_ok());
        for target in ["/v/outside", "/v/outside/x", "/v/c/relative", "/v"] {
            let volumes = [("c", target), ("c", "/v-c"), ("c", "/v/a"), ("", "/v")];
            assert!(resolve(&volumes).is_err(), "{target}");
        }
    }

    #[test]
    fn a_target_spares_the_containers_own_mounts() {
        for taken in [
            "/",
            "data",
            "/.proctor/b",
            "/run",
            "/dev/shm",
            "/etc",
            "/opt",
        ] {
            let mounts = [("/host".into(), "/opt/agent".into())];
            assert!(check_target(taken, false, &mounts).is_err(), "{taken}");
        }
        let is_free = |has_gpu| check_target("/usr/local/cuda", has_gpu, &[]).is_ok();
        assert_eq!([false, true].map(is_free), [true, false]);
    }
}
