//! The figures of one run, and of several together.

use std::collections::{BTreeMap, BTreeSet};

use proctor_core::digest::Digest;
use proctor_core::task::Level;
use proctor_run::{Manifest, Rewards, Scores};
use serde::{Deserialize, Serialize};

use super::breakdown::Breakdown;
use super::format::short_path;
use super::plot::{self, Point, Resource};
use super::record::{self, Scored, TaskRecord};
use super::{Comparison, GraderComparison};

/// This is a run's scores, with all that they must be read beside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct RunSummary {
    /// This is the run's name.
    pub name: String,
    /// This names the agent.
    pub agent: String,
    /// This names the model, if there was one.
    pub model: Option<String>,
    /// This names the grader, with its options.
    pub grader: String,
    /// This is the network policy in words.
    pub network: String,
    /// This names the task set.
    pub task_set: String,
    /// Only runs with the same digest are compared.
    pub task_set_digest: Digest,
    /// This says whether the set is one of secretly altered capsules.
    pub variant: bool,
    /// The digest is the same for runs that planned the same tasks of the same set. Only those rank
    /// together.
    pub tasks_digest: Digest,
    /// Each task was to be attempted this many times.
    pub repeats: u32,
    /// This says whether the agent was told the names of the result files.
    pub names_results: bool,
    /// This counts tasks that could not run. They are in no denominator.
    pub skipped: usize,
    /// This many attempts ended in a fault. They count as failed.
    pub faults: usize,
    /// This is all that the run spent, on tries that never ended and on checks too.
    #[serde(default)]
    pub total_cost_usd: Option<f64>,
    /// This many tries were set aside, or have spent money and not ended.
    #[serde(default)]
    pub unfinished_tries: usize,
    /// This is what each model cost, in the attempts that have ended.
    #[serde(default)]
    pub cost_by_model_usd: BTreeMap<String, Option<f64>>,
    /// Only tasks with tests of their own have these. Each is the mean over the planned attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewards: Option<Rewards>,
    /// This covers all its tasks.
    pub overall: Breakdown,
    /// This covers its tasks at each level.
    pub levels: BTreeMap<Level, Breakdown>,
}

impl RunSummary {
    /// `scores` may be a regrading's.
    pub fn of(manifest: &Manifest, scores: &Scores) -> Self {
        let tasks = TaskRecord::all(manifest, scores);
        let at = |level| {
            let tasks = Vec::from_iter(tasks.iter().filter(|record| record.task.level == level));
            (!tasks.is_empty()).then(|| (level, Breakdown::of(&tasks)))
        };
        let config = &manifest.config;
        let planned = manifest.tasks.iter();
        let planned =
            BTreeSet::from_iter(planned.map(|t| format!("{} {}\n", t.capsule.id, t.level)));
        Self {
            name: manifest.name.clone(),
            agent: short_path(&config.conditions.agent.name),
            model: record::model(manifest),
            grader: (scores.summary).with_grader_options(&short_path(&scores.summary.grader)),
            network: manifest.network(),
            task_set: short_path(&config.tasks.source),
            task_set_digest: config.tasks.digest,
            variant: config.tasks.variant,
            tasks_digest: Digest::of(config.tasks.digest.to_string() + &String::from_iter(planned)),
            repeats: config.repeats,
            names_results: config.conditions.names_results,
            skipped: manifest.skipped.len(),
            faults: scores.summary.faults,
            total_cost_usd: scores.summary.total_cost_usd,
            unfinished_tries: scores.summary.abandoned_tries,
            cost_by_model_usd: scores.summary.cost_by_model_usd.clone(),
            rewards: (config.verifier).map(|_| scores.mean_rewards(manifest.attempt_count())),
            overall: Breakdown::of(&Vec::from_iter(&tasks)),
            levels: Level::ALL.into_iter().filter_map(at).collect(),
        }
    }

    fn of_scored(run: &Scored) -> Self {
        let mut summary = Self::of(run.manifest, run.scores);
        if run.is_imported {
            summary.network = "unknown".to_owned();
            let breakdowns = summary.levels.values_mut().chain([&mut summary.overall]);
            breakdowns.for_each(Breakdown::forget_usage);
        }
        summary
    }

    pub fn task_set_in_words(&self) -> String {
        let kind = if self.variant { "variants, " } else { "" };
        format!("{} ({kind}{})", self.task_set, self.task_set_digest.short())
    }

