//! A workspace is the folder that an agent works in. The host trusts no path in it.

use std::fs;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};
use proctor_core::failure::{CallError, Stop};
use proctor_core::limits::MIB;
use proctor_core::transcript::{Entry, EntryKind};
use proctor_core::{storage, text};
use tokio::net::UnixListener;

use super::attempt_folder::AttemptFolder;
use super::protocol::{BROKER, BROKER_SOCKET, WORKSPACE};
use super::space::{Space, over_limit};
use super::tree;
use super::volume::CAPSULE_FOLDERS;
use crate::limits::{ENTRY_BYTES, FOLDER_ENTRIES, PATH_BYTES, READ_BYTES};

pub struct Workspace {
    pub(super) folder: Arc<AttemptFolder>,
    pub(super) capsule: Option<String>,
    path: PathBuf,
    root: Arc<Dir>,
    pub(super) staged_bytes: AtomicU64,
    /// These count what `write` has added: in all, and up to when the disk last had ample room.
    added_bytes: Arc<AtomicU64>,
    settled_bytes: AtomicU64,
}

impl Workspace {
    pub fn create() -> Result<Self> {
        let folder = Arc::new(AttemptFolder::create()?);
        let path = folder.workspace();
        if let Some(Space { free, reserve }) = Space::of(&path) {
            ensure!(
                free >= reserve / 4,
                "only {} is free for workspaces: make room, or set PROCTOR_CACHE to a folder on another disk",
                text::size(free)
            );
        }
        let root = Dir::open_ambient_dir(&path, ambient_authority())
            .with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self {
            folder,
            capsule: None,
            path,
            root: Arc::new(root),
            staged_bytes: AtomicU64::default(),
            added_bytes: Arc::default(),
            settled_bytes: AtomicU64::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// This names the folder that `/code`, `/data` and `/results` lead into.
    pub fn set_capsule(&mut self, id: &str) {
        self.capsule = Some(id.into());
    }

    /// This folder is for `Spec::sockets`. It is private, and goes with the workspace.
    pub fn sockets(&self) -> io::Result<PathBuf> {
        self.folder.make_folder("sockets", 0o755)
    }

    /// This returns the socket that the container's `docker` calls, and the entry for
    /// `Spec::mounts` that shows it.
    pub fn listen_for_docker(&self) -> io::Result<(UnixListener, (PathBuf, String))> {
        let folder = self.folder.make_folder("broker", 0o755)?;
        let listener = super::listen(&folder, BROKER_SOCKET)?;
        Ok((listener, (folder, BROKER.into())))
    }

    /// This reads up to `length` bytes, and at most `READ_BYTES`, of a regular file.
    pub async fn read(&self, path: &str, offset: u64, length: u64) -> Result<Vec<u8>, CallError> {
        self.access(path, move |root, path| {
            let mut file = open_regular(root, path, OpenOptions::new().read(true))?;
            let mut bytes = Vec::new();
            if offset == 0 || offset < file.metadata()?.len() {
                file.seek(SeekFrom::Start(offset))?;
                file.take(length.min(READ_BYTES)).read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        })
        .await
    }

    /// This creates or replaces a regular file, and any missing folders above it.
    pub async fn write(&self, path: &str, contents: &[u8]) -> Result<(), CallError> {
        let (contents, added) = (contents.to_vec(), self.added_bytes.clone());
        let write = move |root: &Dir, path: &Path| {
            // Each step is charged first, since one that fails may leave most of its work behind.
            let charge = |bytes| added.fetch_add(bytes, Ordering::Relaxed);
            let open = || open_regular(root, path, OpenOptions::new().write(true).create(true));
            let mut file = match (open(), path.parent()) {
                (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                    charge(parent.components().count() as u64 * ENTRY_BYTES);
                    root.create_dir_all(parent)?;
                    open()?
                }
                (file, _) => file?,
            };
            let size = (contents.len() as u64).max(ENTRY_BYTES);
            charge(size.saturating_sub(file.metadata()?.len()));
            file.set_len(0)?;
            file.write_all(&contents)
        };
        self.access(path, write).await
    }

    /// This checks whether `write` alone has used too much of the disk. It needs no container, so
    /// no guard watches it.
    pub fn check_written(&self, limit: u64) -> Result<(), Stop> {
        let added = self.added_bytes.load(Ordering::Relaxed);
        if added > limit {
            return Err(over_limit(limit));
        }
        let Some(space) = Space::of(&self.path) else {
            return Ok(());
        };
        if space.ample().is_some() {
            self.settled_bytes.store(added, Ordering::Relaxed);
        }
        let growth = added.saturating_sub(self.settled_bytes.load(Ordering::Relaxed));
        match space.free < space.reserve && growth >= space.blamed_growth() {
            true => Err(space.filled()),
            false => Ok(()),
        }
    }

    /// These bytes are not growth: the capsule, and what `write` added while there was ample room.
    pub(super) async fn settled(&self) -> u64 {
        let staged = self.staged_bytes.load(Ordering::Relaxed);
        let charged = self.settled_bytes.load(Ordering::Relaxed);
        if charged < MIB {
            return staged;
        }
        // `write` can be made to charge for more than it leaves on the disk.
        let usage = tree::measure(self.path.clone()).await;
        usage.map_or(0, |usage| usage.bytes.min(staged + charged))
    }

    /// This lists a folder, sorted by name.
    pub async fn entries(&self, path: &str) -> Result<Vec<Entry>, CallError> {
        self.access(path, |root, path| {
            let mut entries = Vec::new();
            for entry in root.read_dir(path)? {
                if entries.len() == FOLDER_ENTRIES {
                    return Err(invalid(format!(
                        "it has more than {FOLDER_ENTRIES} entries; list it in the shell"
                    )));
                }
                let entry = entry?;
                let metadata = match entry.metadata() {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    metadata => metadata?,
                };
                let (kind, size) = match metadata.file_type() {
                    kind if kind.is_file() => (EntryKind::File, metadata.len()),
                    kind if kind.is_dir() => (EntryKind::Directory, 0),
                    kind if kind.is_symlink() => (EntryKind::Symlink, 0),
                    _ => (EntryKind::Other, 0),
                };
                let name = entry.file_name().to_string_lossy().into_owned();
                entries.push(Entry { name, kind, size });
            }
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        })
        .await
    }

    /// This returns once the folder and every container of the attempt are gone.
    pub async fn remove(&self) {
        if let Err(error) = self.folder.remove().await {
            tracing::warn!("{error:#}; `proctor clean` will try again");
        }
    }

    /// This moves the workspace out of the reach of sweeps, still private, and says where it is.
    pub fn keep(&self) -> PathBuf {
        let keep = || {
            let kept = storage::cache("kept")?.join(self.folder.name());
            fs::rename(self.folder.path(), &kept)?;
            anyhow::Ok(kept.join("workspace"))
        };
        keep().unwrap_or_else(|error| {
            tracing::warn!("cannot keep {}: {error:#}", self.path.display());
            self.path.clone()
        })
    }

    async fn access<T: Send + 'static>(
        &self,
        path: &str,
        action: impl Fn(&Dir, &Path) -> io::Result<T> + Send + Sync + 'static,
    ) -> Result<T, CallError> {
        let relative = relative_path(path, self.capsule.as_deref())?;
        let action = Arc::new(action);
        let act = async || {
            let (root, action, path) = (self.root.clone(), action.clone(), relative.clone());
            tokio::task::spawn_blocking(move || action(&root, path.as_ref())).await?
        };
        let mut result = act().await;
        if (result.as_ref()).is_err_and(|error| error.raw_os_error() == Some(libc::EACCES)) {
            self.folder.reclaim(&relative).await;
            result = act().await;
        }
        result.map_err(|error| explain_file_error(path, &error))
    }
}

/// This makes an agent's path relative to the workspace. It may still hold `..` and symlinks.
pub fn relative_path(path: &str, capsule: Option<&str>) -> Result<String, CallError> {
    if path.len() > PATH_BYTES || path.contains('\0') {
        return Err(CallError::Invalid(format!(
            "a path has at most {PATH_BYTES} bytes, and no NUL"
        )));
    }
    if !path.starts_with('/') {
        return Ok(format!("./{path}"));
    }
    let from_root = path.trim_start_matches('/');
    let (first, rest) = from_root.split_once('/').unwrap_or((from_root, ""));
    match capsule {
        _ if first == &WORKSPACE[1..] => Ok(format!("./{rest}")),
        Some(capsule) if CAPSULE_FOLDERS.contains(&first) => Ok(format!("./{capsule}/{from_root}")),
        _ => Err(CallError::Denied(format!(
            "{} is outside the workspace; use a path under {WORKSPACE}",
            text::clip(path, 200)
        ))),
    }
}

/// This never blocks, as opening a FIFO or a leased file otherwise would.
fn open_regular(root: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let irregular = || invalid("it is not a regular file".into());
    let file = match root.open_with(path, options.custom_flags(libc::O_NONBLOCK)) {
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => return Err(irregular()),
        file => file?,
    };
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(irregular()),
    }
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, reason)
}

/// This words the failure of a call on `path` for the agent.
pub fn explain_file_error(path: &str, error: &io::Error) -> CallError {
    let path = text::clip(path, 200);
    match error.kind() {
        ErrorKind::NotFound => CallError::NotFound(format!("{path} does not exist")),
        // This is cap-std's own refusal, rather than the kernel's.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            CallError::Denied(format!(
                "{path} leads outside the workspace, by `..` or a symlink that is absolute or climbs out"
            ))
        }
        ErrorKind::IsADirectory => CallError::Invalid(format!("{path} is a folder")),
        ErrorKind::NotADirectory => {
            CallError::Invalid(format!("{path} needs a folder where there is a file"))
        }
        ErrorKind::InvalidInput | ErrorKind::InvalidFilename => {
            CallError::Invalid(format!("{path}: {error}"))
        }
        _ => CallError::Failed(format!("{path}: {error}")),
    }
}
