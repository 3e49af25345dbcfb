//! A set is one task's folder, or a folder that has many beneath it.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_core::digest::Digest;
use proctor_core::task::Capsule;
use proctor_core::text;
use walkdir::WalkDir;

use super::task::{self, CONFIG_FILE, HarborTask};
use crate::limits::TASK_FOLDER_DEPTH;

#[derive(Default)]
pub struct Found {
    pub tasks: Vec<HarborTask>,
    /// Each task that cannot run has its name and the reason.
    pub skipped: Vec<(String, String)>,
    /// Each task that can run has its name and the digest of its files.
    pub digests: Vec<(String, Digest)>,
}

pub fn holds_tasks(folder: &Path) -> bool {
    !folder.join("tasks.json").exists() && task_folders(folder).next().is_some()
}

pub fn read_all(folder: &Path) -> Found {
    let (mut found, mut names) = (Found::default(), HashSet::new());
    for folder in task_folders(folder) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let name = name.into_owned();
        let mut read = || {
            Capsule::check_id(&name).context("its folder needs another name")?;
            let shown = folder.display();
            ensure!(names.insert(name.clone()), "{shown} has another's name");
            anyhow::Ok((task::read(&name, &folder)?, digest(&folder)?))
        };
        match read() {
            Ok((task, digest)) => {
                found.tasks.push(task);
                found.digests.push((name, digest));
            }
            Err(error) => (found.skipped).push((name, text::one_line(&format!("{error:#}"), 400))),
        }
    }
    found
}

/// The folders are in the order of their paths. Nothing within a task is another task.
fn task_folders(top: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(top).max_depth(TASK_FOLDER_DEPTH);
    let mut walk = walk.follow_links(true).sort_by_file_name().into_iter();
    std::iter::from_fn(move || {
        loop {
            if let Ok(entry) = walk.next()?
                && entry.file_type().is_dir()
                && entry.path().join(CONFIG_FILE).is_file()
            {
                walk.skip_current_dir();
                return Some(entry.into_path());
            }
        }
    })
}

/// This covers all that a run reads of a task, and nothing that is merely kept beside it.
fn digest(folder: &Path) -> Result<Digest> {
    let mut listing = Vec::new();
    let parts = task::PARTS.map(|part| folder.join(part));
    for part in parts.iter().filter(|part| part.exists()) {
        for entry in WalkDir::new(part).sort_by_file_name() {
            let path = entry?.into_path();
            let contents = match path.read_link() {
                Ok(link) if path != *part => Digest::of(link.as_os_str().as_bytes()),
                _ if path.is_file() => Digest::of_file(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?,
                _ => continue,
            };
            listing.extend(path.strip_prefix(folder)?.as_os_str().as_bytes());
            listing.push(0);
            listing.extend(contents.bytes());
        }
    }
    Ok(Digest::of(listing))
}
