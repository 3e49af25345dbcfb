//! A request has one form, whichever API the program spoke. The transcript and translations use it.

use proctor_core::failure::CallError;
use proctor_core::text::clip;
use proctor_core::transcript::chat::{ChatRequest, Message, Tool, ToolCall, ToolResult, Turn};
use proctor_model::items;
use serde_json::{Map, Value};

use super::attachments::Attachment;

#[derive(Default)]
pub struct GatewayRequest {
    /// At first, the figures in these are the keys of attachments.
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    settings: Map<String, Value>,
    /// These have no counterpart in another API.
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
            if let Some(attachment) = Attachment::of(part)? {
                whole.figures.push(attachment.key());
                continue;
            }
            let text = match part["type"].as_str().unwrap_or_default() {
                "text" | "input_text" | "output_text" => &part["text"],
                "refusal" => &part["refusal"],
                "document" => &part["source"]["data"],
                "encrypted_content" => &part["encrypted_content"],
                "tool_reference" => &format!("[The tool {} is ready.]", part["tool_name"]).into(),
                // The rest is reasoning, which the host keeps itself, or is for the caller to read.
                _ => continue,
            };
            if !whole.text.is_empty() {
                whole.text.push('\n');
            }
            whole.text.push_str(text.as_str().unwrap_or_default());
        }
        Ok(whole)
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
            other => {
                let message = format!("a message cannot have the role `{}`", clip(other, 40));
                return Err(CallError::Invalid(message));
            }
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

    /// This takes a function. Any other kind of tool is one that only its own provider knows.
    pub fn offer(&mut self, kind: &Value, function: &Value, schema: &str) {
        let schema = function.get(schema).filter(|schema| !schema.is_null());
        match kind.as_str() {
            Some("function") | None => {}
            Some("custom") if schema.is_some() => {}
            Some(other) => return self.left_out.push(format!("tools of type {other}")),
        }
        self.tools.push(Tool {
            name: string(&function["name"]),
            description: string(&function["description"]),
            parameters: schema.map(Value::to_string).unwrap_or_default(),
        });
    }

    /// This takes the format that either of OpenAI's APIs asks for.
    pub fn set_format(&mut self, format: &Value) {
        let named = format.get("json_schema").unwrap_or(format);
        self.set("response_schema", &named["schema"]);
        if format["type"] == "json_object" {
            self.set("json", &true.into());
        }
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

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
