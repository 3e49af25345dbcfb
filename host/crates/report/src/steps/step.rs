//! One thing that happened in an attempt.

use std::sync::Arc;

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{Message, Spend, Tool, ToolResult};
use proctor_core::transcript::{Origin, StoredCall, StoredReply, Stream};

pub struct Step {
    /// Steps are counted from 1.
    pub number: usize,
    /// The time is counted since the transcript began.
    pub ms: u64,
    /// These are the transcript's lines that it came from, counted from 0.
    pub lines: Vec<u64>,
    pub kind: StepKind,
    /// A refusal or a notice that was repeated is one step.
    pub times: u64,
    pub sub_agent: Option<Arc<SubAgent>>,
}

/// A program began another conversation, to carry out one of the model's tool calls.
pub struct SubAgent {
    /// An attempt's sub-agents are counted from 1.
    pub number: usize,
    pub call_id: String,
    /// From its first forebear down to itself, this has the step that started each, and its number.
    pub lineage: Vec<(usize, usize)>,
}

impl Step {
    /// In this order, each sub-agent's steps follow the step that started it.
    pub fn nested_order(&self) -> Vec<(usize, usize)> {
        let lineage = self.sub_agent.iter().flat_map(|agent| &agent.lineage);
        lineage.copied().chain([(self.number, 0)]).collect()
    }
}

pub enum StepKind {
    Call(Box<Exchange>),
    Print(Stream, String),
    Notice(String),
}

pub struct Exchange {
    pub origin: Origin,
    /// The call runs the agent's program, whose output is in steps of its own.
    pub is_program: bool,
    pub call: StoredCall,
    /// This is what a request to a model was the first to send, less the model's own earlier turns.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// The result is None for a call that has not returned.
    pub result: Option<Result<StoredReply, CallError>>,
    /// A program sent these back later, for the tool calls in the reply.
    pub tool_results: Vec<ToolResult>,
    pub took_ms: Option<u64>,
    pub spend: Option<Spend>,
}
