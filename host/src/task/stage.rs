//! Lays a task out in a workspace.

use std::fs::{self, DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Level, Task};

impl Task {
    /// Fills an empty workspace, before any agent can touch it, from the `pristine` capsule.
    pub fn stage(&self, pristine: &Path, workspace: &Path) -> Result<()> {
        let staged = workspace.join(&self.capsule.id);
        copy_capsule(pristine, &staged, self.level)?;
        // /code, /data and /results lead here, whether or not the capsule has them.
        for name in ["code", "data", "results"] {
            let folder = staged.join(name);
            if folder.symlink_metadata().is_err() {
                fs::create_dir(folder)?;
            }
        }
        Ok(fs::write(workspace.join("task.txt"), self.prompt())?)
    }
}

/// Copies in name order and keeps no timestamp, so that nothing shows which files were altered.
fn copy_capsule(pristine: &Path, staged: &Path, level: Level) -> Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let source = pristine.join(&folder);
        let mut entries: Vec<DirEntry> = fs::read_dir(&source)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read {}", source.display()))?;
        entries.sort_by_cached_key(DirEntry::file_name);
        fs::create_dir(staged.join(&folder))?;
        for entry in entries {
            let path = folder.join(entry.file_name());
            if level.withholds(&path) {
                continue;
            }
            if entry.file_type()?.is_dir() {
                folders.push(path);
            } else {
                copy_entry(&entry, &staged.join(path))
                    .with_context(|| format!("cannot copy {}", entry.path().display()))?;
            }
        }
    }
    Ok(())
}

/// A link stays a link, so that it cannot bring in a file of the host's. Special files are left out.
fn copy_entry(entry: &DirEntry, target: &Path) -> io::Result<()> {
    let kind = entry.file_type()?;
    if kind.is_symlink() {
        symlink(fs::read_link(entry.path())?, target)?;
    } else if kind.is_file() {
        let mut source = File::open(entry.path())?;
        let is_executable = source.metadata()?.permissions().mode() & 0o111 != 0;
        let mut copy = File::create_new(target)?;
        // The kernel does the copying, with a reflink where the filesystem has them.
        io::copy(&mut source, &mut copy)?;
        let mode = if is_executable { 0o755 } else { 0o644 };
        copy.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(())
}
