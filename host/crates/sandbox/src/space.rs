//! A filesystem has free space, and a reserve that keeps it from filling.

use std::path::Path;
use std::time::Duration;

use proctor_core::failure::Stop;
use proctor_core::limits::KIB;
use proctor_core::text;

use crate::limits::{DISK_RESERVE_BYTES, LONGEST_ROOM_WAIT, SHORTEST_ROOM_WAIT};

#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub free: u64,
    pub reserve: u64,
}

impl Space {
    pub fn of(path: &Path) -> Option<Self> {
        /// ext4 allows this much for each inode. Running out of those fills a disk too.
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

    /// This much is free beyond twice the reserve. An attempt's growth counts from when there last
    /// was any.
    pub(super) fn ample(self) -> Option<u64> {
        self.free.checked_sub(2 * self.reserve)
    }

    /// Staging leaves this much free. It is within the reserve, so that an attempt which holds the
    /// disk just above that is ended, and not the run.
    pub(super) fn staging_floor(self) -> u64 {
        self.reserve / 4 * 3
    }

    /// With less than this free, no attempt goes on.
    pub(super) fn running_floor(self) -> u64 {
        self.reserve / 2
    }

    /// An attempt must have grown this much to be blamed for a full disk.
    pub(super) fn blamed_growth(self) -> u64 {
        self.reserve / 8
    }

    /// This is how long to wait for another attempt to end and be removed, which is longer on a
    /// larger disk.
    pub(super) fn patience(self) -> Duration {
        let size = self.reserve as f64 / DISK_RESERVE_BYTES as f64;
        LONGEST_ROOM_WAIT.mul_f64(size).max(SHORTEST_ROOM_WAIT)
    }

    pub(super) fn filled(self) -> Stop {
        let reserve = text::size(self.reserve);
        Stop::ResourceLimit(format!("it left the host's disk less than {reserve} free"))
    }
}

pub fn free_space(disk: &Path) -> u64 {
    Space::of(disk).map_or(u64::MAX, |space| space.free)
}

pub fn over_limit(limit: u64) -> Stop {
    let limit = text::size(limit);
    Stop::ResourceLimit(format!("it used more than {limit} of disk (--disk)"))
}
