//! `proctor tasks check` tests whether capsules are fit for the benchmark.

use anyhow::{Context, Result};
use proctor_authoring::check::{self, Finding, check};
use proctor_authoring::{Graders, Subject};
use proctor_core::text;
use serde::Serialize;
use serde_json::json;

use super::findings;
use super::rerun_args::RerunArgs;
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

#[derive(Serialize)]
struct Checked {
    capsule: String,
    /// This is true if no check failed.
    fit: bool,
    checks: Vec<Finding>,
}

pub async fn run(
    Args {
        no_run,
        runs,
        rerun,
    }: Args,
) -> Result<Status> {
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
        Ok(Checked {
            capsule: subject.capsule.id.clone(),
            fit: checks
                .iter()
                .all(|finding| finding.status != check::Status::Failed),
            checks,
        })
    };
    let mut all = Vec::new();
    let keep = |checked: Checked| {
        if !rerun.json {
            let lines = findings::describe(&checked.checks);
            output::print(text::printable(&format!("{}\n{lines}", checked.capsule)))?;
        }
        all.push(checked);
        Ok(())
    };
    let status = rerun.for_each(&subjects, work, keep).await?;

    let (fit, capsules) = (
        all.iter().filter(|checked| checked.fit).count(),
        subjects.len(),
    );
    if rerun.json {
        output::print_json(
            &json!({"summary": {"capsules": capsules, "fit": fit}, "capsules": all}),
        )?;
    } else {
        output::print(format_args!(
            "{fit} of {capsules} capsules failed no check."
        ))?;
    }
    Ok(if status == Status::Done {
        Status::done_if(fit == capsules)
    } else {
        status
    })
}
