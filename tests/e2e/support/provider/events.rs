//! A whole reply is taken apart into the server-sent events that its provider would stream.

use serde_json::{Value, json};

use super::request::items;
use super::{Request, Wire};

pub(super) struct Stream {
    pub opening: Vec<String>,
    /// The first of these events makes the reply whole.
    pub closing: Vec<String>,
}

pub(super) fn stream(request: &Request, whole: &Value) -> Stream {
    let wire = request.wire;
    let (opening, closing) = match wire {
        Wire::OpenAi => chat(
            whole,
            request.body["stream_options"]["include_usage"] == true,
        ),
        Wire::OpenAiResponses => responses(whole),
        Wire::Anthropic => anthropic(whole),
        Wire::Gemini => gemini(whole),
    };
    let count = opening.len();
    let all = opening.into_iter().chain(closing).enumerate();
    let mut opening = Vec::from_iter(all.map(|(number, mut event)| {
        if wire == Wire::OpenAiResponses {
            event["sequence_number"] = number.into();
        }
        frame(wire, &event)
    }));
    let mut closing = opening.split_off(count);
    closing.extend((wire == Wire::OpenAi).then(|| "data: [DONE]\n\n".to_owned()));
    Stream { opening, closing }
}

pub(super) fn overload(wire: Wire) -> String {
    let message = "Overloaded.";
    let event = match wire {
        Wire::OpenAi => json!({"error": {"message": message, "type": "server_error"}}),
        Wire::OpenAiResponses => {
            json!({"type": "error", "code": "server_error", "message": message, "sequence_number": 0})
        }
        Wire::Anthropic => {
            json!({"type": "error", "error": {"type": "overloaded_error", "message": message}})
        }
        Wire::Gemini => {
            json!({"error": {"code": 503, "message": message, "status": "UNAVAILABLE"}})
        }
    };
    frame(wire, &event)
}

fn frame(wire: Wire, event: &Value) -> String {
    match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None if wire == Wire::Gemini => format!("data: {event}\r\n\r\n"),
        None => format!("data: {event}\n\n"),
    }
}

/// Splits a text into three pieces or so.
fn pieces(text: &Value) -> Vec<String> {
    let characters = Vec::from_iter(text.as_str().unwrap_or_default().chars());
    let chunks = characters.chunks(characters.len().div_ceil(3).max(1));
    chunks.map(String::from_iter).collect()
}

/// Returns a copy of an object, with these fields set in it.
fn with(object: &Value, fields: Value) -> Value {
    let mut object = object.as_object().cloned().unwrap_or_default();
    object.extend(fields.as_object().unwrap().clone());
    object.into()
}

fn without(object: &Value, keys: &[&str]) -> Value {
    let mut object = object.as_object().cloned().unwrap_or_default();
    object.retain(|key, _| !keys.contains(&key.as_str()));
    object.into()
}

type Events = (Vec<Value>, Vec<Value>);

fn chat(whole: &Value, includes_usage: bool) -> Events {
    let choice = &whole["choices"][0];
    let message = &choice["message"];
    let mut deltas = vec![without(message, &["tool_calls"])];
    for key in ["reasoning_content", "reasoning", "content", "refusal"] {
        if message[key].is_string() {
            deltas[0][key] = "".into();
            deltas.extend(
                pieces(&message[key])
                    .iter()
                    .map(|piece| json!({key: piece})),
            );
        }
    }
    for (index, call) in items(&message["tool_calls"]).enumerate() {
        let function = with(&call["function"], json!({"arguments": ""}));
        let first = with(call, json!({"index": index, "function": function}));
        let rest = pieces(&call["function"]["arguments"]).into_iter();
        let rest = rest.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        let parts = [first].into_iter().chain(rest);
        deltas.extend(parts.map(|part| json!({"tool_calls": [part]})));
    }
    let chunk = |choices: Value, usage: &Value| {
        let fields = json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage});
        with(whole, fields)
    };
    let of_delta = |delta: &Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": null}]);
        chunk(choices, &Value::Null)
    };
    let last = with(&without(choice, &["message"]), json!({"delta": {}}));
    let mut closing = vec![chunk(json!([last]), &Value::Null)];
    if includes_usage && whole["usage"].is_object() {
        closing.push(chunk(json!([]), &whole["usage"]));
    }
    (deltas.iter().map(of_delta).collect(), closing)
}

fn responses(whole: &Value) -> Events {
    let begun = with(
        whole,
        json!({"status": "in_progress", "output": [], "usage": null}),
    );
    let mut opening = vec![json!({"type": "response.created", "response": begun})];
    for (index, item) in items(&whole["output"]).enumerate() {
        let (empty, inner) = response_item(item);
        let event = |stage: &str, item: &Value| json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item});
        let place = json!({"output_index": index, "item_id": item["id"]});
        opening.push(event("added", &with(item, empty)));
        opening.extend(inner.iter().map(|one| with(one, place.clone())));
        opening.push(event("done", item));
    }
    let last = format!("response.{}", whole["status"].as_str().unwrap());
    (opening, vec![json!({"type": last, "response": whole})])
}