    /// Returns None where the cost is unknown, or no attempt has ended.
    pub fn point(&self) -> Option<Point> {
        self.point_by(Resource::Dollars)
    }

    pub fn point_by(&self, resource: Resource) -> Option<Point> {
        let accuracy = self.overall.all.tasks?;
        Some(Point {
            label: self.name.clone(),
            cost_usd: match resource {
                Resource::Dollars => self.overall.all.mean_cost_usd?,
                Resource::Tokens => self.overall.all.mean_tokens?,
            },
            accuracy: accuracy.value,
            interval: Some((accuracy.low, accuracy.high)),
            link: None,
        })
    }
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Report {
    /// Each run has its conditions and statistics here. Elsewhere it goes by its index in this
    /// list.
    pub runs: Vec<RunSummary>,
    /// Each run is compared with the first one before it that it can be paired with.
    pub comparisons: Vec<Compared>,
    /// There is a ranking for each group of runs that planned the same tasks.
    pub rankings: Vec<Ranking>,
    /// Only a run that was graded twice has one.
    pub grader_comparisons: Vec<GraderComparison>,
}

/// This is a paired comparison of two runs on the same task set.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Compared {
    /// This is the baseline's place in the report, from 0.
    pub baseline: usize,
    /// This is the other run's place.
    pub run: usize,
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// These runs planned the same tasks. Each goes by its place in the report, from 0.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Ranking {
    /// The most accurate run comes first.
    pub runs: Vec<usize>,
    /// No other run beats these on both accuracy and cost. The cheapest comes first.
    pub frontier: Vec<usize>,
    /// This is the same, with tokens in place of cost. It is empty if no run used any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub token_frontier: Vec<usize>,
}

impl Report {
    pub fn of<'a>(records: impl IntoIterator<Item = impl Into<Scored<'a>>>) -> Self {
        let records: Vec<Scored> = records.into_iter().map(Into::into).collect();
        let mut runs: Vec<RunSummary> = records.iter().map(RunSummary::of_scored).collect();
        tell_apart(&mut runs);
        let compare = |run: usize| {
            (0..run).find_map(|baseline| {
                Some(Compared {
                    baseline,
                    run,
                    comparison: Comparison::of(records[baseline], records[run]).ok()?,
                })
            })
        };
        Self {
            comparisons: (0..runs.len()).filter_map(compare).collect(),
            rankings: rankings(&runs),
            grader_comparisons: Vec::new(),
            runs,
        }
    }
}

/// Numbers the runs that share a name, as those of one agent do by default.
fn tell_apart(runs: &mut [RunSummary]) {
    let names: Vec<String> = runs.iter().map(|run| run.name.clone()).collect();
    for (index, run) in runs.iter_mut().enumerate() {
        if names.iter().filter(|name| **name == run.name).count() > 1 {
            run.name = format!("{} ({})", run.name, index + 1);
        }
    }
}

fn rankings(runs: &[RunSummary]) -> Vec<Ranking> {
    let accuracy = |run: usize| runs[run].overall.all.tasks.map_or(0.0, |tasks| tasks.value);
    let mut seen = BTreeSet::new();
    let plans = runs.iter().map(|run| run.tasks_digest);
    let ranking = |plan| {
        let mut ranked = Vec::from_iter((0..runs.len()).filter(|&n| runs[n].tasks_digest == plan));
        ranked.sort_by(|&a, &b| accuracy(b).total_cmp(&accuracy(a)));
        let frontier = |resource| {
            let known = (ranked.iter()).filter_map(|&n| Some((n, runs[n].point_by(resource)?)));
            let (known, points): (Vec<usize>, Vec<Point>) = known.unzip();
            Vec::from_iter(plot::frontier(&points).into_iter().map(|n| known[n]))
        };
        let has_tokens = |&n: &usize| runs[n].overall.all.mean_tokens > Some(0.0);
        Ranking {
            frontier: frontier(Resource::Dollars),
            token_frontier: match ranked.iter().any(has_tokens) {
                true => frontier(Resource::Tokens),
                false => Vec::new(),
            },
            runs: ranked,
        }
    };
    plans
        .filter(|plan| seen.insert(*plan))
        .map(ranking)
        .collect()
}
