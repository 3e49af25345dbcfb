//! A session says as whom, where and with which variables the shell runs.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use crate::identity::Identity;
use crate::protocol::{Session, WORKSPACE};

static CURRENT: Mutex<Option<(Session, Identity)>> = Mutex::new(None);

fn current() -> MutexGuard<'static, Option<(Session, Identity)>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The session holds for each shell that starts from now on.
pub fn enter(session: Session) -> io::Result<()> {
    let identity = Identity::of(&session.user)?;
    fs::create_dir_all(&session.folder)?;
    *current() = Some((session, identity));
    Ok(())
}

/// A shell starts here, and a relative path starts from here.
pub fn folder() -> PathBuf {
    let chosen = current().as_ref().map(|(it, _)| it.folder.clone());
    let folder = PathBuf::from(chosen.unwrap_or(WORKSPACE.into()));
    if folder.is_dir() { folder } else { "/".into() }
}

pub fn apply(shell: &mut Command) -> &mut Command {
    shell.current_dir(folder());
    if let Some((session, identity)) = current().clone() {
        shell.env("HOME", &identity.home).envs(session.environment);
        // SAFETY: `assume` only makes system calls.
        unsafe { shell.pre_exec(move || identity.assume()) };
    }
    shell
}

/// This lets the shell write to a file that the supervisor made.
pub fn give(path: &Path) -> io::Result<()> {
    match &*current() {
        Some((_, identity)) => std::os::unix::fs::lchown(path, Some(identity.user), None),
        None => Ok(()),
    }
}

/// This does `work` with the rights of the shell's user.
pub fn as_user<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let identity = current().as_ref().map(|(_, identity)| identity.clone());
    match identity {
        Some(identity) if identity.user != 0 || identity.group != 0 => identity.lend(work),
        _ => work(),
    }
}
