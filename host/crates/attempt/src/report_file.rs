//! The host collects the agent's `report.json`, which is hostile and may be absent or huge.

use std::collections::VecDeque;

use proctor_core::failure::CallError;
use proctor_core::text;
use proctor_core::transcript::EntryKind;
use proctor_sandbox::Workspace;

use crate::bridge::Recorder;
use crate::limits::{REPORT_BYTES, REPORT_SEARCH_FOLDERS};

const NAME: &str = "report.json";

/// If there is no report, the transcript says why.
pub async fn read(workspace: &Workspace, recorder: &Recorder) -> Option<Vec<u8>> {
    let mut report = workspace.read(NAME, 0, REPORT_BYTES + 1).await;
    if let Err(CallError::NotFound(_)) = report
        && let Some(path) = search(workspace).await
    {
        recorder.notice(format!("the report was taken from {path}"));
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
    recorder.notice(format!("{NAME} could not be read: {problem}"));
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
