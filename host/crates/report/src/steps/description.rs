//! A step in words, which the viewer shows and searches.

use proctor_core::text;
use proctor_core::transcript::chat::{Message, ToolCall, ToolResult, Turn};
use proctor_core::transcript::{
    Blobs, Call, Content, EntryKind, Output, Reply, StoredReply, Stream,
};
use serde_json::Value;

use super::{Exchange, Figure, Step, StepKind};
use crate::format::{self, counted};
use crate::limits::SHOWN_FILE_BYTES;

/// All of its text may be an agent's.
pub struct Description {
    pub kind: &'static str,
    /// This is the command, path or question.
    pub subject: String,
    pub status: Option<(Tone, String)>,
    /// This is what was sent besides the subject.
    pub sent: Vec<Part>,
    pub received: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Warning,
    Failure,
}

pub enum Part {
    /// This is a label, which may be empty, and its text.
    Text(String, String),
    Figure(Figure),
    /// This is the host's remark on something that is not shown.
    Remark(String),
}

impl Description {
    pub fn of(step: &Step, blobs: &Blobs) -> Self {
        match &step.kind {
            StepKind::Call(exchange) => Self::of_exchange(exchange, blobs),
            StepKind::Print(Stream::Stdout, text) => Self::new("stdout", text),
            StepKind::Print(Stream::Stderr, text) => Self::new("stderr", text),
            StepKind::Notice(text) => Self::new("notice", text),
        }
    }

    /// Returns everything in it that can be searched.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let parts = self.sent.iter().chain(&self.received);
        let texts = parts.filter_map(|part| match part {
            Part::Text(_, text) => Some(text.as_str()),
            Part::Figure(_) | Part::Remark(_) => None,
        });
        [self.subject.as_str()].into_iter().chain(texts)
    }

    fn new(kind: &'static str, subject: &str) -> Self {
        Self {
            kind,
            subject: subject.to_owned(),
            status: None,
            sent: Vec::new(),
            received: Vec::new(),
        }
    }

    fn of_exchange(exchange: &Exchange, blobs: &Blobs) -> Self {
        let sending = |kind, subject: &str, sent| Self {
            sent,
            ..Self::new(kind, subject)
        };
        let mut description = match &exchange.call {
            Call::Remaining => Self::new("budget", ""),
            Call::Log { message } => Self::new("log", message),
            Call::Exec { command, .. } if exchange.is_program => Self::new("program", command),
            Call::Exec { command, .. } => Self::new("shell", command),
            Call::Read {
                path, offset: 0, ..
            } => Self::new("read", path),
            Call::Read { path, offset, .. } => {
                Self::new("read", &format!("{path} from byte {offset}"))
            }
            Call::Write { path, contents } => {
                sending("write", path, vec![content(contents, blobs)])
            }
            Call::Entries { path } => Self::new("list", path),
            Call::Load { path, page: None } => Self::new("figure", path),
            Call::Load {
                path,
                page: Some(page),
            } => Self::new("figure", &format!("{path}, page {page}")),
            Call::LoadRegion { path, page, region } => {
                let page = page.map_or(String::new(), |page| format!(", page {page}"));
                Self::new("figure", &format!("{path}{page}, {region}"))
            }
            Call::Ask { question, figures } => {
                sending("vision", question, pictures(figures, blobs))
            }
            Call::Chat(_) => sending("model", "", request(exchange, blobs)),
            Call::ListModels => Self::new("gateway", "list models"),
            Call::CountTokens => Self::new("gateway", "count tokens"),
            Call::Docker { arguments } => Self::new("docker", &arguments.join(" ")),
            Call::Connect { host, port } => Self::new("network", &format!("{host}:{port}")),
        };
        match &exchange.result {
            None => description.status = Some((Tone::Warning, "no reply".to_owned())),
            Some(Ok(reply)) => description.receive(reply, &exchange.tool_results, blobs),
            Some(Err(error)) => {
                let error = error.to_string();
                let kind = error.split(':').next().unwrap_or_default();
                description.status = Some((Tone::Failure, kind.to_owned()));
                description.received.extend(labelled("", &error));
            }
        }
        if let Some(spend) = exchange.spend {
            let tokens = format!("{} tokens", format::count(spend.usage.total()));
            let price = spend
                .cost_usd
                .map(|cost| format!(", {}", format::dollars(Some(cost))));
            let spent = tokens + &price.unwrap_or_default();
            description.status.get_or_insert((Tone::Plain, spent));
        }
        description
    }

    fn receive(&mut self, reply: &StoredReply, results: &[ToolResult], blobs: &Blobs) {
        match reply {
            Reply::Done | Reply::Budget(_) => {}
            Reply::Output(output) => self.receive_output(output),
            Reply::Contents(contents) => self.received.push(content(contents, blobs)),
            Reply::Entries(entries) => {
                let lines = entries.iter().map(|entry| match entry.kind {
                    EntryKind::Directory => format!("{}/\n", entry.name),
                    EntryKind::Symlink => format!("{}  (link)\n", entry.name),
                    _ => format!("{}  ({})\n", entry.name, text::size(entry.size)),
                });
                self.received
                    .extend(labelled("", &String::from_iter(lines)));
                self.status = Some((Tone::Plain, counted(entries.len(), "item")));
            }
            Reply::Figure(figure) => self.received = pictures(std::slice::from_ref(figure), blobs),
            Reply::Text(text) => self.received.extend(labelled("", text)),
            Reply::Turn(turn) => {
                let details: Value = serde_json::from_str(&turn.details).unwrap_or_default();
                let reasoning = details["reasoning"].as_str().unwrap_or_default();
                self.received.extend(labelled("reasoning", reasoning));
                self.received.extend(labelled("", &turn.text));
                for call in &turn.tool_calls {
                    self.received.push(called(call));
                    let own = results.iter().filter(|result| result.call_id == call.id);
                    (self.received).extend(own.flat_map(|result| returned(result, blobs)));
                }
                let tools = turn.tool_calls.iter().map(|call| call.name.as_str());
                self.subject = match turn.text.trim() {
                    "" => Vec::from_iter(tools).join(", "),
                    words => text::one_line(words, 200),
                };
                if let Some(stop @ ("length" | "refusal")) = details["stop"].as_str() {
                    self.status = Some((Tone::Warning, stop.to_owned()));
                }
            }
        }
    }

    fn receive_output(&mut self, output: &Output) {
        self.status = match output.exit_code {
            Some(0) => None,
            Some(code) => Some((Tone::Failure, format!("exit {code}"))),
            None => Some((Tone::Warning, "timed out".to_owned())),
        };
        self.received.extend(labelled("", &output.stdout));
        self.received.extend(labelled("stderr", &output.stderr));
        if output.omitted_bytes > 0 {
            let omitted = text::size(output.omitted_bytes);
            let remark = format!("{omitted} more was printed, which the agent did not see.");
            self.received.push(Part::Remark(remark));
        }
    }
}

