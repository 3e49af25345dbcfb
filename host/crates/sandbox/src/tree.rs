//! These functions work on a whole workspace, whose depth and permissions an agent chose.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};

use crate::limits::{ENTRY_BYTES, MEASURED_DEPTH, PENDING_FOLDERS};

#[derive(Debug, Default)]
pub struct Usage {
    pub bytes: u64,
    /// This says whether the host's user may not enter some folder, so that it is not counted.
    pub has_closed: bool,
}

/// This measures a folder that may be changing. The result is None if it is too deep to measure.
pub async fn measure(path: PathBuf) -> Option<Usage> {
    let walk = move || {
        let mut usage = Usage::default();
        if let Some(top) = usage.note(Dir::open_ambient_dir(path, ambient_authority())) {
            usage.add_folder(&top, 0)?;
        }
        Some(usage)
    };
    tokio::task::spawn_blocking(walk).await.ok()?
}

impl Usage {
    fn note<T>(&mut self, access: io::Result<T>) -> Option<T> {
        let note = |error: io::Error| self.has_closed |= error.raw_os_error() == Some(libc::EACCES);
        access.map_err(note).ok()
    }

    fn add_folder(&mut self, folder: &Dir, depth: usize) -> Option<()> {
        if depth > MEASURED_DEPTH {
            return None;
        }
        // Most wait until the listing is closed, so that a level keeps one file open and not two.
        let mut pending = Vec::new();
        let entries = self.note(folder.entries());
        for entry in entries.into_iter().flatten().map_while(Result::ok) {
            let Some(file) = self.note(entry.metadata()) else {
                continue;
            };
            let names = if file.is_dir() { 1 } else { file.nlink() };
            self.bytes += (file.blocks() * 512).max(ENTRY_BYTES) / names.max(1);
            pending.extend(file.is_dir().then(|| entry.file_name()));
            if pending.len() == PENDING_FOLDERS {
                self.add_inner(folder, std::mem::take(&mut pending), depth)?;
            }
        }
        self.add_inner(folder, pending, depth)
    }

    fn add_inner(&mut self, folder: &Dir, names: Vec<OsString>, depth: usize) -> Option<()> {
        // A folder that was swapped for a link back up would be counted without end.
        let mut options = OpenOptions::new();
        (options.read(true)).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW);
        for name in names {
            if let Some(inner) = self.note(folder.open_with(name, &options)) {
                self.add_folder(&Dir::from_std_file(inner.into_std()), depth + 1)?;
            }
        }
        Some(())
    }
}

/// This removes a tree of any depth, which `remove_dir_all` cannot: it recurses.
pub fn remove(path: &Path) -> io::Result<()> {
    let top = match Dir::open_ambient_dir(path, ambient_authority()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        top => top?,
    };
    // Each folder is moved up to the top before it is emptied, so no path is ever deep.
    let prefix = rand::random::<u64>();
    let mut moved = 0_u64;
    let mut folders = Vec::new();
    for entry in top.entries()? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => folders.push(PathBuf::from(entry.file_name())),
            false => entry.remove_file()?,
        }
    }
    while let Some(name) = folders.pop() {
        let folder = with_access(&top, &name, || top.open_dir(&name))?;
        for entry in with_access(&top, &name, || folder.entries())? {
            let entry = entry?;
            if !with_access(&top, &name, || entry.file_type())?.is_dir() {
                with_access(&top, &name, || entry.remove_file())?;
                continue;
            }
            moved += 1;
            let child = PathBuf::from(entry.file_name());
            let place = PathBuf::from(format!("{prefix:x}-{moved}"));
            let lift = || with_access(&folder, &child, || folder.rename(&child, &top, &place));
            with_access(&top, &name, lift)?;
            folders.push(place);
        }
        top.remove_dir(&name)?;
    }
    std::fs::remove_dir(path)
}

/// This tries again after opening up a folder of the user's own, such as a capsule's read-only one.
fn with_access<T>(parent: &Dir, name: &Path, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match action() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            parent.set_permissions(name, Permissions::from_mode(0o700))?;
            action()
        }
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn more_folders_than_are_kept_in_memory_are_each_counted_once() {
        let top = tempfile::tempdir().unwrap();
        let count = PENDING_FOLDERS as u64 + 9;
        for name in 0..count {
            std::fs::create_dir_all(top.path().join(format!("{name}/inner"))).unwrap();
        }
        let usage = measure(top.path().into()).await.unwrap();
        let wanted = (2 * count * ENTRY_BYTES, false);
        assert_eq!((usage.bytes, usage.has_closed), wanted);
    }
}
