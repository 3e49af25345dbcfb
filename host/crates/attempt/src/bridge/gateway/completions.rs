//! OpenAI's Chat Completions API.

use proctor_core::failure::CallError;
use proctor_model::FinishReason;
use serde_json::{Value, json};

use super::answered::{Answered, event_stream, with};
use super::asked::{Asked, items};

pub fn read(body: &Value) -> Result<Asked, CallError> {
    let mut asked = Asked::default();
    for message in items(&body["messages"]) {
        if message["role"] == "tool" {
            asked.result(&message["tool_call_id"], &message["content"], false)?;
            continue;
        }
        asked.say(&message["role"], &message["content"])?;
        for call in items(&message["tool_calls"]) {
            let function = &call["function"];
            asked.call(&call["id"], &function["name"], &function["arguments"]);
        }
    }
    for tool in items(&body["tools"]) {
        asked.offer(&tool["type"], &tool["function"], "parameters");
    }
    asked.choose_tool(&body["tool_choice"]);
    for setting in [
        "max_tokens",
        "temperature",
        "top_p",
        "seed",
        "stop",
        "reasoning_effort",
    ] {
        asked.set(setting, &body[setting]);
    }
    asked.set("max_tokens", &body["max_completion_tokens"]);
    let schema = &body["response_format"]["json_schema"]["schema"];
    asked.set("response_schema", schema);
    Ok(asked)
}

pub fn whole(answered: &Answered<'_>) -> Value {
    let turn = &answered.turn;
    let text = Some(&turn.text).filter(|text| !text.is_empty() || turn.tool_calls.is_empty());
    let mut message = json!({"role": "assistant", "content": text});
    if !turn.tool_calls.is_empty() {
        let calls = turn.tool_calls.iter().map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            json!({"id": call.id, "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    let finish = match answered.details.stop {
        FinishReason::ToolCalls => "tool_calls",
        FinishReason::Length => "length",
        FinishReason::Refusal => "content_filter",
        FinishReason::End | FinishReason::MalformedToolCall => "stop",
    };
    json!({
        "id": answered.id("chatcmpl-"),
        "object": "chat.completion",
        "created": chrono::Utc::now().timestamp(),
        "model": answered.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish, "logprobs": null}],
        "usage": answered.openai_usage("prompt", "completion"),
    })
}

pub fn stream(whole: &Value, request: &Value) -> String {
    let choice = &whole["choices"][0];
    let mut delta = choice["message"].clone();
    if let Some(Value::Array(calls)) = delta.get_mut("tool_calls") {
        for (index, call) in calls.iter_mut().enumerate() {
            call["index"] = index.into();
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
    if request["stream_options"]["include_usage"] == true {
        chunks.push(chunk(json!([]), &whole["usage"]));
    }
    event_stream(chunks) + "data: [DONE]\n\n"
}
