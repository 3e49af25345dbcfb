//! A model's reasoning, kept in the host until the agent sends the turn back.
//!
//! Providers sign it, and refuse a tool's result without it.

use std::collections::VecDeque;

use genai::chat::ContentPart;

use crate::limits::model::KEPT_REASONING_BYTES;
use crate::transcript::chat::Turn;

pub struct Thoughts {
    pub reply_id: String,
    pub parts: Vec<ContentPart>,
    /// Each call's id, and the signatures that came on it.
    pub calls: Vec<(String, Option<Vec<String>>)>,
    /// At most what sending it back adds to a prompt.
    pub tokens: u64,
}

impl Thoughts {
    pub fn signatures(&self, call_id: &str) -> Option<Vec<String>> {
        self.calls.iter().find(|(id, _)| id == call_id)?.1.clone()
    }

    fn bytes(&self) -> usize {
        let parts = self.parts.iter().map(ContentPart::size);
        let calls = self
            .calls
            .iter()
            .flat_map(|(id, signatures)| signatures.iter().flatten().chain([id]).map(String::len));
        size_of::<Self>() + parts.chain(calls).sum::<usize>()
    }
}

#[derive(Default)]
pub struct KeptReasoning {
    replies: VecDeque<Thoughts>,
    bytes: usize,
}

impl KeptReasoning {
    pub fn keep(&mut self, thoughts: Thoughts) {
        if thoughts.parts.is_empty() {
            return;
        }
        self.bytes += thoughts.bytes();
        self.replies.push_back(thoughts);
        while self.bytes > KEPT_REASONING_BYTES && self.replies.len() > 1 {
            self.bytes -= self.replies.pop_front().map_or(0, |oldest| oldest.bytes());
        }
    }

    /// A program behind the gateway sends no reply's id, so a turn is also known by its first call.
    pub fn find(&self, turn: &Turn) -> Option<&Thoughts> {
        let mut replies = self.replies.iter().rev();
        match (&turn.id, turn.tool_calls.first()) {
            (Some(id), _) => replies.find(|kept| kept.reply_id == *id),
            (None, Some(call)) => {
                replies.find(|kept| kept.calls.first().is_some_and(|(id, _)| *id == call.id))
            }
            (None, None) => None,
        }
    }
}
