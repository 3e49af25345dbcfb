//! `proctor tasks vary` makes secretly altered capsules.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_authoring::vary::{Decision, Fate, VARIANT_RUNS, VARIANT_TRIES, Workshop};
use proctor_authoring::{Graders, Subject, read_entries, write_json};
use proctor_core::text;
use proctor_tasks::TaskSet;
use serde::Serialize;
use serde_json::Value;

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
    /// Go on with the set in that folder, and keep the variants that it has
    #[arg(long)]
    resume: bool,
    /// Runs of a variant that must agree; more where an answer varies, or after an unstable try
    #[arg(long, value_name = "N", default_value_t = VARIANT_RUNS, value_parser = clap::value_parser!(u32).range(4..=1000))]
    runs: u32,
    /// Seeds to try for each kind of alteration
    #[arg(long, value_name = "N", default_value_t = VARIANT_TRIES, value_parser = clap::value_parser!(u32).range(1..=1000))]
    tries: u32,
    #[command(flatten)]
    rerun: RerunArgs,
}

/// This says which capsules got a variant, and why the others did not.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json {
    /// These are the totals.
    summary: Summary,
    /// These capsules were tried. With `--resume`, those that had a variant are left out.
    capsules: Vec<Decision>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Summary {
    /// This many capsules were selected.
    capsules: usize,
    /// This many have a variant.
    varied: usize,
    /// This is `varied` over `capsules`.
    share: f64,
    /// This many questions' answers moved.
    moved: usize,
    /// This many questions were kept, with an answer that did not move.
    kept: usize,
    /// This many questions were dropped.
    dropped: usize,
}

pub async fn run(args: Args) -> Result<Status> {
    ensure!(
        !args.seed.trim().is_empty(),
        "--seed is empty; give it a secret, such as 32 random hex digits"
    );
    let (set, mut subjects) = args.rerun.open().await?;
    ensure!(
        !set.is_variant(),
        "{} holds variants already; vary the set that they came from",
        set.source
    );
    let out = args.out.display();
    let is_used = fs::read_dir(&args.out).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(
        !is_used || args.resume,
        "{out} is not empty; name a new folder with --out, or go on with --resume"
    );
    let (file, capsules) = (args.out.join("tasks.json"), subjects.len());
    let entries = RefCell::new(earlier_variants(&file)?);
    subjects.retain(|it| {
        !entries
            .borrow()
            .iter()
            .any(|entry| entry["capsule_id"] == it.capsule.id)
    });
    let mut varied = capsules - subjects.len();
    if args.seed.len() < SECRET_LENGTH {
        tracing::warn!("a seed of under {SECRET_LENGTH} characters can be guessed");
    }
    let workshop = Workshop {
        runner: args.rerun.runner().await?,
        graders: Graders::with_official(set.defaults.grader).await?,
        secret: args.seed,
        tries: args.tries,
        runs: args.runs,
        capsules: args.out.join("capsules"),
    };
    fs::create_dir_all(&args.out).with_context(|| format!("cannot make {out}"))?;

    let vary = async |subject: &Subject| {
        let decision = workshop.vary(subject).await?;
        // The set is saved as each capsule ends, so that hours of work survive an interruption.
        if let Some(entry) = decision.entry.clone() {
            save(&file, &set, &mut entries.borrow_mut(), entry)?;
        }
        Ok(decision)
    };
    let mut decisions = Vec::new();
    let keep = |decision: Decision| {
        varied += usize::from(decision.entry.is_some());
        if !args.rerun.json {
            output::print(text::printable(&describe(&decision)))?;
        }
        decisions.push(decision);
        Ok(())
    };
    let status = args.rerun.for_each(&subjects, vary, keep).await?;

    let share = varied as f64 / capsules as f64;
    let verdicts = decisions.iter().flat_map(|decision| &decision.questions);
    let [moved, kept, dropped] = [Fate::Moved, Fate::Kept, Fate::Dropped].map(|fate| {
        verdicts
            .clone()
            .filter(|verdict| verdict.fate == fate)
            .count()
    });
    if args.rerun.json {
        output::print_json(&Json {
            summary: Summary {
                capsules,
                varied,
                share,
                moved,
                kept,
                dropped,
            },
            capsules: decisions,
        })?;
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

fn earlier_variants(file: &Path) -> Result<Vec<Value>> {
    let entries = if file.exists() {
        read_entries(file)?
    } else {
        Vec::new()
    };
    ensure!(
        entries.iter().all(|entry| entry.contains_key("variant")),
        "{} is not a variant set; name a new folder with --out",
        file.display()
    );
    Ok(entries.into_iter().map(Value::from).collect())
}

/// Keeps the entries in the order of the set that they came from.
fn save(file: &Path, set: &TaskSet, entries: &mut Vec<Value>, entry: Value) -> Result<()> {
    entries.push(entry);
    let place = |entry: &Value| {
        set.capsules()
            .iter()
            .position(|it| entry["capsule_id"] == it.id)
    };
    entries.sort_by_cached_key(place);
    write_json(file, entries)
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
    let bound = decision
        .validation
        .map(|it| format!("  stable    {} runs agree, so {it}", it.runs));
    lines.extend(bound);
    lines.join("\n") + "\n"
}
