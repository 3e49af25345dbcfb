//! OpenAI's Responses API, without stored responses.

use proctor_core::failure::CallError;
use proctor_model::FinishReason;
use serde_json::{Value, json};

use super::answered::{Answered, event_stream, with};
use super::asked::{Asked, items, unsupported};
use super::responses_tools::{offer_all, read_call, write_call};

pub fn read(body: &Value) -> Result<Asked, CallError> {
    if !body["previous_response_id"].is_null() || !body["conversation"].is_null() {
        let message = "the gateway stores no responses; send the whole conversation as `input`";
        return Err(CallError::Invalid(message.into()));
    }
    let mut asked = Asked::default();
    if body["instructions"].is_string() {
        asked.say(&"system".into(), &body["instructions"])?;
    }
    if body["input"].is_string() {
        asked.say(&"user".into(), &body["input"])?;
    }
    for item in items(&body["input"]) {
        match item["type"].as_str().unwrap_or("message") {
            "message" => asked.say(&item["role"], &item["content"])?,
            "function_call" | "custom_tool_call" => read_call(&mut asked, item),
            "function_call_output" | "custom_tool_call_output" => {
                asked.result(&item["call_id"], &item["output"], false)?;
            }
            "reasoning" | "additional_tools" => {}
            other => return Err(unsupported("input", other)),
        }
    }
    offer_all(&mut asked, body);
    asked.choose_tool(&body["tool_choice"]);
    asked.set("max_tokens", &body["max_output_tokens"]);
    asked.set("temperature", &body["temperature"]);
    asked.set("top_p", &body["top_p"]);
    asked.set("reasoning_effort", &body["reasoning"]["effort"]);
    asked.set("response_schema", &body["text"]["format"]["schema"]);
    Ok(asked)
}

pub fn whole(answered: &Answered<'_>, request: &Value) -> Value {
    let turn = &answered.turn;
    let mut output = Vec::new();
    if !turn.text.is_empty() {
        output.push(json!({
            "type": "message", "id": answered.id("msg_"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": turn.text, "annotations": []}],
        }));
    }
    output.extend(turn.tool_calls.iter().map(|call| write_call(call, request)));
    let cut_by = match answered.details.stop {
        FinishReason::Length => Some("max_output_tokens"),
        FinishReason::Refusal => Some("content_filter"),
        _ => None,
    };
    json!({
        "id": answered.id("resp_"),
        "object": "response",
        "created_at": chrono::Utc::now().timestamp(),
        "model": answered.model,
        "status": if cut_by.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": cut_by.map(|reason| json!({"reason": reason})),
        "error": null,
        "output": output,
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": answered.openai_usage("input", "output"),
    })
}

pub fn stream(whole: &Value) -> String {
    let mut events = Vec::new();
    let mut send = |name: &str, about: &Value, fields: Value| {
        let head = json!({"type": format!("response.{name}"), "sequence_number": events.len()});
        events.push(with(&with(&head, about.clone()), fields));
    };
    let begun = json!({"status": "in_progress", "output": [], "usage": null});
    send(
        "created",
        &json!({}),
        json!({"response": with(whole, begun)}),
    );
    for (index, item) in items(&whole["output"]).enumerate() {
        let place = json!({"output_index": index, "item_id": item["id"]});
        if let Some(part) = item["content"].get(0) {
            let empty = with(item, json!({"content": [], "status": "in_progress"}));
            send("output_item.added", &place, json!({"item": empty}));
            let (place, text) = (with(&place, json!({"content_index": 0})), &part["text"]);
            let empty = with(part, json!({"text": ""}));
            send("content_part.added", &place, json!({"part": empty}));
            send(
                "output_text.delta",
                &place,
                json!({"delta": text, "logprobs": []}),
            );
            send(
                "output_text.done",
                &place,
                json!({"text": text, "logprobs": []}),
            );
            send("content_part.done", &place, json!({"part": part}));
        } else {
            let kind = item["type"].as_str().unwrap_or_default();
            let field = if kind == "custom_tool_call" {
                "input"
            } else {
                "arguments"
            };
            let empty = with(item, json!({field: "", "status": "in_progress"}));
            send("output_item.added", &place, json!({"item": empty}));
            let delta = json!({"delta": item[field]});
            send(&format!("{kind}_{field}.delta"), &place, delta);
            let done = json!({"name": item["name"], field: item[field]});
            send(&format!("{kind}_{field}.done"), &place, done);
        }
        send("output_item.done", &place, json!({"item": item}));
    }
    let status = whole["status"].as_str().unwrap_or_default();
    send(status, &json!({}), json!({"response": whole}));
    event_stream(events)
}
