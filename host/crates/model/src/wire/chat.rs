//! This is OpenAI's Chat Completions, which most other servers speak too.

use serde_json::{Value, json};

use crate::json::{array, fields, is_filled, items, place, remove, text};
use crate::prompt::{AssistantTurn, Entry, Prompt};
use crate::provider_error::ProviderError;
use crate::reply::{FinishReason, RawCall, Reply};

const PLAIN_FIELDS: &[&str] = &["role", "content", "tool_calls", "refusal"];
/// These fields come in pieces. A piece of another field may be the whole of it again.
const STREAMED_TEXTS: &[&str] = &[
    "content",
    "refusal",
    "arguments",
    "reasoning",
    "reasoning_content",
    "text",
    "summary",
    "thinking",
];
/// These fields come whole.
const LABELS: &[&str] = &["role", "id", "type", "format"];

pub fn write(prompt: &Prompt<'_>) -> Value {
    let mut messages = Vec::new();
    for entry in &prompt.entries {
        match entry {
            Entry::System(text) => messages.push(json!({"role": "system", "content": text})),
            Entry::User(text, pictures) if pictures.is_empty() => {
                messages.push(json!({"role": "user", "content": text}));
            }
            Entry::User(text, pictures) => {
                let pictures = pictures.iter().map(|picture| {
                    let url = format!("data:{};base64,{}", picture.media_type, picture.base64);
                    json!({"type": "image_url", "image_url": {"url": url}})
                });
                let text = text.iter().map(|text| json!({"type": "text", "text": text}));
                let content = Value::from_iter(pictures.chain(text));
                messages.push(json!({"role": "user", "content": content}));
            }
            Entry::Assistant(turn) => messages.push(assistant(turn)),
            Entry::Results(outputs) => messages.extend(outputs.iter().map(|output| {
                json!({"role": "tool", "tool_call_id": output.id, "content": output.marked()})
            })),
        }
    }
    let mut body = json!({});
    body["messages"] = messages.into();
    for tool in &prompt.tools {
        let function =
            json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
        array(&mut body["tools"]).push(json!({"type": "function", "function": function}));
    }
    body
}

fn assistant(turn: &AssistantTurn<'_>) -> Value {
    let mut message = turn.original.map_or(json!({}), |one| one.content.clone());
    *place(&mut message, &["role"]) = "assistant".into();
    if turn.original.is_some_and(|original| original.is_whole) {
        return message;
    }
    message["content"] = turn.text.unwrap_or_default().into();
    let earlier = remove(&mut message, "tool_calls").unwrap_or_default();
    for (number, call) in turn.calls.iter().enumerate() {
        let mut written = json!({
            "id": call.id, "type": "function",
            "function": {"name": call.name, "arguments": call.arguments.to_string()},
        });
        // Gemini's compatible API puts its signature here.
        if let Some(extra) = earlier[number].get("extra_content") {
            written["extra_content"] = extra.clone();
        }
        array(&mut message["tool_calls"]).push(written);
    }
    message
}

pub fn assemble(whole: &mut Value, mut event: Value) -> bool {
    let mut choices = remove(&mut event, "choices").unwrap_or_default();
    overlay(whole, event);
    let choice = array(place(whole, &["choices"]));
    if choice.is_empty() {
        choice.push(json!({"index": 0, "message": {"role": "assistant", "content": null}}));
    }
    if let Some(mut piece) = choices.get_mut(0).map(Value::take) {
        let delta = remove(&mut piece, "delta").unwrap_or_default();
        merge(place(&mut choice[0], &["message"]), "", delta);
        overlay(&mut choice[0], piece);
    }
    is_filled(&choice[0]["finish_reason"])
}

fn overlay(whole: &mut Value, piece: Value) {
    if let Value::Object(fields) = piece {
        for (key, value) in fields.into_iter().filter(|(_, value)| is_filled(value)) {
            *place(whole, &[&key]) = value;
        }
    }
}

/// Adds a piece to the field `key`, whether or not Proctor has heard of that field.
fn merge(whole: &mut Value, key: &str, piece: Value) {
    match (&mut *whole, piece) {
        (_, Value::Null) => {}
        (Value::Null, empty) if empty == json!([]) || empty == json!({}) => *whole = empty,
        (_, Value::Object(fields)) => {
            for (key, value) in fields {
                merge(place(whole, &[&key]), &key, value);
            }
        }
        (Value::String(so_far), Value::String(more)) => {
            let is_repeated = *so_far == more || (LABELS.contains(&key) && !so_far.is_empty());
            if STREAMED_TEXTS.contains(&key) || !is_repeated {
                so_far.push_str(&more);
            }
        }
        // Mistral sends its reasoning as a list of parts, and then its text as strings.
        (Value::Array(_), Value::String(more)) if more.is_empty() => {}
        (Value::Array(parts), Value::String(more)) => {
            merge_item(parts, key, json!({"type": "text", "text": more}));
        }
        (_, Value::Array(more)) => {
            for item in more {
                merge_item(array(whole), key, item);
            }
        }
        (_, piece) => *whole = piece,
    }
}

