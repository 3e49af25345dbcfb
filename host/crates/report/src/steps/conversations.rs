//! A program's requests say nothing of who makes them, so this works it out from what they hold.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use proctor_core::digest::Digest;
use proctor_core::transcript::StoredChat;
use proctor_core::transcript::chat::{Message, ToolCall, Turn};
use serde_json::Value;

use super::step::SubAgent;
use crate::limits::{OPEN_CALLS, SUB_AGENT_DEPTH, SUB_AGENTS};

/// This is None for the main agent.
type Speaker = Option<Arc<SubAgent>>;

#[derive(Default)]
pub struct Conversations {
    /// The model has made these tool calls, each in this step and for this agent.
    calls: HashMap<String, (usize, Speaker)>,
    /// The model has said these.
    texts: HashSet<Digest>,
    /// By each message's number, this has the agent whose turn it repeats.
    turns: HashMap<usize, Speaker>,
    messages: usize,
    /// No request has taken up these calls' prompts yet.
    delegations: VecDeque<Delegation>,
    sub_agents: usize,
}

struct Delegation {
    call_id: String,
    prompt: String,
    /// The new agent may begin with a copy of its parent's conversation.
    may_fork: bool,
}

impl Conversations {
    /// Takes the transcript's next message. Returns what is left of it besides the model's own turn.
    pub fn sent(&mut self, message: Message) -> Option<Message> {
        self.messages += 1;
        let Message::Assistant(mut turn) = message else {
            return Some(message);
        };
        let mut made = turn.tool_calls.iter();
        if let Some((_, speaker)) = made.find_map(|call| self.calls.get(&call.id)) {
            self.turns.insert(self.messages - 1, speaker.clone());
        }
        (turn.tool_calls).retain(|call| !self.calls.contains_key(&call.id));
        if self.texts.contains(&words(&turn.text)) {
            turn.text.clear();
        }
        let is_own = !turn.tool_calls.is_empty() || !turn.text.trim().is_empty();
        (turn.id.is_none() && is_own).then_some(Message::Assistant(turn))
    }

    /// Takes the model's reply to a program.
    pub fn replied(&mut self, step: usize, speaker: &Speaker, turn: &Turn) {
        self.texts.insert(words(&turn.text));
        for call in &turn.tool_calls {
            self.calls.insert(call.id.clone(), (step, speaker.clone()));
            self.delegations.extend(Delegation::of(call));
            if self.delegations.len() > OPEN_CALLS {
                self.delegations.pop_front();
            }
        }
    }

    pub fn step_of(&self, call_id: &str) -> Option<usize> {
        Some(self.calls.get(call_id)?.0)
    }

    /// A request that brings a tool call's prompt starts a sub-agent. Any other goes on from the
    /// last turn that it repeats.
    pub fn speaker(&mut self, request: &StoredChat, new: &[Message]) -> Speaker {
        let numbers = request.messages.iter().cloned().flatten();
        let mut recent = numbers.rev().take(OPEN_CALLS);
        let earlier = recent.find_map(|number| self.turns.get(&number)).cloned();
        let taken_up = self.delegations.iter().position(|delegation| {
            (earlier.is_none() || delegation.may_fork) && delegation.is_among(new)
        });
        match taken_up.and_then(|place| self.delegations.remove(place)) {
            Some(delegation) => self.start(delegation.call_id),
            None => earlier.flatten(),
        }
    }

    fn start(&mut self, call_id: String) -> Speaker {
        let (step, parent) = self.calls.get(&call_id)?.clone();
        let mut lineage = parent.as_ref().map_or(Vec::new(), |up| up.lineage.clone());
        if lineage.len() >= SUB_AGENT_DEPTH || self.sub_agents >= SUB_AGENTS {
            return parent;
        }
        self.sub_agents += 1;
        lineage.push((step, self.sub_agents));
        Some(Arc::new(SubAgent {
            number: self.sub_agents,
            call_id,
            lineage,
        }))
    }
}

impl Delegation {
    fn of(call: &ToolCall) -> Option<Self> {
        let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
        let name = call.name.to_ascii_lowercase();
        let is_spawn = name.contains("spawn");
        let keys = ["prompt", "task"].into_iter();
        let mut keys = keys.chain(is_spawn.then_some("message"));
        let prompt = keys.find_map(|key| arguments[key].as_str())?.trim();
        (!prompt.is_empty()).then(|| Self {
            call_id: call.id.clone(),
            prompt: prompt.to_owned(),
            may_fork: is_spawn || name == "agent",
        })
    }

    fn is_among(&self, messages: &[Message]) -> bool {
        let mut recent = messages.iter().rev().take(OPEN_CALLS);
        recent.any(
            |message| matches!(message, Message::User { text, .. } if text.contains(&self.prompt)),
        )
    }
}

/// A program may send a reply back in other pieces than it came in.
fn words(text: &str) -> Digest {
    Digest::of(String::from_iter(text.split_whitespace()))
}
