//! One thing that happened in an attempt.

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{Message, Spend, Tool};
use proctor_core::transcript::{Origin, StoredCall, StoredReply, Stream};

pub struct Step {
    /// Steps are counted from 1.
    pub number: usize,
    /// The time is counted since the transcript began.
    pub ms: u64,
    /// These are the transcript's lines that it came from, counted from 0.
    pub lines: Vec<u64>,
    pub kind: StepKind,
}

pub enum StepKind {
    Call(Box<Exchange>),
    Print(Stream, String),
    Notice(String),
}

pub struct Exchange {
    pub origin: Origin,
    pub call: StoredCall,
    /// This is what a request to a model was the first to send, less the model's own earlier turns.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    /// The result is None for a call that has not returned.
    pub result: Option<Result<StoredReply, CallError>>,
    pub took_ms: Option<u64>,
    pub spend: Option<Spend>,
}