fn labelled(label: &str, text: &str) -> Option<Part> {
    (!text.trim().is_empty()).then(|| Part::Text(label.to_owned(), text.to_owned()))
}

fn request(exchange: &Exchange, blobs: &Blobs) -> Vec<Part> {
    let tools = exchange.tools.iter();
    let tools = tools.map(|tool| format!("{}: {}\n", tool.name, tool.description));
    let mut parts = Vec::from_iter(labelled("tools", &String::from_iter(tools)));
    for message in &exchange.messages {
        match message {
            Message::System { text } => parts.extend(labelled("system", text)),
            Message::User { text, figures } => {
                parts.extend(labelled("user", text));
                parts.extend(pictures(figures, blobs));
            }
            Message::Assistant(turn) => parts.extend(said("assistant, written by the agent", turn)),
            Message::Tool(result) => parts.extend(returned(result, blobs)),
        }
    }
    parts
}

fn said(label: &str, turn: &Turn) -> impl Iterator<Item = Part> {
    labelled(label, &turn.text)
        .into_iter()
        .chain(turn.tool_calls.iter().map(called))
}

fn called(call: &ToolCall) -> Part {
    Part::Text(format!("calls {}", call.name), arguments(call))
}

fn returned(result: &ToolResult, blobs: &Blobs) -> Vec<Part> {
    let label = match result.is_error {
        true => "tool error",
        false => "tool result",
    };
    let mut parts = vec![Part::Text(label.to_owned(), result.content.clone())];
    parts.extend(pictures(&result.figures, blobs));
    parts
}

/// Writes the arguments one to a line, and a string without JSON's escapes.
fn arguments(call: &ToolCall) -> String {
    let Ok(Value::Object(arguments)) = serde_json::from_str(&call.arguments) else {
        return call.arguments.clone();
    };
    let line = |(name, value): (String, Value)| match value {
        Value::String(text) => format!("{name}: {text}\n"),
        other => format!("{name}: {other}\n"),
    };
    arguments.into_iter().map(line).collect()
}

fn pictures(figures: &[String], blobs: &Blobs) -> Vec<Part> {
    let part = |name: &String| {
        let figure = name
            .parse()
            .ok()
            .and_then(|digest| Figure::find(blobs, digest));
        let missing = || format!("The run has no figure {}.", text::one_line(name, 70));
        figure.map_or_else(|| Part::Remark(missing()), Part::Figure)
    };
    figures.iter().map(part).collect()
}

fn content(content: &Content, blobs: &Blobs) -> Part {
    let (digest, size) = match content {
        Content::Text(text) => return Part::Text(String::new(), text.clone()),
        Content::Blob { blob, size } => (*blob, *size),
    };
    if let Some(figure) = Figure::find(blobs, digest) {
        return Part::Figure(figure);
    }
    let stored = blobs.path(digest).metadata();
    let is_short = stored.is_ok_and(|file| file.len() <= SHOWN_FILE_BYTES);
    let bytes = is_short.then(|| blobs.get(digest).ok()).flatten();
    match bytes.filter(|bytes| !bytes.contains(&0)) {
        Some(bytes) => Part::Text(String::new(), String::from_utf8_lossy(&bytes).into_owned()),
        None => Part::Remark(format!("{}, kept as blobs/{digest}.", text::size(size))),
    }
}
