//! Each request repeats the last, so the transcript hears of each change to them only once.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use proctor_core::failure::CallError;
use proctor_core::locking::Locked;

use crate::bridge::gate::Gate;
use crate::limits::GATEWAY_NOTICES;

pub struct Notices {
    gate: Arc<Gate>,
    given: Mutex<HashSet<String>>,
}

impl Notices {
    pub fn new(gate: Arc<Gate>) -> Self {
        let given = Mutex::default();
        Self { gate, given }
    }

    pub fn once(&self, text: String) {
        if self.is_new(&text) {
            self.gate.recorder.notice(text);
        }
    }

    pub fn dropped(&self, names: impl IntoIterator<Item = String>) {
        let new = Vec::from_iter(names.into_iter().filter(|name| self.is_new(name)));
        if !new.is_empty() {
            let text = format!("the gateway left out: {}", new.join(", "));
            self.gate.recorder.notice(text);
        }
    }

    /// This records a request that never became a call. Each one counts.
    pub fn refuse(&self, error: CallError) -> CallError {
        let notice = format!("the gateway refused a request: {error}");
        self.gate.recorder.notice(notice);
        error
    }

    fn is_new(&self, text: &str) -> bool {
        let mut given = self.given.locked();
        given.len() < GATEWAY_NOTICES && given.insert(text.to_owned())
    }
}
