//! The Responses API's custom and namespaced tools, to and from the plain functions that every provider has.

use proctor_core::text::clip;
use proctor_core::transcript::chat::ToolCall;
use proctor_model::limits::TOOL_NAME_BYTES;
use serde_json::{Value, json};

use super::answered::with;
use super::asked::{Asked, items};

/// What a tool outside any namespace is in.
const DEFAULT_NAMESPACE: &str = "functions";

pub fn offer_all(asked: &mut Asked, request: &Value) {
    for (namespace, tool) in declared(request) {
        let name = flat_name(namespace, &tool["name"]);
        if tool["type"] == "custom" {
            asked.offer(&"function".into(), &as_function(&name, tool), "parameters");
        } else {
            let function = with(tool, json!({"name": name}));
            asked.offer(&tool["type"], &function, "parameters");
        }
    }
}

/// Takes a `function_call` or a `custom_tool_call`.
pub fn read_call(asked: &mut Asked, item: &Value) {
    let name = Value::from(flat_name(&item["namespace"], &item["name"]));
    if item["type"] == "custom_tool_call" {
        asked.call(&item["call_id"], &name, &json!({"input": item["input"]}));
    } else {
        asked.call(&item["call_id"], &name, &item["arguments"]);
    }
}

/// The model's call, in the form in which the request declared its tool.
pub fn write_call(call: &ToolCall, request: &Value) -> Value {
    let mut tools = declared(request).into_iter();
    let found = tools.find(|(namespace, tool)| flat_name(namespace, &tool["name"]) == call.name);
    let mut item = json!({"call_id": call.id, "name": call.name, "status": "completed"});
    if let Some((namespace, tool)) = found.filter(|(namespace, _)| namespace.is_string()) {
        item = with(&item, json!({"namespace": namespace, "name": tool["name"]}));
    }
    let rest = if found.is_some_and(|(_, tool)| tool["type"] == "custom") {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let input = arguments["input"].as_str().unwrap_or(&call.arguments);
        json!({"type": "custom_tool_call", "id": format!("ctc_{}", call.id), "input": input})
    } else {
        json!({"type": "function_call", "id": format!("fc_{}", call.id), "arguments": call.arguments})
    };
    with(&item, rest)
}

/// Each tool, after the name of its namespace or null.
fn declared(request: &Value) -> Vec<(&Value, &Value)> {
    static NONE: Value = Value::Null;
    let additions = items(&request["input"]).filter(|item| item["type"] == "additional_tools");
    let mut tools = Vec::new();
    for holder in std::iter::once(request).chain(additions) {
        for tool in items(&holder["tools"]) {
            if tool["type"] == "namespace" {
                tools.extend(items(&tool["tools"]).map(|member| (&tool["name"], member)));
            } else {
                tools.push((&NONE, tool));
            }
        }
    }
    tools
}

fn flat_name(namespace: &Value, name: &Value) -> String {
    let name = name.as_str().unwrap_or_default();
    match namespace.as_str() {
        None | Some("" | DEFAULT_NAMESPACE) => name.to_owned(),
        // Clipped, as each member has a copy.
        Some(namespace) => format!("{}__{name}", clip(namespace, TOOL_NAME_BYTES)),
    }
}

/// A custom tool takes one text, which may have a grammar.
fn as_function(name: &str, tool: &Value) -> Value {
    let about = match tool["format"]["definition"].as_str() {
        Some(grammar) => format!("The tool's whole input, as raw text in this grammar:\n{grammar}"),
        None => "The tool's whole input, as raw text.".to_owned(),
    };
    let input = json!({"type": "string", "description": about});
    let schema = json!({"type": "object", "properties": {"input": input}, "required": ["input"]});
    json!({"name": name, "description": tool["description"], "parameters": schema})
}

#[cfg(test)]
mod tests {
    use super::super::responses;
    use super::*;
    use proctor_core::transcript::chat::Message;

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
        let asked = responses::read(&request(&[])).unwrap();
        let names = Vec::from_iter(asked.tools.iter().map(|tool| tool.name.as_str()));
        assert_eq!(names, ["read", "exec", "files__read"]);
        assert!(asked.tools[1].parameters.contains("start: X"));
        assert_eq!(asked.left_out, ["web_search"]);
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

            let stream = responses::stream(&json!({"status": "completed", "output": [item]}));
            assert!(stream.contains(&format!("_call_{field}.done")), "{stream}");

            let kind = format!("{}_output", form[0].as_str().unwrap());
            let output = json!({"type": kind, "call_id": "a", "output": "Done."});
            let asked = responses::read(&request(&[item, output])).unwrap();
            let [Message::Assistant(turn), Message::Tool(result)] = &asked.messages[..] else {
                panic!("{:?}", asked.messages);
            };
            assert_eq!(turn.tool_calls, [call]);
            assert_eq!(result.content, "Done.");
        }
    }
}
