//! These flags say how `grade` and `report` grade stored reports again.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use proctor_core::task::Level;
use proctor_core::values;
use proctor_report::RunRecord;
use proctor_run::{AttemptResult, Imported, Judge, Scores, Verifier};
use proctor_tasks::TaskSet;
use proctor_wasm::{Grader, Grading};

use super::overlay::set_all;
use super::task_args::MirrorArgs;

#[derive(clap::Args, Clone)]
pub struct GradingArgs {
    /// The set that holds the answers; its capsules are not needed [default: the run's own]
    #[arg(long, value_name = "SET", alias = "dataset_file")]
    tasks: Option<String>,
    #[command(flatten)]
    mirror: MirrorArgs,
    /// `corebench`, `corebench-1.1`, `tolerant` or a .wasm file [default: the run's own, or the set's]
    #[arg(long, value_name = "NAME|FILE")]
    grader: Option<String>,
    /// A setting for the grader; may be repeated
    #[arg(long, value_name = "K=V", value_parser = values::option)]
    grader_option: Vec<(String, String)>,
}

impl GradingArgs {
    pub fn are_given(&self) -> bool {
        self.tasks.is_some() || self.name_a_grader()
    }

    pub fn name_a_grader(&self) -> bool {
        self.grader.is_some() || !self.grader_option.is_empty()
    }

    /// Returns the same flags with another grader, which takes no options.
    pub fn with_grader(&self, name: &str) -> Self {
        Self {
            grader: Some(name.to_owned()),
            grader_option: Vec::new(),
            ..self.clone()
        }
    }

    /// Opens the set that a result file is graded against.
    pub async fn tasks_for_file(&self) -> Result<Arc<TaskSet>> {
        let source = self.tasks.as_deref().unwrap_or(TaskSet::SAMPLE);
        self.open(source).await.map(Arc::new)
    }

    /// Opens the set that the flags name, or else the run's own.
    pub async fn tasks_for(&self, record: &RunRecord) -> Result<TaskSet> {
        let own = &record.manifest.config.tasks;
        match &self.tasks {
            Some(source) => self.open(source).await,
            None => own.confirm(self.open(own.checked_source()?).await?),
        }
    }

    pub async fn grade_run(&self, record: &RunRecord, tasks: TaskSet) -> Result<Scores> {
        let (folder, own) = (&record.folder, &record.manifest.config.grader);
        let (grader, mut options) = match &self.grader {
            Some(name) => (Grader::load(name).await?, Vec::new()),
            None => (Grader::new(folder.plugin(own).await?)?, own.options.clone()),
        };
        set_all(&mut options, &self.grader_option);
        let judge = Judge::new(grader, options, Arc::new(tasks));
        judge.check_options().await?;

        let mut results = record.scores.attempts.clone();
        for result in &mut results {
            let grading = judge.verify(result, folder, None).await?;
            warn_of_failure(result, &grading);
        }
        judge.scores(results).within(folder, &record.manifest)
    }

    /// With `level`, this grades the entries at that level and those that name none.
    pub async fn grade_file(
        &self,
        path: &Path,
        tasks: &Arc<TaskSet>,
        level: Option<Level>,
    ) -> Result<Scores> {
        let imported = Imported::read(path, tasks, level)?;
        if imported.has_only_verdicts {
            let lack = format!(
                "{} has HAL's verdicts but no answers, and its _RAW_SUBMISSIONS.jsonl is not beside it",
                path.display()
            );
            ensure!(
                !self.name_a_grader(),
                "{lack}; name that file, or no grader"
            );
            tracing::warn!(
                "{lack}, so nothing is graded again; it does not say which questions of a failed task were right"
            );
            return Ok(imported.own_scores(tasks));
        }
        let grader = Grader::load(self.grader.as_deref().unwrap_or(tasks.defaults.grader)).await?;
        let judge = Judge::new(grader, self.grader_option.clone(), tasks.clone());
        judge.check_options().await?;

        let mut results = Vec::new();
        for (mut result, report) in imported.attempts {
            let grading = judge.grade(&mut result, report.as_deref()).await?;
            warn_of_failure(&result, &grading);
            results.push(result);
        }
        Ok(judge.scores(results))
    }

    async fn open(&self, source: &str) -> Result<TaskSet> {
        TaskSet::open_from(source, None, self.mirror.location.clone()).await
    }
}

fn warn_of_failure(result: &AttemptResult, grading: &Grading) {
    if let Some(error) = &grading.error {
        tracing::warn!("the grader failed on {}: {error}", result.id);
    }
}
