//! The Responses API's custom and namespaced tools become the plain functions that every provider has.

use proctor_core::text::clip;
use proctor_core::transcript::chat::ToolCall;
use proctor_model::{items, limits::TOOL_NAME_BYTES};
use serde_json::{Value, json};

use super::request::GatewayRequest;
use super::response::with;

/// A tool outside any namespace is in this one.
const DEFAULT_NAMESPACE: &str = "functions";

pub fn offer_all(parsed: &mut GatewayRequest, request: &Value) {
    for (namespace, tool) in declared(request) {
        let name = flat_name(namespace, &tool["name"]);
        if tool["type"] == "custom" {
            parsed.offer(&"function".into(), &as_function(&name, tool), "parameters");
        } else {
            let function = with(tool, json!({"name": name}));
            parsed.offer(&tool["type"], &function, "parameters");
        }
    }
}

/// This takes a `function_call` or a `custom_tool_call`.
pub fn read_call(parsed: &mut GatewayRequest, item: &Value) {
    let name = Value::from(flat_name(&item["namespace"], &item["name"]));
    if item["type"] == "custom_tool_call" {
        parsed.add_call(&item["call_id"], &name, &json!({"input": item["input"]}));
    } else {
        parsed.add_call(&item["call_id"], &name, &item["arguments"]);
    }
}

/// The model's call takes the form in which the request declared its tool.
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

/// Each tool comes after the name of its namespace, or null.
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
        // The namespace is clipped, as each member has a copy.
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
