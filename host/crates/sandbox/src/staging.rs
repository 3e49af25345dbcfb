//! The host stages a task in a workspace, without filling the disk.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::Result;
use proctor_core::limits::STAGING_STEP_BYTES;
use proctor_core::task::Task;
use proctor_core::text;
use tokio_util::sync::CancellationToken;

use super::{Space, Workspace};
use crate::limits::{DISK_TICK, ENTRY_BYTES};

impl Workspace {
    /// This blocks. Where there is too little room, the error's root cause is `ErrorKind::StorageFull`.
    pub fn stage(&self, task: &Task, pristine: &Path, cancel: &CancellationToken) -> Result<()> {
        task.stage(pristine, self.path(), &|bytes| {
            let bytes = bytes.max(1).next_multiple_of(ENTRY_BYTES);
            let before = self.staged_bytes.fetch_add(bytes, Relaxed);
            match before / STAGING_STEP_BYTES == (before + bytes) / STAGING_STEP_BYTES {
                true => Ok(()),
                false => self.wait_for_room(cancel),
            }
        })
    }

    /// An attempt that filled the disk may have ended just now, with its files still being removed.
    fn wait_for_room(&self, cancel: &CancellationToken) -> io::Result<()> {
        let since = Instant::now();
        while let Some(space) = Space::of(self.path())
            && space.free < space.staging_floor() + STAGING_STEP_BYTES
        {
            if since.elapsed() > space.patience() || cancel.is_cancelled() {
                let floor = text::size(space.staging_floor());
                let reason = format!("it would leave the disk less than {floor} free");
                return Err(io::Error::new(ErrorKind::StorageFull, reason));
            }
            std::thread::sleep(DISK_TICK);
        }
        Ok(())
    }
}
