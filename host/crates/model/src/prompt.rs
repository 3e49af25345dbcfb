//! An agent's conversation is checked, and put in the form from which each wire format is written.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use proctor_core::failure::CallError;
use proctor_core::text::clip;
use proctor_core::transcript::chat::{ChatRequest, Figure, Message, Tool, Turn};
use serde_json::{Map, Value, json};

use super::picture::Picture;
use crate::limits::{TOOL_NAME_BYTES, TOOLS};

/// On every tool's name, so that none can be taken for one of the provider's own, such as `web_search`.
pub const TOOL_PREFIX: &str = "fn_";

/// Providers refuse a message with nothing in it.
const NOTHING: &str = "(empty)";

/// The figures that a request names.
pub type Pictures = HashMap<Figure, Picture>;

pub struct Prompt<'a> {
    pub entries: Vec<Entry<'a>>,
    pub tools: Vec<Function<'a>>,
}

pub enum Entry<'a> {
    System(&'a str),
    User(Option<String>, Vec<&'a Picture>),
    Assistant(AssistantTurn<'a>),
    /// The results of one turn go together, in the order of their calls.
    Results(Vec<ToolOutput<'a>>),
}

pub struct AssistantTurn<'a> {
    pub text: Option<&'a str>,
    pub calls: Vec<FunctionCall<'a>>,
    pub original: Option<Original<'a>>,
}

/// This is a turn as its provider gave it.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub content: &'a Value,
    /// The turn is unchanged, so all of it goes back. Otherwise only its reasoning does.
    pub is_whole: bool,
}

pub struct FunctionCall<'a> {
    pub id: &'a str,
    pub name: String,
    pub arguments: Value,
}

pub struct ToolOutput<'a> {
    pub id: &'a str,
    pub content: &'a str,
    pub is_error: bool,
}

pub struct Function<'a> {
    pub name: String,
    pub description: &'a str,
    pub schema: Value,
}

impl ToolOutput<'_> {
    /// This is for the formats that have no mark for an error.
    pub fn marked(&self) -> Cow<'_, str> {
        match self.is_error {
            true => format!("Error: {}", self.content).into(),
            false => self.content.into(),
        }
    }
}

impl<'a> Prompt<'a> {
    /// `original` takes the place of a turn among the messages.
    pub fn new(
        request: &'a ChatRequest,
        pictures: &'a Pictures,
        original: impl Fn(usize) -> Option<Original<'a>>,
    ) -> Result<Self, CallError> {
        check_order(&request.messages)?;
        let (mut entries, mut place) = (Vec::new(), 0);
        let is_result = |message: &Message| matches!(message, Message::Tool(_));
        for group in request
            .messages
            .chunk_by(|a, b| is_result(a) && is_result(b))
        {
            match &group[0] {
                Message::System { text } if text.trim().is_empty() => {}
                Message::System { text } => entries.push(Entry::System(text)),
                Message::User { text, figures } => entries.push(user(text, figures, pictures)?),
                Message::Assistant(turn) => entries.push(assistant(turn, original(place))),
                Message::Tool(_) => add_results(group, pictures, &mut entries)?,
            }
            place += group.len();
        }
        let tools = functions(&request.tools)?;
        Ok(Self { entries, tools })
    }

    /// Splits off the system messages that open the conversation.
    pub fn instructions(&self) -> (Vec<&'a str>, &[Entry<'a>]) {
        let texts = Vec::from_iter(self.entries.iter().map_while(|entry| match entry {
            Entry::System(text) => Some(*text),
            _ => None,
        }));
        let rest = &self.entries[texts.len()..];
        (texts, rest)
    }
}

fn user<'a>(text: &str, figures: &[Figure], all: &'a Pictures) -> Result<Entry<'a>, CallError> {
    let find = |figure: &Figure| all.get(figure).ok_or_else(|| unknown_figure(figure));
    let pictures = figures.iter().map(find).collect::<Result<_, _>>()?;
    let has_text = figures.is_empty() || !text.trim().is_empty();
    let text = has_text.then(|| something(text).to_owned());
    Ok(Entry::User(text, pictures))
}

fn assistant<'a>(turn: &'a Turn, original: Option<Original<'a>>) -> Entry<'a> {
    let calls = turn.tool_calls.iter().map(|call| {
        let name = call.name.chars().take(TOOL_NAME_BYTES);
        let name = name.map(|c| if is_in_names(c) { c } else { '_' });
        FunctionCall {
            id: &call.id,
            name: TOOL_PREFIX.chars().chain(name).collect(),
            arguments: arguments_object(&call.arguments),
        }
    });
    let has_text = turn.tool_calls.is_empty() || !turn.text.trim().is_empty();
    Entry::Assistant(AssistantTurn {
        text: has_text.then(|| something(&turn.text)),
        calls: calls.collect(),
        original,
    })
}

/// The results' figures follow them, since OpenAI takes none in a result.
fn add_results<'a>(
    group: &'a [Message],
    pictures: &'a Pictures,
    entries: &mut Vec<Entry<'a>>,
) -> Result<(), CallError> {
    let results = group.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result),
        _ => None,
    });
    let by_id: HashMap<&str, _> = results.clone().map(|one| (&*one.call_id, one)).collect();
    let calls = match entries.last() {
        Some(Entry::Assistant(turn)) => turn.calls.as_slice(),
        _ => &[],
    };
    let outputs = calls.iter().filter_map(|call| {
        let result = *by_id.get(call.id)?;
        Some(ToolOutput {
            id: call.id,
            content: something(&result.content),
            is_error: result.is_error,
        })
    });
    let outputs = outputs.collect();
    entries.push(Entry::Results(outputs));
    for result in results.filter(|result| !result.figures.is_empty()) {
        let id = clip(&result.call_id, 80);
        let caption = format!("The figures from the tool call {id}.");
        entries.push(user(&caption, &result.figures, pictures)?);
    }
    Ok(())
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

fn functions<'a>(tools: &'a [Tool]) -> Result<Vec<Function<'a>>, CallError> {
    if tools.len() > TOOLS {
        let message = format!("a request has at most {TOOLS} tools");
        return Err(CallError::Invalid(message));
    }
    let mut names = HashSet::new();
    let translate = |tool: &'a Tool| {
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
        super::schema::check_fields(&schema)?;
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(json!({}));
        Ok(Function {
            name: format!("{TOOL_PREFIX}{name}"),
            description: &tool.description,
            schema: Value::Object(schema),
        })
    };
    tools.iter().map(translate).collect()
}
