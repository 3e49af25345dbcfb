//! The supervisor gives the workspace's files to the host's user, who may not be root.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;
use std::{env, io};

use crate::protocol::{PROGRAMS, Reclaim, WORKSPACE};

/// This finds the host's user and group as they appear in here: they own a folder that nobody can
/// change.
fn host_user() -> io::Result<(u32, u32)> {
    fs::metadata(PROGRAMS).map(|folder| (folder.uid(), folder.gid()))
}

/// This says whether the path is a folder.
fn give(path: &Path, (user, group): (u32, u32)) -> io::Result<bool> {
    let file = fs::symlink_metadata(path)?;
    if file.uid() != user {
        lchown(path, Some(user), Some(group))?;
    }
    // The setuid, setgid and sticky bits go.
    let mode = file.mode() & 0o777 | if file.is_dir() { 0o700 } else { 0o600 };
    if !file.is_symlink() && mode != file.mode() & 0o7777 {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(file.is_dir())
}

/// This gives one path and the folders on the way to it, and counts them.
pub fn reclaim(path: &str) -> u64 {
    let Ok(owner) = host_user() else { return 0 };
    let path = Path::new(WORKSPACE).join(path);
    let mut count = 0;
    for real in path.ancestors().filter_map(|step| step.canonicalize().ok()) {
        let steps = real.ancestors().filter(|step| step.starts_with(WORKSPACE));
        count += steps.filter(|step| give(step, owner).is_ok()).count() as u64;
    }
    count
}

/// This says whether the path is a folder.
fn give_if_closed(path: &Path, owner: (u32, u32)) -> io::Result<bool> {
    let file = fs::symlink_metadata(path)?;
    // The host's user may be in any group.
    let needed = if file.uid() == owner.0 { 0o500 } else { 0o055 };
    match file.is_dir() && file.mode() & needed != needed {
        true => give(path, owner),
        false => Ok(file.is_dir()),
    }
}

/// This goes through the whole workspace, and counts its entries. Nothing else may be running.
pub fn reclaim_all(what: Reclaim) -> io::Result<u64> {
    let owner = host_user()?;
    let give = match what {
        Reclaim::Everything => give,
        Reclaim::ClosedFolders => give_if_closed,
    };
    let mut count = 0;
    // It walks by changing folder, since a tree can be deeper than any path is long.
    let mut enter = |folder: &Path| {
        env::set_current_dir(folder)?;
        let mut folders = Vec::new();
        for entry in fs::read_dir(".")? {
            let path = entry?.path();
            count += 1;
            if give(&path, owner)? {
                folders.push(path);
            }
        }
        io::Result::Ok(folders)
    };
    give(WORKSPACE.as_ref(), owner)?;
    let mut levels = vec![enter(WORKSPACE.as_ref())?];
    while let Some(level) = levels.last_mut() {
        if let Some(folder) = level.pop() {
            levels.push(enter(&folder)?);
        } else {
            levels.pop();
            env::set_current_dir("..")?;
        }
    }
    Ok(count)
}
