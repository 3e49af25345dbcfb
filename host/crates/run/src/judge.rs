//! The judge is the one place where reports and reference answers meet.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use proctor_attempt::{Handover, PluginConfig};
use proctor_core::limits::processors;
use proctor_core::task::Level;
use proctor_core::text;
use proctor_core::transcript::{Blobs, Options};
use proctor_tasks::TaskSet;
use proctor_wasm::{Grader, Grading, Question, Submission};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{AttemptResult, Config, Flag, RunFolder, Scores, Verifier, flags, shown_report};

/// A judge holds a grader, and the answers that it grades against.
pub struct Judge {
    pub grader: Grader,
    pub tasks: Arc<TaskSet>,
    options: Options,
    /// A grader's time limit is real time, so it must not be spent waiting for a processor.
    permits: Semaphore,
}

impl Judge {
    pub fn new(grader: Grader, options: Options, tasks: Arc<TaskSet>) -> Self {
        Self {
            grader,
            tasks,
            options,
            permits: Semaphore::new(2 * processors()),
        }
    }

    /// Refuses options that the grader does not take, before any attempt is paid for.
    pub async fn check_options(&self) -> Result<()> {
        let first = self.tasks.capsules().first();
        let Some(capsule) = first.filter(|_| !self.options.is_empty()) else {
            return Ok(());
        };
        let mut submission = self.submission(&capsule.id, Level::Hard, None)?;
        if let Some(error) = self.grader.grade(&submission).await?.error {
            submission.options.clear();
            if self.grader.grade(&submission).await?.error.is_none() {
                bail!("the grader does not take these options: {error}");
            }
        }
        Ok(())
    }

    /// Sums up results that this judge has graded.
    pub fn scores(&self, results: Vec<AttemptResult>) -> Scores {
        let grader = PluginConfig {
            options: self.options.clone(),
            ..(&self.grader.plugin).into()
        };
        Scores::new(results, &grader, self.tasks.digest)
    }

    /// Grades a stored run again, and records `config`'s grader and task set as the run's own.
    pub async fn regrade(&self, folder: &RunFolder, config: &Config) -> Result<()> {
        let _lock = folder.lock()?;
        let mut manifest = folder.manifest()?;
        if self.tasks.has_tests() && manifest.config.tasks.digest == config.tasks.digest {
            return Ok(());
        }
        for mut result in folder.results(&manifest)? {
            let grading = self.verify(&mut result, folder, None).await?;
            folder.save_result(&result, &grading)?;
        }
        folder.blobs().put(&self.grader.plugin.bytes)?;
        manifest.config.grader = config.grader.clone();
        manifest.config.tasks = config.tasks.clone();
        // The manifest goes last, so that work which is cut short is done again.
        folder.save_manifest(&manifest)
    }

    /// Grades the report that a result names. A fault has none, and is not graded.
    pub async fn grade_stored(&self, result: &mut AttemptResult, blobs: &Blobs) -> Result<Grading> {
        if result.is_fault() {
            // A stranger's result may claim otherwise.
            result.passed = false;
            for question in &mut result.questions {
                question.correct = false;
            }
            return Ok(Grading::default());
        }
        let report = result.report_digest.map(|digest| blobs.get(digest));
        self.grade(result, report.transpose()?.as_deref()).await
    }

    /// Adds a graded result's hints. They change no score, so a damaged transcript only loses them.
    async fn flag(&self, result: &mut AttemptResult, folder: &RunFolder) -> Result<()> {
        let references = self.tasks.get(&result.id.capsule)?.1.clone();
        let (transcript, blobs) = (folder.transcript(&result.id), folder.blobs());
        let mut flagged = result.clone();
        let assess =
            move || flags::assess(&mut flagged, &references, &transcript, &blobs).map(|()| flagged);
        match tokio::task::spawn_blocking(assess).await? {
            Ok(flagged) => *result = flagged,
            Err(error) => {
                tracing::warn!("cannot look for flags on {}: {error:#}", result.id);
                result.flags.push(Flag::Unchecked);
            }
        }
        Ok(())
    }

    /// Sets a result's report and verdicts. What it returns may quote the answers.
    pub async fn grade(
        &self,
        result: &mut AttemptResult,
        report: Option<&[u8]>,
    ) -> Result<Grading> {
        let (capsule, _) = self.tasks.get(&result.id.capsule)?;
        ensure!(
            capsule.environment.is_none(),
            "{} is scored by its own tests, in a container that is gone, so it cannot be graded \
             again; make a new run",
            capsule.id
        );
        ensure!(
            result
                .questions
                .iter()
                .map(|asked| &asked.text)
                .eq(&capsule.questions),
            "{} has other questions for {} than the attempt was asked; name the run's own set \
             with --tasks",
            self.tasks.source,
            capsule.id
        );
        let submission = self.submission(&capsule.id, result.id.level, report)?;
        let grading = {
            let _permit = self.permits.acquire().await?;
            self.grader.grade(&submission).await?
        };

        let shown = |report| shown_report::to_value(report, &capsule.questions);
        result.report = submission.report.as_deref().map(shown).unwrap_or_default();
        for (index, question) in result.questions.iter_mut().enumerate() {
            question.correct = grading
                .verdicts
                .get(index)
                .is_some_and(|verdict| verdict.correct);
        }
        result.passed = result.questions.iter().all(|question| question.correct);
        result.flags = Vec::from_iter(grading.error.is_some().then_some(Flag::GraderError));
        Ok(grading)
    }

    fn submission(&self, capsule: &str, level: Level, report: Option<&[u8]>) -> Result<Submission> {
        let (capsule, references) = self.tasks.get(capsule)?;
        let questions = capsule.questions.iter().zip(&references.answers);
        let questions = questions
            .enumerate()
            .map(|(index, (text, answers))| Question {
                text: text.clone(),
                references: answers.iter().map(ToString::to_string).collect(),
                details: references.details(capsule, index),
            });
        Ok(Submission {
            questions: questions.collect(),
            report: report.map(text::decode_lossy),
            options: self.options.clone(),
            details: json!({"capsule": capsule.id, "level": level}).to_string(),
        })
    }
}

#[async_trait]
impl Verifier for Judge {
    async fn verify(
        &self,
        result: &mut AttemptResult,
        folder: &RunFolder,
        _: Option<&Handover>,
    ) -> Result<Grading> {
        let grading = self.grade_stored(result, &folder.blobs()).await?;
        self.flag(result, folder).await?;
        Ok(grading)
    }
}
