//! The private folder of one attempt. Its lock tells a live attempt from a dead one's leftovers.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use anyhow::{Context, Result};
use futures::StreamExt;
use proctor_core::limits::{GIB, Limits};
use proctor_core::locking::Locked;
use proctor_core::storage::{self, Versioned};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::container::{Container, Role, Spec};
use super::engine::Engine;
use super::link::Link;
use super::protocol::{Message, Reclaim};
use super::tree;
use crate::limits::{ENGINE_REQUEST, SUPERVISOR_REPLY};

/// The label of every container, whose value is its slot's name.
pub const LABEL: &str = "proctor.attempt";

/// Written before an attempt's first container, so that a sweep knows whether it needs the engine.
#[derive(Serialize, Deserialize)]
struct Containers {
    image: String,
}

impl Versioned for Containers {
    const VERSION: u32 = 1;
}

pub struct Slot {
    name: String,
    path: PathBuf,
    _lock: File,
    engine: OnceLock<Engine>,
    starts: TaskTracker,
    supervisor: Mutex<Weak<Link>>,
    turn: Mutex<Option<File>>,
}

impl Slot {
    pub fn create() -> Result<Self> {
        let parent = storage::cache("attempts")?;
        let create = || -> io::Result<Self> {
            loop {
                let path = parent.join(hex::encode(rand::random::<[u8; 8]>()));
                DirBuilder::new().mode(0o700).create(&path)?;
                // A sweep may take a folder in the moment before it is locked.
                if let Some(slot) = Self::take(path)? {
                    slot.make_folder("workspace", 0o777)?;
                    return Ok(slot);
                }
            }
        };
        create().with_context(|| format!("cannot make a workspace in {}", parent.display()))
    }

