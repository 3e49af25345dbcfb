//! An agent's conversation, checked and put as genai takes it.

use std::collections::{BTreeSet, HashMap, HashSet};

use genai::chat::{self as wire, CacheControl, ChatMessage, ChatRole, ContentPart};
use proctor_core::failure::CallError;
use proctor_core::text::clip;
use proctor_core::transcript::chat::{ChatRequest, Figure, Message, Tool, ToolResult, Turn};
use serde_json::{Map, Value, json};

use super::api::Api;
use super::picture::Picture;
use super::reasoning::{Recalled, Thoughts};
use crate::limits::{TOOL_NAME_BYTES, TOOLS};

/// On every tool's name, so that none can be taken for one of the provider's own, such as `web_search`.
pub const TOOL_PREFIX: &str = "fn_";

/// Providers refuse a message with nothing in it.
const NOTHING: &str = "(empty)";

/// The figures that a request names.
pub type Pictures = HashMap<Figure, Picture>;

pub struct Translator<'a> {
    pub api: Api,
    pub pictures: &'a Pictures,
    pub recalled: &'a [Recalled<'a>],
    /// Whether to pay for caching the prompt, where the provider charges for that.
    pub cache: bool,
}

impl Translator<'_> {
    pub fn request(&self, request: &ChatRequest) -> Result<wire::ChatRequest, CallError> {
        check_order(&request.messages)?;
        let mut messages = Vec::with_capacity(request.messages.len());
        let mut has_begun = false;
        let is_result = |recalled: &Recalled<'_>| matches!(recalled.message, Message::Tool(_));
        for group in self.recalled.chunk_by(|a, b| is_result(a) && is_result(b)) {
            has_begun |= !matches!(group[0].message, Message::System { .. });
            match group[0].message {
                Message::System { text } if text.trim().is_empty() => {}
                // genai would move it to the top, and so change the prompt that is cached and signed.
                Message::System { text } if has_begun && !self.api.is_openai() => {
                    messages.push(ChatMessage::user(text));
                }
                Message::System { text } => messages.push(ChatMessage::system(text)),
                Message::User { text, figures } => messages.push(self.prompt(text, figures)?),
                Message::Assistant(turn) => messages.push(assistant(turn, group[0].thoughts)),
                Message::Tool(_) => self.results(group, &mut messages)?,
            }
        }
        if self.cache && self.api == Api::Anthropic {
            mark_for_caching(&mut messages);
        }
        let mut translated = wire::ChatRequest::new(messages);
        if !request.tools.is_empty() {
            translated.tools = Some(tools(&request.tools, self.api)?);
        }
        Ok(translated)
    }

    fn prompt(&self, text: &str, figures: &[Figure]) -> Result<ChatMessage, CallError> {
        let mut parts = Vec::new();
        for figure in figures {
            let picture = self
                .pictures
                .get(figure)
                .ok_or_else(|| unknown_figure(figure))?;
            let base64 = picture.base64.clone();
            parts.push(ContentPart::from_binary_base64(
                picture.media_type,
                base64,
                None,
            ));
        }
        if parts.is_empty() || !text.trim().is_empty() {
            parts.push(something(text).into());
        }
        Ok(ChatMessage::user(parts))
    }

    /// The results of one turn go together. Their figures follow, since OpenAI takes none in a result.
    fn results(
        &self,
        group: &[Recalled<'_>],
        messages: &mut Vec<ChatMessage>,
    ) -> Result<(), CallError> {
        let results = group.iter().filter_map(|recalled| match recalled.message {
            Message::Tool(result) => Some(result),
            _ => None,
        });
        let parts = results.clone().map(|result| self.result(result));
        messages.push(ChatMessage::tool(parts.collect::<Vec<_>>()));
        for result in results.filter(|result| !result.figures.is_empty()) {
            let caption = format!(
                "The figures from the tool call {}.",
                clip(&result.call_id, 80)
            );
            messages.push(self.prompt(&caption, &result.figures)?);
        }
        Ok(())
    }

    fn result(&self, result: &ToolResult) -> ContentPart {
        let (id, content) = (&result.call_id, something(&result.content));
        match (self.api, result.is_error) {
            (Api::Anthropic, true) => ContentPart::from_custom(
                json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": true}),
                None,
            ),
            (_, true) => wire::ToolResponse::new(id, format!("Error: {content}")).into(),
            (_, false) => wire::ToolResponse::new(id, content).into(),
        }
    }
}

