//! A run or a result file, graded as `proctor report` was asked to grade it.

use std::path::Path;

use anyhow::Result;
use proctor_report::{RunRecord, Scored};
use proctor_run::{Manifest, RunFolder, Scores};

use super::grading_args::GradingArgs;

pub struct Reported {
    /// A result file has none.
    pub folder: Option<RunFolder>,
    manifest: Manifest,
    pub scores: Scores,
    /// Another grader gave these scores to the same attempts.
    pub baseline: Option<Scores>,
}

impl Reported {
    pub async fn open(path: &Path, grading: &GradingArgs, baseline: Option<&str>) -> Result<Self> {
        let baseline = baseline.map(|name| grading.with_grader(name));
        match path.is_file() {
            true => Self::of_file(path, grading, baseline).await,
            false => Self::of_run(RunRecord::open(path)?, grading, baseline).await,
        }
    }

    async fn of_run(
        record: RunRecord,
        grading: &GradingArgs,
        baseline: Option<GradingArgs>,
    ) -> Result<Self> {
        let baseline = match baseline {
            Some(baseline) => Some(regrade(&record, &baseline).await?),
            None => grading.name_a_grader().then(|| record.scores.clone()),
        };
        let scores = match grading.are_given() {
            true => regrade(&record, grading).await?,
            false => record.scores,
        };
        Ok(Self {
            folder: Some(record.folder),
            manifest: record.manifest,
            scores,
            baseline,
        })
    }

    async fn of_file(
        path: &Path,
        grading: &GradingArgs,
        baseline: Option<GradingArgs>,
    ) -> Result<Self> {
        let tasks = grading.tasks_for_file().await?;
        let scores = grading.grade_file(path, &tasks, None).await?;
        let baseline = match baseline {
            Some(baseline) => Some(baseline.grade_file(path, &tasks, None).await?),
            None => None,
        };
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            folder: None,
            manifest: Manifest::of_imported(name.into_owned(), &scores, &tasks)?,
            scores,
            baseline,
        })
    }
}

/// The tables name the run's own set, so no other will do.
async fn regrade(record: &RunRecord, grading: &GradingArgs) -> Result<Scores> {
    let tasks = grading.tasks_for(record).await?;
    let tasks = record.manifest.config.tasks.confirm(tasks)?;
    grading.grade_run(record, tasks).await
}

impl<'a> From<&'a Reported> for Scored<'a> {
    fn from(reported: &'a Reported) -> Self {
        Self {
            manifest: &reported.manifest,
            scores: &reported.scores,
            is_imported: reported.folder.is_none(),
        }
    }
}
