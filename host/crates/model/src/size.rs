//! How many tokens a prompt has, before the provider has counted them.

use genai::chat as wire;
use proctor_core::failure::CallError;
use proctor_core::text;
use proctor_core::transcript::chat::{ChatRequest, Figure, Message, ToolCall};

use super::client::ModelClient;
use super::contents::contents;
use super::reasoning::Recalled;
use super::request::arguments_object;
use super::settings::Settings;
use crate::limits::{JSON_VALUES, MESSAGES, REQUEST_TEXT_BYTES};

const USUAL_BYTES_IN_TOKEN: u64 = 3;
const USUAL_FIGURE_TOKENS: u64 = 1500;
/// What a provider wraps a message, a call or a tool in.
const FRAME_TOKENS: u64 = 32;
/// What a provider says to the model about tools, or about a schema.
const PREAMBLE_TOKENS: u64 = 600;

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
    check_json(schemas.chain(calls.map(|call| &call.arguments)))
}

/// Parsed, a JSON value takes dozens of times the room of its text.
pub fn check_json(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<(), CallError> {
    let (mut values, mut in_string, mut is_escaped) = (0, false, false);
    for json in texts {
        text::check_plain_json(json.as_ref()).map_err(|e| CallError::Invalid(e.to_string()))?;
        for &byte in json.as_ref() {
            values += usize::from(!in_string && matches!(byte, b',' | b'[' | b'{'));
            in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        }
        (in_string, is_escaped) = (false, false);
    }
    if values > JSON_VALUES {
        let message = format!("a request has at most {JSON_VALUES} JSON values");
        return Err(CallError::ContextFull(message));
    }
    Ok(())
}

/// Bounds a prompt by one token for each byte that is sent, which no tokeniser exceeds.
///
/// That is about four times too many, and would end a long conversation well short of its budget.
/// So the part that the provider counted in the last call goes in at that count.
#[derive(Default)]
pub struct Sizer(Option<Counted>);

struct Counted {
    hash: u64,
    settings: Settings,
    tokens: u64,
}

impl Sizer {
    pub fn most_tokens(
        &self,
        messages: &[Recalled<'_>],
        tools: &[wire::Tool],
        settings: &Settings,
        to: &ModelClient,
    ) -> u64 {
        let counted = self.0.as_ref().filter(|last| last.settings == *settings);
        let counted = counted.and_then(|last| {
            let place = messages.iter().position(|m| m.hash == last.hash)?;
            Some((last.tokens, &messages[place + 1..]))
        });
        let (tokens, rest) = counted.unwrap_or_else(|| (opening_tokens(tools, settings), messages));
        let rest = rest.iter().map(|message| message_tokens(message, to));
        rest.fold(tokens, u64::saturating_add)
    }

    pub fn remember(&mut self, hash: u64, settings: Settings, tokens: u64) {
        self.0 = Some(Counted {
            hash,
            settings,
            tokens,
        });
    }
}

fn opening_tokens(tools: &[wire::Tool], settings: &Settings) -> u64 {
    let tools = tools.iter().map(serde_json::to_vec);
    let schemas = tools.chain(settings.response_schema.as_ref().map(serde_json::to_vec));
    // Providers lay a schema out afresh, with more white space.
    let tokens = schemas.map(|json| 2 * json.map_or(0, |json| json.len() as u64) + FRAME_TOKENS);
    match tokens.sum::<u64>() {
        0 => 0,
        tokens => tokens + PREAMBLE_TOKENS,
    }
}

fn message_tokens(recalled: &Recalled<'_>, to: &ModelClient) -> u64 {
    // This one model bills a picture at 33 times the tokens, to make up for its low price.
    let is_dear = to.choice.name.name.starts_with("gpt-4o-mini");
    let figure_tokens = if is_dear { 50_000 } else { 6000 };
    let (texts, figures) = contents(recalled.message);
    // Arguments are written afresh, which can make them six times as long.
    let growth = calls(recalled.message).iter().map(|call| {
        let sent = arguments_object(&call.arguments).to_string();
        sent.len().saturating_sub(call.arguments.len())
    });
    let tokens = (bytes(&texts) + growth.sum::<usize>()) as u64
        + (texts.len() + figures.len()) as u64 * FRAME_TOKENS
        + figures.len() as u64 * figure_tokens;
    tokens.saturating_add(recalled.thoughts.map_or(0, |thoughts| thoughts.tokens))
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
