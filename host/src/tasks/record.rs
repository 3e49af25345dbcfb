//! `proctor tasks record` writes capsules' results and reference answers.

use std::path::Path;

use anyhow::{Result, ensure};
use proctor_authoring::record::{Recording, record};
use proctor_core::text;
use serde::Serialize;
use serde_json::json;

use super::rerun_args::RerunArgs;
use crate::output;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rerun: RerunArgs,
}

/// This says which reference answers were recorded.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json<'a> {
    /// These capsules were run.
    capsules: &'a [Recording],
}

pub async fn run(Args { rerun }: Args) -> Result<Status> {
    let (set, subjects) = rerun.open().await?;
    let task_file = Path::new(&set.source);
    ensure!(
        task_file.is_absolute(),
        "`{}` is built in, and recording rewrites a set; name a task file of your own with --tasks",
        set.source
    );
    let runner = rerun.runner().await?;
    let mut recordings = Vec::new();
    let keep = |recording| {
        if !rerun.json {
            output::print(text::printable(&describe(&recording)))?;
        }
        recordings.push(recording);
        Ok(())
    };
    let status = rerun
        .for_each(
            &subjects,
            async |subject| record(&runner, subject, task_file).await,
            keep,
        )
        .await?;
    if rerun.json {
        let capsules = &recordings;
        output::print_json(&Json { capsules })?;
    }
    let are_recorded = recordings
        .iter()
        .all(|recording| recording.failure.is_none());
    Ok(if status == Status::Done {
        Status::done_if(are_recorded)
    } else {
        status
    })
}

fn describe(recording: &Recording) -> String {
    let mut lines = vec![match &recording.failure {
        Some(reason) => format!("{}: not recorded: {reason}", recording.capsule),
        None => format!("{}: recorded", recording.capsule),
    }];
    lines.extend(
        recording
            .questions
            .iter()
            .map(|question| match &question.source {
                Some(source) => format!(
                    "  {:?}: {}, from {source}",
                    question.text,
                    json!(question.answers)
                ),
                None => format!(
                    "  {:?}: {}, as you wrote it; compare it with the new figure",
                    question.text, question.answers[0]
                ),
            }),
    );
    lines.join("\n")
}
