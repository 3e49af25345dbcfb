//! An agent's `response_schema`, put as a provider's constrained decoding wants it.
//!
//! No reference is followed, since that has no end in a cycle, and takes hours in a schema that is
//! built for it.

use proctor_core::failure::CallError;
use serde_json::{Map, Value};

use super::api::Api;

/// Their keys are names, not keywords.
const NAMED_SCHEMAS: &[&str] = &[
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];
const DATA: &[&str] = &["const", "enum", "default", "examples"];
/// OpenAI refuses these beside a `$ref`.
const ANNOTATIONS: &[&str] = &["title", "description", "default", "nullable"];

/// Some servers fetch a schema that another refers to, which would be a way to the web.
pub fn check_references(schema: &Value) -> Result<(), CallError> {
    match schema {
        Value::Array(parts) => parts.iter().try_for_each(check_references),
        Value::Object(fields) => check_fields(fields),
        _ => Ok(()),
    }
}

pub fn check_fields(schema: &Map<String, Value>) -> Result<(), CallError> {
    let targets = ["$ref", "$dynamicRef", "$recursiveRef"].map(|key| schema.get(key)?.as_str());
    if targets
        .iter()
        .flatten()
        .any(|target| !target.starts_with('#'))
    {
        let message = "a schema may refer only to its own parts, with a `$ref` that starts with #";
        return Err(CallError::Invalid(message.into()));
    }
    schema.values().try_for_each(check_references)
}

pub fn adapt(schema: &mut Map<String, Value>, api: Api) {
    if api == Api::Gemini {
        return;
    }
    // Neither OpenAI nor Anthropic has `oneOf`.
    if let Some(branches) = schema.shift_remove("oneOf") {
        schema.entry("anyOf").or_insert(branches);
    }
    for (keyword, value) in schema.iter_mut() {
        match value {
            _ if DATA.contains(&keyword.as_str()) => {}
            Value::Object(named) if NAMED_SCHEMAS.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|part| adapt_part(part, api));
            }
            part => adapt_part(part, api),
        }
    }
    let is_object = schema.get("type").is_some_and(|kind| kind == "object");
    if is_object || schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    if !api.is_openai() {
        return;
    }
    if let Some(Value::Object(properties)) = schema.get("properties") {
        let names = properties.keys().cloned().collect();
        schema.insert("required".into(), names);
    }
    if schema.contains_key("$ref") {
        schema.retain(|keyword, _| !ANNOTATIONS.contains(&keyword.as_str()));
    }
}

fn adapt_part(part: &mut Value, api: Api) {
    match part {
        Value::Object(schema) => adapt(schema, api),
        Value::Array(parts) => parts.iter_mut().for_each(|part| adapt_part(part, api)),
        _ => {}
    }
}
