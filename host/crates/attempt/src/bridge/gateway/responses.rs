//! The gateway reads and writes OpenAI's Responses API, without stored responses.

use proctor_core::failure::CallError;
use proctor_model::{FinishReason, items};
use serde_json::{Value, json};

use super::request::GatewayRequest;
use super::response::{GatewayResponse, event_stream, with};
use super::responses_tools::{offer_all, read_call, write_call};

pub const TRANSLATED: &[&str] = &[
    "instructions",
    "input",
    "max_output_tokens",
    "reasoning",
    "text",
    "store",
    "include",
];

pub fn read(body: &Value) -> Result<GatewayRequest, CallError> {
    let mut parsed = GatewayRequest::default();
    if body["instructions"].is_string() {
        parsed.add_message(&"system".into(), &body["instructions"])?;
    }
    if body["input"].is_string() {
        parsed.add_message(&"user".into(), &body["input"])?;
    }
    for item in items(&body["input"]) {
        match item["type"].as_str().unwrap_or("message") {
            "message" => parsed.add_message(&item["role"], &item["content"])?,
            "function_call" | "custom_tool_call" => read_call(&mut parsed, item),
            "function_call_output" | "custom_tool_call_output" => {
                parsed.add_result(&item["call_id"], &item["output"], false)?;
            }
            // One of Codex's agents has written to another.
            "agent_message" => parsed.add_message(&"user".into(), &item["content"])?,
            _ => {}
        }
    }
    offer_all(&mut parsed, body);
    parsed.choose_tool(&body["tool_choice"]);
    parsed.set("max_tokens", &body["max_output_tokens"]);
    parsed.set("temperature", &body["temperature"]);
    parsed.set("top_p", &body["top_p"]);
    parsed.set("reasoning_effort", &body["reasoning"]["effort"]);
    parsed.set_format(&body["text"]["format"]);
    Ok(parsed)
}

pub fn whole(response: &GatewayResponse<'_>, request: &Value) -> Value {
    let turn = &response.turn;
    let mut output = Vec::new();
    if !turn.text.is_empty() {
        output.push(json!({
            "type": "message", "id": response.id("msg_"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": turn.text, "annotations": []}],
        }));
    }
    output.extend(turn.tool_calls.iter().map(|call| write_call(call, request)));
    let cut_by = match response.details.stop {
        FinishReason::Length => Some("max_output_tokens"),
        FinishReason::Refusal => Some("content_filter"),
        _ => None,
    };
    json!({
        "id": response.id("resp_"),
        "object": "response",
        "created_at": chrono::Utc::now().timestamp(),
        "model": response.model,
        "status": if cut_by.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": cut_by.map(|reason| json!({"reason": reason})),
        "error": null,
        "output": output,
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": response.openai_usage("input", "output"),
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
        let kind = item["type"].as_str().unwrap_or_default();
        let field = match kind {
            "message" => "content",
            "function_call" => "arguments",
            "custom_tool_call" => "input",
            _ => "",
        };
        let empty = match field {
            "" => json!({}),
            "content" => json!({"content": [], "status": "in_progress"}),
            _ => json!({field: "", "status": "in_progress"}),
        };
        send(
            "output_item.added",
            &place,
            json!({"item": with(item, empty)}),
        );
        if field == "content" {
            for (index, part) in items(&item["content"]).enumerate() {
                let place = with(&place, json!({"content_index": index}));
                let (name, key) = match part["type"] == "refusal" {
                    true => ("refusal", "refusal"),
                    false => ("output_text", "text"),
                };
                send(
                    "content_part.added",
                    &place,
                    json!({"part": with(part, json!({key: ""}))}),
                );
                send(
                    &format!("{name}.delta"),
                    &place,
                    json!({"delta": part[key], "logprobs": []}),
                );
                send(
                    &format!("{name}.done"),
                    &place,
                    json!({key: part[key], "logprobs": []}),
                );
                send("content_part.done", &place, json!({"part": part}));
            }
        } else if !field.is_empty() {
            let delta = json!({"delta": item[field]});
            send(&format!("{kind}_{field}.delta"), &place, delta);
            let done = json!({"name": item["name"], field: item[field]});
            send(&format!("{kind}_{field}.done"), &place, done);
        }
        send("output_item.done", &place, json!({"item": item}));
    }
    let status = match whole["status"] == "incomplete" {
        true => "incomplete",
        false => "completed",
    };
    send(status, &json!({}), json!({"response": whole}));
    event_stream(events)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proctor_core::transcript::chat::{Message, ToolCall};

    fn request(more_input: &[Value]) -> Value {
        let space = |name: &str, member: Value| json!({"type": "namespace", "name": name, "tools": [member]});
        let exec = json!({"type": "custom", "name": "exec", "format": {"definition": "start: X"}});
        let tools = [
            space("functions", exec),
            space("files", json!({"type": "function", "name": "read"})),
            json!({"type": "web_search"}),
        ];
        let mut input = vec![json!({"type": "additional_tools", "tools": tools})];
        input.extend_from_slice(more_input);
        json!({"tools": [{"type": "function", "name": "read"}], "input": input})
    }

    #[test]
    fn every_tool_that_the_program_runs_is_offered_as_a_function() {
        let parsed = read(&request(&[])).unwrap();
        let names = Vec::from_iter(parsed.tools.iter().map(|tool| tool.name.as_str()));
        assert_eq!(names, ["read", "exec", "files__read"]);
        assert!(parsed.tools[1].parameters.contains("start: X"));
        assert_eq!(parsed.left_out, ["tools of type web_search"]);
    }

    #[test]
    fn a_call_goes_out_as_its_tool_was_declared_and_comes_back_unchanged() {
        for (name, form, field, text) in [
            (
                "read",
                json!(["function_call", null, "read"]),
                "arguments",
                r#"{"input":"ls"}"#,
            ),
            (
                "files__read",
                json!(["function_call", "files", "read"]),
                "arguments",
                r#"{"input":"ls"}"#,
            ),
            (
                "exec",
                json!(["custom_tool_call", "functions", "exec"]),
                "input",
                "ls",
            ),
        ] {
            let call = ToolCall {
                id: "a".into(),
                name: name.into(),
                arguments: r#"{"input":"ls"}"#.into(),
            };
            let item = write_call(&call, &request(&[]));
            assert_eq!(json!([item["type"], item["namespace"], item["name"]]), form);
            assert_eq!(item[field], text);

            let stream = stream(&json!({"status": "completed", "output": [item]}));
            assert!(stream.contains(&format!("_call_{field}.done")), "{stream}");

            let kind = format!("{}_output", form[0].as_str().unwrap());
            let output = json!({"type": kind, "call_id": "a", "output": "Done."});
            let parsed = read(&request(&[item, output])).unwrap();
            let [Message::Assistant(turn), Message::Tool(result)] = &parsed.messages[..] else {
                panic!("{:?}", parsed.messages);
            };
            assert_eq!(turn.tool_calls, [call]);
            assert_eq!(result.content, "Done.");
        }
    }
}
