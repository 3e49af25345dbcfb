//! A model's reasoning, kept in the host until the agent sends the turn back.
//!
//! Providers sign it, and refuse a tool's result without it.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use genai::chat::ContentPart;
use proctor_core::transcript::chat::{ChatRequest, Message, Turn};

use super::contents::contents;
use crate::limits::KEPT_REASONING_BYTES;

pub struct Thoughts {
    pub reply_id: String,
    /// The hash of the prompt that it answered.
    pub prompt: u64,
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

    /// A program behind the gateway sends no reply's id, so a turn is also known by its first call.
    fn are_of(&self, turn: &Turn) -> bool {
        match (&turn.id, turn.tool_calls.first().zip(self.calls.first())) {
            (Some(id), _) => self.reply_id == *id,
            (None, Some((call, (id, _)))) => call.id == *id,
            (None, None) => false,
        }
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

/// One of a request's messages, with the reasoning that goes back in it.
pub struct Recalled<'a> {
    pub message: &'a Message,
    pub thoughts: Option<&'a Thoughts>,
    /// Of the tools and of all the messages up to and with this one, reasoning included.
    pub hash: u64,
}

#[derive(Default)]
pub struct KeptReasoning {
    replies: VecDeque<Thoughts>,
    bytes: usize,
    /// Keyed, so that an agent cannot pass off one prompt as another.
    hasher: RandomState,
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

    /// Each reply's reasoning goes back at most once and, if it `is_bound`, only after its own prompt.
    pub fn recall<'a>(&'a self, request: &'a ChatRequest, is_bound: bool) -> Vec<Recalled<'a>> {
        let mut hasher = self.hasher.build_hasher();
        let tools = request.tools.iter();
        let tools = tools.map(|tool| [&tool.name, &tool.description, &tool.parameters]);
        Vec::from_iter(tools).hash(&mut hasher);
        let mut used: HashSet<&'a String> = HashSet::new();
        let recall = |message: &'a Message| {
            let (mut thoughts, prompt) = (None, hasher.finish());
            if let Message::Assistant(turn) = message {
                let mut unused = (self.replies.iter().rev())
                    .filter(|kept| kept.are_of(turn) && !used.contains(&kept.reply_id));
                let exact = unused.clone().find(|kept| kept.prompt == prompt);
                thoughts = exact.or_else(|| unused.next().filter(|_| !is_bound));
            }
            let id = thoughts.map(|thoughts: &'a Thoughts| &thoughts.reply_id);
            used.extend(id);
            let is_error = matches!(message, Message::Tool(result) if result.is_error);
            let role = std::mem::discriminant(message);
            (role, contents(message), is_error, id).hash(&mut hasher);
            Recalled {
                message,
                thoughts,
                hash: hasher.finish(),
            }
        };
        request.messages.iter().map(recall).collect()
    }
}
