//! A capsule's entry in a task file.

use std::path::Path;

use anyhow::{Context, Result};
use proctor_core::task::Capsule;
use proctor_core::{storage, text};
use proctor_tasks::limits::TASK_FILE_BYTES;
use serde_json::{Map, Value, json};

/// This is a question, with its answer in each reference run.
pub struct AnsweredQuestion<'a> {
    pub text: &'a str,
    pub references: &'a [Value],
    pub aliases: &'a [Value],
}

pub fn of(capsule: &Capsule, questions: &[AnsweredQuestion]) -> Value {
    let runs = questions.iter().map(|it| it.references.len()).min();
    let run = |run: usize| -> Map<_, _> {
        let answer = |it: &AnsweredQuestion| (it.text.to_owned(), it.references[run].clone());
        questions.iter().map(answer).collect()
    };
    let aliased = questions.iter().filter(|it| !it.aliases.is_empty());
    let aliases: Map<_, _> = aliased
        .map(|it| (it.text.to_owned(), json!(it.aliases)))
        .collect();
    let version = capsule.benchmark_version;
    let mut entry = json!({
        "field": capsule.field,
        "language": capsule.language,
        "capsule_title": capsule.title,
        "capsule_id": capsule.id,
        "task_prompt": capsule.task_prompt,
        "gpu": capsule.gpu,
        "image": capsule.image,
        "allow_hosts": (!capsule.allow_hosts.is_empty()).then_some(&capsule.allow_hosts),
        "benchmark_version": (!version.is_first()).then_some(version),
        "results": Vec::from_iter((0..runs.unwrap_or(0)).map(run)),
        "aliases": (!aliases.is_empty()).then_some(aliases),
    });
    if let Some(keys) = entry.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
    }
    entry
}

/// Reads a task file with all its keys, those that Proctor ignores included.
pub fn read_entries(task_file: &Path) -> Result<Vec<Map<String, Value>>> {
    text::parse_json(&storage::read(task_file, TASK_FILE_BYTES)?)
        .with_context(|| format!("bad task file {}", task_file.display()))
}
