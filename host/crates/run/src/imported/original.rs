//! The result file of the original harness.

use anyhow::Result;
use proctor_core::text;
use proctor_core::transcript::Ending;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::entry::Entry;

#[derive(Deserialize)]
struct ResultFile {
    capsule_results: Vec<CapsuleResult>,
}

#[derive(Deserialize)]
struct CapsuleResult {
    capsule_id: String,
    /// It may be null, but not missing: a misspelt key would score nothing, unnoticed.
    #[serde(deserialize_with = "Option::deserialize")]
    result_report: Option<Box<RawValue>>,
    /// Proctor's export adds these.
    level: Option<String>,
    ending: Option<Value>,
}

pub fn parse(json: &str) -> Result<Vec<Entry>> {
    let results: Vec<CapsuleResult> = match json.trim_start().starts_with('[') {
        true => text::parse_json(json.as_bytes())?,
        false => text::parse_json::<ResultFile>(json.as_bytes())?.capsule_results,
    };
    let entry = |result: CapsuleResult| {
        let ending = result
            .ending
            .and_then(|name| Ending::deserialize(name).ok());
        Entry {
            level: result.level,
            ending: ending.unwrap_or(Ending::Finished),
            report: result.result_report.map(|json| json.get().to_owned()),
            ..Entry::empty(result.capsule_id)
        }
    };
    Ok(results.into_iter().map(entry).collect())
}
