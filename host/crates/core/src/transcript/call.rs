//! All that an agent or its container can ask of the host, and all that it can hear back.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Content;
use super::chat::{ChatRequest, Figure, Turn};
use super::region::Region;
use crate::failure::CallError;

/// An operator can withhold each of these.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    Shell,
    Files,
    Vision,
    Model,
    Docker,
    Network,
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Call<Bytes = Vec<u8>, Chat = ChatRequest> {
    Remaining,
    Log {
        message: String,
    },
    Exec {
        command: String,
        timeout_seconds: Option<u32>,
    },
    Read {
        path: String,
        offset: u64,
        length: u32,
    },
    Write {
        path: String,
        contents: Bytes,
    },
    Entries {
        path: String,
    },
    Load {
        path: String,
        page: Option<u32>,
    },
    LoadRegion {
        path: String,
        page: Option<u32>,
        region: Region,
    },
    Ask {
        question: String,
        figures: Vec<Figure>,
    },
    Chat(Chat),
    /// This call comes from the container's `docker` client.
    Docker {
        arguments: Vec<String>,
    },
    /// This call comes from the container, through the proxy.
    Connect {
        host: String,
        port: u16,
    },
    /// A program asks the gateway for the run's model.
    ListModels,
    /// A program asks the gateway to estimate a request's tokens. No provider sees the request.
    CountTokens,
}

/// This is a call as a transcript holds it: whatever may be repeated is held by reference.
pub type StoredCall = Call<Content, StoredChat>;

/// This is a request to a model, in terms of the transcript's earlier events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredChat {
    /// These are stretches of the `message` events, which are counted from 0.
    pub messages: Vec<Range<usize>>,
    /// This says which of the `tools` events, counted from 0.
    pub tools: Option<usize>,
    pub settings: String,
}

impl Call {
    /// Returns None for the calls that every agent may make.
    pub fn capability(&self) -> Option<Capability> {
        match self {
            Self::Remaining | Self::Log { .. } => None,
            Self::Exec { .. } => Some(Capability::Shell),
            Self::Read { .. } | Self::Write { .. } | Self::Entries { .. } => {
                Some(Capability::Files)
            }
            Self::Load { .. } | Self::LoadRegion { .. } | Self::Ask { .. } => {
                Some(Capability::Vision)
            }
            Self::Chat(_) | Self::ListModels | Self::CountTokens => Some(Capability::Model),
            Self::Docker { .. } => Some(Capability::Docker),
            Self::Connect { .. } => Some(Capability::Network),
        }
    }

    pub fn to_stored(&self, store_chat: impl FnOnce(&ChatRequest) -> StoredChat) -> StoredCall {
        match self {
            Self::Remaining => Call::Remaining,
            Self::ListModels => Call::ListModels,
            Self::CountTokens => Call::CountTokens,
            Self::Log { message } => Call::Log {
                message: message.clone(),
            },
            Self::Exec {
                command,
                timeout_seconds,
            } => Call::Exec {
                command: command.clone(),
                timeout_seconds: *timeout_seconds,
            },
            Self::Read {
                path,
                offset,
                length,
            } => Call::Read {
                path: path.clone(),
                offset: *offset,
                length: *length,
            },
            Self::Write { path, contents } => Call::Write {
                path: path.clone(),
                contents: Content::of(contents),
            },
            Self::Entries { path } => Call::Entries { path: path.clone() },
            Self::Load { path, page } => Call::Load {
                path: path.clone(),
                page: *page,
            },
            Self::LoadRegion { path, page, region } => Call::LoadRegion {
                path: path.clone(),
                page: *page,
                region: *region,
            },
            Self::Ask { question, figures } => Call::Ask {
                question: question.clone(),
                figures: figures.clone(),
            },
            Self::Chat(request) => Call::Chat(store_chat(request)),
            Self::Docker { arguments } => Call::Docker {
                arguments: arguments.clone(),
            },
            Self::Connect { host, port } => Call::Connect {
                host: host.clone(),
                port: *port,
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply<Bytes = Vec<u8>> {
    Done,
    Budget(Budget),
    Output(Output),
    Contents(Bytes),
    Entries(Vec<Entry>),
    Figure(Figure),
    Text(String),
    Turn(Turn),
}

pub type StoredReply = Reply<Content>;

impl<Bytes> Reply<Bytes> {
    /// Returns the same reply, with a file's contents in another form.
    pub fn convert<Other, E>(
        &self,
        convert: impl FnOnce(&Bytes) -> Result<Other, E>,
    ) -> Result<Reply<Other>, E> {
        Ok(match self {
            Self::Done => Reply::Done,
            Self::Budget(budget) => Reply::Budget(*budget),
            Self::Output(output) => Reply::Output(output.clone()),
            Self::Contents(bytes) => Reply::Contents(convert(bytes)?),
            Self::Entries(entries) => Reply::Entries(entries.clone()),
            Self::Figure(figure) => Reply::Figure(figure.clone()),
            Self::Text(text) => Reply::Text(text.clone()),
            Self::Turn(turn) => Reply::Turn(turn.clone()),
        })
    }
}

/// This is all that a guest learns from a call.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallResult {
    pub result: Result<Reply, CallError>,
    /// This is the agent's time so far. The guest's clocks move up to it.
    pub clock: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub seconds: u64,
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// This is None if the command was killed at its time limit.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub omitted_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub kind: EntryKind,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryKind {
    File,
    Directory,
    Symlink,
    Other,
}
