//! How alike an agent's repeats of a task are, as the authors of CORE-Bench v1.1 measure it.

use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

use super::record::TaskRecord;

/// This is a mean over tasks, from 0 to 1. At 1 the repeats of every task are alike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Consistency {
    /// This is the mean.
    pub value: f64,
    /// This is its standard error. One task gives no measure of spread.
    pub standard_error: Option<f64>,
    /// The mean is over this many tasks.
    pub tasks: usize,
}

impl Consistency {
    /// A task scores 1 if it always passes or always fails, and 0 if it passes half the time.
    pub(super) fn of_outcomes(tasks: &[&TaskRecord]) -> Option<Self> {
        let repeated = tasks.iter().filter(|task| task.repeats > 1);
        let scores = repeated.map(|task| (2.0 * task.pass_rate() - 1.0).powi(2));
        Self::mean(scores.collect())
    }

    /// A task that used no tokens, or has only one attempt that ended, says nothing of this.
    pub(super) fn of_tokens(tasks: &[&TaskRecord]) -> Option<Self> {
        let scores = tasks.iter().map(|task| {
            let tokens = || (task.ended.iter()).map(|attempt| attempt.usage.total() as f64);
            (-tokens().std_dev() / tokens().mean()).exp()
        });
        Self::mean(scores.filter(|score| score.is_finite()).collect())
    }

    fn mean(scores: Vec<f64>) -> Option<Self> {
        let tasks = scores.len();
        (tasks > 0).then(|| Self {
            value: scores.iter().mean(),
            standard_error: (tasks > 1).then(|| scores.iter().std_dev() / (tasks as f64).sqrt()),
            tasks,
        })
    }
}
