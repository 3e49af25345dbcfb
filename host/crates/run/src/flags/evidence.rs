//! Each text in a transcript was shown to the agent, or written by it, or counts as neither.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use proctor_core::digest::Digest;
use proctor_core::text;
use proctor_core::transcript::chat::{Message, Turn};
use proctor_core::transcript::{
    Assignment, Blobs, Call, Content, Event, Origin, Reply, StoredCall, StoredReply,
};
use serde_json::Value;

use super::arguments::without_arguments;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// The host's reply to a call, or the result of a tool call that the model made.
    Shown,
    /// A program told the model this in the course of its work. It may or may not be an output.
    Relayed,
    /// A program's standing prompt, which is full of years, limits and versions.
    Prompt,
    Written,
    Report,
}

pub struct Passage {
    /// This counts the transcript's lines from 0.
    pub line: u64,
    pub text: String,
    pub source: Source,
}

#[derive(Default)]
pub struct Evidence {
    /// The component only starts a program, so what its command prints is the agent's own.
    pub is_program: bool,
    pub has_tool_results: bool,
    /// A model has been shown a picture, from which it could read anything.
    pub has_figures: bool,
    prompt: String,
    /// The next call is the first to send these, each with its line.
    messages: Vec<(u64, Message)>,
    open: HashMap<u64, Awaited>,
    /// The model has made these tool calls for a program. Each says whether its result counts.
    tool_calls: HashMap<String, bool>,
    has_replied: bool,
    /// A file that is read again and again is searched once.
    searched: HashSet<(Digest, Source)>,
    passages: Vec<Passage>,
}

/// The reply to such a call is not shown from the workspace.
enum Awaited {
    ProgramsTurn,
    Nothing,
}

impl Evidence {
    /// Takes the transcript's next event, and returns the texts that it adds.
    pub fn take(&mut self, line: u64, event: Event, blobs: &Blobs) -> Result<Vec<Passage>> {
        match event {
            Event::Start(start) => self.begin(line, start.assignment),
            Event::Message { message } => self.messages.push((line, message)),
            Event::Call { id, origin, call } => {
                for (line, message) in std::mem::take(&mut self.messages) {
                    self.message(line, origin, message);
                }
                self.note_open(id, origin, &call);
                self.call(line, call, blobs)?;
            }
            Event::Reply { id, result, .. } => match (self.open.remove(&id), result) {
                (None, Ok(reply)) => self.reply(line, reply, blobs)?,
                (Some(Awaited::ProgramsTurn), Ok(Reply::Turn(turn))) => self.turn(line, turn),
                _ => {}
            },
            _ => {}
        }
        Ok(std::mem::take(&mut self.passages))
    }

    fn add(&mut self, line: u64, source: Source, text: String) {
        self.passages.push(Passage { line, text, source });
    }

    fn begin(&mut self, line: u64, assignment: Assignment) {
        let details: Value = serde_json::from_str(&assignment.details).unwrap_or_default();
        self.is_program = details["program"].is_object();
        self.prompt = assignment.prompt.trim().to_owned();
        let options = assignment.options.into_iter();
        let given = options.filter_map(|(key, text)| (key == "instructions").then_some(text));
        let named = details["program"]["instructions"].as_str().map(Into::into);
        for instructions in given.chain(named) {
            self.add(line, Source::Written, instructions);
        }
    }

    fn note_open(&mut self, id: u64, origin: Origin, call: &StoredCall) {
        let awaited = match call {
            Call::Chat(_) if origin == Origin::Container => Awaited::ProgramsTurn,
            Call::ListModels | Call::CountTokens => Awaited::Nothing,
            Call::Exec { command, .. } if names_own_files(command) => Awaited::Nothing,
            _ if self.is_program => Awaited::Nothing,
            _ => return,
        };
        self.open.insert(id, awaited);
    }

