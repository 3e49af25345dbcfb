//! A sandbox keeps this state for the containers that `docker run` starts.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use proctor_core::limits::Limits;
use tokio::sync::{Mutex, watch};

use super::client::has_hung_up;
use super::share::divide;

/// One sibling runs at a time, so that it and the shell can divide the attempt's limits between them.
#[derive(Default)]
pub(super) struct SiblingState {
    pub lock: Mutex<()>,
    pub client: watch::Sender<Option<Arc<UnixStream>>>,
    /// These are a sibling's limits, where they were set aside before the shell started.
    pub reserved: Option<Limits>,
    pub deleted_bytes: AtomicU64,
    /// This has where each target leads in the task's image, by image and target.
    pub real_targets: Mutex<HashMap<(String, String), String>>,
}

impl SiblingState {
    /// This is the running one's last word on its deleted but open files.
    pub fn deleted_bytes(&self) -> u64 {
        self.deleted_bytes.load(Ordering::Relaxed)
    }

    /// This sets about three quarters aside for good, and returns the shell's share.
    pub fn reserve_share(&mut self, whole: &Limits) -> Limits {
        let (kept, rest) = divide(whole, whole.memory_bytes / 5, (whole.processes / 8).into());
        self.reserved = Some(rest);
        kept
    }

    /// This waits for the end of a sibling whose `docker` command has been killed.
    pub async fn settle(&self) {
        let mut client = self.client.subscribe();
        let settled = client.wait_for(|client| !client.as_deref().is_some_and(has_hung_up));
        let _ = settled.await;
    }
}
