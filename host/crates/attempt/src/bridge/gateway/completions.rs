//! The gateway reads and writes OpenAI's Chat Completions API.

use proctor_core::failure::CallError;
use proctor_model::{FinishReason, items};
use serde_json::{Value, json};

use super::request::GatewayRequest;
use super::response::{GatewayResponse, event_stream, with};

pub const TRANSLATED: &[&str] = &[
    "messages",
    "max_tokens",
    "max_completion_tokens",
    "seed",
    "stop",
    "reasoning_effort",
    "response_format",
];

pub fn read(body: &Value) -> Result<GatewayRequest, CallError> {
    let mut parsed = GatewayRequest::default();
    for message in items(&body["messages"]) {
        if message["role"] == "tool" {
            parsed.add_result(&message["tool_call_id"], &message["content"], false)?;
            continue;
        }
        parsed.add_message(&message["role"], &message["content"])?;
        for call in items(&message["tool_calls"]) {
            let function = &call["function"];
            parsed.add_call(&call["id"], &function["name"], &function["arguments"]);
        }
    }
    for tool in items(&body["tools"]) {
        parsed.offer(&tool["type"], &tool["function"], "parameters");
    }
    parsed.choose_tool(&body["tool_choice"]);
    for setting in [
        "max_tokens",
        "temperature",
        "top_p",
        "seed",
        "stop",
        "reasoning_effort",
    ] {
        parsed.set(setting, &body[setting]);
    }
    parsed.set("max_tokens", &body["max_completion_tokens"]);
    parsed.set_format(&body["response_format"]);
    Ok(parsed)
}

pub fn whole(response: &GatewayResponse<'_>) -> Value {
    let turn = &response.turn;
    let text = Some(&turn.text).filter(|text| !text.is_empty() || turn.tool_calls.is_empty());
    let mut message = json!({"role": "assistant", "content": text});
    if !turn.tool_calls.is_empty() {
        let calls = turn.tool_calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            json!({"id": call.id, "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    let finish = match response.details.stop {
        FinishReason::ToolCalls => "tool_calls",
        FinishReason::Length => "length",
        FinishReason::Refusal => "content_filter",
        FinishReason::End | FinishReason::MalformedToolCall => "stop",
    };
    json!({
        "id": response.id("chatcmpl-"),
        "object": "chat.completion",
        "created": chrono::Utc::now().timestamp(),
        "model": response.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish, "logprobs": null}],
        "usage": response.openai_usage("prompt", "completion"),
    })
}

pub fn stream(whole: &Value, has_usage: bool) -> String {
    let choice = &whole["choices"][0];
    let mut delta = choice["message"].clone();
    if let Some(Value::Array(calls)) = delta.get_mut("tool_calls") {
        for (index, call) in calls.iter_mut().enumerate() {
            *call = with(call, json!({"index": index}));
        }
    }
    let chunk = |choices: Value, usage: &Value| {
        let changes =
            json!({"object": "chat.completion.chunk", "choices": choices, "usage": usage});
        with(whole, changes)
    };
    let step = |delta: Value, finish: &Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
        chunk(choices, &Value::Null)
    };
    let mut chunks = vec![
        step(delta, &Value::Null),
        step(json!({}), &choice["finish_reason"]),
    ];
    if has_usage {
        chunks.push(chunk(json!([]), &whole["usage"]));
    }
    event_stream(chunks) + "data: [DONE]\n\n"
}
