//! What the database names must outlast a power cut, so it reaches the disk first.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use async_trait::async_trait;
use proctor_attempt::{Executor, Job, Outcome};
use proctor_core::locking::Locked;
use proctor_run::RunFolder;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Moves a file into place, and waits for the disk.
pub fn settle(file: &Path, place: &Path) -> Result<()> {
    let moved = || {
        sync(file)?;
        fs::rename(file, place)?;
        sync(&place.with_file_name(""))
    };
    moved().with_context(|| format!("cannot write {}", place.display()))
}

/// Waits until a folder, all that is in it, and its own name are on the disk.
pub fn sync_tree(folder: &Path) -> Result<()> {
    let synced = || -> io::Result<()> {
        for entry in WalkDir::new(folder).contents_first(true) {
            let entry = entry?;
            if entry.file_type().is_file() || entry.file_type().is_dir() {
                sync(entry.path())?;
            }
        }
        sync(&folder.with_file_name(""))
    };
    synced().with_context(|| format!("cannot write {}", folder.display()))
}

/// A resumed run keeps each attempt that has a result, so its evidence goes to the disk before that.
pub struct DurableExecutor {
    executor: Arc<dyn Executor>,
    blobs: PathBuf,
    synced: Mutex<HashSet<PathBuf>>,
}

impl DurableExecutor {
    pub fn around(executor: Arc<dyn Executor>, folder: &RunFolder) -> Arc<dyn Executor> {
        Arc::new(Self {
            executor,
            blobs: folder.path().join("blobs"),
            synced: Mutex::default(),
        })
    }

    fn sync_evidence(&self, transcript: &Path) -> io::Result<()> {
        let mut synced = self.synced.locked();
        let before = synced.len();
        for blob in fs::read_dir(&self.blobs)? {
            let blob = blob?;
            let is_partial = blob.file_name().as_encoded_bytes().starts_with(b".");
            if !is_partial && synced.insert(blob.path()) {
                sync(&blob.path())?;
            }
        }
        if synced.len() > before {
            sync(&self.blobs)?;
        }
        if transcript.exists() {
            sync(transcript)
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Executor for DurableExecutor {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        let outcome = self.executor.execute(job, cancel).await?;
        block_in_place(|| self.sync_evidence(&job.transcript))?;
        Ok(outcome)
    }

    async fn close(&self) {
        self.executor.close().await;
    }
}
