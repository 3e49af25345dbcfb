//! The data folder has a place for each thing that a server keeps.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use proctor_core::digest::Digest;
use proctor_core::transcript::Blobs;
use tempfile::NamedTempFile;

use super::store::{Store, Submission};

const DATABASE: &str = "board.db";
const SIGNING_KEY: &str = "signing.key";
const UPLOADS: &str = "uploads";
const RUNS: &str = "runs";
const PUBLISHED: &str = "published";
const SCRATCH: &str = "scratch";

#[derive(Clone)]
pub struct DataFolder(PathBuf);

impl DataFolder {
    /// Makes what is missing. Only the owner may enter: there are private tasks and a key in it.
    pub fn create(path: &Path) -> Result<Self> {
        for inner in [UPLOADS, RUNS, PUBLISHED, SCRATCH] {
            let mut builder = DirBuilder::new();
            let made = builder.recursive(true).mode(0o700).create(path.join(inner));
            made.with_context(|| format!("cannot make the data folder {}", path.display()))?;
        }
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn open(path: &Path) -> Result<Self> {
        ensure!(
            path.join(DATABASE).is_file(),
            "{} holds no leaderboard; name the server's folder with --data",
            path.display()
        );
        Self::create(path)
    }

    pub fn store(&self) -> Result<Store> {
        Store::open(&self.0.join(DATABASE))
    }

    /// Keeps a second server out until the result is dropped, and clears what a killed one left.
    pub(super) fn occupy(&self) -> Result<File> {
        let folder = File::open(&self.0)?;
        match folder.try_lock() {
            Err(fs::TryLockError::WouldBlock) => bail!(
                "another server is using {}; stop it, or name another --data",
                self.0.display()
            ),
            locked => locked.with_context(|| format!("cannot lock {}", self.0.display()))?,
        }
        fs::remove_dir_all(self.scratch())?;
        Self::create(&self.0)?;
        Ok(folder)
    }

    /// The key is made at the first start.
    pub(super) fn signing_key(&self) -> Result<SigningKey> {
        let path = self.0.join(SIGNING_KEY);
        if !path.exists() {
            let new = self.scratch().join(SIGNING_KEY);
            // The public half is served from the key itself, which the operator may replace.
            fs::remove_file(proctor_run::generate_key(&new)?)?;
            settle(&new, &path)?;
        }
        proctor_run::read_signing_key(&path)
    }

    pub(super) fn scratch(&self) -> PathBuf {
        self.0.join(SCRATCH)
    }

    pub(super) fn scratch_file(&self) -> Result<NamedTempFile> {
        Ok(NamedTempFile::new_in(self.scratch())?)
    }

    pub(super) fn uploads(&self) -> Blobs {
        Blobs::at(self.0.join(UPLOADS))
    }

    /// Returns once the upload would outlast a power cut.
    pub(super) fn keep_upload(&self, file: &Path, digest: Digest) -> Result<()> {
        settle(file, &self.uploads().path(digest))
    }

    pub fn run(&self, submission: &Submission) -> PathBuf {
        let Submission { id, run, .. } = submission;
        self.0.join(RUNS).join(format!("{id}.{run}"))
    }

    /// The signed run is kept here, as it is downloaded.
    pub(super) fn archive(&self, id: i64) -> PathBuf {
        self.0.join(PUBLISHED).join(format!("{id}.tar.gz"))
    }
}

/// Moves a file into place, and waits for the disk.
pub fn settle(file: &Path, place: &Path) -> Result<()> {
    let moved = || {
        File::open(file)?.sync_all()?;
        fs::rename(file, place)?;
        File::open(place.with_file_name(""))?.sync_all()
    };
    moved().with_context(|| format!("cannot write {}", place.display()))
}
