//! The agent's `report.json`: hostile, and possibly absent, huge or malformed.

use std::collections::VecDeque;

use serde_json::Value;

use crate::bridge::Gate;
use crate::failure::CallError;
use crate::limits::run::{REPORT_BYTES, REPORT_DEPTH, REPORT_SEARCH_FOLDERS, REPORT_VALUES};
use crate::sandbox::Workspace;
use crate::text;
use crate::transcript::EntryKind;

const NAME: &str = "report.json";

/// Says in the transcript why there is none.
pub async fn read(workspace: &Workspace, gate: &Gate) -> Option<Vec<u8>> {
    let mut report = workspace.read(NAME, 0, REPORT_BYTES + 1).await;
    if let Err(CallError::NotFound(_)) = report
        && let Some(path) = search(workspace).await
    {
        gate.notice(format!("the report was taken from {path}"));
        report = workspace.read(&path, 0, REPORT_BYTES + 1).await;
    }
    let problem = match report {
        Ok(bytes) if bytes.len() as u64 <= REPORT_BYTES => return Some(bytes),
        Ok(_) => format!(
            "it is larger than the limit of {}",
            text::size(REPORT_BYTES)
        ),
        Err(error) => error.to_string(),
    };
    gate.notice(format!("{NAME} could not be read: {problem}"));
    None
}

/// The original harness takes a report from anywhere in the workspace. This takes the shallowest.
async fn search(workspace: &Workspace) -> Option<String> {
    let mut folders = VecDeque::from(["/workspace".to_owned()]);
    for _ in 0..REPORT_SEARCH_FOLDERS {
        let folder = folders.pop_front()?;
        for entry in workspace.entries(&folder).await.unwrap_or_default() {
            let path = format!("{folder}/{}", entry.name);
            match entry.kind {
                EntryKind::File if entry.name == NAME => return Some(path),
                EntryKind::Directory if folders.len() < REPORT_SEARCH_FOLDERS => {
                    folders.push_back(path);
                }
                _ => {}
            }
        }
    }
    None
}

/// As a result shows it. One that would make the result unreadable is null, like a malformed one.
pub fn to_value(report: &str) -> Value {
    let json = text::null_for_non_finite(report);
    let value = text::check_plain_json(json.as_bytes()).and_then(|()| serde_json::from_str(&json));
    let value = value.unwrap_or_default();
    match count_values(&value, REPORT_DEPTH) {
        Some(count) if count <= REPORT_VALUES => value,
        _ => Value::Null,
    }
}

fn count_values(value: &Value, depth_left: usize) -> Option<usize> {
    let depth_left = depth_left.checked_sub(1)?;
    let count = |inner| count_values(inner, depth_left);
    let inner: Option<usize> = match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(entries) => entries.values().map(count).sum(),
        _ => Some(0),
    };
    Some(inner? + 1)
}
