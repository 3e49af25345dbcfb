//! Each wire format has its own place for each of a request's settings.

use serde_json::{Value, json};

use super::api::Api;
use super::json::place;
use super::prompt::TOOL_PREFIX;
use super::settings::{Settings, ToolChoice, ToolMode};

/// Writes the settings that `sends` allows, except for the length and the effort.
pub fn write_settings(
    body: &mut Value,
    api: Api,
    settings: &Settings,
    sends: impl Fn(&str) -> bool,
) {
    let stop = settings.stop.as_ref().map(|stop| json!(stop.sequences()));
    for (name, value) in [
        ("temperature", settings.temperature.map(Value::from)),
        ("top_p", settings.top_p.map(Value::from)),
        ("seed", settings.seed.map(Value::from)),
        ("stop", stop),
    ] {
        let path: &[&str] = match (api, name) {
            (Api::Anthropic | Api::OpenAiResponses, "seed") | (Api::OpenAiResponses, "stop") => {
                continue;
            }
            (Api::Anthropic, "stop") => &["stop_sequences"],
            (Api::Gemini, "stop") => &["generationConfig", "stopSequences"],
            (Api::Gemini, "top_p") => &["generationConfig", "topP"],
            (Api::Gemini, _) => &["generationConfig", name],
            _ => &[name],
        };
        if let Some(value) = value.filter(|_| sends(name)) {
            *place(body, path) = value;
        }
    }
    if let Some(choice) = settings
        .tool_choice
        .as_ref()
        .filter(|_| sends("tool_choice"))
    {
        match api {
            Api::Gemini => {
                body["toolConfig"] = json!({"functionCallingConfig": tool_choice(choice, api)})
            }
            _ => body["tool_choice"] = tool_choice(choice, api),
        }
    }
    write_format(body, api, settings);
}

fn tool_choice(choice: &ToolChoice, api: Api) -> Value {
    let (openai, others) = match choice {
        ToolChoice::Mode(ToolMode::Auto) => ("auto", "auto"),
        ToolChoice::Mode(ToolMode::None) => ("none", "none"),
        ToolChoice::Mode(ToolMode::Required) => ("required", "any"),
        ToolChoice::Tool { name } => {
            let name = format!("{TOOL_PREFIX}{name}");
            return match api {
                Api::OpenAiChat => json!({"type": "function", "function": {"name": name}}),
                Api::OpenAiResponses => json!({"type": "function", "name": name}),
                Api::Anthropic => json!({"type": "tool", "name": name}),
                Api::Gemini => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
            };
        }
    };
    match api {
        Api::OpenAiChat | Api::OpenAiResponses => openai.into(),
        Api::Anthropic => json!({"type": others}),
        Api::Gemini => json!({"mode": others.to_uppercase()}),
    }
}

fn write_format(body: &mut Value, api: Api, settings: &Settings) {
    let schema = settings.response_schema.as_ref();
    if schema.is_none() && settings.json != Some(true) {
        return;
    }
    let mut named = json!({"name": "response", "strict": true, "schema": schema});
    let any_object = json!({"type": "json_object"});
    let (path, format): (&[&str], _) = match (api, schema) {
        (Api::OpenAiChat, None) => (&["response_format"], any_object),
        (Api::OpenAiChat, _) => (
            &["response_format"],
            json!({"type": "json_schema", "json_schema": named}),
        ),
        (Api::OpenAiResponses, None) => (&["text", "format"], any_object),
        (Api::OpenAiResponses, _) => {
            named["type"] = "json_schema".into();
            (&["text", "format"], named)
        }
        // Anthropic constrains a reply only by a schema.
        (Api::Anthropic, None) => return,
        (Api::Anthropic, _) => (
            &["output_config", "format"],
            json!({"type": "json_schema", "schema": schema}),
        ),
        (Api::Gemini, _) => {
            if schema.is_some() {
                *place(body, &["generationConfig", "responseJsonSchema"]) = json!(schema);
            }
            (
                &["generationConfig", "responseMimeType"],
                "application/json".into(),
            )
        }
    };
    *place(body, path) = format;
}
