//! A run folder as it is read for a report. It may come from a stranger.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use proctor_core::task::{Level, Task};
use proctor_run::{AttemptResult, Manifest, RunFolder, Scores};
use walkdir::WalkDir;

use crate::limits::ATTEMPTS;

pub struct RunRecord {
    pub folder: RunFolder,
    pub manifest: Manifest,
    pub scores: Scores,
}

/// This is all that a report needs of a run, or of another harness's result file.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub manifest: &'a Manifest,
    pub scores: &'a Scores,
    /// A result file does not say what its attempts used, or under which conditions they ran.
    pub is_imported: bool,
}

impl<'a> From<&'a RunRecord> for Scored<'a> {
    fn from(record: &'a RunRecord) -> Self {
        Self {
            manifest: &record.manifest,
            scores: &record.scores,
            is_imported: false,
        }
    }
}

/// This is a task, with those of its attempts that have ended.
pub struct TaskRecord<'a> {
    pub task: &'a Task,
    pub repeats: u32,
    pub ended: Vec<&'a AttemptResult>,
}

impl RunRecord {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(&Self::checked_folder(path)?)
    }

    /// Refuses a link, which could lead out of the folder, and a pipe, which would never end.
    pub fn checked_folder(path: &Path) -> Result<RunFolder> {
        let folder = RunFolder::open(path)?;
        // A live run moves files as this looks, and what cannot be listed is named when it is read.
        for entry in WalkDir::new(path).min_depth(1).into_iter().flatten() {
            ensure!(
                entry.file_type().is_file() || entry.file_type().is_dir(),
                "{} is a link or a special file, which no run makes; remove it, or put a copy of \
                 the file in its place",
                entry.path().display()
            );
        }
        Ok(folder)
    }

    /// Reads the run as it stands now.
    pub fn read(folder: &RunFolder) -> Result<Self> {
        let manifest = Self::checked_manifest(folder)?;
        Ok(Self {
            scores: Scores::of_run(folder, &manifest)?,
            folder: folder.clone(),
            manifest,
        })
    }

    pub fn checked_manifest(folder: &RunFolder) -> Result<Manifest> {
        let manifest = folder.manifest()?;
        let shown = folder.path().display();
        ensure!(
            manifest.attempt_count() <= ATTEMPTS,
            "{shown} plans more than {ATTEMPTS} attempts, which is the most that a report reads"
        );
        let mut seen = HashSet::new();
        let mut tasks = manifest.tasks.iter();
        ensure!(
            tasks.all(|task| seen.insert((&task.capsule.id, task.level))),
            "{shown} is damaged: it lists a task twice"
        );
        Ok(manifest)
    }

    /// Narrows the record, as if the run had planned no other level.
    pub fn only_at(mut self, level: Option<Level>) -> Result<Self> {
        if let Some(level) = level {
            self.manifest.tasks.retain(|task| task.level == level);
            self.manifest.skipped.retain(|task| task.level == level);
            ensure!(
                !self.manifest.tasks.is_empty(),
                "{} has no task at the level {level}",
                self.folder.path().display()
            );
            self.scores = Scores::of_run(&self.folder, &self.manifest)?;
        }
        Ok(self)
    }

    pub fn tasks(&self) -> Vec<TaskRecord<'_>> {
        TaskRecord::all(&self.manifest, &self.scores)
    }

    /// Returns the attempts that have ended, in the run's order, each with its task.
    pub fn ended(&self) -> impl Iterator<Item = (&Task, &AttemptResult)> {
        let tasks = self.manifest.tasks.iter();
        let tasks = tasks.map(|task| ((&task.capsule.id, task.level), task));
        let tasks: HashMap<_, _> = tasks.collect();
        self.scores.attempts.iter().filter_map(move |attempt| {
            Some((
                *tasks.get(&(&attempt.id.capsule, attempt.id.level))?,
                attempt,
            ))
        })
    }
}

/// Returns the name of the run's model, if it has one.
pub(super) fn model(manifest: &Manifest) -> Option<String> {
    let models = manifest.config.conditions.model.as_ref();
    models.map(|models| models.main().name.to_string())
}

impl<'a> TaskRecord<'a> {
    /// Returns every task that the run planned, in its order.
    pub fn all(manifest: &'a Manifest, scores: &'a Scores) -> Vec<Self> {
        let mut by_task: HashMap<_, Vec<_>> = HashMap::new();
        for attempt in &scores.attempts {
            let task = (&attempt.id.capsule, attempt.id.level);
            by_task.entry(task).or_default().push(attempt);
        }
        let record = |task: &'a Task| Self {
            task,
            repeats: manifest.config.repeats,
            ended: (by_task.remove(&(&task.capsule.id, task.level))).unwrap_or_default(),
        };
        manifest.tasks.iter().map(record).collect()
    }

    pub fn passed(&self) -> u32 {
        self.ended.iter().filter(|attempt| attempt.passed).count() as u32
    }

    /// An attempt that has not ended counts as failed.
    pub fn pass_rate(&self) -> f64 {
        f64::from(self.passed()) / f64::from(self.repeats.max(1))
    }
}
