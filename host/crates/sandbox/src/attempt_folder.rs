//! Each attempt has a private folder, whose lock tells a live attempt from a dead one's leftovers.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use anyhow::{Context, Result};
use proctor_core::limits::Limit;
use proctor_core::locking::Locked;
use proctor_core::storage::{self, Versioned};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::engine::Engine;
use super::link::Link;
use super::tree;

/// Every container has this label, whose value is the name of its attempt's folder.
pub const LABEL: &str = "proctor.attempt";

/// This is written before an attempt's first container, so that a sweep knows whether it needs the
/// engine.
#[derive(Serialize, Deserialize)]
struct Containers {
    image: String,
    #[serde(default)]
    waived: BTreeSet<Limit>,
}

impl Versioned for Containers {
    const VERSION: u32 = 1;
}

pub struct AttemptFolder {
    name: String,
    path: PathBuf,
    _lock: File,
    engine: OnceLock<Engine>,
    starts: TaskTracker,
    supervisor: Mutex<Weak<Link>>,
    eviction_lock: Mutex<Option<File>>,
}

impl AttemptFolder {
    pub fn create() -> Result<Self> {
        let parent = storage::cache("attempts")?;
        let create = || -> io::Result<Self> {
            loop {
                let path = parent.join(hex::encode(rand::random::<[u8; 8]>()));
                DirBuilder::new().mode(0o700).create(&path)?;
                // A sweep may take a folder in the moment before it is locked.
                if let Some(taken) = Self::take(path)? {
                    taken.make_folder("workspace", 0o777)?;
                    return Ok(taken);
                }
            }
        };
        create().with_context(|| format!("cannot make a workspace in {}", parent.display()))
    }

    /// The result is None if it is somebody else's, or gone.
    pub fn take(path: PathBuf) -> io::Result<Option<Self>> {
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
            eviction_lock: Mutex::default(),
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

    /// The mode is for users in a container: on the host, nobody else can enter the folder.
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
        let (image, waived) = (image.into(), engine.waived().clone());
        Containers { image, waived }.save(&self.record())
    }

    /// This runs a container's start to its end, which the folder's removal waits for.
    pub fn track<T: Send + 'static>(
        &self,
        start: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.starts.spawn(start)
    }

    pub fn set_supervisor(&self, link: Weak<Link>) {
        *self.supervisor.locked() = link;
    }

    /// Only the holder of this lock may end its attempt for want of disk. The lock is kept until the
    /// folder has gone, so that the next sees the room that this made.
    pub fn try_lock_eviction(&self) -> bool {
        let mut lock = self.eviction_lock.locked();
        if lock.is_none() {
            *lock = self
                .open_parent()
                .filter(|parent| parent.try_lock().is_ok());
        }
        lock.is_some()
    }

    pub fn unlock_eviction(&self) {
        *self.eviction_lock.locked() = None;
    }

    /// No eviction begins until the file is dropped.
    pub fn delay_evictions(&self) -> Option<File> {
        self.open_parent()
            .filter(|parent| parent.try_lock_shared().is_ok())
    }

    fn open_parent(&self) -> Option<File> {
        File::open(self.path.parent()?).ok()
    }

    pub fn supervisor(&self) -> Option<Arc<Link>> {
        self.supervisor.locked().upgrade()
    }

    /// This returns the image of the attempt's first container.
    pub fn image(&self) -> Result<String> {
        Ok(Containers::load(&self.record())?.image)
    }

    pub async fn engine(&self) -> Result<Engine> {
        match self.engine.get() {
            Some(engine) => Ok(engine.clone()),
            None => {
                let waived = Containers::load(&self.record()).map(|record| record.waived);
                Ok(Engine::connect().await?.waiving(waived.unwrap_or_default()))
            }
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
}

impl Drop for AttemptFolder {
    /// An attempt that was dropped before it had a container needs no sweep.
    fn drop(&mut self) {
        if self.path.exists() && !self.record().exists() && tree::remove(&self.workspace()).is_ok()
        {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
