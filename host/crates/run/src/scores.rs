//! Scores are what `run`, `grade` and `report` print as JSON.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use proctor_attempt::PluginConfig;
use proctor_core::digest::Digest;
use proctor_core::limits::Limit;
use proctor_core::transcript::chat::Spend;
use serde::Serialize;

use super::manifest::Skipped;
use super::{AttemptResult, Flag, Manifest, Rewards, RunFolder, VerifierMode};

/// These are the scores of one run.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Scores {
    /// These are the totals.
    pub summary: Summary,
    /// These attempts have ended.
    pub attempts: Vec<AttemptResult>,
    /// These tasks were selected, but could not run here.
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Summary {
    /// This many attempts have ended, faults included.
    pub attempts: usize,
    /// This many attempts passed.
    pub passed: usize,
    /// This many attempts ended in a fault, and were not graded.
    pub faults: usize,
    /// This many attempts score nothing because the grader failed.
    pub grader_errors: usize,
    /// This many attempts met a refusal or a provider's error, and never got past it.
    pub provider_errors: usize,
    /// This many planned attempts have not ended.
    pub missing: usize,
    /// This many tasks could not run here.
    pub skipped: usize,
    /// The attempts were asked this many questions.
    pub questions: usize,
    /// They answered this many correctly.
    pub questions_correct: usize,
    /// The attempts cost this. Any cost is unknown where a model has no known price.
    pub cost_usd: Option<f64>,
    /// This divides `cost_usd` among the models.
    pub cost_by_model_usd: BTreeMap<String, Option<f64>>,
    /// This many tries were set aside, or have spent money and not ended.
    pub abandoned_tries: usize,
    /// Those tries cost this, which is not part of `cost_usd`.
    pub abandoned_cost_usd: Option<f64>,
    /// The checks of the models cost this, which is not part of `cost_usd` either.
    pub check_cost_usd: Option<f64>,
    /// This is the sum of the attempts', the abandoned tries' and the checks' costs.
    pub total_cost_usd: Option<f64>,
    /// The operator let the attempts run without these limits.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub waived: BTreeSet<Limit>,
    /// This names the grader.
    pub grader: String,
    /// This is the digest of the grader's component.
    pub grader_digest: Digest,
    /// The grader was given these options.
    pub grader_options: BTreeMap<String, String>,
    /// This names the set whose answers they were graded against.
    pub task_set_digest: Digest,
    /// This is the network policy in words. The results of another harness have none.
    pub network: Option<String>,
    /// Tasks with tests of their own had them run in this way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verifier: Option<VerifierMode>,
    /// Only tasks with tests of their own have rewards. Each is the mean over `attempts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewards: Option<Rewards>,
}

impl Summary {
    /// Returns `name`, followed by the grader's options if it had any.
    pub fn with_grader_options(&self, name: &str) -> String {
        let options = self.grader_options.iter();
        let options = Vec::from_iter(options.map(|(key, value)| format!("{key}={value}")));
        match options.is_empty() {
            true => name.to_owned(),
            false => format!("{name} ({})", options.join(", ")),
        }
    }

    pub fn grader_in_words(&self) -> String {
        self.with_grader_options(&self.grader)
    }
}

impl Scores {
    pub fn new(attempts: Vec<AttemptResult>, grader: &PluginConfig, task_set: Digest) -> Self {
        let count =
            |wanted: fn(&AttemptResult) -> bool| attempts.iter().filter(|a| wanted(a)).count();
        let cost_usd = attempts
            .iter()
            .map(AttemptResult::spend)
            .sum::<Spend>()
            .cost_usd;
        let mut by_model: BTreeMap<String, Spend> = BTreeMap::new();
        for (model, spend) in attempts.iter().flat_map(|attempt| &attempt.spend_by_model) {
            *by_model.entry(model.clone()).or_default() += *spend;
        }
        let by_model = by_model.into_iter();
        let summary = Summary {
            attempts: attempts.len(),
            passed: count(|attempt| attempt.passed),
            faults: count(AttemptResult::is_fault),
            grader_errors: count(|attempt| attempt.flags.contains(&Flag::GraderError)),
            provider_errors: count(|attempt| !attempt.provider_errors.is_empty()),
            missing: 0,
            skipped: 0,
            questions: attempts.iter().map(|attempt| attempt.questions.len()).sum(),
            questions_correct: attempts.iter().map(AttemptResult::questions_correct).sum(),
            cost_usd,
            cost_by_model_usd: by_model
                .map(|(model, spend)| (model, spend.cost_usd))
                .collect(),
            abandoned_tries: 0,
            abandoned_cost_usd: Some(0.0),
            check_cost_usd: Some(0.0),
            total_cost_usd: cost_usd,
            waived: BTreeSet::new(),
            grader: grader.name.clone(),
            grader_digest: grader.digest,
            grader_options: grader.options.iter().cloned().collect(),
            task_set_digest: task_set,
            network: None,
            verifier: None,
            rewards: None,
        };
        Self {
            summary,
            attempts,
            skipped: Vec::new(),
        }
    }

    /// Reads the scores that the run's own grader gave.
    pub fn of_run(folder: &RunFolder, manifest: &Manifest) -> Result<Self> {
        let (config, results) = (&manifest.config, folder.results(manifest)?);
        Self::new(results, &config.grader, config.tasks.digest).within(folder, manifest)
    }

    /// Adds what the attempts do not show: the rest of the run that they came from.
    pub fn within(mut self, folder: &RunFolder, manifest: &Manifest) -> Result<Self> {
        let tries = folder.unfinished_tries(manifest, &self.attempts)?;
        let summary = &mut self.summary;
        summary.abandoned_tries = tries.len();
        summary.abandoned_cost_usd = tries.into_iter().sum::<Spend>().cost_usd;
        summary.check_cost_usd = folder.checks()?.cost_usd;
        let costs = [
            summary.cost_usd,
            summary.abandoned_cost_usd,
            summary.check_cost_usd,
        ];
        summary.total_cost_usd = costs.into_iter().sum();
        self.summary.missing = manifest.attempt_count().saturating_sub(self.attempts.len());
        self.summary.waived = manifest.config.conditions.waived.clone();
        self.summary.skipped = manifest.skipped.len();
        self.summary.network = Some(manifest.network());
        if let Some(mode) = manifest.config.verifier {
            // Whatever shows or compares graders thus shows and compares the verifier.
            self.summary.grader = manifest.config.scorer();
            self.summary.grader_digest = Digest::of(&self.summary.grader);
            self.summary.verifier = Some(mode);
            self.summary.rewards = Some(self.mean_rewards(self.attempts.len()));
        }
        self.skipped = manifest.skipped.clone();
        Ok(self)
    }

    /// Each of the `attempts` that lacks a reward counts as 0.
    pub fn mean_rewards(&self, attempts: usize) -> Rewards {
        let all = self.attempts.iter().filter_map(|it| it.rewards.as_ref());
        Rewards::mean(all, attempts)
    }

    pub fn is_complete(&self) -> bool {
        self.summary.faults == 0 && self.summary.missing == 0
    }
}
