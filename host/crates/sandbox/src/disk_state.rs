//! A sandbox keeps this state for the guard of its disk.

use std::sync::atomic::AtomicU64;

use tokio::sync::watch;

#[derive(Default)]
pub(super) struct DiskState {
    pub settled_at_start: u64,
    /// This is the shell's last word on its deleted but open files.
    pub deleted_bytes: AtomicU64,
    pub freezes: watch::Sender<u32>,
}
