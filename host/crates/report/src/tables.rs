//! The paper's tables, in a form that a terminal, Markdown and a page can each show.

use std::collections::{BTreeMap, BTreeSet};

use proctor_core::text;
use proctor_run::Rewards;

use super::breakdown::{Breakdown, Slice};
use super::comparison::Paired;
use super::consistency::Consistency;
use super::format::{self, dollars, percent};
use super::summary::Ranking;
use super::{Accuracy, Comparison, GraderComparison, Report, RunSummary};

pub const METHOD: &str = "Each range is a 95% interval, clustered by capsule. A fault or an attempt that \
                      has not ended counts as failed.";
pub const APART: &str = "Runs on different tasks are ranked apart, and runs on different task sets are \
                     not paired.";

const HINT: &str = "the result files' names";
const WITH_PROVIDER_ERROR: &str = "with a provider's error";

pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

pub enum Cell {
    /// The text may be a stranger's.
    Text(String),
    Number(String),
    Accuracy(Option<Accuracy>),
}

impl Cell {
    fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    fn yes_or_no(truth: bool) -> Self {
        Self::text(if truth { "yes" } else { "no" })
    }

    fn number(number: Option<impl ToString>) -> Self {
        Self::Number(number.map_or("–".to_owned(), |number| number.to_string()))
    }

    /// Returns one line that a terminal will not obey.
    pub fn plain(&self) -> String {
        match self {
            Self::Text(text) | Self::Number(text) => text::one_line(text, 60),
            Self::Accuracy(None) => "–".to_owned(),
            Self::Accuracy(Some(found)) => {
                format!("{} [{}]", percent(found.value), interval(found))
            }
        }
    }
}

/// Writes the interval in percent.
pub fn interval(accuracy: &Accuracy) -> String {
    format!("{:.0}–{:.0}", accuracy.low * 100.0, accuracy.high * 100.0)
}

impl Table {
    fn new(title: impl ToString, header: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Self {
        Self {
            title: title.to_string(),
            header: header.iter().map(ToString::to_string).collect(),
            rows: rows.collect(),
        }
    }

    /// Such a column is set to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        let cell = self.rows.first().and_then(|row| row.get(column));
        !matches!(cell, Some(Cell::Text(_)))
    }
}

/// Returns what a score depends on, as names and values. No score is shown without these.
pub fn conditions(run: &RunSummary) -> Vec<(&'static str, String)> {
    let mut facts = vec![("Agent", run.agent.clone())];
    facts.extend(run.model.clone().map(|model| ("Model", model)));
    facts.extend([
        ("Grader", run.grader.clone()),
        ("Network", run.network.clone()),
        ("Task set", run.task_set_in_words()),
        ("Repeats", run.repeats.to_string()),
        ("Skipped tasks", run.skipped.to_string()),
        ("Faults", run.faults.to_string()),
    ]);
    if run.names_results {
        facts.push(("Hint", HINT.to_owned()));
    }
    if run.overall.missing > 0 {
        facts.push(("Not ended", run.overall.missing.to_string()));
    }
    if run.overall.provider_errors > 0 {
        facts.push(("Provider errors", run.overall.provider_errors.to_string()));
    }
    if let Some(cost) = run.total_cost_usd.filter(|&cost| cost > 0.0) {
        let tries = format::count(run.unfinished_tries as u64);
        let tries = (run.unfinished_tries > 0).then(|| format!(" (unfinished tries: {tries})"));
        facts.push(("Spent", dollars(Some(cost)) + &tries.unwrap_or_default()));
    }
    facts
}

/// Returns every table of one run that has something to say.
pub fn of_run(run: &RunSummary) -> Vec<Table> {
    let levels = levels(&run.levels, &run.overall);
    let mut accuracy = accuracy(&levels);
    let second = match &run.rewards {
        Some(rewards) => {
            // Tasks with tests have no questions, and no language.
            accuracy.header.truncate(3);
            accuracy.rows.iter_mut().for_each(|row| row.truncate(3));
            mean_rewards(rewards)
        }
        None => by_group("language", &levels, |level| &level.languages),
    };
    let mut tables = vec![
        accuracy,
        second,
        by_group("field", &levels, |level| &level.fields),
        cost(&levels),
        endings(&levels),
    ];
    if run.cost_by_model_usd.len() > 1 {
        let costs = run.cost_by_model_usd.iter();
        let rows = costs.map(|(name, cost)| vec![Cell::text(name), Cell::Number(dollars(*cost))]);
        tables.push(Table::new("Cost by model", &["Model", "Cost"], rows));
    }
    if run.repeats > 1 {
        tables.extend([pass_k(&levels), consistency(&levels)]);
    }
    tables
}

