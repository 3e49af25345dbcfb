//! `proctor tasks clean` writes a copy of a set without its leaks.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_authoring::clean::{Cleaned, clean};
use proctor_authoring::{read_entries, write_json};
use proctor_core::text;
use serde::Serialize;
use serde_json::{Map, Value};

use super::findings;
use super::rerun_args::open_subjects;
use crate::output;
use crate::status::Status;
use crate::task_args::TaskArgs;

#[derive(clap::Args)]
#[command(mut_arg("level", |level| level.hide(true)))]
pub struct Args {
    /// A new folder for the clean set
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tasks: TaskArgs,
}

/// This says what was left out of a set's clean copy.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Json {
    /// These are the totals.
    summary: Summary,
    /// Each capsule has its own notes.
    capsules: Vec<Cleaned>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
struct Summary {
    /// This many capsules were selected.
    capsules: usize,
    /// This many lost something from their files, or a question.
    changed: usize,
    /// This many are in the copy. One with no question left is not.
    kept: usize,
}

pub async fn run(args: Args) -> Result<Status> {
    let out = args.out.display();
    let is_used = fs::read_dir(&args.out).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!is_used, "{out} is not empty; name a new folder with --out");
    let (set, subjects) = open_subjects(&args.tasks).await?;
    fs::create_dir_all(&args.out).with_context(|| format!("cannot make {out}"))?;
    let place = args.out.canonicalize()?;
    let holds_it = |folder: &Path| folder.canonicalize().is_ok_and(|it| place.starts_with(it));
    ensure!(
        !subjects.iter().any(|it| holds_it(&it.pristine)),
        "{out} is inside a capsule; name another folder with --out"
    );
    // A built-in or encrypted set has no file to take other keys from.
    let originals = read_entries(Path::new(&set.source)).unwrap_or_default();

    let (mut all, mut entries) = (Vec::new(), Vec::new());
    for subject in &subjects {
        let cleaned = clean(subject, &args.out.join("capsules"))?;
        entries.extend(entry(&cleaned, &originals));
        let notes = findings::describe_cleaning(&cleaned);
        if !args.json && !notes.is_empty() {
            let fate = cleaned
                .entry
                .as_ref()
                .map_or(": left out, with no question", |_| "");
            output::print(text::printable(&format!(
                "{}{fate}\n{notes}",
                cleaned.capsule
            )))?;
        }
        all.push(cleaned);
    }
    if !entries.is_empty() {
        write_json(&args.out.join("tasks.json"), &entries)?;
    }
    let changed = all
        .iter()
        .filter(|it| !it.removed.is_empty() || !it.dropped.is_empty())
        .count();
    let (capsules, kept) = (all.len(), entries.len());
    if args.json {
        output::print_json(&Json {
            summary: Summary {
                capsules,
                changed,
                kept,
            },
            capsules: all,
        })?;
    } else {
        output::print(format_args!(
            "{changed} of {capsules} capsules were changed, and {kept} are in {out}."
        ))?;
    }
    if changed > 0 && kept > 0 {
        tracing::info!(
            "Nothing was run. See that they still reproduce with: proctor tasks check --tasks {out}"
        );
    }
    Ok(Status::done_if(kept > 0))
}

/// Keeps the original's other keys, such as `capsule_doi` and `variant`.
fn entry(cleaned: &Cleaned, originals: &[Map<String, Value>]) -> Option<Value> {
    let new = cleaned.entry.as_ref()?;
    let mut originals = originals.iter();
    let Some(original) = originals.find(|it| it.get("capsule_id") == new.get("capsule_id")) else {
        return Some(new.clone());
    };
    let mut entry = original.clone();
    for key in ["results", "aliases"] {
        match new.get(key) {
            Some(value) => entry.insert(key.into(), value.clone()),
            None => entry.shift_remove(key),
        };
    }
    Some(entry.into())
}
