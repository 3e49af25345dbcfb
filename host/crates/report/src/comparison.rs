//! Two runs, paired task by task.

use std::collections::{BTreeMap, HashMap};

use proctor_core::task::Level;
use serde::Serialize;

use super::record::{Scored, TaskRecord};
use super::statistics::{Change, Difference};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Comparison {
    /// This covers all the tasks that the runs share.
    pub overall: Paired,
    /// This covers those at each level.
    pub levels: BTreeMap<Level, Paired>,
}

/// Two runs are compared over the tasks that both runs planned.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Paired {
    /// They share this many tasks.
    pub tasks: usize,
    /// This is the baseline's accuracy on those, from 0 to 1.
    pub baseline_accuracy: f64,
    /// This is the other run's.
    pub accuracy: f64,
    /// This is the other run's accuracy less the baseline's.
    pub difference: Difference,
}

/// A pair is a task in the baseline, and in the other run.
pub type Pair<'a> = (TaskRecord<'a>, TaskRecord<'a>);

impl Comparison {
    /// The error says why these two are not compared.
    pub fn pairs<'a>(
        baseline: impl Into<Scored<'a>>,
        other: impl Into<Scored<'a>>,
    ) -> Result<Vec<Pair<'a>>, &'static str> {
        let (baseline, other): (Scored<'a>, Scored<'a>) = (baseline.into(), other.into());
        let tasks = |run: Scored<'a>| TaskRecord::all(run.manifest, run.scores).into_iter();
        if baseline.manifest.config.tasks.digest != other.manifest.config.tasks.digest {
            return Err("they ran different task sets");
        }
        let key = |record: &TaskRecord<'a>| (&record.task.capsule.id, record.task.level);
        let others = tasks(other);
        let mut others: HashMap<_, _> = others.map(|record| (key(&record), record)).collect();
        let pair = |record| others.remove(&key(&record)).map(|other| (record, other));
        Ok(tasks(baseline).filter_map(pair).collect())
    }

    pub fn of<'a>(
        baseline: impl Into<Scored<'a>>,
        other: impl Into<Scored<'a>>,
    ) -> Result<Self, &'static str> {
        let pairs = Self::pairs(baseline, other)?;
        let at = |level| {
            let pairs = pairs.iter().filter(|(first, _)| first.task.level == level);
            Some((level, Paired::of(pairs)?))
        };
        Ok(Self {
            overall: Paired::of(pairs.iter()).ok_or("they have no task in common")?,
            levels: Level::ALL.into_iter().filter_map(at).collect(),
        })
    }
}

impl Paired {
    fn of<'a>(pairs: impl Iterator<Item = &'a Pair<'a>>) -> Option<Self> {
        let mut capsules: BTreeMap<&str, Change> = BTreeMap::new();
        let (mut tasks, mut before, mut after) = (0, 0.0, 0.0);
        for (baseline, other) in pairs {
            let change = capsules.entry(&baseline.task.capsule.id).or_default();
            change.sum += other.pass_rate() - baseline.pass_rate();
            change.tasks += 1;
            tasks += 1;
            before += baseline.pass_rate();
            after += other.pass_rate();
        }
        Some(Self {
            difference: Difference::paired(&Vec::from_iter(capsules.into_values()))?,
            tasks,
            baseline_accuracy: before / tasks as f64,
            accuracy: after / tasks as f64,
        })
    }
}