/// Returns the fields of an item that are empty when it is added, and the events that fill them.
fn response_item(item: &Value) -> (Value, Vec<Value>) {
    let (list, group, index_key) = match item["type"].as_str() {
        Some("message") => ("content", "content_part", "content_index"),
        Some("reasoning") => ("summary", "reasoning_summary_part", "summary_index"),
        _ => {
            let events = response_text("function_call_arguments", "arguments", item);
            return (json!({"arguments": ""}), events);
        }
    };
    let mut events = Vec::new();
    for (index, part) in items(&item[list]).enumerate() {
        let (name, key) = match part["type"].as_str() {
            Some("refusal") => ("refusal", "refusal"),
            Some("summary_text") => ("reasoning_summary_text", "text"),
            _ => ("output_text", "text"),
        };
        let edge = |stage, part| json!({"type": format!("response.{group}.{stage}"), "part": part});
        let added = edge("added", with(part, json!({key: ""})));
        let all = [added].into_iter().chain(response_text(name, key, part));
        let all = all.chain([edge("done", part.clone())]);
        events.extend(all.map(|event| with(&event, json!({index_key: index}))));
    }
    (json!({list: []}), events)
}

fn response_text(name: &str, key: &str, holder: &Value) -> Vec<Value> {
    let deltas = pieces(&holder[key]).into_iter();
    let deltas =
        deltas.map(|piece| json!({"type": format!("response.{name}.delta"), "delta": piece}));
    let done = json!({"type": format!("response.{name}.done"), key: holder[key]});
    let events = deltas.chain([done]).map(|event| match name {
        "output_text" => with(&event, json!({"logprobs": []})),
        _ => event,
    });
    events.collect()
}

fn anthropic(whole: &Value) -> Events {
    let mut begun = with(whole, json!({"content": [], "stop_reason": null}));
    if whole["usage"].is_object() {
        let first = whole["usage"]["output_tokens"].as_u64().min(Some(1));
        let input = without(&whole["usage"], &["output_tokens_details"]);
        begun["usage"] = with(&input, json!({"output_tokens": first}));
    }
    let mut opening = vec![
        json!({"type": "message_start", "message": without(&begun, &["stop_details"])}),
        json!({"type": "ping"}),
    ];
    for (index, block) in items(&whole["content"]).enumerate() {
        let deltas = |kind: &str, key: &str, text: &Value| {
            Vec::from_iter(
                pieces(text)
                    .iter()
                    .map(|piece| json!({"type": kind, key: piece})),
            )
        };
        let (empty, deltas) = match block["type"].as_str() {
            Some("text") => (
                json!({"text": ""}),
                deltas("text_delta", "text", &block["text"]),
            ),
            Some("thinking") => {
                let mut all = deltas("thinking_delta", "thinking", &block["thinking"]);
                all.push(json!({"type": "signature_delta", "signature": block["signature"]}));
                (json!({"thinking": "", "signature": ""}), all)
            }
            Some("tool_use") => {
                let input = block["input"].to_string().into();
                (
                    json!({"input": {}}),
                    deltas("input_json_delta", "partial_json", &input),
                )
            }
            _ => (json!({}), Vec::new()),
        };
        let start = with(block, empty);
        opening
            .push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        let event = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        opening.extend(deltas.into_iter().map(event));
        opening.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = without(whole, &["id", "type", "role", "model", "content", "usage"]);
    let closing = vec![
        json!({"type": "message_delta", "delta": delta, "usage": whole["usage"]}),
        json!({"type": "message_stop"}),
    ];
    (opening, closing)
}

fn gemini(whole: &Value) -> Events {
    let candidate = &whole["candidates"][0];
    if candidate["content"].is_null() {
        return (Vec::new(), vec![whole.clone()]);
    }
    // A part that is signed comes whole.
    let parts = items(&candidate["content"]["parts"]).flat_map(|part| {
        match part["text"].is_string() && part.get("thoughtSignature").is_none() {
            true => Vec::from_iter(
                pieces(&part["text"])
                    .iter()
                    .map(|text| with(part, json!({"text": text}))),
            ),
            false => vec![part.clone()],
        }
    });
    let content = |part: Value| json!({"content": {"role": "model", "parts": [part]}});
    let so_far = ["candidatesTokenCount", "thoughtsTokenCount"];
    let usage = without(&whole["usageMetadata"], &so_far);
    let opening = parts.map(|part| json!({"candidates": [content(part)], "usageMetadata": usage}));
    let last = with(candidate, content(json!({"text": ""})));
    (
        opening.collect(),
        vec![with(whole, json!({"candidates": [last]}))],
    )
}