type Levels<'a, T = Breakdown> = [(String, &'a T)];

/// Returns each level, and then all of them together if there are several.
fn levels<'a, T>(each: &'a BTreeMap<impl ToString, T>, overall: &'a T) -> Vec<(String, &'a T)> {
    let all = (each.len() != 1).then(|| ("all".to_owned(), overall));
    let each = each.iter().map(|(level, value)| (level.to_string(), value));
    each.chain(all).collect()
}

fn accuracy(levels: &Levels) -> Table {
    let row = |(name, level): &(String, &Breakdown)| {
        let all = &level.all;
        let passed = all
            .tasks
            .map(|tasks| format!("{}/{}", tasks.correct, tasks.total));
        let shares = [all.tasks, all.questions, all.written, all.vision].map(Cell::Accuracy);
        Vec::from_iter(
            [Cell::text(name), Cell::number(passed)]
                .into_iter()
                .chain(shares),
        )
    };
    let header = ["Level", "Passed", "Tasks", "Questions", "Written", "Vision"];
    Table::new("Accuracy", &header, levels.iter().map(row))
}

fn mean_rewards(rewards: &Rewards) -> Table {
    let row =
        |(name, mean): (&String, &f64)| vec![Cell::text(name), Cell::Number(format!("{mean:.3}"))];
    Table::new("Rewards", &["Name", "Mean"], rewards.0.iter().map(row))
}

fn by_group(
    what: &str,
    levels: &Levels,
    groups: fn(&Breakdown) -> &BTreeMap<String, Slice>,
) -> Table {
    let names = BTreeSet::from_iter(levels.iter().flat_map(|(_, level)| groups(level).keys()));
    let row = |name: &String| {
        let slices = levels.iter().map(|(_, level)| groups(level).get(name));
        let cells = slices.map(|slice| Cell::Accuracy(slice.and_then(|slice| slice.tasks)));
        Vec::from_iter([Cell::text(name)].into_iter().chain(cells))
    };
    let title = format!("Task accuracy by {what}");
    let mut table = Table::new(title, &[&capital(what)], names.into_iter().map(row));
    (table.header).extend(levels.iter().map(|(name, _)| capital(name)));
    table
}

fn cost(levels: &Levels) -> Table {
    let row = |(name, level): &(String, &Breakdown)| {
        let all = &level.all;
        vec![
            Cell::text(name),
            Cell::Number(dollars(all.mean_cost_usd)),
            Cell::number(all.mean_seconds.map(format::seconds)),
            Cell::number(all.mean_model_calls.map(|calls| format!("{calls:.1}"))),
            Cell::number(all.mean_tokens.map(|n| format::count(n.round() as u64))),
        ]
    };
    let header = ["Level", "Cost", "Time", "Model calls", "Tokens"];
    Table::new("Mean for an attempt", &header, levels.iter().map(row))
}

fn endings(levels: &Levels) -> Table {
    let mut rows: Vec<(String, Vec<u64>)> = Vec::new();
    for (column, (_, level)) in levels.iter().enumerate() {
        let endings = level.endings.iter().map(|(end, n)| (end.to_string(), *n));
        let missing = (level.missing > 0).then(|| ("not ended".to_owned(), level.missing));
        let flags = level.flags.iter().map(|(f, n)| (format!("flag: {f}"), *n));
        let errors = Some(level.provider_errors).filter(|&count| count > 0);
        let errors = errors.map(|count| (WITH_PROVIDER_ERROR.to_owned(), count));
        for (name, count) in endings.chain(missing).chain(errors).chain(flags) {
            let row = rows
                .iter()
                .position(|row| row.0 == name)
                .unwrap_or_else(|| {
                    rows.push((name, vec![0; levels.len()]));
                    rows.len() - 1
                });
            rows[row].1[column] = count;
        }
    }
    rows.sort_by_key(|(name, _)| (name.starts_with("flag"), name == WITH_PROVIDER_ERROR));
    let row = |(name, counts): (String, Vec<u64>)| {
        let counts = counts.into_iter().map(|n| Cell::Number(format::count(n)));
        Vec::from_iter([Cell::Text(name)].into_iter().chain(counts))
    };
    let mut table = Table::new("Endings", &["Attempts"], rows.into_iter().map(row));
    (table.header).extend(levels.iter().map(|(name, _)| capital(name)));
    table
}

