//! How many tokens a prompt has, before the provider has counted them.

use std::collections::VecDeque;

use proctor_core::failure::CallError;
use proctor_core::text;
use proctor_core::transcript::chat::{ChatRequest, Figure, Message, ToolCall};

use super::contents::contents;
use super::name::ModelName;
use super::prompt::{Function, arguments_object};
use super::settings::Settings;
use crate::limits::{COUNTED_PROMPTS, JSON_VALUES, MESSAGES, REQUEST_TEXT_BYTES};

const USUAL_BYTES_IN_TOKEN: u64 = 3;
pub const USUAL_FIGURE_TOKENS: u64 = 1500;
pub const FIGURE_TOKENS: u64 = 6000;
/// What a provider wraps a message, a call or a tool in.
pub const FRAME_TOKENS: u64 = 32;
/// What a provider says to the model about tools, or about a schema.
pub const PREAMBLE_TOKENS: u64 = 600;

/// For a count that a provider left out.
pub fn likely_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(USUAL_BYTES_IN_TOKEN)
}

/// For a program that asks how long its request is.
pub fn likely_prompt_tokens(request: &ChatRequest) -> u64 {
    let messages = request.messages.iter().map(|message| {
        let (texts, figures) = contents(message);
        likely_tokens(bytes(&texts)) + 4 + figures.len() as u64 * USUAL_FIGURE_TOKENS
    });
    likely_tokens(bytes(&tool_texts(request))) + messages.sum::<u64>()
}

pub fn figures(request: &ChatRequest) -> impl Iterator<Item = &Figure> {
    request.messages.iter().flat_map(|message| match message {
        Message::User { figures, .. } => figures.as_slice(),
        Message::Tool(result) => &result.figures,
        _ => &[],
    })
}

pub fn check(request: &ChatRequest) -> Result<(), CallError> {
    let messages = request.messages.iter().map(|m| bytes(&contents(m).0));
    if request.messages.len() > MESSAGES
        || (bytes(&tool_texts(request)) + messages.sum::<usize>()) as u64 > REQUEST_TEXT_BYTES
    {
        return Err(CallError::ContextFull(format!(
            "a request has at most {MESSAGES} messages and {} of text",
            text::size(REQUEST_TEXT_BYTES)
        )));
    }
    let calls = request.messages.iter().flat_map(calls);
    let schemas = request.tools.iter().map(|tool| &tool.parameters);
    check_json(schemas.chain(calls.map(|call| &call.arguments))).map(drop)
}

/// Parsed, a JSON value takes dozens of times the room of its text. This returns how many there are.
pub fn check_json(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<usize, CallError> {
    let mut values = 0;
    for json in texts {
        text::check_plain_json(json.as_ref()).map_err(|e| CallError::Invalid(e.to_string()))?;
        values += text::count_json_values(json.as_ref());
    }
    if values > JSON_VALUES {
        let message = format!("a request has at most {JSON_VALUES} JSON values");
        return Err(CallError::ContextFull(message));
    }
    Ok(values)
}

/// A prompt is a chain of parts, each bounded by one token for each byte, which no tokeniser exceeds.
#[derive(Clone, Copy)]
pub struct Part {
    /// The hash covers this part and all that come before it.
    pub hash: u64,
    pub most_tokens: u64,
}

/// A token a byte is about four times too many, and would end a long conversation well short of its
/// budget. So the parts that the provider has counted go in at that count.
#[derive(Default)]
pub struct CountedPrompts(VecDeque<(u64, u64)>);

impl CountedPrompts {
    pub fn most_tokens(&self, parts: &[Part]) -> u64 {
        let mut tokens: u64 = 0;
        for part in parts.iter().rev() {
            if let Some((_, counted)) = self.0.iter().find(|(hash, _)| *hash == part.hash) {
                return tokens.saturating_add(*counted);
            }
            tokens = tokens.saturating_add(part.most_tokens);
        }
        tokens
    }

    pub fn remember(&mut self, hash: u64, tokens: u64) {
        self.0.push_front((hash, tokens));
        self.0.truncate(COUNTED_PROMPTS);
    }
}

pub fn opening_tokens(tools: &[Function<'_>], settings: &Settings) -> u64 {
    let tools = tools.iter();
    let tools =
        tools.map(|tool| tool.name.len() + tool.description.len() + tool.schema.to_string().len());
    let schema = settings.response_schema.as_ref().map(serde_json::to_vec);
    let sizes = tools.chain(schema.map(|json| json.map_or(0, |json| json.len())));
    // Providers lay a schema out afresh, with more white space.
    match sizes
        .map(|bytes| 2 * (bytes as u64 + FRAME_TOKENS))
        .sum::<u64>()
    {
        0 => 0,
        tokens => tokens + PREAMBLE_TOKENS,
    }
}

pub fn figure_tokens(model: &ModelName) -> u64 {
    // This one model bills a picture at 33 times the tokens, to make up for its low price.
    match model.name.contains("gpt-4o-mini") {
        true => 50_000,
        false => FIGURE_TOKENS,
    }
}

pub fn message_tokens(message: &Message, model: &ModelName) -> u64 {
    let (texts, figures) = contents(message);
    // Arguments are written afresh, which can make them six times as long.
    let growth = calls(message).iter().map(|call| {
        let sent = arguments_object(&call.arguments).to_string();
        sent.len().saturating_sub(call.arguments.len())
    });
    (bytes(&texts) + growth.sum::<usize>()) as u64
        + (texts.len() + figures.len()) as u64 * FRAME_TOKENS
        + figures.len() as u64 * figure_tokens(model)
}

fn calls(message: &Message) -> &[ToolCall] {
    match message {
        Message::Assistant(turn) => &turn.tool_calls,
        _ => &[],
    }
}

fn bytes(texts: &[&str]) -> usize {
    texts.iter().map(|text| text.len()).sum()
}

fn tool_texts(request: &ChatRequest) -> Vec<&str> {
    let tools = request.tools.iter();
    let texts = tools.flat_map(|tool| [&tool.name, &tool.description, &tool.parameters]);
    texts
        .chain([&request.settings])
        .map(String::as_str)
        .collect()
}
