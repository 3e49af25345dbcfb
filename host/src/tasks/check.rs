//! `proctor tasks check` tests whether capsules are fit for the benchmark.

use anyhow::{Context, Result};
use proctor_authoring::check::{self, Finding, check};
use proctor_authoring::{Graders, Subject};
use proctor_core::text;
use serde::Serialize;

use super::rerun_args::RerunArgs;
use super::{check_tests, findings};
use crate::output;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Do not run the capsules, so that no engine is needed
    #[arg(long)]
    no_run: bool,
    /// Runs of each capsule, which must all pass [default: 1, or 8 for a variant]
    #[arg(long, value_name = "N", conflicts_with = "no_run", value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: Option<u32>,
    #[command(flatten)]
    rerun: RerunArgs,
}

/// This says whether capsules are fit for the benchmark.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json<'a> {
    /// These are the totals.
    summary: Summary,
    /// These capsules were checked.
    capsules: &'a [Checked],
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Summary {
    /// This many capsules were selected.
    capsules: usize,
    /// This many failed no check.
    fit: usize,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Checked {
    /// This is the capsule's id.
    capsule: String,
    /// This is true if no check failed.
    fit: bool,
    /// Each check has its outcome here.
    checks: Vec<Finding>,
}

impl Checked {
    fn new(capsule: String, checks: Vec<Finding>) -> Self {
        let has_failed = |finding: &Finding| finding.status == check::Status::Failed;
        Self {
            capsule,
            fit: !checks.iter().any(has_failed),
            checks,
        }
    }

    /// JSON is printed at the end, as a whole.
    fn show(&self, json: bool) -> Result<()> {
        if json {
            return Ok(());
        }
        let lines = findings::describe(&self.checks);
        output::print(text::printable(&format!("{}\n{lines}", self.capsule)))
    }
}

pub async fn run(
    Args {
        no_run,
        runs,
        rerun,
    }: Args,
) -> Result<Status> {
    if let Some(options) = rerun.for_tests().await? {
        let Some(all) = check_tests::check(options, no_run, runs).await? else {
            return Ok(Status::Interrupted);
        };
        let all = Vec::from_iter(all.into_iter().map(|(id, all)| Checked::new(id, all)));
        all.iter().try_for_each(|one| one.show(rerun.json))?;
        return sum_up(&all, all.len(), rerun.json);
    }
    let (set, subjects) = rerun.open().await?;
    let graders = Graders::with_official(set.defaults.grader).await?;
    let runner = match no_run {
        true => None,
        false => Some(
            rerun
                .runner()
                .await
                .context("only --no-run works without an engine")?,
        ),
    };
    let work = async |subject: &Subject| {
        let checks = check(subject, &graders, runner.as_ref(), runs).await?;
        Ok(Checked::new(subject.capsule.id.clone(), checks))
    };
    let mut all = Vec::new();
    let keep = |checked: Checked| {
        checked.show(rerun.json)?;
        all.push(checked);
        Ok(())
    };
    let status = rerun.for_each(&subjects, work, keep).await?;
    let fitness = sum_up(&all, subjects.len(), rerun.json)?;
    Ok(if status == Status::Done {
        fitness
    } else {
        status
    })
}

fn sum_up(all: &[Checked], capsules: usize, json: bool) -> Result<Status> {
    let fit = all.iter().filter(|checked| checked.fit).count();
    if json {
        output::print_json(&Json {
            summary: Summary { capsules, fit },
            capsules: all,
        })?;
    } else {
        output::print(format_args!(
            "{fit} of {capsules} capsules failed no check."
        ))?;
    }
    Ok(Status::done_if(fit == capsules))
}
