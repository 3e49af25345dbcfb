//! A score holds a run's exact figures.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use proctor_core::task::Level;
use proctor_report::{Accuracy, RunRecord, RunSummary};
use proctor_run::{AttemptResult, RunFolder};
use serde::{Deserialize, Serialize};

/// Every denominator is the board's own: an attempt that is missing or met a fault has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Score {
    /// This is the share of the attempts that passed.
    pub tasks: Accuracy,
    /// This is the same share at each level.
    pub levels: BTreeMap<Level, Accuracy>,
    /// This is the whole run's cost, if it is known, without the tries that were abandoned.
    pub cost_usd: Option<f64>,
    /// This counts the attempts with each flag.
    pub flags: BTreeMap<String, u64>,
    /// Tasks with tests of their own have these means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewards: Option<proctor_run::Rewards>,
    /// This counts the attempts that are missing or met a fault.
    pub unfinished: u64,
    /// The run could call this model, as `PROVIDER/NAME`.
    #[serde(default)]
    pub model: Option<String>,
    /// It called that model this many times.
    #[serde(default)]
    pub model_calls: Option<u64>,
    /// It also called these extra or vision models, whose calls `model_calls` leaves out.
    #[serde(default)]
    pub other_models: BTreeSet<String>,
    /// This counts the attempts that met a provider's refusal or error, and never got past it.
    #[serde(default)]
    pub provider_errors: usize,
    /// A named agent's package had this version.
    #[serde(default)]
    pub agent_version: Option<String>,
}

/// This counts the attempts that passed, by capsule and level. A task with none is left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passes(pub BTreeMap<String, BTreeMap<Level, u32>>);

impl Passes {
    pub fn of(results: &[AttemptResult]) -> Self {
        let mut passes = Self::default();
        for result in results.iter().filter(|result| result.passed) {
            let levels = passes.0.entry(result.id.capsule.clone()).or_default();
            *levels.entry(result.id.level).or_default() += 1;
        }
        passes
    }

    pub fn at(&self, capsule: &str, level: Level) -> u32 {
        let levels = self.0.get(capsule);
        levels
            .and_then(|levels| levels.get(&level).copied())
            .unwrap_or(0)
    }

    pub fn total(&self) -> u32 {
        self.0.values().flat_map(BTreeMap::values).sum()
    }
}

impl Score {
    pub fn is_complete(&self) -> bool {
        self.unfinished == 0
    }
}

/// The store keeps this of a run that has ended.
pub struct FinalScore {
    pub score: Score,
    pub breakdowns: serde_json::Value,
    pub passes: Passes,
}

impl FinalScore {
    pub fn of(folder: &RunFolder) -> Result<Self> {
        let RunRecord {
            manifest, scores, ..
        } = RunRecord::read(folder)?;
        let summary = RunSummary::of(&manifest, &scores);
        let levels = summary.levels.iter();
        let levels = levels.filter_map(|(level, figures)| Some((*level, figures.all.tasks?)));
        let conditions = &manifest.config.conditions;
        let model = conditions
            .model
            .as_ref()
            .map(|model| model.main().name.to_string());
        let calls: u64 = scores.attempts.iter().map(|one| one.model_calls).sum();
        let others = scores.attempts.iter().flat_map(|one| &one.spend_by_model);
        let others =
            others.filter(|(name, spend)| Some(*name) != model.as_ref() && spend.model_calls > 0);
        let other_calls: u64 = others.clone().map(|(_, spend)| spend.model_calls).sum();
        Ok(Self {
            score: Score {
                tasks: summary.overall.all.tasks.context("the run has no task")?,
                levels: levels.collect(),
                cost_usd: scores.summary.cost_usd,
                flags: summary.overall.flags.clone(),
                rewards: summary.rewards.clone(),
                unfinished: summary.overall.missing + summary.faults as u64,
                model_calls: Some(calls.saturating_sub(other_calls)),
                other_models: others.map(|(name, _)| name.clone()).collect(),
                model,
                provider_errors: scores.summary.provider_errors,
                agent_version: conditions.agent_version().map(str::to_owned),
            },
            breakdowns: serde_json::to_value(summary)?,
            passes: Passes::of(&scores.attempts),
        })
    }
}
