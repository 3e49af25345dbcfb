//! Lays a task out in a workspace.

use std::fs::{self, DirEntry, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, ScopedJoinHandle};

use anyhow::{Context, Result};

use super::Task;
use crate::limits::{STAGING_STEP_BYTES, STAGING_THREADS};
use crate::locking::Locked;

/// This is asked before each file or folder is made, and before each step of a large file, with its
/// bytes.
type Room<'a> = &'a (dyn Fn(u64) -> io::Result<()> + Sync);

impl Task {
    /// Fills an empty workspace, before any agent can touch it, from the `pristine` capsule.
    pub fn stage(&self, pristine: &Path, workspace: &Path, room: Room<'_>) -> Result<()> {
        // Such a task's files are in its image.
        if self.capsule.environment.is_some() {
            return Ok(());
        }
        let staged = workspace.join(&self.capsule.id);
        copy_capsule(pristine, &staged, self, room)?;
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

/// Keeps no timestamp, so that nothing shows which files were altered.
fn copy_capsule(pristine: &Path, staged: &Path, task: &Task, room: Room<'_>) -> Result<()> {
    let walk = Mutex::new(Walk {
        pristine,
        staged,
        task,
        room,
        folders: vec![PathBuf::new()],
        files: Vec::new(),
    });
    let next = || walk.locked().next();
    let copy = || {
        while let Some((entry, target)) = next()? {
            copy_entry(&entry, &target, room)
                .with_context(|| format!("cannot copy {}", entry.path().display()))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, copy).ok();
        let others: Vec<_> = (1..STAGING_THREADS).filter_map(start).collect();
        let own = copy();
        let join = |other: ScopedJoinHandle<'_, _>| {
            other.join().unwrap_or_else(|panic| resume_unwind(panic))
        };
        others.into_iter().map(join).fold(own, Result::and)
    })
}

/// A walk hands out the files that a task shows, in an order that only their names decide.
struct Walk<'a> {
    pristine: &'a Path,
    staged: &'a Path,
    task: &'a Task,
    room: Room<'a>,
    folders: Vec<PathBuf>,
    /// These are the files left in one folder, each with the path of its copy.
    files: Vec<(DirEntry, PathBuf)>,
}

impl Walk<'_> {
    /// Makes each folder as it comes to it.
    fn next(&mut self) -> Result<Option<(DirEntry, PathBuf)>> {
        while self.files.is_empty()
            && let Some(folder) = self.folders.pop()
        {
            let source = self.pristine.join(&folder);
            let mut entries: Vec<DirEntry> = fs::read_dir(&source)
                .and_then(Iterator::collect)
                .with_context(|| format!("cannot read {}", source.display()))?;
            entries.sort_by_cached_key(DirEntry::file_name);
            (self.room)(0)?;
            fs::create_dir(self.staged.join(&folder))?;
            for entry in entries {
                let path = folder.join(entry.file_name());
                let is_folder = entry.file_type()?.is_dir();
                if self.task.withholds(&path, is_folder) {
                    continue;
                }
                if is_folder {
                    self.folders.push(path);
                } else {
                    self.files.push((entry, self.staged.join(path)));
                }
            }
        }
        Ok(self.files.pop())
    }
}

/// A link stays a link, so that it cannot bring in a file of the host's. Special files are left out.
fn copy_entry(entry: &DirEntry, target: &Path, room: Room<'_>) -> io::Result<()> {
    let kind = entry.file_type()?;
    if kind.is_symlink() {
        room(0)?;
        symlink(fs::read_link(entry.path())?, target)?;
    } else if kind.is_file() {
        let source = File::open(entry.path())?;
        let metadata = source.metadata()?;
        let is_executable = metadata.permissions().mode() & 0o111 != 0;
        let mut copy = File::create_new(target)?;
        let mut left = metadata.len();
        loop {
            let step = left.min(STAGING_STEP_BYTES);
            room(step)?;
            // The kernel does the copying, with a reflink where the filesystem has them.
            io::copy(&mut (&source).take(step), &mut copy)?;
            left -= step;
            if left == 0 {
                break;
            }
        }
        let mode = if is_executable { 0o755 } else { 0o644 };
        copy.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(())
}
