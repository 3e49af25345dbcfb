//! The run's chat model. The host chooses it, holds its key and meters it.

use crate::bindings::host;
pub use crate::bindings::host::model::{
    Message, Prompt, Reply, Request, Tool, ToolCall, ToolResult,
};
use crate::{Error, Value};

pub fn chat(request: &Request) -> Result<Reply, Error> {
    Ok(host::model::chat(request)?)
}

/// Makes the requests at once, and returns the outcome of each, in order.
pub fn chat_batch(requests: &[Request]) -> Vec<Result<Reply, Error>> {
    let outcomes = host::model::chat_batch(requests).into_iter();
    outcomes.map(|outcome| Ok(outcome?)).collect()
}

impl Request {
    /// A request with no tools, and the default settings.
    pub fn new(messages: impl Into<Vec<Message>>) -> Self {
        Self {
            messages: messages.into(),
            tools: Vec::new(),
            settings: "{}".into(),
        }
    }

    pub fn with_tools(self, tools: impl Into<Vec<Tool>>) -> Self {
        Self {
            tools: tools.into(),
            ..self
        }
    }

    /// Such as `json!({"max_tokens": 500, "temperature": 0})`. `"model": NAME` chooses one of the
    /// run's extra models, which the assignment's details list under `extra_models`.
    pub fn with_settings(self, settings: &Value) -> Self {
        Self {
            settings: settings.to_string(),
            ..self
        }
    }
}

impl Message {
    pub fn system(text: impl Into<String>) -> Self {
        Self::System(text.into())
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::User(Prompt {
            text: text.into(),
            figures: Vec::new(),
        })
    }

    /// The answer to a tool call.
    pub fn tool(call: &ToolCall, outcome: Result<String, impl ToString>) -> Self {
        Self::Tool(ToolResult {
            call_id: call.id.clone(),
            is_error: outcome.is_err(),
            content: outcome.unwrap_or_else(|error| error.to_string()),
            figures: Vec::new(),
        })
    }
}

impl From<Reply> for Message {
    fn from(reply: Reply) -> Self {
        Self::Assistant(reply)
    }
}

impl Tool {
    /// `parameters` is a JSON Schema.
    pub fn new(name: &str, description: &str, parameters: &Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters: parameters.to_string(),
        }
    }
}

impl ToolCall {
    /// The arguments as an object, or what to tell the model if they are not one.
    pub fn parse_arguments(&self) -> Result<Value, String> {
        if self.arguments.trim().is_empty() {
            return Ok(Value::Object(Default::default()));
        }
        match self.arguments.parse() {
            Ok(object @ Value::Object(_)) => Ok(object),
            Ok(_) => Err("The arguments must be one JSON object.".into()),
            Err(error) => Err(format!("The arguments are not valid JSON: {error}.")),
        }
    }
}
