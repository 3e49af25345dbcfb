//! The guard keeps a disk's reserve, and finds the attempt that broke into it.
//!
//! At the reserve every attempt on the machine freezes, and the more it has grown of late, the sooner
//! it is evicted. They are evicted one by one, so the one that filled the disk ends and the rest go on.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use proctor_core::failure::Stop;
use proctor_core::text;
use tokio::time::sleep;

use super::disk::Held;
use super::space::free_space;
use super::{Sandbox, Space};
use crate::limits::{DISK_TICK, EVICTION_WAIT, FREEING_TIME, SHORTEST_DISK_TICK, WRITE_SPEED};

impl Sandbox {
    /// The attempt's growth is what it holds beyond `settled`.
    pub(super) async fn hold_reserve(
        &self,
        disk: &Path,
        space: Space,
        settled: &AtomicU64,
    ) -> Stop {
        let Space { free, reserve } = space;
        let next_alarm = |free: u64| {
            free.saturating_sub(reserve / 8)
                .clamp(space.running_floor(), reserve)
        };
        let mut alarm = next_alarm(free);
        loop {
            let free = free_space(disk);
            if let Some(margin) = free.checked_sub(alarm) {
                alarm = alarm.max(next_alarm(free));
                let time = Duration::from_secs_f64(margin as f64 / WRITE_SPEED as f64);
                sleep(time.clamp(SHORTEST_DISK_TICK, DISK_TICK)).await;
                continue;
            }
            self.ask_for_deleted(DISK_TICK).await;
            self.freeze_for_disk().await;
            if let Err(stop) = self.wait_for_room(disk, space, settled.load(Relaxed)).await {
                return stop;
            }
            alarm = next_alarm(free_space(disk));
            self.thaw_for_disk().await;
        }
    }

    /// This returns when the frozen attempt may go on.
    async fn wait_for_room(&self, disk: &Path, space: Space, settled: u64) -> Result<(), Stop> {
        let frozen = Instant::now();
        // Evictions wait, or an attempt that is slow to measure would outlast those that grew less.
        let delay = self.folder.delay_evictions();
        let held = self.measure(u64::MAX).await?;
        drop(delay);
        let growth = held.total().saturating_sub(settled);
        while free_space(disk) < space.reserve && frozen.elapsed() < grace(space, growth) {
            sleep(DISK_TICK).await;
        }
        if growth >= space.blamed_growth() {
            if self.must_give_up(disk, space.reserve).await {
                return Err(space.filled());
            }
        } else if self.must_give_up(disk, space.running_floor()).await {
            return Err(self.end_unblamed(disk, space, held).await);
        }
        Ok(())
    }

    /// This says whether less than `wanted` is still free once it has the eviction lock. If so, it
    /// keeps the lock.
    async fn must_give_up(&self, disk: &Path, wanted: u64) -> bool {
        let since = Instant::now();
        while free_space(disk) < wanted {
            let is_due = self.folder.try_lock_eviction() || since.elapsed() > EVICTION_WAIT;
            // The lock's last holder may have made room just before it let go.
            if is_due && free_space(disk) < wanted {
                return true;
            }
            self.folder.unlock_eviction();
            sleep(DISK_TICK).await;
        }
        false
    }

    /// What no measurement finds, such as a deleted file that is mapped, goes with its process.
    /// So the space that comes back shows whether this attempt was to blame after all.
    async fn end_unblamed(&self, disk: &Path, space: Space, held: Held) -> Stop {
        let free = free_space(disk);
        self.shell.kill().await;
        self.kill_sibling().await;
        if let Err(error) = self.folder.remove_containers().await {
            tracing::debug!("{error:#}");
        }
        sleep(FREEING_TIME).await;
        let freed = free_space(disk).saturating_sub(free);
        if freed.saturating_sub(held.layers) >= space.blamed_growth() {
            return space.filled();
        }
        // The run's other attempts take the lock first, or the culprit would be tried again too.
        self.folder.unlock_eviction();
        sleep(space.patience()).await;
        Stop::Abort(format!(
            "only {} was free on the disk of {}: make room, then resume the run",
            text::size(free),
            disk.display()
        ))
    }
}

/// An attempt waits this long for another to be ended. One that is blamed waits at most half as long.
fn grace(space: Space, growth: u64) -> Duration {
    let blamed = space.blamed_growth();
    match growth > 0 && growth >= blamed {
        true => (space.patience() / 2).mul_f64(blamed as f64 / growth as f64),
        false => space.patience(),
    }
}
