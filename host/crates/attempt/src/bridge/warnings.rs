//! A program may hide a refusal, so the host repeats it on the command's standard error.

use std::sync::Mutex;

use proctor_core::locking::Locked;

use crate::limits::PENDING_WARNINGS;

/// These lines wait for the end of the running command, or else of the next.
#[derive(Default)]
pub struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    pub fn add(&self, message: &str) {
        let mut lines = self.0.locked();
        let line = format!("proctor: {message}\n");
        if lines.len() < PENDING_WARNINGS && !lines.contains(&line) {
            lines.push(line);
        }
    }

    pub fn take(&self) -> String {
        self.0.locked().drain(..).collect()
    }
}
