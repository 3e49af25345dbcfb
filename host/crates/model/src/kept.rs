//! Each reply is kept as its provider gave it, until the agent sends the turn back.
//!
//! Providers sign their reasoning, and refuse a tool's result without it.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::Arc;

use proctor_core::transcript::chat::{ChatRequest, Message, ToolCall, Turn};
use serde_json::{Map, Value};

use super::api::Api;
use super::contents::contents;
use super::prompt::{Original, TOOL_PREFIX, arguments_object};
use super::reply::Reply;
use crate::limits::KEPT_REPLY_BYTES;

pub struct Kept {
    pub turn: Turn,
    /// This is the hash of the prompt that it answered.
    pub prompt: u64,
    pub content: Value,
    /// A provider would take it back as it is.
    pub is_well_formed: bool,
    /// Sending it back adds at most this to a prompt, beyond its text and its calls.
    pub hidden_tokens: u64,
}

impl Kept {
    /// A program behind the gateway sends no reply's id, so a turn is also known by what it holds.
    fn is_of(&self, turn: &Turn) -> bool {
        let own = &self.turn;
        match (&turn.id, turn.tool_calls.first(), own.tool_calls.first()) {
            (Some(_), ..) => own.id == turn.id,
            (None, Some(call), Some(first)) => call.id == first.id,
            (None, None, None) => turn.text == own.text,
            _ => false,
        }
    }

    pub fn original(&self, message: &Message) -> Original<'_> {
        let is_same = |(own, sent): (&ToolCall, &ToolCall)| {
            (&own.id, &own.name) == (&sent.id, &sent.name)
                && (own.arguments == sent.arguments
                    || arguments_object(&own.arguments) == arguments_object(&sent.arguments))
        };
        let own = &self.turn;
        let is_unchanged = matches!(message, Message::Assistant(turn)
            if turn.text == own.text
                && turn.tool_calls.len() == own.tool_calls.len()
                && own.tool_calls.iter().zip(&turn.tool_calls).all(is_same));
        Original {
            content: &self.content,
            is_whole: self.is_well_formed && is_unchanged,
        }
    }
}

/// Returns the turn that an agent is given, and whether its provider would take the reply back whole.
pub fn neutral_turn(reply: &Reply, api: Api, number: u64) -> (Turn, bool) {
    let mut is_well_formed = !reply.calls.is_empty() || !reply.text.trim().is_empty();
    let mut ids = HashSet::new();
    let calls = reply.calls.iter().enumerate().map(|(place, call)| {
        // Some servers give no id, or the same one twice. Only Gemini can do without.
        let has_id = !call.id.is_empty() && ids.insert(&call.id);
        let is_object = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
        is_well_formed &= (has_id && is_object) || api == Api::Gemini;
        ToolCall {
            id: if has_id {
                call.id.clone()
            } else {
                format!("call_{number}_{place}")
            },
            name: call
                .name
                .strip_prefix(TOOL_PREFIX)
                .unwrap_or(&call.name)
                .to_owned(),
            arguments: match call.arguments.trim() {
                "" => "{}".to_owned(),
                _ => call.arguments.clone(),
            },
        }
    });
    let turn = Turn {
        text: reply.text.clone(),
        tool_calls: calls.collect(),
        id: Some(format!("reply-{number}")),
        details: String::new(),
    };
    (turn, is_well_formed)
}

/// This goes with one of a request's messages.
pub struct Recalled {
    pub kept: Option<Arc<Kept>>,
    /// The hash covers the tools, and all the messages up to and with this one, reasoning included.
    pub hash: u64,
}

#[derive(Default)]
pub struct KeptReplies {
    replies: VecDeque<(Arc<Kept>, usize)>,
    bytes: usize,
    /// Keyed, so that an agent cannot pass off one prompt as another.
    pub hasher: RandomState,
}

impl KeptReplies {
    pub fn keep(&mut self, kept: Kept) {
        // The turn holds most of the content a second time.
        let bytes = size_of::<Kept>() + 2 * kept.content.to_string().len();
        self.bytes += bytes;
        self.replies.push_back((Arc::new(kept), bytes));
        while self.bytes > KEPT_REPLY_BYTES && self.replies.len() > 1 {
            self.bytes -= self.replies.pop_front().map_or(0, |(_, bytes)| bytes);
        }
    }

    /// Each reply goes back at most once and, if it `is_bound`, only after its own prompt.
    pub fn recall(&self, request: &ChatRequest, is_bound: bool) -> Vec<Recalled> {
        let mut hasher = self.hasher.build_hasher();
        let tools = request.tools.iter();
        let tools = tools.map(|tool| [&tool.name, &tool.description, &tool.parameters]);
        Vec::from_iter(tools).hash(&mut hasher);
        let mut used = HashSet::new();
        let recall = |message: &Message| {
            let (mut kept, prompt) = (None, hasher.finish());
            if let Message::Assistant(turn) = message {
                let replies = self.replies.iter().rev().map(|(kept, _)| kept);
                let mut unused =
                    replies.filter(|one| one.is_of(turn) && !used.contains(&one.turn.id));
                let exact = unused.clone().find(|one| one.prompt == prompt);
                kept = exact
                    .or_else(|| unused.next().filter(|_| !is_bound))
                    .cloned();
            }
            let id = kept.as_ref().and_then(|kept| kept.turn.id.clone());
            let is_error = matches!(message, Message::Tool(result) if result.is_error);
            let role = std::mem::discriminant(message);
            (role, contents(message), is_error, &id).hash(&mut hasher);
            used.insert(id);
            let hash = hasher.finish();
            Recalled { kept, hash }
        };
        request.messages.iter().map(recall).collect()
    }
}
