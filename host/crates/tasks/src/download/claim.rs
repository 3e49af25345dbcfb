//! The lock that lets one process at a time download a file.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use proctor_core::storage;

use super::location::Location;
use super::transfer::{Absent, Partial};
use crate::limits::LOCK_POLL;

/// This holds the locks, partial files and receipts of the folder that it is in. No capsule can
/// have this name.
pub const RECORDS: &str = ".downloads";

/// A claim is the sole right, among processes, to download one thing into a folder.
pub struct Claim {
    /// The name of each of its files starts with this.
    pub stem: PathBuf,
    _lock: File,
}

impl Claim {
    pub async fn take(folder: &Path, name: &str) -> Result<Self> {
        let records = folder.join(RECORDS);
        let stem = records.join(name);
        let lock = fs::create_dir_all(&records)
            .and_then(|()| File::create(stem.with_added_extension("lock")));
        let lock = lock.with_context(|| format!("cannot write in {}", folder.display()))?;
        for tries in 0_u64.. {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error).context("cannot take a lock"),
                Err(TryLockError::WouldBlock) if tries > 0 => {}
                Err(TryLockError::WouldBlock) => {
                    tracing::info!("waiting for another process that is fetching {name}")
                }
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
        Ok(Self { stem, _lock: lock })
    }

    pub fn partial(&self) -> Partial {
        Partial {
            path: self.stem.with_added_extension("part"),
        }
    }

    /// Returns the whole file on this machine: where it is, if it is local, and otherwise in
    /// `partial`.
    pub async fn obtain(&self, from: &Location, limit: u64, bar: &ProgressBar) -> Result<PathBuf> {
        match from {
            Location::Local(path) => {
                ensure!(path.try_exists()?, Absent);
                Ok(path.clone())
            }
            Location::Web(url) => {
                let partial = self.partial();
                partial.complete(url, limit, bar).await?;
                Ok(partial.path)
            }
        }
    }
}

/// Downloads a small file from its start, by way of `folder`.
pub async fn small_file(from: &Location, folder: &Path, name: &str, limit: u64) -> Result<Vec<u8>> {
    let claim = Claim::take(folder, name).await?;
    claim.partial().discard();
    let path = claim.obtain(from, limit, &ProgressBar::hidden()).await;
    let bytes = path.and_then(|path| storage::read(&path, limit));
    claim.partial().discard();
    bytes.with_context(|| format!("cannot fetch {from}"))
}
