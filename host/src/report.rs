//! `proctor report` shows the statistics of runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use proctor_core::{storage, text};
use proctor_report::plot::{self, Resource};
use proctor_report::{GraderComparison, Report, RunSummary, destination};
use proctor_run::{AttemptResult, Skipped, Summary};
use serde::Serialize;

use super::grading_args::GradingArgs;
use super::output;
use super::reported::Reported;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Run folders, or result files of the original harness or HAL. Each is compared with the first on the same task set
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
    /// Also write accuracy against tokens, as SVG
    #[arg(long, value_name = "FILE")]
    plot_tokens: Option<PathBuf>,
    /// Compare the grader with this one, question by question [default with --grader: the run's own]
    #[arg(long, value_name = "NAME|FILE")]
    baseline_grader: Option<String>,
    #[command(
        flatten,
        next_help_heading = "To grade the runs again first, without changing them"
    )]
    grading: GradingArgs,
}

/// These are the scores and statistics of one or more runs.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json<'a> {
    /// With several runs this has their totals, with the first run's digests and options.
    summary: Summary,
    /// These attempts have ended.
    attempts: Vec<InRun<'a, AttemptResult>>,
    /// These tasks were selected, but could not run.
    skipped: Vec<InRun<'a, Skipped>>,
    #[serde(flatten)]
    report: Report,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "_schemas", schemars(rename = "{T}InRun"))]
struct InRun<'a, T> {
    /// This is its run's place among the report's runs, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<usize>,
    #[serde(flatten)]
    item: &'a T,
}

pub async fn run(args: Args) -> Result<Status> {
    let mut records = Vec::new();
    for path in &args.runs {
        let baseline = args.baseline_grader.as_deref();
        records.push(Reported::open(path, &args.grading, baseline).await?);
    }
    let mut report = Report::of(&records);
    let compared = records.iter().enumerate().filter_map(|(place, record)| {
        Some(GraderComparison::of(
            place,
            record.baseline.as_ref()?,
            &record.scores,
        ))
    });
    report.grader_comparisons = compared.collect();
    let complete = records.iter().all(|record| record.scores.is_complete());
    for (path, resource) in [
        (&args.plot, Resource::Dollars),
        (&args.plot_tokens, Resource::Tokens),
    ] {
        if let Some(path) = path {
            destination::file(
                path,
                records.iter().filter_map(|record| record.folder.as_ref()),
            )?;
            write_plot(&report, resource, path)?;
        }
    }
    if args.json {
        output::print_json(&Json {
            summary: total(&records),
            attempts: of_each(&records, |record| &record.scores.attempts),
            skipped: of_each(&records, |record| &record.scores.skipped),
            report,
        })?;
    } else if args.markdown {
        output::print(proctor_report::markdown(&report))?;
    } else {
        output::print(proctor_report::terminal(&report))?;
    }
    Ok(Status::done_if(complete))
}

fn write_plot(report: &Report, resource: Resource, path: &Path) -> Result<()> {
    ensure!(
        report.rankings.len() == 1,
        "these runs attempted different tasks, so they cannot share a plot; name only runs on the \
         same tasks"
    );
    let (mut points, name) = (Vec::new(), resource.name());
    for run in &report.runs {
        match run.point_by(resource) {
            Some(point) => points.push(point),
            None => tracing::warn!(
                "{} has no known {name}, so it is left out of the plot",
                text::one_line(&run.name, 60)
            ),
        }
    }
    if points.is_empty() {
        bail!("no run has a known {name}, so there is nothing to plot; leave out the plot");
    }
    let all = |condition: fn(&RunSummary) -> &str| {
        Vec::from_iter(BTreeSet::from_iter(report.runs.iter().map(condition))).join("; ")
    };
    let [graders, networks] = [all(|run| &run.grader), all(|run| &run.network)];
    let caption = [format!("Grader: {graders}"), format!("Network: {networks}")];
    storage::write_atomically(
        path,
        plot::captioned(&points, resource, &caption).0.as_bytes(),
    )
}

fn of_each<T>(records: &[Reported], items: fn(&Reported) -> &Vec<T>) -> Vec<InRun<'_, T>> {
    let in_run = |(place, record)| {
        let run = (records.len() > 1).then_some(place);
        items(record).iter().map(move |item| InRun { run, item })
    };
    records.iter().enumerate().flat_map(in_run).collect()
}

fn total(records: &[Reported]) -> Summary {
    let summaries = records.iter().map(|record| record.scores.summary.clone());
    let sum = |mut total: Summary, next: Summary| {
        let add = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        total.attempts += next.attempts;
        total.passed += next.passed;
        total.faults += next.faults;
        total.grader_errors += next.grader_errors;
        total.provider_errors += next.provider_errors;
        total.missing += next.missing;
        total.skipped += next.skipped;
        total.questions += next.questions;
        total.questions_correct += next.questions_correct;
        total.cost_usd = add(total.cost_usd, next.cost_usd);
        total.abandoned_tries += next.abandoned_tries;
        total.abandoned_cost_usd = add(total.abandoned_cost_usd, next.abandoned_cost_usd);
        total.check_cost_usd = add(total.check_cost_usd, next.check_cost_usd);
        total.total_cost_usd = add(total.total_cost_usd, next.total_cost_usd);
        for (model, cost) in next.cost_by_model_usd {
            let sum = total.cost_by_model_usd.entry(model).or_insert(Some(0.0));
            *sum = add(*sum, cost);
        }
        add_name(&mut total.grader, &next.grader);
        if let Some((names, name)) = total.network.as_mut().zip(next.network) {
            add_name(names, &name);
        }
        total
    };
    summaries.reduce(sum).expect("clap requires a run")
}

fn add_name(names: &mut String, name: &str) {
    if !names.split("; ").any(|known| known == name) {
        *names = format!("{names}; {name}");
    }
}
