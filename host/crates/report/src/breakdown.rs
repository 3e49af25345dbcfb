//! The figures for some of a run's tasks.
//!
//! Every denominator comes from the plan, so a fault or a missing attempt counts as failed.

use std::collections::BTreeMap;

use proctor_core::task::{Capsule, QuestionKind};
use proctor_core::transcript::Ending;
use serde::{Deserialize, Serialize};

use super::consistency::Consistency;
use super::record::TaskRecord;
use super::statistics::{Accuracy, Count, all_drawn_from};

/// An accuracy is null where there was nothing to count, and a mean where nothing is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Slice {
    /// This is the share of the planned attempts that passed.
    pub tasks: Option<Accuracy>,
    /// This is the share of their questions that were answered correctly.
    pub questions: Option<Accuracy>,
    /// This is the same share, of the written questions.
    pub written: Option<Accuracy>,
    /// This is the same share, of the vision questions.
    pub vision: Option<Accuracy>,
    /// This is the mean cost of the attempts that have ended.
    pub mean_cost_usd: Option<f64>,
    /// This is their mean time.
    pub mean_seconds: Option<f64>,
    /// This is their mean number of model calls.
    pub mean_model_calls: Option<f64>,
    /// This is their mean number of tokens.
    pub mean_tokens: Option<f64>,
}

/// These are the statistics of a run's tasks, or of those at one level. An accuracy is null
/// where there was nothing to count, and a mean where nothing is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Breakdown {
    #[serde(flatten)]
    pub all: Slice,
    /// Each programming language has its own figures.
    pub languages: BTreeMap<String, Slice>,
    /// Each field of research has its own figures.
    pub fields: BTreeMap<String, Slice>,
    /// These estimate the chance of passing in several attempts.
    pub pass_k: Vec<PassK>,
    /// This says how alike a task's repeats are in passing. It needs repeats.
    #[serde(default)]
    pub outcome_consistency: Option<Consistency>,
    /// This says how alike they are in tokens. It needs repeats and a model.
    #[serde(default)]
    pub resource_consistency: Option<Consistency>,
    /// This counts the attempts with each ending.
    pub endings: BTreeMap<Ending, u64>,
    /// This counts planned attempts that have not ended.
    pub missing: u64,
    /// This counts the attempts with each flag.
    pub flags: BTreeMap<String, u64>,
    /// This counts the attempts that never got past a refusal or a provider's error.
    #[serde(default)]
    pub provider_errors: u64,
}

/// This is the share of tasks that pass in `k` attempts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct PassK {
    /// This is the number of attempts.
    pub k: u32,
    /// This is pass@k, the chance that at least one passes.
    pub any: f64,
    /// This is pass^k, the chance that all pass.
    pub all: f64,
}

impl Slice {
    fn of(tasks: &[&TaskRecord]) -> Self {
        let accuracy = |count: &dyn Fn(&TaskRecord) -> Count| {
            let mut capsules: BTreeMap<&str, Count> = BTreeMap::new();
            for record in tasks {
                *capsules.entry(&record.task.capsule.id).or_default() += count(record);
            }
            Accuracy::clustered(capsules.into_values())
        };
        let ended = || tasks.iter().flat_map(|record| &record.ended);
        let count = ended().count();
        let mean = |sum: f64| Some(sum / count as f64).filter(|mean| mean.is_finite());
        let cost: Option<f64> = ended().map(|attempt| attempt.cost_usd).sum();
        Self {
            tasks: accuracy(&|record| Count {
                correct: record.passed().into(),
                total: record.repeats.into(),
            }),
            questions: accuracy(&|record| questions(record, None)),
            written: accuracy(&|record| questions(record, Some(QuestionKind::Written))),
            vision: accuracy(&|record| questions(record, Some(QuestionKind::Vision))),
            mean_cost_usd: cost.and_then(mean),
            mean_seconds: mean(ended().map(|attempt| attempt.seconds).sum()),
            mean_model_calls: mean(ended().map(|attempt| attempt.model_calls as f64).sum()),
            mean_tokens: mean(ended().map(|attempt| attempt.usage.total() as f64).sum()),
        }
    }
}

fn questions(record: &TaskRecord, kind: Option<QuestionKind>) -> Count {
    let counts = |text: &str| kind.is_none_or(|kind| kind == QuestionKind::of(text));
    let asked = &record.task.capsule.questions;
    let answered = record.ended.iter();
    let correct = answered
        .flat_map(|attempt| asked.iter().zip(&attempt.questions))
        .filter(|(text, question)| question.correct && counts(text));
    Count {
        correct: correct.count() as u64,
        total: asked.iter().filter(|text| counts(text)).count() as u64 * u64::from(record.repeats),
    }
}

impl Breakdown {
    /// Marks as unknown the means that would otherwise show as zero.
    pub(super) fn forget_usage(&mut self) {
        let groups = self.languages.values_mut().chain(self.fields.values_mut());
        for slice in groups.chain([&mut self.all]) {
            (
                slice.mean_seconds,
                slice.mean_model_calls,
                slice.mean_tokens,
            ) = (None, None, None);
        }
    }

    pub(super) fn of(tasks: &[&TaskRecord]) -> Self {
        let (mut endings, mut flags, mut missing) = (BTreeMap::new(), BTreeMap::new(), 0);
        for record in tasks {
            missing += u64::from(record.repeats).saturating_sub(record.ended.len() as u64);
            for attempt in &record.ended {
                *endings.entry(attempt.ending).or_default() += 1;
                for flag in &attempt.flags {
                    *flags.entry(flag.to_string()).or_default() += 1;
                }
            }
        }
        let ended = tasks.iter().flat_map(|record| &record.ended);
        Self {
            provider_errors: ended.filter(|one| !one.provider_errors.is_empty()).count() as u64,
            all: Slice::of(tasks),
            languages: slices(tasks, |capsule| &capsule.language),
            fields: slices(tasks, |capsule| &capsule.field),
            pass_k: pass_k(tasks),
            outcome_consistency: Consistency::of_outcomes(tasks),
            resource_consistency: Consistency::of_tokens(tasks),
            endings,
            missing,
            flags,
        }
    }
}

fn slices(tasks: &[&TaskRecord], key: fn(&Capsule) -> &String) -> BTreeMap<String, Slice> {
    let mut groups: BTreeMap<&String, Vec<&TaskRecord>> = BTreeMap::new();
    for record in tasks {
        let group = groups.entry(key(&record.task.capsule)).or_default();
        group.push(record);
    }
    let slices = groups.into_iter();
    slices
        .map(|(name, tasks)| (name.clone(), Slice::of(&tasks)))
        .collect()
}

fn pass_k(tasks: &[&TaskRecord]) -> Vec<PassK> {
    let repeats = tasks.first().map_or(0, |record| record.repeats);
    let at = |k: u32| {
        let mean = |chance: &dyn Fn(u32) -> f64| {
            let chances = tasks.iter().map(|task| chance(task.passed().min(repeats)));
            chances.sum::<f64>() / tasks.len() as f64
        };
        PassK {
            k,
            any: mean(&|passed| 1.0 - all_drawn_from(repeats - passed, repeats, k)),
            all: mean(&|passed| all_drawn_from(passed, repeats, k)),
        }
    };
    let is_shown = |k: &u32| *k <= 5 || [10, 20, 50, 100, 1000, repeats].contains(k);
    (1..=repeats).filter(is_shown).map(at).collect()
}
