//! Between the interface's types and the transcript's, which are versioned apart.

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{ChatRequest, Message, Tool, ToolCall, ToolResult, Turn};
use proctor_core::transcript::{Assignment, Budget, Entry, EntryKind, Output, Region};

use crate::bindings::agent::proctor::eval::{files, model, shell, task, types, vision};

/// Converts between two records that have the same fields.
macro_rules! same_fields {
    ($from:ty => $to:ty: $($field:ident),+) => {
        impl From<$from> for $to {
            fn from(record: $from) -> Self {
                Self { $($field: record.$field.into()),+ }
            }
        }
    };
}

same_fields!(Assignment => task::Assignment: prompt, level, questions, capsule, options, details);
same_fields!(Budget => task::Budget: seconds, usd, tokens);
same_fields!(Output => shell::Output: exit_code, stdout, stderr, omitted_bytes);
same_fields!(Entry => files::Entry: name, kind, size);
same_fields!(ToolCall => model::ToolCall: id, name, arguments);
same_fields!(model::ToolCall => ToolCall: id, name, arguments);
same_fields!(model::Tool => Tool: name, description, parameters);
same_fields!(model::ToolResult => ToolResult: call_id, content, figures, is_error);

fn each<From: Into<To>, To>(items: Vec<From>) -> Vec<To> {
    items.into_iter().map(Into::into).collect()
}

impl From<CallError> for types::Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Denied(text) => Self::Denied(text),
            CallError::Invalid(text) => Self::Invalid(text),
            CallError::NotFound(text) => Self::NotFound(text),
            CallError::Exhausted(text) => Self::Exhausted(text),
            CallError::ContextFull(text) => Self::ContextFull(text),
            CallError::Failed(text) => Self::Failed(text),
        }
    }
}

impl From<EntryKind> for files::Kind {
    fn from(kind: EntryKind) -> Self {
        match kind {
            EntryKind::File => Self::File,
            EntryKind::Directory => Self::Directory,
            EntryKind::Symlink => Self::Symlink,
            EntryKind::Other => Self::Other,
        }
    }
}

impl From<vision::Region> for Region {
    fn from(region: vision::Region) -> Self {
        // JSON has no NaN or infinity, so each becomes a number that the host refuses just the same.
        let edge = |edge: f64| if edge.is_finite() { edge } else { -1.0 };
        Self {
            left: edge(region.left),
            top: edge(region.top),
            right: edge(region.right),
            bottom: edge(region.bottom),
        }
    }
}

impl From<Turn> for model::Reply {
    fn from(turn: Turn) -> Self {
        Self {
            text: turn.text,
            tool_calls: each(turn.tool_calls),
            id: turn.id,
            details: turn.details,
        }
    }
}

impl From<model::Message> for Message {
    fn from(message: model::Message) -> Self {
        match message {
            model::Message::System(text) => Self::System { text },
            model::Message::User(model::Prompt { text, figures }) => Self::User { text, figures },
            model::Message::Assistant(reply) => Self::Assistant(Turn {
                text: reply.text,
                tool_calls: each(reply.tool_calls),
                id: reply.id,
                details: String::new(),
            }),
            model::Message::Tool(result) => Self::Tool(result.into()),
        }
    }
}

impl From<model::Request> for ChatRequest {
    fn from(request: model::Request) -> Self {
        Self {
            messages: each(request.messages),
            tools: each(request.tools),
            settings: request.settings,
        }
    }
}
