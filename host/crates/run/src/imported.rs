//! Result files of the original harness become attempts to grade.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use proctor_attempt::Outcome;
use proctor_attempt::limits::REPORT_BYTES;
use proctor_core::task::{Level, Task};
use proctor_core::transcript::Ending;
use proctor_core::{storage, text};
use proctor_tasks::TaskSet;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::AttemptResult;
use crate::limits::RESULT_FILE_BYTES;

#[derive(Deserialize)]
struct ResultFile {
    capsule_results: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    capsule_id: String,
    /// It may be null, but not missing: a misspelt key would score nothing, unnoticed.
    #[serde(deserialize_with = "Option::deserialize")]
    result_report: Option<Box<RawValue>>,
    /// Proctor's export adds these.
    level: Option<String>,
    ending: Option<Value>,
}

/// Returns each entry as an ungraded result, with its report. A capsule that comes again is a repeat.
///
/// An entry's level is its own, or else `level`, or else the one in the file's name. With `level`,
/// those at another are left out.
pub fn import_results(
    path: &Path,
    tasks: &TaskSet,
    level: Option<Level>,
) -> Result<Vec<(AttemptResult, Option<Vec<u8>>)>> {
    let bytes = storage::read(path, RESULT_FILE_BYTES)?;
    let entries = parse(&bytes).with_context(|| format!("bad result file {}", path.display()))?;
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let named = Level::ALL
        .into_iter()
        .find(|level| name.contains(&format!("codeocean_{level}")));
    if level.or(named).is_none() && entries.iter().any(|entry| entry.level.is_none()) {
        tracing::info!("the file does not say its level, so it is shown as hard; --level sets it");
    }

    let mut repeats: HashMap<(String, Level), u32> = HashMap::new();
    let import = |entry: Entry| {
        let own = entry.level.as_ref().map(|name| {
            let id = &entry.capsule_id;
            Level::from_str(name.trim(), true)
                .map_err(|_| anyhow!("{id} has the level {name:?}; write easy, medium or hard"))
        });
        let own = own.transpose()?;
        let task = Task {
            capsule: tasks.get(&entry.capsule_id)?.0.clone(),
            level: own.or(level).or(named).unwrap_or(Level::Hard),
        };
        let repeat = repeats.entry((entry.capsule_id, task.level)).or_default();
        *repeat += 1;
        let ending = entry.ending.and_then(|name| Ending::deserialize(name).ok());
        let mut outcome = Outcome::new(ending.unwrap_or(Ending::Finished), None);
        outcome.spend.cost_usd = None;
        let result = AttemptResult::ungraded(&task, *repeat, outcome);
        let json = entry.result_report.filter(|_| !result.is_fault());
        let mut report = json.map(|json| json.get().as_bytes().to_vec());
        if report
            .take_if(|json| json.len() as u64 > REPORT_BYTES)
            .is_some()
        {
            let (id, limit) = (&result.id, text::size(REPORT_BYTES));
            tracing::warn!(
                "the report of {id} is larger than the limit of {limit}, so it answers nothing"
            );
        }
        Ok((result, report))
    };
    let imported: Result<Vec<_>> = entries.into_iter().map(import).collect();
    let mut imported = imported.with_context(|| format!("cannot grade {}", path.display()))?;
    if let Some(level) = level {
        imported.retain(|(result, _)| result.id.level == level);
        ensure!(
            !imported.is_empty(),
            "{} has no result at the level {level}",
            path.display()
        );
    }
    Ok(imported)
}

fn parse(bytes: &[u8]) -> Result<Vec<Entry>> {
    let entries = if text::decode(bytes)?.trim_start().starts_with('[') {
        text::parse_json(bytes)?
    } else {
        text::parse_json::<ResultFile>(bytes)?.capsule_results
    };
    ensure!(!entries.is_empty(), "it holds no result");
    Ok(entries)
}
