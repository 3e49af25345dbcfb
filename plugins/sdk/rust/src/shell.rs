//! Bash in the capsule's container. The working directory, variables and functions carry over between calls.

use crate::Error;
use crate::bindings::host;
pub use crate::bindings::host::shell::Output;

/// Runs a command with empty input, for as long as the attempt has left.
pub fn exec(command: &str) -> Result<Output, Error> {
    exec_within(command, None)
}

/// Runs a command, and kills it and its children after this many seconds.
pub fn exec_within(command: &str, seconds: impl Into<Option<u32>>) -> Result<Output, Error> {
    Ok(host::shell::exec(command, seconds.into())?)
}

/// `text` as one word of a command, whatever it holds.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// How the command ended, in words: `exited with status 1` or `ran out of time`.
    pub fn ending(&self) -> String {
        match self.exit_code {
            Some(code) => format!("exited with status {code}"),
            None => "ran out of time".into(),
        }
    }

    /// An error, unless the command succeeded, that gives the ending and the last lines printed.
    pub fn check(&self) -> Result<(), String> {
        const LINES: usize = 5;
        const LINE_CHARS: usize = 300;
        if self.succeeded() {
            return Ok(());
        }
        let printed = match self.stderr.trim() {
            "" => self.stdout.trim(),
            stderr => stderr,
        };
        let mut message = self.ending();
        let skipped = printed.lines().count().saturating_sub(LINES);
        for (index, line) in printed.lines().skip(skipped).enumerate() {
            message += if index == 0 { ": " } else { "\n" };
            message.extend(line.chars().take(LINE_CHARS));
        }
        Err(message)
    }
}
