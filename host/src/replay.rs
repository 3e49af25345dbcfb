//! `proctor replay` checks a run against its transcripts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use proctor_attempt::AttemptId;
use proctor_core::limits::processors;
use proctor_core::{text, values};
use proctor_report::RunRecord;
use proctor_run::{AttemptResult, Judge, replay};
use proctor_wasm::{Agent, Grader};
use serde::Serialize;

use super::output;
use super::status::Status;

#[derive(clap::Args)]
pub struct Args {
    run: PathBuf,
    /// Where the run's task set is now; its capsules are not needed
    #[arg(long, value_name = "SET")]
    tasks: Option<String>,
    /// The longest that one attempt's replay may take, whatever time the run records
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = values::duration)]
    time_limit: Duration,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

/// This says whether a run's agent, fed its transcripts, does the same again.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json<'a> {
    /// These are the totals.
    summary: Summary,
    /// These attempts were replayed.
    attempts: &'a [Replayed],
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Summary {
    /// This many attempts were replayed.
    attempts: usize,
    /// This many had the same calls and verdicts.
    same: usize,
    /// This many more ended in a fault, or have not ended.
    missing: usize,
    /// This is false for a program in the container, whose calls are recorded but not replayed.
    replayable: bool,
}

/// This is the outcome of replaying one attempt.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Replayed {
    #[serde(flatten)]
    id: AttemptId,
    /// The calls and the verdicts were those of the transcript.
    same: bool,
    /// This many calls were made again, if all were the same.
    calls: Option<u64>,
    /// This says what differed.
    difference: Option<String>,
}

pub async fn run(args: Args) -> Result<Status> {
    let folder = RunRecord::checked_folder(&args.run)?;
    let manifest = RunRecord::checked_manifest(&folder)?;
    let config = &manifest.config;
    let agent = Agent::new(folder.plugin(&config.conditions.agent).await?)?;
    let grader = Grader::new(folder.plugin(&config.grader).await?)?;
    let tasks = Arc::new(config.tasks.open(args.tasks.as_deref()).await?);
    let judge = Judge::new(grader, config.grader.options.clone(), tasks);

    // A fault is not the agent's doing, and may have left no transcript.
    let mut results = folder.results(&manifest)?;
    results.retain(|result| !result.is_fault());
    let missing = manifest.attempt_count() - results.len();
    let shared = Arc::new((folder, agent, judge));
    let time_limit = args.time_limit;
    let replay_one = |result: AttemptResult| {
        let shared = shared.clone();
        tokio::spawn(async move {
            let (folder, agent, judge) = &*shared;
            let calls = replay(folder, agent, judge, &result, time_limit).await;
            Replayed {
                id: result.id,
                same: calls.is_ok(),
                difference: calls.as_ref().err().map(|error| format!("{error:#}")),
                calls: calls.ok(),
            }
        })
    };
    let jobs = processors();
    let replays = futures::stream::iter(results)
        .map(replay_one)
        .buffered(jobs);
    let attempts: Vec<Replayed> = replays.try_collect().await?;

    let same = attempts.iter().filter(|attempt| attempt.same).count();
    let replayable = !config.conditions.agent_is_program();
    if args.json {
        let summary = Summary {
            attempts: attempts.len(),
            same,
            missing,
            replayable,
        };
        let attempts = &attempts;
        output::print_json(&Json { summary, attempts })?;
    } else {
        for Replayed { id, difference, .. } in &attempts {
            if let Some(difference) = difference {
                output::print(format_args!(
                    "{id} differs: {}",
                    text::printable(difference)
                ))?;
            }
        }
        let total = attempts.len();
        output::print(format_args!(
            "{same} of {total} attempts replay with the same calls and verdicts."
        ))?;
        if !replayable {
            output::print(
                "The agent is a program in the container: its calls are recorded, but not replayed.",
            )?;
        }
        if missing > 0 {
            output::print(format_args!(
                "{missing} more ended in a fault, or have not ended."
            ))?;
        }
    }
    Ok(Status::done_if(same == attempts.len() && missing == 0))
}
