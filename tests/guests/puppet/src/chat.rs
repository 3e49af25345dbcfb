//! The steps that call the model.

use proctor_sdk::model::{self, Message, Prompt, Reply, Request, Tool, ToolCall, ToolResult};
use proctor_sdk::{Error, Result, Value, files};

use crate::{Puppet, READ_BYTES, list, text};

impl Puppet {
    pub(crate) fn chat(&mut self, request: &Value) -> Result {
        let request = self.request(request)?;
        let outcome = model::chat(&request);
        self.remember(request, outcome);
        Ok(())
    }

    pub(crate) fn batch(&mut self, requests: &[Value]) -> Result {
        let requests = requests.iter().map(|request| self.request(request));
        let requests = requests.collect::<Result<Vec<_>>>()?;
        let outcomes = model::chat_batch(&requests);
        for (request, outcome) in requests.into_iter().zip(outcomes) {
            self.remember(request, outcome);
        }
        Ok(())
    }

    fn remember(&mut self, request: Request, outcome: Result<Reply, Error>) {
        if let Ok(reply) = outcome {
            self.history = request.messages;
            self.history.push(reply.into());
        }
    }

    fn request(&self, request: &Value) -> Result<Request> {
        let mut messages = Vec::new();
        for message in list(&request["messages"]) {
            messages.extend(self.messages(message)?);
        }
        let tools = list(&request["tools"]).iter().map(|tool| Tool {
            name: text(&tool["name"]),
            description: text(&tool["description"]),
            parameters: json_or(&tool["parameters"], r#"{"type":"object","properties":{}}"#),
        });
        Ok(Request {
            messages,
            tools: tools.collect(),
            settings: json_or(&request["settings"], "{}"),
        })
    }

    fn last_reply(&self) -> Result<&Reply> {
        match self.history.last() {
            Some(Message::Assistant(reply)) => Ok(reply),
            _ => Err("the model has not replied yet".into()),
        }
    }

    fn messages(&self, message: &Value) -> Result<Vec<Message>> {
        let figures = self.pick_figures(&message["figures"])?;
        Ok(if message == "history" {
            self.history.clone()
        } else if message == "last" {
            vec![self.last_reply()?.clone().into()]
        } else if let Some(system) = message.get("system") {
            vec![Message::system(text(system))]
        } else if let Some(user) = message.get("user") {
            vec![Message::User(Prompt {
                text: text(user),
                figures,
            })]
        } else if let Some(assistant) = message.get("assistant") {
            let calls = list(&message["tool_calls"]).iter().map(|call| ToolCall {
                id: text(&call["id"]),
                name: text(&call["name"]),
                arguments: json_or(&call["arguments"], "{}"),
            });
            vec![Message::Assistant(Reply {
                text: text(assistant),
                tool_calls: calls.collect(),
                id: message.get("id").map(text),
                details: "{}".into(),
            })]
        } else if let Some(content) = message.get("tool") {
            let ids = match message.get("call_id") {
                Some(id) => vec![text(id)],
                None => self
                    .last_reply()?
                    .tool_calls
                    .iter()
                    .map(|call| call.id.clone())
                    .collect(),
            };
            let result = |call_id| ToolResult {
                call_id,
                content: text(content),
                figures: figures.clone(),
                is_error: message["is_error"] == true,
            };
            ids.into_iter().map(result).map(Message::Tool).collect()
        } else {
            return Err(format!("unknown message {message}").into());
        })
    }
}

pub fn converse(turns: u32, path: &str) -> Result<(), Error> {
    let mut request = Request::new([]);
    for turn in 1..=turns {
        let contents = files::read_at(path, 0, READ_BYTES)?;
        let contents = String::from_utf8_lossy(&contents);
        request
            .messages
            .push(Message::user(format!("Turn {turn}: {contents}")));
        let reply = model::chat(&request)?;
        let results: Vec<_> = reply
            .tool_calls
            .iter()
            .map(|call| Message::tool(call, Err("no such tool")))
            .collect();
        request.messages.push(reply.into());
        request.messages.extend(results);
    }
    Ok(())
}

fn json_or(value: &Value, default: &str) -> String {
    match value {
        Value::Null => default.into(),
        Value::String(verbatim) => verbatim.clone(),
        json => json.to_string(),
    }
}
