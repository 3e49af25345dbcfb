//! The supervisor is installed in a folder that containers can mount.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use proctor_core::storage;

use super::protocol::{ALIASES, SUPERVISOR};

const BINARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/supervisor"));

/// This writes the supervisor to the cache under each of its names, once.
pub fn install() -> Result<PathBuf> {
    let parent = storage::cache("supervisor")?;
    let folder = parent.join(env!("SUPERVISOR_HASH"));
    if folder.exists() {
        return Ok(folder);
    }
    let write = || {
        let partial = tempfile::tempdir_in(&parent)?;
        let program = partial.path().join(SUPERVISOR);
        fs::write(&program, BINARY)?;
        for alias in ALIASES {
            symlink(SUPERVISOR, partial.path().join(alias))?;
        }
        // Any user in a container may run it.
        for path in [&program, partial.path()] {
            fs::set_permissions(path, Permissions::from_mode(0o755))?;
        }
        // Another attempt may have got there first, with the same files.
        if let Err(error) = fs::rename(partial.path(), &folder) {
            ensure!(folder.exists(), error);
        }
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", folder.display()))?;
    Ok(folder)
}
