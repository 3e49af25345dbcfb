//! A guard keeps the soft limit on an attempt's disk.
//!
//! Measuring an attempt is slow and asking for a filesystem's free space is not. So the free space
//! is watched, and an attempt is measured only when enough has gone that it could be to blame.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use proctor_core::failure::Stop;
use proctor_core::limits::{GIB, MIB};
use tokio::sync::watch;
use tokio::time::sleep;

use super::protocol::{Message, Reclaim};
use super::space::{free_space, over_limit};
use super::{Sandbox, Space, tree};
use crate::limits::{DISK_TICK, MEASURED_DEPTH, MEASURING_REST, SUPERVISOR_REPLY};

/// An attempt holds these bytes.
#[derive(Clone, Copy)]
pub(super) struct Held {
    workspace: u64,
    /// These are its containers' own files, which go when they do.
    pub layers: u64,
    /// This is the containers' own word, so it may only ever count against them.
    deleted: u64,
}

impl Held {
    fn measured(self) -> u64 {
        self.workspace.saturating_add(self.layers)
    }

    pub fn total(self) -> u64 {
        self.measured().saturating_add(self.deleted)
    }
}

impl Sandbox {
    /// This returns when the attempt must end for its use of the disk.
    pub async fn watch_disk(&self) -> Stop {
        let workspace = self.folder.workspace();
        let layers = async {
            // Most attempts are too short to need the engine asked.
            sleep(DISK_TICK).await;
            let mut folders = self.engine_folders().await;
            folders.retain(|folder| device(folder) != device(&workspace));
            folders.dedup_by_key(|folder| device(folder));
            let watches = folders.iter().map(|folder| self.watch(folder));
            match FuturesUnordered::from_iter(watches).next().await {
                Some(stop) => stop,
                None => std::future::pending().await,
            }
        };
        tokio::select! { stop = self.watch(&workspace) => stop, stop = layers => stop }
    }

    /// The count is above zero while `watch_disk` has the containers frozen at the disk's reserve.
    pub fn disk_freezes(&self) -> watch::Receiver<u32> {
        self.disk.freezes.subscribe()
    }

    async fn engine_folders(&self) -> Vec<PathBuf> {
        let info = self.engine.info().await;
        info.map(|info| info.storage_folders()).unwrap_or_default()
    }

    async fn watch(&self, disk: &Path) -> Stop {
        let Some(space) = Space::of(disk) else {
            return std::future::pending().await;
        };
        let settled = AtomicU64::new(self.disk.settled_at_start);
        tokio::select! {
            stop = self.hold_to_limit(disk, space, &settled) => stop,
            stop = self.hold_reserve(disk, space, &settled) => stop,
        }
    }

    /// This also keeps `settled` at what the attempt held when the disk last had ample room.
    async fn hold_to_limit(&self, disk: &Path, mut space: Space, settled: &AtomicU64) -> Stop {
        let limit = self.spec.limits.disk_bytes;
        // The capsule counts too, and has not been measured yet.
        let mut headroom = (limit / 8).min(GIB);
        // What others delete can hide what it writes, so it is also measured now and then.
        let interval = Duration::from_secs((limit / (16 * MIB)).clamp(2, 600));
        let mut measured = Instant::now();
        let mut most_ample = space.ample().unwrap_or(0);
        loop {
            sleep(DISK_TICK).await;
            let before = std::mem::replace(&mut space.free, free_space(disk));
            headroom = headroom.saturating_sub(before.saturating_sub(space.free));
            // It is also measured each time that the ample room halves, so that `settled` is fresh
            // when that is gone.
            let has_halved = space.ample().is_some_and(|ample| {
                most_ample = most_ample.max(ample);
                most_ample - ample >= ample.max(space.blamed_growth() / 4)
            });
            if headroom > 0 && measured.elapsed() < interval && !has_halved {
                continue;
            }
            let started = Instant::now();
            self.ask_for_deleted(SUPERVISOR_REPLY).await;
            let held = match self.measure(limit).await {
                Ok(held) if held.total() > limit => return over_limit(limit),
                Ok(held) => held,
                Err(stop) => return stop,
            };
            // The space is read afterwards, so that a slow measurement cannot make growth look settled.
            match Space::of(disk).and_then(Space::ample) {
                Some(_) => settled.store(held.measured(), Relaxed),
                None => _ = settled.fetch_min(held.measured(), Relaxed),
            }
            headroom = limit - held.total();
            most_ample = space.ample().unwrap_or(0);
            // An attempt that stays just under its limit must not keep the host measuring.
            sleep(started.elapsed().min(MEASURING_REST)).await;
            measured = Instant::now();
        }
    }

    pub(super) async fn ask_for_deleted(&self, patience: Duration) {
        if let Some(bytes) = self.link.count(Message::MeasureDeleted, patience).await {
            self.disk.deleted_bytes.store(bytes, Relaxed);
        }
    }

    /// This counts all that the attempt holds, or as much as proves that it is more than `enough`.
    pub(super) async fn measure(&self, enough: u64) -> Result<Held, Stop> {
        let deleted = self.disk.deleted_bytes.load(Relaxed);
        let mut held = Held {
            workspace: self.measure_workspace().await?,
            layers: 0,
            deleted: deleted.saturating_add(self.siblings.deleted_bytes()),
        };
        let sibling = self.state.lock().await.sibling.clone();
        for container in sibling.iter().chain([&self.shell]) {
            if held.total() <= enough {
                let layer = container.layer_bytes().await.ok_or_else(too_deep)?;
                held.layers = held.layers.saturating_add(layer);
            }
        }
        Ok(held)
    }

    async fn measure_workspace(&self) -> Result<u64, Stop> {
        let walk = async || {
            let usage = tree::measure(self.folder.workspace()).await;
            usage.ok_or_else(too_deep)
        };
        let mut usage = walk().await?;
        if usage.has_closed {
            // `cp -a` makes closed folders all the time. Only in a frozen attempt is one left by
            // design.
            // The agent can cause this at will, so its clock runs on.
            self.pause().await;
            if let Err(error) = self.folder.reclaim_afresh(Reclaim::ClosedFolders).await {
                tracing::debug!("cannot open a workspace's folders: {error:#}");
                self.engine.probe().await?;
            }
            usage = walk().await?;
            if usage.has_closed {
                return Err(unmeasurable("a folder stays closed to the host"));
            }
            self.resume().await;
        }
        Ok(usage.bytes)
    }

    /// The count is up only while the containers stand still.
    pub(super) async fn freeze_for_disk(&self) {
        self.pause().await;
        self.disk.freezes.send_modify(|freezes| *freezes += 1);
    }

    pub(super) async fn thaw_for_disk(&self) {
        self.disk.freezes.send_modify(|freezes| *freezes -= 1);
        self.resume().await;
    }
}

fn too_deep() -> Stop {
    unmeasurable(&format!(
        "folders are nested more than {MEASURED_DEPTH} deep"
    ))
}

fn unmeasurable(when: &str) -> Stop {
    Stop::ResourceLimit(format!("its files could not be measured, as when {when}"))
}

fn device(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.dev())
}
