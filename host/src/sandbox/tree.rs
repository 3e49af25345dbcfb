//! Whole-tree work on a workspace, whose depth and permissions an agent chose.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Permissions, PermissionsExt};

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
