//! What the agents with no model share. It knows how results are commonly printed, and nothing of any task.

mod facts;
mod formats;
mod matching;
pub mod reproducing;

use proctor_sdk::{Assignment, Error, Result, files, report, shell, task};

const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_TOTAL_BYTES: u64 = 16 << 20;
/// Time that no command may use, so that the results can still be read.
const MAX_RESERVED_SECONDS: u64 = 30;

/// Runs a command in a folder of the workspace, leaving the shell where it was.
pub fn run_in(folder: &str, command: &str) -> Result<shell::Output, Error> {
    let left = task::remaining().seconds;
    let seconds = (left - MAX_RESERVED_SECONDS.min(left / 10)).clamp(1, u32::MAX.into()) as u32;
    let folder = shell::quote(&format!("/workspace/{folder}"));
    shell::exec_within(&format!("(cd {folder} || exit\n{command}\n)"), seconds)
}

pub fn printed(output: &shell::Output) -> String {
    format!("{}\n{}\n", output.stderr, output.stdout)
}

/// Answers from the text files among the results, and from what the code printed. It needs no shell.
pub fn write_report(assignment: &Assignment, console: &str) -> Result {
    let mut matcher = matching::Matcher::new(&assignment.questions);
    let mut results = match files::walk(&format!("{}/results", assignment.capsule), MAX_FILES) {
        Err(Error::NotFound(_)) => Vec::new(),
        other => other?,
    };
    // Small files are likelier to be summaries: they are the last to be left out, and are read last, to win ties.
    results.retain(|file| formats::is_text(&file.name));
    results.sort_by_key(|file| (!file.name.ends_with("/output"), file.size));
    let mut total = 0;
    results.retain(|file| {
        total += file.size.min(MAX_FILE_BYTES);
        total <= MAX_TOTAL_BYTES
    });
    for file in results.iter().rev() {
        match read_end(file) {
            Ok(bytes) if bytes.contains(&0) => {}
            Ok(bytes) => matcher.read(
                file.name.rsplit('/').next().unwrap_or_default(),
                &String::from_utf8_lossy(&bytes),
            ),
            Err(error) => task::log(format!("Skipped {}: {error}", file.name)),
        }
    }
    matcher.read("output", console);
    Ok(report::write(
        assignment.questions.iter().zip(matcher.answers()),
    )?)
}

/// A long log has its conclusions at the end.
fn read_end(file: &files::Entry) -> Result<Vec<u8>, Error> {
    let start = file.size.saturating_sub(MAX_FILE_BYTES);
    let mut bytes = Vec::new();
    while start + (bytes.len() as u64) < file.size {
        let chunk = files::read_at(&file.name, start + bytes.len() as u64, 1 << 20)?;
        if chunk.is_empty() {
            break;
        }
        bytes.extend(chunk);
    }
    Ok(bytes)
}