fn pass_k(levels: &Levels) -> Table {
    let mut rows = Vec::new();
    for (name, level) in levels {
        let any = Vec::from_iter(level.pass_k.iter().map(|at| at.any));
        let all = Vec::from_iter(level.pass_k.iter().map(|at| at.all));
        for (measure, shares) in [("pass@k", any), ("pass^k", all)] {
            let shares = shares.into_iter().map(|share| Cell::Number(percent(share)));
            let names = [Cell::text(name), Cell::text(measure)];
            rows.push(names.into_iter().chain(shares).collect());
        }
    }
    let title = "Tasks passed in any (pass@k) and in all (pass^k) of k attempts";
    let mut table = Table::new(title, &["Level", "Measure"], rows.into_iter());
    let ks = levels.iter().take(1).flat_map(|(_, level)| &level.pass_k);
    table.header.extend(ks.map(|at| format!("k={}", at.k)));
    table
}

fn consistency(levels: &Levels) -> Table {
    let show = |found: Consistency| match found.standard_error {
        Some(error) => format!("{:.3} ± {error:.3}", found.value),
        None => format!("{:.3}", found.value),
    };
    let row = |(name, level): &(String, &Breakdown)| {
        vec![
            Cell::text(name),
            Cell::number(level.outcome_consistency.map(show)),
            Cell::number(level.resource_consistency.map(show)),
        ]
    };
    let title = "Consistency of repeats, from 0 to 1, with its standard error";
    Table::new(
        title,
        &["Level", "Outcome", "Resource"],
        levels.iter().map(row),
    )
}

/// Returns None if no run used a model.
pub fn of_tokens(report: &Report, ranking: &Ranking) -> Option<Table> {
    let tokens = |index: &usize| report.runs[*index].overall.all.mean_tokens;
    let row = |index: &usize| {
        let run = &report.runs[*index];
        vec![
            Cell::text(&run.name),
            Cell::Accuracy(run.overall.all.tasks),
            Cell::number(tokens(index).map(|n| format::count(n.round() as u64))),
            Cell::yes_or_no(ranking.token_frontier.contains(index)),
        ]
    };
    let header = ["Run", "Tasks", "Mean tokens", "Frontier"];
    let has_tokens = !ranking.token_frontier.is_empty();
    has_tokens.then(|| {
        Table::new(
            "Tokens against accuracy",
            &header,
            ranking.runs.iter().map(row),
        )
    })
}