    fn call(&mut self, line: u64, call: StoredCall, blobs: &Blobs) -> Result<()> {
        match call {
            Call::Exec { command, .. } => {
                self.add(line, writing(&command), without_arguments(&command));
            }
            Call::Write { path, contents } => self.file(line, writing(&path), contents, blobs)?,
            Call::Ask { question, .. } => self.add(line, Source::Written, question),
            _ => {}
        }
        Ok(())
    }

    fn reply(&mut self, line: u64, reply: StoredReply, blobs: &Blobs) -> Result<()> {
        let text = match reply {
            Reply::Output(output) => output.stdout + "\n" + &output.stderr,
            Reply::Contents(contents) => return self.file(line, Source::Shown, contents, blobs),
            Reply::Entries(entries) => entries.into_iter().map(|one| one.name + "\n").collect(),
            Reply::Text(text) => text,
            _ => return Ok(()),
        };
        self.add(line, Source::Shown, text);
        Ok(())
    }

    fn file(&mut self, line: u64, source: Source, contents: Content, blobs: &Blobs) -> Result<()> {
        if let Content::Blob { blob, .. } = contents
            && !self.searched.insert((blob, source))
        {
            return Ok(());
        }
        self.add(line, source, text::decode_lossy(&contents.bytes(blobs)?));
        Ok(())
    }

    /// A component's messages only repeat its calls and their replies. A program's are all there is.
    fn message(&mut self, line: u64, origin: Origin, message: Message) {
        let (source, text) = match message {
            Message::System { text } => (Source::Prompt, text),
            Message::Assistant(turn) => (Source::Written, turn.text),
            Message::User { text, figures } => {
                self.has_figures |= !figures.is_empty();
                let source = match self.has_replied {
                    true => Source::Relayed,
                    false => Source::Prompt,
                };
                (source, text.replace(&self.prompt, ""))
            }
            Message::Tool(result) => {
                self.has_figures |= !result.figures.is_empty();
                let counts = self.tool_calls.get(&result.call_id) == Some(&true);
                self.has_tool_results |= counts;
                let source = match counts {
                    true => Source::Shown,
                    false => Source::Written,
                };
                (source, result.content)
            }
        };
        if origin == Origin::Container {
            self.add(line, source, text);
        }
    }

    /// The model's words count as written, since a sub-agent's come back as a tool result.
    fn turn(&mut self, line: u64, turn: Turn) {
        self.has_replied = true;
        self.add(line, Source::Written, turn.text);
        for call in turn.tool_calls {
            let mut written = String::new();
            match serde_json::from_str(&call.arguments) {
                Ok(arguments @ Value::Object(_)) => collect("", &arguments, &mut written),
                // A custom tool, such as Codex's, takes one text.
                _ => written = without_arguments(&call.arguments),
            }
            self.add(line, writing(&call.arguments), written);
            (self.tool_calls).insert(call.id, !names_own_files(&call.arguments));
        }
    }
}

/// What comes from `/agent`, the agent brought with it. A capsule may have a folder of that name too.
fn names_own_files(text: &str) -> bool {
    let is_in_path = |c: char| c.is_alphanumeric() || "._-".contains(c);
    (text.match_indices("/agent/")).any(|(at, _)| !text[..at].ends_with(is_in_path))
}

fn writing(place: &str) -> Source {
    match place.contains("report.json") {
        true => Source::Report,
        false => Source::Written,
    }
}

/// Gathers what a tool call writes. A path, a pattern or a count of lines only says where to look.
fn collect(key: &str, value: &Value, written: &mut String) {
    match (key, value) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(k, v)| collect(k, v, written)),
        (_, Value::Array(items)) => items.iter().for_each(|item| collect(key, item, written)),
        ("pattern" | "glob" | "description" | "workdir" | "pages", _) => {}
        _ if key.ends_with("path") => {}
        ("command" | "cmd" | "input", Value::String(text)) => *written += &without_arguments(text),
        (_, Value::String(text)) => *written += text,
        (_, Value::Number(number)) if number.is_f64() => *written += &number.to_string(),
        _ => {}
    }
    written.push('\n');
}
