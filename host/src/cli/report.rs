//! `proctor report`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::{Status, output};
use crate::report::{self, Report, RunRecord, destination, plot};
use crate::run::Scores;
use crate::{storage, text};

#[derive(clap::Args)]
pub struct Args {
    /// Run folders. Each is compared with the first on the same task set
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// Print the scores and statistics as JSON
    #[arg(long)]
    json: bool,
    /// Print the tables as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also write accuracy against cost, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

#[derive(Serialize)]
struct Json {
    #[serde(flatten)]
    scores: Scores,
    #[serde(flatten)]
    report: Report,
}

pub fn run(args: Args) -> Result<Status> {
    let records = args.runs.iter().map(|path| RunRecord::open(path));
    let records: Vec<RunRecord> = records.collect::<Result<_>>()?;
    let report = Report::of(&records);
    let complete = records.iter().all(|record| record.scores.is_complete());
    if let Some(path) = &args.plot {
        destination::file(path, records.iter().map(|record| &record.folder))?;
        write_plot(&report, path)?;
    }
    if args.json {
        let scores = together(records);
        output::print_json(&Json { scores, report })?;
    } else if args.markdown {
        output::print(report::markdown(&report))?;
    } else {
        output::print(report::terminal(&report))?;
    }
    Ok(Status::done_if(complete))
}

fn write_plot(report: &Report, path: &Path) -> Result<()> {
    ensure!(
        report.rankings.len() == 1,
        "these runs attempted different tasks, so they cannot share a plot; name only runs on the \
         same tasks"
    );
    let mut points = Vec::new();
    for run in &report.runs {
        match run.point() {
            Some(point) => points.push(point),
            None => tracing::warn!(
                "{} has no known cost, so it is left out of the plot",
                text::one_line(&run.name, 60)
            ),
        }
    }
    if points.is_empty() {
        bail!("no run has a known cost, so there is nothing to plot; leave out --plot");
    }
    storage::write_atomically(path, plot::svg(&points).0.as_bytes())
}

/// The attempts of every run in turn, and their totals.
fn together(records: Vec<RunRecord>) -> Scores {
    let scores = records.into_iter().map(|record| record.scores);
    let sum = |mut sum: Scores, more: Scores| {
        let add = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        let (total, next) = (&mut sum.summary, more.summary);
        total.attempts += next.attempts;
        total.passed += next.passed;
        total.faults += next.faults;
        total.missing += next.missing;
        total.skipped += next.skipped;
        total.questions += next.questions;
        total.questions_correct += next.questions_correct;
        total.cost_usd = add(total.cost_usd, next.cost_usd);
        total.abandoned_tries += next.abandoned_tries;
        total.abandoned_cost_usd = add(total.abandoned_cost_usd, next.abandoned_cost_usd);
        add_name(&mut total.grader, &next.grader);
        if let Some((names, name)) = total.network.as_mut().zip(next.network) {
            add_name(names, &name);
        }
        sum.attempts.extend(more.attempts);
        sum.skipped.extend(more.skipped);
        sum
    };
    scores.reduce(sum).expect("clap requires a run")
}

fn add_name(names: &mut String, name: &str) {
    if !names.split("; ").any(|known| known == name) {
        *names = format!("{names}; {name}");
    }
}
