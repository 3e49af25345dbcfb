//! The soft limit on an attempt's disk, and the reserve that keeps the host's from filling.
//!
//! Measuring an attempt is slow and asking for a filesystem's free space is not. So the free space
//! is watched, and an attempt is measured only when enough has gone that it could be to blame.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::protocol::Message;
use super::{Sandbox, tree};
use crate::failure::Stop;
use crate::limits::sandbox::{
    CLOSED_FOLDERS, DISK_RESERVE_BYTES, MEASURED_DEPTH, SUPERVISOR_REPLY, WRITE_SPEED,
};
use crate::limits::{GIB, KIB, MIB};
use crate::text;

const TICK: Duration = Duration::from_millis(200);
const SHORTEST_TICK: Duration = Duration::from_millis(5);
/// How long an attempt as large as the reserve waits for a larger one to be ended.
const GRACE: Duration = Duration::from_secs(10);
const LONGEST_GRACE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub free: u64,
    pub reserve: u64,
}

impl Space {
    pub fn of(path: &Path) -> Option<Self> {
        /// What ext4 allows for each inode: running out of those fills a disk too.
        const INODE_BYTES: u64 = 16 * KIB;
        let stats = rustix::fs::statvfs(path).ok()?;
        let inodes = match stats.f_files {
            0 => u64::MAX,
            _ => stats.f_favail.saturating_mul(INODE_BYTES),
        };
        Some(Self {
            free: stats.f_bavail.saturating_mul(stats.f_frsize).min(inodes),
            reserve: DISK_RESERVE_BYTES.min(stats.f_blocks.saturating_mul(stats.f_frsize) / 5),
        })
    }

    /// Whether the reserve is broken into, by an attempt that holds enough to be blamed.
    pub fn is_short_because_of(self, used: u64) -> bool {
        self.free < self.reserve && used >= self.reserve / 8
    }

    pub fn filled(self) -> Stop {
        let reserve = text::size(self.reserve);
        Stop::ResourceLimit(format!("it left the host's disk less than {reserve} free"))
    }
}

impl Sandbox {
    /// Returns when the attempt must end for its use of the disk.
    pub async fn watch_disk(&self) -> Stop {
        let workspace = self.slot.workspace();
        let layers = async {
            // Most attempts are too short to need the engine asked.
            sleep(TICK).await;
            match self.engine_folder().await {
                Some(folder) if device(&folder) != device(&workspace) => self.watch(&folder).await,
                _ => std::future::pending().await,
            }
        };
        tokio::select! { stop = self.watch(&workspace) => stop, stop = layers => stop }
    }

    async fn engine_folder(&self) -> Option<PathBuf> {
        let folder = self.engine.info().await.ok()?.docker_root_dir.as_ref()?;
        Some(folder.into())
    }

    async fn watch(&self, disk: &Path) -> Stop {
        let Some(space) = Space::of(disk) else {
            return std::future::pending().await;
        };
        tokio::select! {
            stop = self.hold_to_limit(disk, space) => stop,
            stop = self.hold_reserve(disk, space) => stop,
        }
    }

    async fn hold_to_limit(&self, disk: &Path, Space { mut free, .. }: Space) -> Stop {
        let limit = self.spec.limits.disk_bytes;
        // The capsule counts too, and has not been measured yet.
        let mut headroom = (limit / 8).min(GIB);
        // What others delete can hide what it writes, so it is also measured now and then.
        let interval = Duration::from_secs((limit / (16 * MIB)).clamp(2, 600));
        let mut measured = Instant::now();
        loop {
            sleep(TICK).await;
            let now = free_space(disk);
            headroom = headroom.saturating_sub(free.saturating_sub(now));
            free = now;
            if headroom > 0 && measured.elapsed() < interval {
                continue;
            }
            let started = Instant::now();
            let deleted = self.deleted_bytes(SUPERVISOR_REPLY).await;
            let Some(used) = self.measure(deleted, limit).await else {
                return Stop::ResourceLimit(format!(
                    "its files could not be measured, as when folders are nested more than {MEASURED_DEPTH} deep"
                ));
            };
            if used > limit {
                return over_limit(limit);
            }
            headroom = limit - used;
            // An attempt that stays just under its limit must not keep the host measuring.
            sleep(started.elapsed().min(GRACE)).await;
            measured = Instant::now();
        }
    }

