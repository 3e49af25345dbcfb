//! The verifier turns a run of a task's tests into the attempt's result.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use proctor_attempt::Handover;
use proctor_attempt::bridge::{Image, Provisions};
use proctor_attempt::mirror::WithheldReason;
use proctor_core::failure::Fault;
use proctor_core::task::Task;
use proctor_core::transcript::Ending;
use proctor_tasks::{TaskSet, TaskTests};
use proctor_wasm::Grading;

use super::trial::Trial;
use crate::config::Config;
use crate::folder::RunFolder;
use crate::limits::WITHHELD_CHANGES;
use crate::result::{AttemptResult, Flag};
use crate::verifier::Verifier;
use crate::verifier_mode::VerifierMode;

pub struct TestVerifier {
    tasks: Arc<TaskSet>,
    config: Config,
}

/// Says what a task needs that this configuration does not give it.
pub fn missing_input(set: &TaskSet, config: &Config, task: &Task) -> Option<String> {
    let tests = set.tests(&task.capsule.id)?;
    let own = task.capsule.environment.as_ref()?;
    let mut needed = vec![&own.variables, &tests.environment.variables];
    if config.gives_solution {
        let Some(solution) = &tests.solution else {
            return Some("it has no solution/solve.sh for the oracle to run".into());
        };
        needed.push(&solution.variables);
    }
    let named = &config.conditions.task_variables;
    let missing = needed.iter().find_map(|it| it.resolve(named).err());
    missing.map(|missing| missing.to_string())
}

impl TestVerifier {
    pub fn new(tasks: Arc<TaskSet>, config: Config) -> Self {
        Self { tasks, config }
    }

    fn tests(&self, id: &str) -> Result<&TaskTests> {
        let tests = self.tasks.tests(id);
        tests.with_context(|| format!("{} has no tests for {id}", self.tasks.source))
    }

    fn mode(&self, tests: &TaskTests) -> VerifierMode {
        match (&tests.artifacts, self.config.verifier) {
            (Some(_), _) => VerifierMode::Separate,
            (None, Some(VerifierMode::Shared)) => VerifierMode::Shared,
            (None, _) => VerifierMode::Sealed,
        }
    }
}

#[async_trait]
impl Verifier for TestVerifier {
    fn provisions(&self, task: &Task) -> Provisions {
        let mut provisions = Provisions::default();
        if let Some(tests) = self.tasks.tests(&task.capsule.id) {
            let folder = tests.environment_folder.clone();
            provisions.later_image = Some((tests.environment.clone(), folder));
            if let Some(solution) = tests
                .solution
                .clone()
                .filter(|_| self.config.gives_solution)
            {
                provisions.folders = vec![(solution.folder, TaskTests::SOLUTION.into())];
                provisions.variables = solution.variables;
            }
        }
        provisions
    }

    async fn verify(
        &self,
        result: &mut AttemptResult,
        _: &RunFolder,
        handover: Option<&Handover>,
    ) -> Result<Grading> {
        let tests = self.tests(&result.id.capsule)?;
        let mode = self.mode(tests);
        result.verifier = Some(mode);
        if result.is_fault() {
            return Ok(Grading::default());
        }
        let Some(handover) = handover else {
            return Ok(failed(
                result,
                "the attempt ended before it had a container",
            ));
        };
        let mut trial = Trial::new(tests);
        let rewards = trial.run(handover, mode).await;
        let printed = record(trial, result);
        let grading = match rewards {
            Ok(rewards) => {
                (result.passed, result.rewards) = (rewards.pass(), Some(rewards));
                Grading::default()
            }
            Err(error) => match handover.fault_behind(&error).await? {
                Some(fault) => faulted(result, &fault),
                None => failed(result, &format!("{error:#}")),
            },
        };
        Ok(Grading { printed, ..grading })
    }
}

fn failed(result: &mut AttemptResult, error: &str) -> Grading {
    result.flags.insert(0, Flag::GraderError);
    Grading {
        error: Some(error.into()),
        ..Grading::default()
    }
}

/// A result may be published, and a fault's own words name the operator's paths.
fn faulted(result: &mut AttemptResult, fault: &Fault) -> Grading {
    tracing::warn!("cannot verify {}: {fault}", result.id);
    let words = "the tests' container could not be had";
    (result.ending, result.detail) = (Ending::Fault, Some(words.into()));
    result.fault = Some(Fault::EngineDown(words.into()));
    Grading::default()
}

/// Keeps what a trial found on its way, however it ended, and returns what the tests printed.
fn record(mut trial: Trial<'_>, result: &mut AttemptResult) -> String {
    trial.withheld.sort();
    let first = trial.withheld.first();
    if first.is_some_and(|change| change.reason == WithheldReason::Hook) {
        result.flags.push(Flag::Hook);
    }
    result.more_withheld = NonZeroUsize::new(trial.withheld.len().saturating_sub(WITHHELD_CHANGES));
    trial.withheld.truncate(WITHHELD_CHANGES);
    result.withheld = trial.withheld;
    let image = trial.image.as_ref().map(Image::from);
    let image = image.filter(|image| !result.images.contains(image));
    result.images.extend(image);
    trial.printed
}
