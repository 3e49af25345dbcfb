//! A request has one form, whichever API the program spoke. Only what is named here goes any further.

use proctor_core::failure::CallError;
use proctor_core::text::clip;
use proctor_core::transcript::chat::{ChatRequest, Message, Tool, ToolCall, ToolResult, Turn};
use serde_json::{Map, Value};

#[derive(Default)]
pub struct GatewayRequest {
    /// Until they are loaded, the figures in these are files in base64.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    settings: Map<String, Value>,
    /// The program asked for these kinds of the providers' own tools.
    pub left_out: Vec<String>,
}

/// This holds the text and pictures of one message.
#[derive(Default)]
pub struct Content {
    pub text: String,
    pub figures: Vec<String>,
}

impl Content {
    /// This reads a string or a list of parts. The APIs' names for parts do not clash.
    pub fn read(content: &Value) -> Result<Self, CallError> {
        let mut whole = Self {
            text: string(content),
            figures: Vec::new(),
        };
        for part in items(content) {
            let text = match part["type"].as_str().unwrap_or_default() {
                "text" | "input_text" | "output_text" => &part["text"],
                "refusal" => &part["refusal"],
                "image" | "image_url" | "input_image" => {
                    whole.figures.push(picture(part)?);
                    continue;
                }
                // The host keeps the reasoning itself, and the caller reads the other two.
                "thinking" | "redacted_thinking" | "tool_use" | "tool_result" => continue,
                other => return Err(unsupported("content", other)),
            };
            if !whole.text.is_empty() {
                whole.text.push('\n');
            }
            whole.text.push_str(text.as_str().unwrap_or_default());
        }
        Ok(whole)
    }
}

/// A link would have the provider fetch it, which is a way out of the container.
fn picture(part: &Value) -> Result<String, CallError> {
    let url = part["image_url"]["url"].as_str();
    let inline = url.or(part["image_url"].as_str()).and_then(|url| {
        let (_, base64) = url.strip_prefix("data:")?.split_once(";base64,")?;
        Some(base64)
    });
    match inline.or(part["source"]["data"].as_str()) {
        Some(base64) => Ok(base64.to_owned()),
        None => Err(CallError::Invalid(
            "an image must be sent in base64: the gateway follows no link".into(),
        )),
    }
}

impl GatewayRequest {
    pub fn add_message(&mut self, role: &Value, content: &Value) -> Result<(), CallError> {
        let Content { text, figures } = Content::read(content)?;
        self.messages.push(match role.as_str().unwrap_or_default() {
            "system" | "developer" => Message::System { text },
            "user" => Message::User { text, figures },
            "assistant" => Message::Assistant(Turn {
                text,
                ..Turn::default()
            }),
            other => return Err(unsupported("a message", other)),
        });
        Ok(())
    }

    /// This adds a call to the model's turn.
    pub fn add_call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let call = ToolCall {
            id: string(id),
            name: string(name),
            arguments: match arguments {
                Value::String(text) => text.clone(),
                object => object.to_string(),
            },
        };
        match self.messages.last_mut() {
            Some(Message::Assistant(turn)) => turn.tool_calls.push(call),
            _ => self.messages.push(Message::Assistant(Turn {
                tool_calls: vec![call],
                ..Turn::default()
            })),
        }
    }

    pub fn add_result(
        &mut self,
        id: &Value,
        content: &Value,
        is_error: bool,
    ) -> Result<(), CallError> {
        let Content { text, figures } = Content::read(content)?;
        self.messages.push(Message::Tool(ToolResult {
            call_id: string(id),
            content: text,
            figures,
            is_error,
        }));
        Ok(())
    }

    /// This takes a function that the program runs itself. Any other kind would run at the provider.
    pub fn offer(&mut self, kind: &Value, function: &Value, schema: &str) {
        let schema = function.get(schema).filter(|schema| !schema.is_null());
        match kind.as_str() {
            Some("function") | None => {}
            Some("custom") if schema.is_some() => {}
            Some(other) => return self.left_out.push(clip(other, 40).into()),
        }
        self.tools.push(Tool {
            name: string(&function["name"]),
            description: string(&function["description"]),
            parameters: schema.map(Value::to_string).unwrap_or_default(),
        });
    }

    pub fn set(&mut self, setting: &str, value: &Value) {
        if !value.is_null() {
            self.settings.insert(setting.to_owned(), value.clone());
        }
    }

    /// The tools must be known first. A choice of one that was left out is no choice.
    pub fn choose_tool(&mut self, choice: &Value) {
        let name = &choice.get("function").unwrap_or(choice)["name"];
        let mode = choice.as_str().or(choice["type"].as_str());
        let choice = match mode.unwrap_or_default() {
            _ if self.tools.iter().any(|tool| *name == tool.name) => {
                serde_json::json!({"name": name})
            }
            "none" => "none".into(),
            "required" | "any" => "required".into(),
            _ => Value::Null,
        };
        self.set("tool_choice", &choice);
    }

    pub fn into_request(self) -> ChatRequest {
        ChatRequest {
            messages: self.messages,
            tools: self.tools,
            settings: Value::Object(self.settings).to_string(),
        }
    }
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> + Clone {
    array.as_array().into_iter().flatten()
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn unsupported(what: &str, kind: &str) -> CallError {
    let kind = clip(kind, 40);
    CallError::Invalid(format!(
        "the gateway does not take {what} of the kind `{kind}`"
    ))
}
