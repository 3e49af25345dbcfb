//! `proctor tasks new` turns a paper's repository into a task.

use std::time::Duration;

use anyhow::{Result, bail};
use proctor_authoring::check::{self, Finding, check};
use proctor_authoring::new::{Choice, Draft, Request};
use proctor_authoring::{Graders, Runner};
use proctor_core::{text, values};
use serde::Serialize;
use serde_json::Value;

use super::rerun_args::{RunnerArgs, until_interrupted};
use super::{findings, picks};
use crate::output;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Ask the offered questions with these numbers, or that have these words; may be repeated
    #[arg(long, value_name = "N,N|WORDS|all", help_heading = "Questions")]
    pick: Vec<String>,
    /// Ask the suggested questions
    #[arg(long, short, help_heading = "Questions")]
    yes: bool,
    /// Ask a question in your own words; may be repeated
    #[arg(long, value_name = "TEXT=ANSWER", value_parser = own_question, help_heading = "Questions")]
    question: Vec<(String, Value)>,
    /// For each run of the capsule
    #[arg(long, value_name = "TIME", default_value = "135m", value_parser = values::duration)]
    time_limit: Duration,
    #[command(flatten)]
    runner: RunnerArgs,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

/// This describes the task that was made.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json<'a> {
    /// This is the capsule's id.
    capsule: &'a str,
    /// This is its entry in the task file, as task-file.json describes it.
    entry: Option<Value>,
    /// There is a note for each thing that was removed from the files.
    removed: Vec<String>,
    /// Each note names a leak that the run may need, whose question went instead.
    dropped: Vec<String>,
    /// This is true if no check failed.
    fit: bool,
    /// Each check has its outcome here.
    checks: Vec<Finding>,
}

fn own_question(argument: &str) -> Result<(String, Value), &'static str> {
    let parts = argument
        .rsplit_once('=')
        .map(|(text, answer)| (text.trim(), answer.trim()));
    let parts = parts.filter(|(text, answer)| !text.is_empty() && !answer.is_empty());
    let (text, answer) =
        parts.ok_or("give the question and its answer, as in 'Report the mean.=4.25'")?;
    Ok((
        text.into(),
        serde_json::from_str(answer).unwrap_or_else(|_| answer.into()),
    ))
}

pub async fn run(args: Args) -> Result<Status> {
    let runner = args.runner.connect(None, args.time_limit).await?;
    until_interrupted(make(&args, &runner)).await
}

async fn make(args: &Args, runner: &Runner) -> Result<Status> {
    let draft = Draft::make(&args.request, runner).await?;
    let questions = choose(args, &draft).await?;
    let (subject, cleaned) = draft.save(&args.request, &questions)?;
    tracing::info!("Checking the task");
    let checks = check(&subject, &Graders::load().await?, Some(runner), None).await?;
    let (id, fit) = (
        &subject.capsule.id,
        checks.iter().all(|it| it.status != check::Status::Failed),
    );
    if args.json {
        output::print_json(&Json {
            capsule: id,
            entry: cleaned.entry,
            removed: cleaned.removed,
            dropped: cleaned.dropped,
            fit,
            checks,
        })?;
    } else {
        let asked = subject
            .questions()
            .map(|(text, answers)| format!("  asks       {text} {}\n", answers[0]));
        let (asked, notes) = (
            String::from_iter(asked),
            findings::describe_cleaning(&cleaned),
        );
        output::print(text::printable(&format!(
            "{id}\n{asked}{notes}{}",
            findings::describe(&checks)
        )))?;
    }
    let set = args.request.tasks.to_string_lossy();
    tracing::info!(
        "Try it with: proctor shell --tasks {} --capsule {id}",
        shlex::try_quote(&set)?
    );
    Ok(Status::done_if(fit))
}

async fn choose(args: &Args, draft: &Draft) -> Result<Vec<(String, Value)>> {
    let choices = &draft.choices;
    if choices.is_empty() && args.question.is_empty() {
        bail!(
            "no labelled value is the same in every run, and hard to guess. The capsule wrote {}; \
             have --command print a result, or ask a --question of your own",
            text::clip(&draft.results()?.join(", "), 300)
        );
    }
    output::say(text::printable(&picks::describe(choices)));
    let mut picked: Vec<&Choice> = choices
        .iter()
        .filter(|it| args.yes && it.suggested)
        .collect();
    for pick in &args.pick {
        picked.extend(picks::parse(pick, choices)?);
    }
    if picked.is_empty() && args.question.is_empty() {
        picked = picks::ask(choices).await?;
    }
    let picked = picked
        .into_iter()
        .map(|it| (it.question.clone(), it.answer.clone()));
    Ok(picked.chain(args.question.iter().cloned()).collect())
}
