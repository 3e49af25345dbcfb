//! The lines of `events.jsonl`.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::chat::{Message, Spend, Tool};
use super::{StoredCall, StoredReply};
use crate::digest::Digest;
use crate::failure::CallError;

pub(super) const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// This counts real milliseconds since the transcript began.
    pub ms: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Start(Start),
    /// A call is written before the work is done, so one that never returned is here too.
    Call {
        id: u64,
        origin: Origin,
        call: StoredCall,
    },
    Reply {
        id: u64,
        /// This is the agent's time so far.
        clock_ns: u64,
        #[serde(with = "CallResult")]
        result: Result<StoredReply, CallError>,
    },
    /// This is a message that a later call refers to.
    Message {
        message: Message,
    },
    /// This is a set of tools that a later call refers to.
    Tools {
        tools: Vec<Tool>,
    },
    Print {
        stream: Stream,
        text: String,
    },
    /// The host tells of something, such as a retry or a refusal.
    Notice {
        text: String,
    },
    /// A cost is written as it is spent, so that a try that is cut short keeps it.
    Spend(Spend),
    End {
        ending: Ending,
        detail: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Result")]
enum CallResult<T, E> {
    #[serde(rename = "ok")]
    Ok(T),
    #[serde(rename = "error")]
    Err(E),
}

/// This is all that a guest knows before its first call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub version: u32,
    /// The guest's wall clock starts here.
    pub time: DateTime<Utc>,
    /// All the guest's randomness comes from this seed.
    pub seed: Digest,
    pub assignment: Assignment,
}

impl Start {
    pub fn now(assignment: Assignment) -> Self {
        Self {
            version: VERSION,
            time: Utc::now(),
            seed: Digest::of(rand::random::<[u8; 32]>()),
            assignment,
        }
    }
}

pub type Options = Vec<(String, String)>;

/// This is an agent's task. It has no place for an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub prompt: String,
    pub level: String,
    pub questions: Vec<String>,
    pub capsule: String,
    pub options: Options,
    /// The details are JSON text.
    pub details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Agent,
    Container,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Whatever an agent can provoke is its own failure, so every ending but a fault is graded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The agent returned.
    Finished,
    /// The host ended it, since its time was up.
    TimeLimit,
    /// The host ended it, since it reached another limit.
    ResourceLimit,
    /// The agent trapped, or returned an error.
    AgentError,
    /// Something other than the agent failed, as a probe confirmed.
    Fault,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