    /// None if it is somebody else's, or gone.
    fn take(path: PathBuf) -> io::Result<Option<Self>> {
        let lock = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            lock => lock?,
        };
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(path.is_dir().then(|| Self {
            name: name.into(),
            path: path.clone(),
            _lock: lock,
            engine: OnceLock::new(),
            starts: TaskTracker::new(),
            supervisor: Mutex::default(),
            turn: Mutex::default(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn workspace(&self) -> PathBuf {
        self.path.join("workspace")
    }

    /// The mode is for users in a container: on the host, nobody else can enter the slot.
    pub fn make_folder(&self, name: &str, mode: u32) -> io::Result<PathBuf> {
        let folder = self.path.join(name);
        fs::create_dir_all(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(mode))?;
        Ok(folder)
    }

    fn record(&self) -> PathBuf {
        self.path.join("containers.json")
    }

    pub fn expect_containers(&self, engine: &Engine, image: &str) -> Result<()> {
        self.engine.get_or_init(|| engine.clone());
        if self.record().exists() {
            return Ok(());
        }
        let image = image.into();
        Containers { image }.save(&self.record())
    }

    /// Runs a container's start to its end, which the slot's removal waits for.
    pub fn track<T: Send + 'static>(
        &self,
        start: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.starts.spawn(start)
    }

    pub fn set_supervisor(&self, link: Weak<Link>) {
        if let Ok(mut supervisor) = self.supervisor.lock() {
            *supervisor = link;
        }
    }

    /// One slot of a cache at a time has the turn to give up for want of disk. It is kept until the
    /// slot has gone, so that the next sees the room that this made.
    pub fn try_take_turn(&self) -> bool {
        let mut turn = self.turn.locked();
        if turn.is_none() {
            *turn = self.all_slots().filter(|slots| slots.try_lock().is_ok());
        }
        turn.is_some()
    }

    pub fn end_turn(&self) {
        *self.turn.locked() = None;
    }

    /// No turn begins until the file is dropped.
    pub fn delay_turns(&self) -> Option<File> {
        self.all_slots()
            .filter(|slots| slots.try_lock_shared().is_ok())
    }

    fn all_slots(&self) -> Option<File> {
        File::open(self.path.parent()?).ok()
    }

    async fn engine(&self) -> Result<Engine> {
        match self.engine.get() {
            Some(engine) => Ok(engine.clone()),
            None => Ok(Engine::connect().await?),
        }
    }

    /// Gives the host's user a path in the workspace that the container's root keeps from it.
    pub async fn reclaim(self: &Arc<Self>, path: &str) {
        let supervisor = self.supervisor.lock().ok().and_then(|link| link.upgrade());
        if let Some(link) = supervisor {
            let request = Message::Reclaim(path.into());
            link.count(request, SUPERVISOR_REPLY).await;
        } else if let Err(error) = self.reclaim_afresh(Reclaim::Everything).await {
            tracing::debug!("cannot reclaim a workspace: {error:#}");
        }
    }

    /// Reclaims from a container that no agent has touched. The attempt's own must be frozen or gone.
    pub async fn reclaim_afresh(self: &Arc<Self>, what: Reclaim) -> Result<()> {
        let Containers { image } = Containers::load(&self.record())?;
        let limits = Limits {
            cpus: 1.0,
            memory_bytes: GIB,
            ..Limits::default()
        };
        let spec = Spec {
            image,
            limits,
            ..Spec::default()
        };
        let engine = self.engine().await?;
        let (container, mut channel) =
            Container::start(&engine, self, &spec, Role::Reclaim(what)).await?;
        let reply = tokio::time::timeout(ENGINE_REQUEST, channel.receiver.next()).await;
        container.kill().await;
        match reply?.map(|frame| frame.message) {
            Some(Message::Count(_)) => Ok(()),
            reply => anyhow::bail!("the container that changes the files' owner said {reply:?}"),
        }
    }

    pub async fn remove_containers(&self) -> Result<()> {
        self.starts.close();
        self.starts.wait().await;
        if self.record().exists() {
            let label = format!("{LABEL}={}", self.name);
            self.engine().await?.remove_labelled(&label).await?;
        }
        Ok(())
    }

    /// Removes the containers, then the folder. After an error, a later sweep tries again.
    pub async fn remove(self: &Arc<Self>) -> Result<()> {
        let empty = async || {
            let workspace = self.workspace();
            tokio::task::spawn_blocking(move || tree::remove(&workspace)).await?
        };
        let remove = async {
            self.remove_containers().await?;
            match empty().await {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    self.reclaim_afresh(Reclaim::Everything).await?;
                    self.remove_containers().await?;
                    empty().await?;
                }
                emptied => emptied?,
            }
            anyhow::Ok(fs::remove_dir_all(&self.path)?)
        };
        (remove.await).with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

impl Drop for Slot {
    /// An attempt that was dropped before it had a container needs no sweep.
    fn drop(&mut self) {
        if self.path.exists() && !self.record().exists() && tree::remove(&self.workspace()).is_ok()
        {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

#[derive(Debug, Default)]
pub struct Swept {
    pub removed: usize,
    /// Attempts of runs that are still going.
    pub live: usize,
    pub errors: Vec<anyhow::Error>,
}

/// Removes what dead runs left, and never what a live one has.
pub async fn sweep() {
    for error in sweep_folder("attempts").await.errors {
        tracing::debug!("{error:#}");
    }
}

/// Removes every slot that nobody holds from a folder of the cache.
pub async fn sweep_folder(name: &str) -> Swept {
    let mut swept = Swept::default();
    let entries = match storage::cache(name).and_then(|folder| Ok(fs::read_dir(folder)?)) {
        Ok(entries) => entries.flatten().filter(|entry| entry.path().is_dir()),
        Err(error) => {
            swept.errors.push(error);
            return swept;
        }
    };
    let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    let remove = |path| async move {
        match Slot::take(path)? {
            Some(slot) => Arc::new(slot).remove().await.map(|()| true),
            None => Ok(false),
        }
    };
    let mut removals = futures::stream::iter(paths).map(remove).buffer_unordered(8);
    while let Some(removal) = removals.next().await {
        match removal {
            Ok(true) => swept.removed += 1,
            Ok(false) => swept.live += 1,
            Err(error) => swept.errors.push(error),
        }
    }
    swept
}

/// Removes the containers of attempts whose folders were deleted from the cache, and counts the attempts.
pub async fn sweep_orphans(engine: &Engine) -> Result<usize> {
    let attempts = storage::cache("attempts")?;
    let mut names = BTreeSet::new();
    for container in engine.labelled(LABEL).await? {
        let labels = container.labels.unwrap_or_default();
        let name = labels.get(LABEL).cloned().unwrap_or_default();
        let workspace = attempts.join(&name).join("workspace");
        // The mount shows that it is this cache's, and not another user's.
        let mut sources = container
            .mounts
            .into_iter()
            .flatten()
            .filter_map(|mount| mount.source);
        if sources.any(|source| workspace == Path::new(&source)) && !attempts.join(&name).exists() {
            names.insert(name);
        }
    }
    for name in &names {
        engine.remove_labelled(&format!("{LABEL}={name}")).await?;
    }
    Ok(names.len())
}
