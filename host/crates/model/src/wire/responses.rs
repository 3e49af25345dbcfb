//! This is OpenAI's Responses API, used with nothing stored at the provider.

use serde_json::{Value, json};

use crate::json::{array, is_filled, items, place, remove, text};
use crate::prompt::{AssistantTurn, Entry, Prompt};
use crate::provider_error::ProviderError;
use crate::reply::{RawCall, Reply};

pub fn write(prompt: &Prompt<'_>) -> Value {
    let mut input = Vec::new();
    for entry in &prompt.entries {
        match entry {
            Entry::System(text) => input.push(json!({"role": "system", "content": text})),
            Entry::User(text, pictures) => {
                let pictures = pictures.iter().map(|picture| {
                    let url = format!("data:{};base64,{}", picture.media_type, picture.base64);
                    json!({"type": "input_image", "image_url": url, "detail": "auto"})
                });
                let text = text.iter();
                let text = text.map(|text| json!({"type": "input_text", "text": text}));
                let content = Value::from_iter(pictures.chain(text));
                input.push(json!({"role": "user", "content": content}));
            }
            Entry::Assistant(turn) => input.extend(assistant(turn)),
            Entry::Results(outputs) => input.extend(outputs.iter().map(|output| {
                json!({"type": "function_call_output", "call_id": output.id, "output": output.marked()})
            })),
        }
    }
    let mut body = json!({});
    body["input"] = input.into();
    for tool in &prompt.tools {
        // Unless it is told otherwise, Responses makes every optional argument required.
        array(&mut body["tools"]).push(json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.schema, "strict": false,
        }));
    }
    body
}

fn assistant(turn: &AssistantTurn<'_>) -> Vec<Value> {
    let original = turn.original.map_or(&Value::Null, |one| one.content);
    let mut output = Vec::from_iter(items(original).cloned());
    if turn.original.is_some_and(|original| original.is_whole) {
        return output;
    }
    output.retain(|item| item["type"] == "reasoning");
    for item in &mut output {
        // With its id, an item is refused unless the one that followed it follows it again.
        remove(item, "id");
    }
    if let Some(text) = turn.text {
        let mut message = json!({"role": "assistant", "content": text});
        if let Some(phase) = items(original).filter_map(|item| item.get("phase")).last() {
            message["phase"] = phase.clone();
        }
        output.push(message);
    }
    output.extend(turn.calls.iter().map(|call| {
        let arguments = call.arguments.to_string();
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    }));
    output
}

/// The last event holds the whole response, though some servers leave its output out.
pub fn assemble(whole: &mut Value, mut event: Value) -> bool {
    match text(&event["type"]) {
        "response.output_item.done" => {
            array(place(whole, &["output"])).push(event["item"].take());
            false
        }
        "response.completed" | "response.incomplete" | "response.failed" => {
            let items = place(whole, &["output"]).take();
            *whole = event["response"].take();
            if !is_filled(&whole["output"]) && items.is_array() {
                *place(whole, &["output"]) = items;
            }
            true
        }
        _ => false,
    }
}

pub fn read(body: &Value) -> Result<Reply, ProviderError> {
    let mut reply = Reply {
        content: body["output"].clone(),
        ..Reply::default()
    };
    let mut is_refused = false;
    for item in items(&body["output"]) {
        match text(&item["type"]) {
            "message" => {
                for part in items(&item["content"]) {
                    is_refused |= is_filled(&part["refusal"]);
                    reply
                        .text
                        .extend([text(&part["text"]), text(&part["refusal"])]);
                }
            }
            "function_call" | "custom_tool_call" => {
                let arguments = item.get("arguments").unwrap_or(&item["input"]);
                let call = RawCall::new(&item["call_id"], &item["name"], arguments);
                reply.calls.push(call);
            }
            _ => {
                let parts = items(&item["summary"]).chain(items(&item["content"]));
                reply
                    .reasoning
                    .extend(parts.map(|part| text(&part["text"])));
                reply.has_hidden_parts = true;
            }
        }
    }
    let reason = body["incomplete_details"]["reason"].as_str();
    reply.set_finish_reason(reason.unwrap_or(text(&body["status"])))?;
    if is_refused {
        reply.refuse("refusal");
    }
    Ok(reply)
}
