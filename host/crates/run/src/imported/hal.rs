//! The files of a run of HAL, the Holistic Agent Leaderboard's harness.
//!
//! `RUN_RAW_SUBMISSIONS.jsonl` has the answers. `RUN.json` and `RUN_UPLOAD.json` have only the
//! number of them that HAL found right.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proctor_core::text;
use proctor_core::transcript::Ending;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::entry::{Counts, Entry};
use crate::limits::IMPORTED_ERROR_CHARACTERS;

type Object = BTreeMap<String, Box<RawValue>>;

#[derive(Deserialize)]
struct UploadConfig {
    benchmark_name: String,
}

/// Returns None if the file is not HAL's. `is_capsule` recognises a capsule's id.
pub fn parse(json: &str, is_capsule: impl Fn(&str) -> bool) -> Result<Option<Vec<Entry>>> {
    let has_capsule = |object: &Object| object.keys().any(|key| is_capsule(key));
    let object = match text::parse_json::<Object>(json.as_bytes()) {
        Ok(upload) if upload.contains_key("raw_eval_results") => {
            return uploaded(&upload).map(Some);
        }
        Ok(object) => Some(object).filter(has_capsule),
        Err(_) => merge_lines(json, has_capsule),
    };
    Ok(object.map(entries))
}

/// Returns the file that has the answers, if it is beside this result file.
pub fn submissions_beside(path: &Path) -> Option<PathBuf> {
    let stem = path.file_stem()?.to_str()?;
    let run = stem.strip_suffix("_UPLOAD").unwrap_or(stem);
    Some(path.with_file_name(format!("{run}_RAW_SUBMISSIONS.jsonl"))).filter(|path| path.is_file())
}

fn uploaded(upload: &Object) -> Result<Vec<Entry>> {
    let results = read(&upload["raw_eval_results"]);
    let mut entries = entries(results.context("raw_eval_results is not an object")?);
    let config = upload
        .get("config")
        .and_then(|json| read::<UploadConfig>(json));
    let name = config.map_or(String::new(), |config| config.benchmark_name);
    for entry in &mut entries {
        entry.level = name.strip_prefix("corebench_").map(str::to_owned);
    }
    Ok(entries)
}

/// As in HAL, a later line replaces an earlier one: a run that is continued tries its errors again.
/// A run that was killed may leave a line torn.
fn merge_lines(json: &str, has_capsule: impl Fn(&Object) -> bool) -> Option<Object> {
    let (mut merged, mut lines, mut faults) = (Object::new(), 0, Vec::new());
    for (number, line) in (1_u64..).zip(json.lines().flat_map(|line| line.split('\r'))) {
        match text::parse_json::<Object>(line.as_bytes()) {
            Ok(object) => {
                lines += object.len();
                merged.extend(object);
            }
            Err(_) if line.trim().is_empty() => {}
            Err(_) => faults.push(number),
        }
    }
    if !has_capsule(&merged) {
        return None;
    }
    if let Some(first) = faults.first() {
        let count = faults.len();
        tracing::warn!(
            "lines that are no JSON object are left out ({count}); the first is line {first}"
        );
    }
    if lines > merged.len() {
        tracing::info!("where a capsule has several lines, the last counts, as it does in HAL");
    }
    Some(merged)
}

fn entries(object: Object) -> Vec<Entry> {
    let entry = |(id, json): (String, Box<RawValue>)| match read::<Counts>(&json) {
        Some(counts) => Entry {
            counts: Some(counts),
            ..Entry::empty(id)
        },
        None => submitted(id, json),
    };
    object.into_iter().map(entry).collect()
}

/// An agent returns its answers as an object or as JSON text, perhaps under `answer`. HAL puts a
/// message in their place if the agent fails.
fn submitted(id: String, json: Box<RawValue>) -> Entry {
    let inner = read::<Object>(&json).and_then(|mut object| object.remove("answer"));
    let json = inner.unwrap_or(json);
    let said = read::<String>(&json).unwrap_or_else(|| json.get().to_owned());
    let mut entry = Entry::empty(id);
    if said.starts_with("TIMEOUT") || said.starts_with("ERROR: Task timed out") {
        entry.ending = Ending::TimeLimit;
    } else if said.starts_with("ERROR") {
        entry.ending = Ending::AgentError;
    }
    match entry.ending {
        Ending::Finished => entry.report = Some(said),
        _ => entry.detail = Some(text::one_line(&said, IMPORTED_ERROR_CHARACTERS)),
    }
    entry
}

fn read<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
    serde_json::from_str(json.get()).ok()
}
