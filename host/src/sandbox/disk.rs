//! The reserve that keeps the host's filesystems from filling.

use std::path::Path;

use crate::limits::KIB;
use crate::limits::sandbox::DISK_RESERVE_BYTES;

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
}
