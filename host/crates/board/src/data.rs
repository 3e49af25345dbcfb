//! The data folder has a place for each thing that a server keeps.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use proctor_core::digest::Digest;
use proctor_core::transcript::Blobs;
use tempfile::NamedTempFile;

use super::durable::settle;
use super::store::{Audit, Store, Submission};

const DATABASE: &str = "board.db";
const SIGNING_KEY: &str = "signing.key";
const SEALING_KEY: &str = "sealing.key";
const OWN_KEYS: &str = "keys";
const AUDITS: &str = "audits";
const VARIANTS: &str = "variants";
const UPLOADS: &str = "uploads";
const RUNS: &str = "runs";
const PUBLISHED: &str = "published";
const SCRATCH: &str = "scratch";

#[derive(Clone)]
pub struct DataFolder(PathBuf);

impl DataFolder {
    /// Makes what is missing. Only the owner may enter: there are private tasks and a key in it.
    pub fn create(path: &Path) -> Result<Self> {
        for inner in [
            UPLOADS, RUNS, PUBLISHED, SCRATCH, OWN_KEYS, AUDITS, VARIANTS,
        ] {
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

    /// This key encrypts submitters' own. It is made at the first start.
    pub(super) fn sealing_key(&self) -> Result<Vec<u8>> {
        let path = self.0.join(SEALING_KEY);
        if !path.exists() {
            self.keep(&rand::random::<[u8; 32]>(), &path)?;
        }
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub(super) fn own_key(&self, id: i64) -> PathBuf {
        self.0.join(OWN_KEYS).join(id.to_string())
    }

    /// Erases the key of each submission whose run has ended. `submissions` is in the order of ids.
    pub fn erase_spent_keys(&self, submissions: &[Submission]) -> Result<()> {
        for file in fs::read_dir(self.0.join(OWN_KEYS))? {
            let file = file?;
            if let Ok(id) = file.file_name().to_string_lossy().parse::<i64>()
                && let Ok(index) = submissions.binary_search_by_key(&id, |one| one.id)
                && (submissions[index].state.has_ended() || !submissions[index].own_key)
                && let Err(error) = fs::remove_file(file.path())
            {
                // The server and an operator's command may both be at it.
                ensure!(error.kind() == ErrorKind::NotFound, error);
            }
        }
        Ok(())
    }

    /// Writes a file that only the owner may read, and returns once it would outlast a power cut.
    pub(super) fn keep(&self, bytes: &[u8], place: &Path) -> Result<()> {
        let file = self.scratch_file()?;
        fs::write(file.path(), bytes)?;
        settle(file.path(), place)
    }

    pub(super) fn variants(&self, board: &str) -> PathBuf {
        self.0.join(VARIANTS).join(board)
    }

    /// This holds a run folder for each of the audit's rounds.
    pub fn audit(&self, submission: &Submission, audit: &Audit) -> PathBuf {
        self.0
            .join(AUDITS)
            .join(format!("{}.{}", submission.id, audit.id))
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