    /// At the reserve every attempt on the machine freezes, and the larger it is, the sooner it
    /// gives up. So the one that filled the disk ends, and the rest go on, with no word between them.
    async fn hold_reserve(&self, disk: &Path, Space { free, reserve }: Space) -> Stop {
        let floor = reserve / 2;
        let next_alarm = |free: u64| free.saturating_sub(reserve / 8).clamp(floor, reserve);
        let mut alarm = next_alarm(free);
        loop {
            let free = free_space(disk);
            if let Some(margin) = free.checked_sub(alarm) {
                alarm = alarm.max(next_alarm(free));
                let time = Duration::from_secs_f64(margin as f64 / WRITE_SPEED as f64);
                sleep(time.clamp(SHORTEST_TICK, TICK)).await;
                continue;
            }

            let deleted = self.deleted_bytes(TICK).await;
            self.pause().await;
            let frozen = Instant::now();
            let used = self.measure(deleted, u64::MAX).await.unwrap_or(u64::MAX);
            let share = (reserve as f64 / used.max(1) as f64).min(1e3);
            let grace = GRACE.mul_f64(share).min(LONGEST_GRACE);
            while free_space(disk) < reserve && frozen.elapsed() < grace {
                sleep(TICK).await;
            }

            let free = free_space(disk);
            let space = Space { free, reserve };
            if space.is_short_because_of(used) {
                return space.filled();
            }
            if free < floor {
                // What no measurement finds, such as a deleted file that is mapped, goes with its process.
                self.shell.kill().await;
                self.kill_sibling().await;
                sleep(GRACE).await;
                return match free_space(disk) >= floor {
                    true => space.filled(),
                    false => Stop::Abort(format!(
                        "only {} is free on the disk of {}: make room, then resume the run",
                        text::size(free),
                        disk.display()
                    )),
                };
            }
            alarm = next_alarm(free);
            self.resume().await;
        }
    }

    /// The container's own word, so it can only count against it.
    async fn deleted_bytes(&self, patience: Duration) -> u64 {
        let count = self.link.count(Message::MeasureDeleted, patience);
        count.await.unwrap_or(0)
    }

    /// All that the attempt holds, or as much as proves that it is more than `enough`.
    async fn measure(&self, deleted: u64, enough: u64) -> Option<u64> {
        let walk = || tree::measure(self.slot.workspace());
        let mut usage = walk().await?;
        let mut opened = 0;
        while !usage.closed.is_empty() && opened < CLOSED_FOLDERS {
            if self.state.lock().await.pauses > 0 {
                break;
            }
            for folder in usage.closed.iter().take(CLOSED_FOLDERS - opened) {
                self.slot.reclaim(&folder.to_string_lossy()).await;
                opened += 1;
            }
            usage = walk().await?;
        }
        let mut used = usage.bytes.saturating_add(deleted);
        let sibling = self.state.lock().await.sibling.clone();
        for container in sibling.iter().chain([&self.shell]) {
            if used <= enough {
                used = used.saturating_add(container.layer_bytes().await?);
            }
        }
        Some(used)
    }
}

pub fn over_limit(limit: u64) -> Stop {
    let limit = text::size(limit);
    Stop::ResourceLimit(format!("it used more than {limit} of disk (--disk)"))
}

fn free_space(disk: &Path) -> u64 {
    Space::of(disk).map_or(u64::MAX, |space| space.free)
}

fn device(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.dev())
}
