//! This is Anthropic's Messages API.

use serde_json::{Value, json};

use crate::json::{array, items, place, remove, text};
use crate::prompt::{AssistantTurn, Entry, Prompt, ToolOutput};
use crate::provider_error::ProviderError;
use crate::reply::{RawCall, Reply};

/// A tool's input gathers under this key until its stream ends.
const PARTIAL_INPUT: &str = "partial_json";

pub fn write(prompt: &Prompt<'_>, cache: bool) -> Value {
    let (instructions, entries) = prompt.instructions();
    let mut messages = Vec::from_iter(entries.iter().map(message));
    let mut system = Vec::from_iter(instructions.into_iter().map(text_block));
    if cache {
        // Marks the instructions, and the ends of this prompt and the last, so that each call
        // reads what the last wrote.
        mark(system.last_mut());
        let turn = messages.iter().rposition(|one| one["role"] == "assistant");
        for end in turn.into_iter().chain([messages.len()]) {
            if let Some(message) = messages[..end]
                .last_mut()
                .filter(|one| one["role"] == "user")
            {
                mark(array(&mut message["content"]).last_mut());
            }
        }
    }
    let mut body = json!({});
    if !system.is_empty() {
        body["system"] = system.into();
    }
    body["messages"] = messages.into();
    for tool in &prompt.tools {
        let (name, description) = (&tool.name, tool.description);
        let tool = json!({"name": name, "description": description, "input_schema": tool.schema});
        array(&mut body["tools"]).push(tool);
    }
    body
}

fn mark(block: Option<&mut Value>) {
    if let Some(block) = block {
        block["cache_control"] = json!({"type": "ephemeral"});
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn message(entry: &Entry<'_>) -> Value {
    let (role, content) = match entry {
        // At the top, it would change the prompt that is cached and signed.
        Entry::System(text) => ("user", vec![text_block(text)]),
        Entry::User(text, pictures) => {
            let pictures = pictures.iter().map(|picture| {
                let (media_type, data) = (picture.media_type, &*picture.base64);
                let source = json!({"type": "base64", "media_type": media_type, "data": data});
                json!({"type": "image", "source": source})
            });
            (
                "user",
                pictures.chain(text.as_deref().map(text_block)).collect(),
            )
        }
        Entry::Assistant(turn) => ("assistant", assistant(turn)),
        Entry::Results(outputs) => ("user", outputs.iter().map(result).collect()),
    };
    json!({"role": role, "content": content})
}

fn result(output: &ToolOutput<'_>) -> Value {
    let mut block =
        json!({"type": "tool_result", "tool_use_id": output.id, "content": output.content});
    if output.is_error {
        block["is_error"] = true.into();
    }
    block
}

fn assistant(turn: &AssistantTurn<'_>) -> Vec<Value> {
    let original = turn.original.iter().flat_map(|one| items(one.content));
    let mut blocks = Vec::from_iter(original.cloned());
    if turn.original.is_some_and(|original| original.is_whole) {
        // Claude may write a blank text block, but the API takes none back.
        blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
        return blocks;
    }
    blocks.retain(|block| text(&block["type"]).ends_with("thinking"));
    blocks.extend(turn.text.map(text_block));
    blocks.extend(turn.calls.iter().map(|call| {
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments})
    }));
    blocks
}

pub fn assemble(whole: &mut Value, mut event: Value) -> bool {
    let kind = text(&event["type"]).to_owned();
    let mut take = |key: &str| remove(&mut event, key).unwrap_or_default();
    match kind.as_str() {
        "message_start" => *whole = take("message"),
        "content_block_start" => array(place(whole, &["content"])).push(take("content_block")),
        "content_block_delta" => {
            let blocks = array(place(whole, &["content"]));
            let last = blocks.len().saturating_sub(1);
            let index = take("index")
                .as_u64()
                .map_or(last, |index| last.min(index as usize));
            if let Some(block) = blocks.get_mut(index) {
                extend(block, take("delta"));
            }
        }
        "message_delta" => {
            for (key, value) in fields(take("delta")) {
                *place(whole, &[&key]) = value;
            }
            for (key, count) in fields(take("usage")).filter(|(_, n)| !n.is_null() && *n != 0) {
                *place(whole, &["usage", &key]) = count;
            }
            for (key, value) in fields(event).filter(|(key, _)| key != "type") {
                *place(whole, &[&key]) = value;
            }
        }
        _ => {}
    }
    kind == "message_stop" || whole["stop_reason"].is_string()
}

fn fields(object: Value) -> impl Iterator<Item = (String, Value)> {
    match object {
        Value::Object(fields) => fields.into_iter(),
        _ => serde_json::Map::new().into_iter(),
    }
}

/// A delta's fields are named after those of the block that they add to.
fn extend(block: &mut Value, delta: Value) {
    for (key, more) in fields(delta).filter(|(key, _)| key != "type") {
        if key == "citation" {
            array(place(block, &["citations"])).push(more);
            continue;
        }
        match (place(block, &[&key]), more) {
            (Value::String(so_far), Value::String(more)) => so_far.push_str(&more),
            (field, more) => *field = more,
        }
    }
}

/// An input that was cut short stays as it began, which is an empty object.
pub fn finish(whole: &mut Value) {
    for block in array(place(whole, &["content"])) {
        let partial = remove(block, PARTIAL_INPUT).unwrap_or_default();
        if let Ok(input) = serde_json::from_str(text(&partial)) {
            block["input"] = input;
        }
    }
}

pub fn read(body: &Value) -> Result<Reply, ProviderError> {
    let mut reply = Reply {
        content: body["content"].clone(),
        ..Reply::default()
    };
    for block in items(&body["content"]) {
        match text(&block["type"]) {
            "text" => reply.text.push_str(text(&block["text"])),
            "tool_use" => {
                let call = RawCall::new(&block["id"], &block["name"], &block["input"]);
                reply.calls.push(call);
            }
            _ => {
                reply.reasoning.push_str(text(&block["thinking"]));
                reply.has_hidden_parts = true;
            }
        }
    }
    reply.set_finish_reason(text(&body["stop_reason"]))?;
    let category = body["stop_details"]["category"].as_str();
    if let Some(category) = category.filter(|_| reply.refusal.is_some()) {
        reply.refuse(category);
    }
    Ok(reply)
}