fn merge_item(items: &mut Vec<Value>, key: &str, piece: Value) {
    let agrees = |item: &Value, label: &str| {
        !is_filled(&piece[label]) || !is_filled(&item[label]) || item[label] == piece[label]
    };
    let is_continued =
        |item: &Value| item.is_object() && agrees(item, "index") && agrees(item, "type");
    let is_named = is_filled(&piece["function"]["name"]);
    let found = match key {
        // Some servers number no call, or all of them 0, and some give each piece a new id.
        "tool_calls" if is_named && piece["index"].is_null() && !is_filled(&piece["id"]) => None,
        "tool_calls" => {
            (items.iter()).rposition(|item| is_continued(item) && (!is_named || agrees(item, "id")))
        }
        _ if !STREAMED_TEXTS
            .iter()
            .chain(&["signature"])
            .any(|key| piece.get(key).is_some()) =>
        {
            None
        }
        _ => items.len().checked_sub(1).filter(|&last| {
            let item = &items[last];
            is_continued(item) && agrees(item, "id") && !is_filled(&item["signature"])
        }),
    };
    match found {
        Some(place) => merge(&mut items[place], "", piece),
        None => items.push(piece),
    }
}

pub fn finish(whole: &mut Value) {
    *place(whole, &["object"]) = "chat.completion".into();
    if let Some(Value::Array(calls)) = whole.pointer_mut("/choices/0/message/tool_calls") {
        for call in calls {
            remove(call, "index");
        }
    }
}

pub fn read(body: &Value) -> Result<Reply, ProviderError> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let calls = items(&message["tool_calls"]).map(|call| {
        let function = &call["function"];
        RawCall::new(&call["id"], &function["name"], &function["arguments"])
    });
    let is_hidden =
        |(key, value): (&String, _)| !PLAIN_FIELDS.contains(&&**key) && is_filled(value);
    let shown = ["reasoning_content", "reasoning"].map(|key| text(&message[key]));
    let parts = items(&message["content"]).map(|part| text(&part["text"]));
    let mut reply = Reply {
        text: parts.chain([text(&message["content"])]).collect(),
        calls: calls.collect(),
        reasoning: shown
            .into_iter()
            .max_by_key(|one| one.len())
            .unwrap_or_default()
            .into(),
        has_hidden_parts: fields(message).any(is_hidden)
            || message["content"].is_array()
            || items(&message["tool_calls"]).any(|call| is_filled(&call["extra_content"])),
        content: message.clone(),
        ..Reply::default()
    };
    // OpenRouter's own reason is coarser than its upstream's.
    let native = reply.set_finish_reason(text(&choice["native_finish_reason"]));
    let is_plain = matches!(
        reply.finish_reason,
        FinishReason::End | FinishReason::ToolCalls
    );
    if native.is_err() || is_plain {
        reply.set_finish_reason(text(&choice["finish_reason"]))?;
    }
    if is_filled(&message["refusal"]) {
        reply.text.push_str(text(&message["refusal"]));
        reply.refuse("refusal");
    }
    Ok(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assembled(deltas: Value) -> Value {
        let mut whole = Value::Null;
        for delta in items(&deltas) {
            assemble(&mut whole, json!({"choices": [{"delta": delta}]}));
        }
        finish(&mut whole);
        whole["choices"][0]["message"].take()
    }

    #[test]
    fn calls_are_told_apart_however_a_server_numbers_them() {
        let call = |id: &str, arguments: &str| json!({"id": id, "function": {"name": "f", "arguments": arguments}});
        let rest = json!({"function": {"arguments": "}"}});
        for indices in [json!([0, 0, 1]), json!([0, 0, 0]), json!([])] {
            let pieces = [call("a", "{"), rest.clone(), call("b", "{}")];
            let deltas = pieces.into_iter().enumerate().map(|(n, mut piece)| {
                piece["index"] = indices[n].clone();
                json!({"tool_calls": [piece]})
            });
            let calls = assembled(deltas.collect())["tool_calls"].take();
            assert_eq!(calls, json!([call("a", "{}"), call("b", "{}")]));
        }
    }

    #[test]
    fn fields_that_are_unknown_or_empty_survive_a_stream() {
        let detail = |text: &str| json!({"type": "reasoning.text", "index": 0, "text": text});
        let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "x"});
        let message = assembled(json!([
            {"role": "assistant", "reasoning_content": "", "channel": "c", "content": "a"},
            {"role": "assistant", "channel": "c", "content": "a", "reasoning_details": [detail("b")]},
            {"reasoning_details": [detail("c"), sealed, sealed]},
        ]));
        let expected = json!({
            "role": "assistant", "content": "aa", "reasoning_content": "", "channel": "c",
            "reasoning_details": [detail("bc"), sealed, sealed],
        });
        assert_eq!(message, expected);
    }
}
