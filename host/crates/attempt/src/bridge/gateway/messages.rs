//! The gateway reads and writes Anthropic's Messages API.

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::Message;
use proctor_model::{FinishReason, items};
use serde_json::{Map, Value, json};

use super::request::GatewayRequest;
use super::response::{GatewayResponse, event_stream, with};

/// Claude Code opens its instructions with such a line. It differs each time, which defeats the cache.
const BILLING_HEADER: &str = "x-anthropic-billing-header:";

pub const TRANSLATED: &[&str] = &[
    "system",
    "messages",
    "max_tokens",
    "stop_sequences",
    "thinking",
    "output_config",
];

pub fn is_billing_header(text: &Value) -> bool {
    (text.as_str()).is_some_and(|text| text.starts_with(BILLING_HEADER) && !text.contains('\n'))
}

pub fn read(body: &Value) -> Result<GatewayRequest, CallError> {
    let mut parsed = GatewayRequest::default();
    if !body["system"].is_null() {
        parsed.add_message(&"system".into(), &body["system"])?;
    }
    if let Some(Message::System { text }) = parsed.messages.first_mut()
        && text.starts_with(BILLING_HEADER)
    {
        let end = text.find('\n').map_or(text.len(), |newline| newline + 1);
        text.replace_range(..end, "");
    }
    let mut added = Vec::new();
    for message in items(&body["messages"]) {
        let content = &message["content"];
        let blocks = |kind| items(content).filter(move |block| block["type"] == kind);
        for result in blocks("tool_result") {
            let is_error = result["is_error"] == true;
            parsed.add_result(&result["tool_use_id"], &result["content"], is_error)?;
        }
        let results = blocks("tool_result").count();
        if results == 0 || results < items(content).count() {
            parsed.add_message(&message["role"], content)?;
        }
        for addition in blocks("tool_addition") {
            added.extend(addition["tool"].get("definition"));
        }
        for call in blocks("tool_use") {
            parsed.add_call(&call["id"], &call["name"], &call["input"]);
        }
    }
    for tool in items(&body["tools"]).chain(added) {
        parsed.offer(&tool["type"], tool, "input_schema");
    }
    parsed.choose_tool(&body["tool_choice"]);
    for setting in ["max_tokens", "temperature", "top_p"] {
        parsed.set(setting, &body[setting]);
    }
    parsed.set("stop", &body["stop_sequences"]);
    parsed.set("reasoning_effort", &effort(&body["thinking"]).into());
    parsed.set("reasoning_effort", &body["output_config"]["effort"]);
    let schema = &body["output_config"]["format"]["schema"];
    parsed.set("response_schema", schema);
    Ok(parsed)
}

/// This picks the effort whose budget of tokens is the nearest that does not exceed the one asked for.
fn effort(thinking: &Value) -> Option<&'static str> {
    match thinking["budget_tokens"].as_u64() {
        Some(..8000) => Some("low"),
        Some(8000..24_000) => Some("medium"),
        Some(_) => Some("high"),
        None => (thinking["type"] == "adaptive").then_some("high"),
    }
}

pub fn whole(response: &GatewayResponse<'_>) -> Value {
    let (turn, usage) = (&response.turn, response.details.usage);
    let text = Some(&turn.text).filter(|text| !text.is_empty());
    let text = text.map(|text| json!({"type": "text", "text": text}));
    let calls = turn.tool_calls.iter().map(|call| {
        let input = serde_json::from_str::<Map<_, _>>(&call.arguments).map_or_else(
            |_| json!({"malformed_arguments": call.arguments}),
            Value::Object,
        );
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    });
    let stop = match response.details.stop {
        FinishReason::ToolCalls => "tool_use",
        FinishReason::Length => "max_tokens",
        FinishReason::Refusal => "refusal",
        FinishReason::End | FinishReason::MalformedToolCall => "end_turn",
    };
    json!({
        "id": response.id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": response.model,
        "content": Vec::from_iter(text.into_iter().chain(calls)),
        "stop_reason": stop,
        "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output.saturating_add(usage.reasoning),
        },
    })
}

pub fn stream(whole: &Value) -> String {
    let usage = with(&whole["usage"], json!({"output_tokens": 0}));
    let begun = json!({"content": [], "stop_reason": null, "stop_sequence": null, "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": with(whole, begun)})];
    for (index, block) in items(&whole["content"]).enumerate() {
        let (empty, deltas) = in_pieces(block);
        let empty = with(block, empty);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let those_of = |keys: &[&str]| {
        let fields = keys
            .iter()
            .filter_map(|key| Some((key.to_string(), whole.get(key)?.clone())));
        Value::Object(fields.collect())
    };
    let delta = those_of(&["stop_reason", "stop_sequence", "stop_details"]);
    let end = json!({"type": "message_delta", "delta": delta});
    events.push(with(
        &end,
        those_of(&["usage", "context_management", "input_transformations"]),
    ));
    events.push(json!({"type": "message_stop"}));
    event_stream(events)
}

/// This returns the keys that a block begins with empty, and the deltas that fill them.
fn in_pieces(block: &Value) -> (Value, Vec<Value>) {
    match block["type"].as_str().unwrap_or_default() {
        "text" => (
            json!({"text": ""}),
            vec![json!({"type": "text_delta", "text": block["text"]})],
        ),
        "tool_use" => (
            json!({"input": {}}),
            vec![json!({"type": "input_json_delta", "partial_json": block["input"].to_string()})],
        ),
        "thinking" => {
            let [thinking, signature] =
                ["thinking", "signature"].map(|key| block[key].as_str().unwrap_or_default());
            let deltas = vec![
                json!({"type": "thinking_delta", "thinking": thinking}),
                json!({"type": "signature_delta", "signature": signature}),
            ];
            (json!({"thinking": "", "signature": ""}), deltas)
        }
        _ => (json!({}), Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_billing_header_is_no_part_of_the_instructions() {
        let header = "x-anthropic-billing-header: cch=fa690;";
        let blocks = [header, "Be brief."].map(|text| json!({"type": "text", "text": text}));
        for (system, kept) in [
            (json!(blocks), "Be brief."),
            (json!(header), ""),
            (json!("One.\nTwo."), "One.\nTwo."),
        ] {
            let parsed = read(&json!({"system": system})).unwrap();
            assert_eq!(parsed.messages, [Message::System { text: kept.into() }]);
        }
    }
}
