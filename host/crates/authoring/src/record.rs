//! Makes a capsule's results and reference answers from real runs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use proctor_core::task::QuestionKind;
use serde::Serialize;
use serde_json::Value;

use super::entry::read_entries;
use super::files;
use super::limits::REFERENCE_RUNS;
use super::reading::{Output, Reader};
use super::rerun::{Rerun, Runner};
use super::subject::Subject;

#[derive(Default, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Recording {
    /// This is the capsule's id.
    pub capsule: String,
    /// This says why the references were left as they were.
    pub failure: Option<String>,
    /// These are its questions, with their new references.
    pub questions: Vec<Recorded>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Recorded {
    /// This is the question.
    pub text: String,
    /// This has its answer in each reference run.
    pub answers: Vec<Value>,
    /// The answer was read here. One that is in a figure has no source, and stays as the author
    /// wrote it.
    pub source: Option<String>,
}

/// Replaces the capsule's `results/`, and its references in `task_file`, or else changes neither.
/// But a capsule that has no results gets them, since its author must read the answers there.
pub async fn record(runner: &Runner, subject: &Subject, task_file: &Path) -> Result<Recording> {
    let capsule = subject.capsule.id.clone();
    let failed = |reason| Recording {
        capsule: capsule.clone(),
        failure: Some(reason),
        questions: Vec::new(),
    };
    let runs = match runner.reruns(subject, REFERENCE_RUNS).await? {
        Ok(runs) => runs,
        Err(reason) => return Ok(failed(reason)),
    };
    let results = subject.pristine.join("results");
    let shipped = Output::read(&results)?;
    let read = subject
        .questions()
        .map(|(text, given)| read(text, given, &shipped, &runs));
    let questions = read.collect::<Result<Vec<_>, _>>();
    if questions.is_ok() || files::list(&results)?.is_empty() {
        replace_results(runs[0].results.path(), &subject.pristine)?;
    }
    match questions {
        Err(reason) => Ok(failed(reason)),
        Ok(questions) => {
            write_references(task_file, &capsule, &questions)?;
            Ok(Recording {
                capsule,
                failure: None,
                questions,
            })
        }
    }
}

pub(crate) fn read(
    text: &str,
    given: &[Value],
    shipped: &Output,
    runs: &[Rerun],
) -> Result<Recorded, String> {
    let fresh = &runs[0].output;
    // The old results come first: they show where an answer stood before the code or data changed.
    let reader = Reader::locate(text, given, fresh, &[shipped, fresh]);
    let answers: Vec<Value> = match &reader {
        Some(reader) => {
            let answers = runs.iter().map(|run| reader.read(&run.output));
            answers
                .collect::<Result<_, _>>()
                .map_err(|why| format!("{text:?} has no answer: {why}"))?
        }
        None if QuestionKind::of(text) == QuestionKind::Vision => {
            given.iter().cycle().take(runs.len()).cloned().collect()
        }
        None => {
            return Err(format!(
                "{} has no sure place in the output as the answer to {text:?}. Copy the answer from \
                 results/ into the task file, use the output's words in the question, or add an \
                 extraction script",
                given[0]
            ));
        }
    };
    if !answers.iter().all(Value::is_number) && answers.iter().any(|answer| *answer != answers[0]) {
        return Err(format!(
            "the runs disagree on {text:?}, and only a number may vary"
        ));
    }
    Ok(Recorded {
        text: text.to_owned(),
        answers,
        source: reader.map(|reader| reader.source()),
    })
}

/// The old results go only once the new are all there.
pub(crate) fn replace_results(new: &Path, capsule: &Path) -> Result<()> {
    let context = || format!("cannot write in {}", capsule.display());
    let beside = tempfile::tempdir_in(capsule).with_context(context)?;
    let [results, fresh, old] = [
        capsule.join("results"),
        beside.path().join("new"),
        beside.path().join("old"),
    ];
    files::copy(new, &fresh)?;
    if results.symlink_metadata().is_ok() {
        fs::rename(&results, old).with_context(context)?;
    }
    fs::rename(fresh, results).with_context(context)
}

/// Keeps every other key and capsule as it is.
fn write_references(task_file: &Path, capsule: &str, questions: &[Recorded]) -> Result<()> {
    let mut entries = read_entries(task_file)?;
    let entry = entries
        .iter_mut()
        .find(|entry| entry.get("capsule_id").is_some_and(|id| id == capsule));
    let entry =
        entry.with_context(|| format!("{capsule} is no longer in {}", task_file.display()))?;
    let run = |run: usize| -> Value {
        questions
            .iter()
            .map(|question| (question.text.clone(), question.answers[run].clone()))
            .collect()
    };
    entry.insert(
        "results".into(),
        (0..REFERENCE_RUNS as usize).map(run).collect(),
    );
    // A link to the file stays a link.
    files::write_json(&fs::canonicalize(task_file)?, &entries)
}