fn assistant(turn: &Turn, thoughts: Option<&Thoughts>) -> ChatMessage {
    let mut parts = thoughts.map_or_else(Vec::new, |thoughts| thoughts.parts.clone());
    if turn.tool_calls.is_empty() || !turn.text.trim().is_empty() {
        parts.push(something(&turn.text).into());
    }
    for call in &turn.tool_calls {
        let name = call.name.chars().take(TOOL_NAME_BYTES);
        let name = name.map(|c| if is_in_names(c) { c } else { '_' });
        parts.push(ContentPart::ToolCall(wire::ToolCall {
            call_id: call.id.clone(),
            fn_name: TOOL_PREFIX.chars().chain(name).collect(),
            fn_arguments: arguments_object(&call.arguments),
            thought_signatures: thoughts.and_then(|thoughts| thoughts.signatures(&call.id)),
        }));
    }
    ChatMessage::assistant(parts)
}

/// Most servers refuse to be sent what they themselves wrote, unless it is an object.
pub fn arguments_object(arguments: &str) -> Value {
    match serde_json::from_str(arguments) {
        Ok(object) => Value::Object(object),
        Err(_) if arguments.trim().is_empty() => json!({}),
        Err(_) => json!({"malformed_arguments": arguments}),
    }
}

pub fn unknown_figure(figure: &str) -> CallError {
    CallError::NotFound(format!(
        "`{}` is not a figure that vision.load gave in this attempt",
        clip(figure, 80)
    ))
}

fn something(text: &str) -> &str {
    if text.trim().is_empty() {
        NOTHING
    } else {
        text
    }
}

fn is_in_names(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Marks the instructions, and the ends of this prompt and the last, so that each call reads what the last wrote.
fn mark_for_caching(messages: &mut [ChatMessage]) {
    let last = |end: usize, role| messages[..end].iter().rposition(|m| m.role == role);
    let end = messages.len();
    let places = [
        last(end, ChatRole::System),
        last(end, ChatRole::Assistant).and_then(|turn| turn.checked_sub(1)),
        end.checked_sub(1),
    ];
    for place in places.into_iter().flatten() {
        messages[place].options = Some(CacheControl::Ephemeral.into());
    }
}

/// Every provider wants each call answered, once, before anything else is said.
fn check_order(messages: &[Message]) -> Result<(), CallError> {
    let invalid = |id: &str, what| CallError::Invalid(format!("`{}` {what}", clip(id, 80)));
    let unanswered = "is a tool call with no result; its result must follow its turn";
    let mut waiting: BTreeSet<&str> = BTreeSet::new();
    for message in messages {
        match (message, waiting.first().copied()) {
            (Message::Tool(result), _) if waiting.contains(result.call_id.as_str()) => {
                waiting.remove(result.call_id.as_str());
            }
            (Message::Tool(result), _) => {
                let what = "is a tool result that answers no call in the turn before it";
                return Err(invalid(&result.call_id, what));
            }
            (_, Some(id)) => return Err(invalid(id, unanswered)),
            (Message::Assistant(turn), None) => {
                for call in &turn.tool_calls {
                    if !waiting.insert(&call.id) {
                        return Err(invalid(&call.id, "is the id of two tool calls"));
                    }
                }
            }
            _ => {}
        }
    }
    if let Some(id) = waiting.first() {
        return Err(invalid(id, unanswered));
    }
    if !messages.iter().any(|m| matches!(m, Message::User { .. })) {
        return Err(CallError::Invalid(
            "a request needs a user's message".into(),
        ));
    }
    Ok(())
}

fn tools(tools: &[Tool], api: Api) -> Result<Vec<wire::Tool>, CallError> {
    if tools.len() > TOOLS {
        let message = format!("a request has at most {TOOLS} tools");
        return Err(CallError::Invalid(message));
    }
    let mut names = HashSet::new();
    let translate = |tool: &Tool| {
        let name = &tool.name;
        let invalid = |what| CallError::Invalid(format!("the tool `{}` {what}", clip(name, 80)));
        if !(1..=TOOL_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_in_names) {
            let what = format!("needs a name of 1 to {TOOL_NAME_BYTES} letters, digits, _ or -");
            return Err(invalid(what));
        }
        if !names.insert(name.clone()) {
            return Err(invalid("is given twice".into()));
        }
        let mut schema: Map<String, Value> = match tool.parameters.trim() {
            "" => Map::new(),
            json => serde_json::from_str(json)
                .map_err(|_| invalid("needs a JSON object as its parameters".into()))?,
        };
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(json!({}));
        let mut translated = wire::Tool::new(format!("{TOOL_PREFIX}{name}"))
            .with_description(&tool.description)
            .with_schema(Value::Object(schema));
        // Unless it is told otherwise, Responses makes every optional argument required.
        translated.strict = (api == Api::OpenAiResponses).then_some(false);
        Ok(translated)
    };
    tools.iter().map(translate).collect()
}
