//! `proctor tasks check` tests whether capsules are fit for the benchmark.

use anyhow::{Context, Result};
use proctor_authoring::check::{self, Finding, check};
use proctor_authoring::{Graders, Subject};
use proctor_core::text;
use serde::Serialize;
use serde_json::json;

use super::rerun_args::RerunArgs;
use crate::output;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Do not run the capsules, so that no engine is needed
    #[arg(long)]
    no_run: bool,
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

pub async fn run(Args { no_run, rerun }: Args) -> Result<Status> {
    let (_, subjects) = rerun.open().await?;
    let graders = Graders::load().await?;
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
        let checks = check(subject, &graders, runner.as_ref()).await?;
        Ok(Checked {
            capsule: subject.capsule.id.clone(),
            fit: checks
                .iter()
                .all(|finding| finding.status != check::Status::Failed),
            checks,
        })
    };
    let mut all = Vec::new();
    let keep = |checked| {
        if !rerun.json {
            output::print(text::printable(&describe(&checked)))?;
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

fn describe(checked: &Checked) -> String {
    let with = |status| {
        checked
            .checks
            .iter()
            .filter(move |finding| finding.status == status)
    };
    let passed: Vec<_> = with(check::Status::Passed)
        .map(|finding| finding.check)
        .collect();
    let mut text = format!("{}\n  passed     {}\n", checked.capsule, passed.join(", "));
    for (status, word) in [
        (check::Status::Unchecked, "unchecked"),
        (check::Status::Failed, "FAILED"),
    ] {
        for finding in with(status) {
            text.extend(
                finding
                    .details
                    .iter()
                    .map(|detail| format!("  {word:9}  {}: {detail}\n", finding.check)),
            );
        }
    }
    text
}