/// Returns each grader's totals, and then the questions on which they disagree, if there are any.
pub fn of_graders(comparison: &GraderComparison) -> Vec<Table> {
    let (baseline, other) = (&comparison.baseline, &comparison.other);
    let disagreements = &comparison.disagreements;
    let totals = [(baseline, true), (other, false)].map(|(side, is_baseline)| {
        let alone = (disagreements.iter()).filter(|found| found.baseline_correct == is_baseline);
        vec![
            Cell::text(&side.grader),
            Cell::Number(format!("{}/{}", side.passed, comparison.attempts)),
            Cell::Number(format!(
                "{}/{}",
                side.questions_correct, comparison.questions
            )),
            Cell::number(Some(alone.count())),
        ]
    });
    let title = format!("The grader {} against {}", other.grader, baseline.grader);
    let header = ["Grader", "Passed", "Questions", "Accepted by it alone"];
    let mut tables = vec![Table::new(title, &header, totals.into_iter())];
    let rows = disagreements.iter().map(|found| {
        vec![
            Cell::Text(format!(
                "{}-{}-{}",
                found.capsule, found.level, found.repeat
            )),
            Cell::text(&found.question),
            Cell::text(&found.answer),
            Cell::yes_or_no(found.baseline_correct),
            Cell::yes_or_no(found.other_correct),
        ]
    });
    let [first, second] = [baseline, other].map(|side| text::one_line(&side.grader, 24));
    let header = ["Attempt", "Question", "Answer", &first, &second];
    tables.push(Table::new(
        "Questions on which they disagree",
        &header,
        rows,
    ));
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// Its rows are in the order of `ranking.runs`, and each starts with the run's name.
pub fn of_ranking(report: &Report, ranking: &Ranking) -> Table {
    let row = |index: &usize| {
        let run = &report.runs[*index];
        vec![
            Cell::text(&run.name),
            Cell::Accuracy(run.overall.all.tasks),
            Cell::Number(dollars(run.overall.all.mean_cost_usd)),
            Cell::yes_or_no(ranking.frontier.contains(index)),
            Cell::text(&run.grader),
            Cell::text(&run.network),
            Cell::number(Some(run.skipped)),
            Cell::number(Some(run.faults)),
            Cell::number(Some(run.overall.missing)),
        ]
    };
    let title = ranking.runs.first().map_or(String::new(), |&index| {
        let run = &report.runs[index];
        let attempts = run.overall.all.tasks.map_or(0, |tasks| tasks.total);
        let tasks = format::counted((attempts / u64::from(run.repeats.max(1))) as usize, "task");
        format!("Runs on {tasks} of {}", run.task_set_in_words())
    });
    let header = [
        "Run",
        "Tasks",
        "Mean cost",
        "Frontier",
        "Grader",
        "Network",
        "Skipped",
        "Faults",
        "Not ended",
    ];
    let mut table = Table::new(title, &header, ranking.runs.iter().map(row));
    let mut add_if_any_has = |name: &str, value: fn(&RunSummary) -> Option<String>| {
        let values = Vec::from_iter(ranking.runs.iter().map(|&run| value(&report.runs[run])));
        if values.iter().any(Option::is_some) {
            table.header.push(name.to_owned());
            for (row, value) in table.rows.iter_mut().zip(values) {
                row.push(Cell::text(value.as_deref().unwrap_or("–")));
            }
        }
    };
    add_if_any_has("Mean reward", |run| Some(run.rewards.as_ref()?.to_string()));
    add_if_any_has("Model", |run| run.model.clone());
    add_if_any_has("Hint", |run| run.names_results.then_some(HINT.to_owned()));
    add_if_any_has("Provider errors", |run| {
        let count = run.overall.provider_errors;
        (count > 0).then(|| count.to_string())
    });
    table
}

pub fn of_comparison(baseline: &str, other: &str, comparison: &Comparison) -> Table {
    let row = |(name, paired): (String, &Paired)| {
        let difference = &paired.difference;
        let interval = difference.low.zip(difference.high);
        let interval =
            interval.map(|(low, high)| format!("{:+.1} to {:+.1}", low * 100.0, high * 100.0));
        let (better, worse) = (difference.capsules_better, difference.capsules_worse);
        vec![
            Cell::Text(name),
            Cell::number(Some(paired.tasks)),
            Cell::Number(percent(paired.baseline_accuracy)),
            Cell::Number(percent(paired.accuracy)),
            Cell::Number(format!("{:+.1}", difference.value * 100.0)),
            Cell::number(interval),
            Cell::Number(format!("{better}/{}/{worse}", difference.capsules_tied)),
            Cell::Number(match difference.p_value {
                ..0.001 => "<0.001".to_owned(),
                p => format!("{p:.3}"),
            }),
        ]
    };
    let [first, second] = [baseline, other].map(|name| text::one_line(name, 24));
    let header = [
        "Level",
        "Tasks",
        &first,
        &second,
        "Points",
        "95% interval",
        "Capsules better/tied/worse",
        "p",
    ];
    let rows = levels(&comparison.levels, &comparison.overall).into_iter();
    Table::new(
        format!("{other} against {baseline}, paired"),
        &header,
        rows.map(row),
    )
}

fn capital(word: &str) -> String {
    let mut letters = word.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}
