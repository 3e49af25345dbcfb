//! Whole-tree work on a workspace, whose depth and permissions an agent chose.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};

use crate::limits::sandbox::{ENTRY_BYTES, MEASURED_DEPTH};

#[derive(Debug, Default)]
pub struct Usage {
    pub bytes: u64,
    /// Folders that the host's user may not enter, so that they are not counted.
    pub closed: Vec<PathBuf>,
}

/// The disk space under a folder that may be changing. None if it is too deep to measure.
pub async fn measure(path: PathBuf) -> Option<Usage> {
    let walk = move || {
        let mut usage = Usage::default();
        if let Ok(top) = Dir::open_ambient_dir(path, ambient_authority()) {
            add_up(&top, Path::new(""), &mut usage)?;
        }
        Some(usage)
    };
    tokio::task::spawn_blocking(walk).await.ok()?
}

fn add_up(folder: &Dir, path: &Path, usage: &mut Usage) -> Option<()> {
    if path.components().count() > MEASURED_DEPTH {
        return None;
    }
    let mut note_closed = |path: &Path, error: io::Error| {
        if error.kind() == ErrorKind::PermissionDenied {
            usage.closed.push(path.into());
        }
    };
    let mut bytes = 0;
    let mut folders = Vec::new();
    let entries = folder.entries().map_err(|error| note_closed(path, error));
    for entry in entries.into_iter().flatten().map_while(Result::ok) {
        match entry.metadata() {
            Ok(file) => {
                let names = if file.is_dir() {
                    1
                } else {
                    file.nlink().max(1)
                };
                bytes += (file.blocks() * 512).max(ENTRY_BYTES) / names;
                folders.extend(file.is_dir().then(|| entry.file_name()));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => {
                note_closed(path, error);
                break;
            }
        }
    }
    usage.bytes += bytes;
    for name in folders {
        // A folder that was swapped for a link back up would be counted without end.
        let mut options = OpenOptions::new();
        let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
        match folder.open_with(&name, options.read(true).custom_flags(flags)) {
            Ok(inner) => add_up(
                &Dir::from_std_file(inner.into_std()),
                &path.join(name),
                usage,
            )?,
            Err(error) if error.raw_os_error() == Some(libc::EACCES) => {
                usage.closed.push(path.join(name));
            }
            Err(_) => {}
        }
    }
    Some(())
}

/// Removes a tree of any depth, which `remove_dir_all` cannot: it recurses.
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

/// Tries again after opening up a folder of the user's own, such as a capsule's read-only one.
fn with_access<T>(parent: &Dir, name: &Path, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match action() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            parent.set_permissions(name, Permissions::from_mode(0o700))?;
            action()
        }
        result => result,
    }
}
