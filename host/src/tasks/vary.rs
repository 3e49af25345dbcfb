//! `proctor tasks vary` makes secretly altered capsules.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use proctor_authoring::vary::{Decision, Fate, Workshop};
use proctor_authoring::{Graders, write_json};
use proctor_core::text;
use serde_json::json;

use super::rerun_args::RerunArgs;
use crate::output;
use crate::status::Status;

/// A shorter secret can be found by trying them all against one variant.
const SECRET_LENGTH: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// A secret that decides every alteration
    #[arg(
        long,
        value_name = "SECRET",
        env = "PROCTOR_VARY_SEED",
        hide_env_values = true
    )]
    seed: String,
    /// A new folder for the variant set
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Runs of a variant that must agree; twice as many where an answer varies
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(4..=1000))]
    runs: u32,
    /// Seeds to try for each kind of alteration
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=1000))]
    tries: u32,
    #[command(flatten)]
    rerun: RerunArgs,
}

pub async fn run(args: Args) -> Result<Status> {
    ensure!(
        !args.seed.trim().is_empty(),
        "--seed is empty; give it a secret, such as 32 random hex digits"
    );
    let (set, subjects) = args.rerun.open().await?;
    ensure!(
        !set.is_variant(),
        "{} holds variants already; vary the set that they came from",
        set.source
    );
    let out = args.out.display();
    let is_used = fs::read_dir(&args.out).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!is_used, "{out} is not empty; name a new folder with --out");
    if args.seed.len() < SECRET_LENGTH {
        tracing::warn!("a seed of under {SECRET_LENGTH} characters can be guessed");
    }
    let workshop = Workshop {
        runner: args.rerun.runner().await?,
        graders: Graders::load().await?,
        secret: args.seed,
        tries: args.tries,
        runs: args.runs,
        capsules: args.out.join("capsules"),
    };
    fs::create_dir_all(&args.out).with_context(|| format!("cannot make {out}"))?;

    let (mut decisions, mut entries) = (Vec::new(), Vec::new());
    let keep = |mut decision: Decision| {
        // The set is saved after each capsule, so that hours of work survive an interruption.
        if let Some(entry) = decision.entry.take() {
            entries.push(entry);
            write_json(&args.out.join("tasks.json"), &entries)?;
        }
        if !args.rerun.json {
            output::print(text::printable(&describe(&decision)))?;
        }
        decisions.push(decision);
        Ok(())
    };
    let status = args
        .rerun
        .for_each(
            &subjects,
            async |subject| workshop.vary(subject).await,
            keep,
        )
        .await?;

    let (varied, capsules) = (entries.len(), subjects.len());
    let share = varied as f64 / capsules as f64;
    let verdicts = decisions.iter().flat_map(|decision| &decision.questions);
    let [moved, kept, dropped] = [Fate::Moved, Fate::Kept, Fate::Dropped].map(|fate| {
        verdicts
            .clone()
            .filter(|verdict| verdict.fate == fate)
            .count()
    });
    if args.rerun.json {
        let summary = json!({"capsules": capsules, "varied": varied, "share": share, "moved": moved, "kept": kept, "dropped": dropped});
        output::print_json(&json!({"summary": summary, "capsules": decisions}))?;
    } else {
        output::print(format_args!(
            "{varied} of {capsules} capsules have a variant ({:.0}% of the tasks). Their answers: {moved} moved, {kept} kept, {dropped} dropped.",
            100.0 * share
        ))?;
    }
    if varied > 0 {
        tracing::info!("The variants are in {out}. Keep that folder and the seed secret.");
    }
    Ok(if status == Status::Done {
        Status::done_if(varied > 0)
    } else {
        status
    })
}

fn describe(decision: &Decision) -> String {
    let mut lines = vec![match &decision.failure {
        Some(reason) => format!("{}: no variant, since {reason}", decision.capsule),
        None => format!("{}: varied", decision.capsule),
    }];
    lines.extend(decision.tries.iter().map(|tried| match &tried.rejection {
        Some(reason) => format!("  rejected  {}: {reason}", tried.change),
        None => format!("  altered   {}", tried.change),
    }));
    lines.extend(
        decision
            .cleaning
            .iter()
            .map(|note| format!("  cleaning  {note}")),
    );
    lines.extend(decision.questions.iter().map(|verdict| {
        let fate = match verdict.fate {
            Fate::Moved => "moved",
            Fate::Kept => "kept",
            Fate::Dropped => "dropped",
        };
        format!("  {fate:8}  {:?}: {}", verdict.text, verdict.reason)
    }));
    lines.join("\n") + "\n"
}
