//! The run folder has a place for each thing that a run keeps.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use proctor_attempt::{AttemptId, PluginConfig};
use proctor_core::storage::Versioned;
use proctor_core::task::Task;
use proctor_core::transcript::{self, Blobs};
use proctor_wasm::{Grading, Plugin};

use super::{AttemptResult, InputError, Manifest};
use crate::limits::LOCK_WAITS;

#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    pub const MANIFEST: &str = "run.json";
    /// This folder holds all that the grader said. It may quote the answers, so a run is published
    /// without it.
    pub const GRADING: &str = "grading";
    pub(crate) const ABANDONED: &str = "abandoned";

    /// Takes a folder that is new, or holds no more than a start that was killed left in it.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let shown = path.display();
        fs::create_dir_all(path).with_context(|| format!("cannot make {shown}"))?;
        ensure!(
            !path.join(Self::MANIFEST).exists(),
            InputError::FolderHoldsRun(path.to_owned())
        );
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name();
            ensure!(
                name == "blobs" || name.as_encoded_bytes().starts_with(b".partial-"),
                InputError::FolderNotEmpty(path.to_owned())
            );
        }
        Ok(Self(path.to_owned()))
    }

    pub fn open(path: &Path) -> Result<Self> {
        ensure!(
            path.join(Self::MANIFEST).is_file(),
            "{} is not a run folder: it has no {}",
            path.display(),
            Self::MANIFEST
        );
        Ok(Self(path.to_owned()))
    }

    /// Keeps other writers out until the result is dropped, or its process dies.
    pub fn lock(&self) -> Result<File> {
        let folder = File::open(&self.0)?;
        let mut locked = folder.try_lock();
        // `is_locked` holds it for an instant.
        for wait in LOCK_WAITS {
            if locked.is_err() {
                std::thread::sleep(wait);
                locked = folder.try_lock();
            }
        }
        match locked {
            Ok(()) => Ok(folder),
            Err(fs::TryLockError::WouldBlock) => bail!(
                "another process is working on {}; let it end first",
                self.0.display()
            ),
            Err(error) => Err(error).with_context(|| format!("cannot lock {}", self.0.display())),
        }
    }

    /// Says whether a process is working on the run.
    pub fn is_locked(&self) -> bool {
        let looked = File::open(&self.0).map(|folder| folder.try_lock_shared());
        matches!(looked, Ok(Err(fs::TryLockError::WouldBlock)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn blobs(&self) -> Blobs {
        Blobs::at(self.0.join("blobs"))
    }

    /// Loads the run's own copy of its agent or grader.
    pub async fn plugin(&self, config: &PluginConfig) -> Result<Plugin> {
        Plugin::compile(&config.name, self.blobs().get(config.digest)?.into()).await
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.0.join(Self::MANIFEST);
        let manifest = Manifest::load(&path)?;
        manifest
            .check()
            .with_context(|| format!("{} is damaged", path.display()))?;
        Ok(manifest)
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        manifest.save(&self.0.join(Self::MANIFEST))
    }

    fn attempt(&self, id: &AttemptId) -> PathBuf {
        self.0.join("attempts").join(id.to_string())
    }

    pub fn transcript(&self, id: &AttemptId) -> PathBuf {
        self.attempt(id).join(transcript::FILE_NAME)
    }

    fn abandoned_try(&self, id: &AttemptId, number: u32) -> PathBuf {
        self.0.join(Self::ABANDONED).join(format!("{id}.{number}"))
    }

    /// Tries are counted from 1.
    pub fn abandoned_transcript(&self, id: &AttemptId, number: u32) -> PathBuf {
        self.abandoned_try(id, number).join(transcript::FILE_NAME)
    }

    /// Returns None until the attempt has ended.
    pub fn result(&self, id: &AttemptId) -> Result<Option<AttemptResult>> {
        let result = load_if_there(&self.attempt(id).join("result.json"));
        let result: Option<AttemptResult> = result.with_context(|| {
            format!(
                "the result of {id} cannot be read (without it, --resume makes that attempt again)"
            )
        })?;
        ensure!(
            result.as_ref().is_none_or(|result| result.id == *id),
            "{} holds the result of another attempt",
            self.attempt(id).display()
        );
        Ok(result)
    }

    /// Lists the attempts that have no result, or a fault for one.
    pub fn unfinished(&self, manifest: &Manifest) -> Result<Vec<(AttemptId, Task)>> {
        let mut unfinished = Vec::new();
        for (id, task) in manifest.attempts() {
            if self.result(&id)?.is_none_or(|result| result.is_fault()) {
                unfinished.push((id, task.clone()));
            }
        }
        Ok(unfinished)
    }

    /// Reads the results of the attempts that have ended, in the run's order.
    pub fn results(&self, manifest: &Manifest) -> Result<Vec<AttemptResult>> {
        let results = manifest.attempts().map(|(id, _)| self.result(&id));
        results.filter_map(Result::transpose).collect()
    }

    /// Returns None in a run that was published without it.
    pub fn grading(&self, id: &AttemptId) -> Result<Option<Grading>> {
        load_if_there(&self.0.join(Self::GRADING).join(format!("{id}.json")))
    }

    /// The result goes last: an attempt has ended once that exists.
    pub fn save_result(&self, result: &AttemptResult, grading: &Grading) -> Result<()> {
        let private = self.0.join(Self::GRADING);
        fs::create_dir_all(&private)?;
        grading.save(&private.join(format!("{}.json", result.id)))?;
        result.save(&self.attempt(&result.id).join("result.json"))
    }

    /// Makes room for a new try, setting aside what an earlier one left. Returns its number.
    pub(crate) fn begin_try(&self, id: &AttemptId) -> Result<u32> {
        let (current, abandoned) = (self.attempt(id), self.0.join(Self::ABANDONED));
        let place = |number| self.abandoned_try(id, number);
        let mut number = 1;
        while place(number).exists() {
            number += 1;
        }
        if fs::read_dir(&current).is_ok_and(|mut entries| entries.next().is_some()) {
            fs::create_dir_all(&abandoned)?;
            fs::rename(&current, place(number))?;
            number += 1;
        }
        fs::create_dir_all(&current)
            .with_context(|| format!("cannot make {}", current.display()))?;
        Ok(number)
    }
}

/// A loss of power can leave a file that was just written empty.
pub(crate) fn load_if_there<T: Versioned>(path: &Path) -> Result<Option<T>> {
    let is_there = path.metadata().is_ok_and(|file| file.len() > 0);
    is_there.then(|| T::load(path)).transpose()
}
