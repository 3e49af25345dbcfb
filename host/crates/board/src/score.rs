//! A score holds a run's exact figures.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use proctor_core::task::Level;
use proctor_report::{Accuracy, RunRecord, RunSummary};
use proctor_run::RunFolder;
use serde::{Deserialize, Serialize};

/// Every denominator is the board's own: an attempt that is missing or met a fault has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub tasks: Accuracy,
    pub levels: BTreeMap<Level, Accuracy>,
    /// This is the whole run's cost, if it is known, without the tries that were abandoned.
    pub cost_usd: Option<f64>,
    pub flags: BTreeMap<String, u64>,
    /// This counts the attempts that are missing or met a fault.
    pub unfinished: u64,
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
}

impl FinalScore {
    pub fn of(folder: &RunFolder) -> Result<Self> {
        let RunRecord {
            manifest, scores, ..
        } = RunRecord::read(folder)?;
        let summary = RunSummary::of(&manifest, &scores);
        let levels = summary.levels.iter();
        let levels = levels.filter_map(|(level, figures)| Some((*level, figures.all.tasks?)));
        Ok(Self {
            score: Score {
                tasks: summary.overall.all.tasks.context("the run has no task")?,
                levels: levels.collect(),
                cost_usd: scores.summary.cost_usd,
                flags: summary.overall.flags.clone(),
                unfinished: summary.overall.missing + summary.faults as u64,
            },
            breakdowns: serde_json::to_value(summary)?,
        })
    }
}
