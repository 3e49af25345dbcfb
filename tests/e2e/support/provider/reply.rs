//! A scripted reply or fault, and how each provider would put it.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Request, Wire};

/// The counts that a reply reports. No token is in two classes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    /// Gemini has no such class.
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    kind: Kind,
    text: String,
    /// Names and arguments.
    calls: Vec<(String, String)>,
    thought: Option<String>,
    tokens: Option<Tokens>,
    delay: Duration,
    headers: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    Answer,
    Refusal,
    ContextFull,
    Error(u16),
    Raw(u16),
    Broken,
}

impl Reply {
    /// Like every answer, it reports 100 tokens of input and 20 of output.
    pub fn text(text: &str) -> Self {
        let tokens = Tokens {
            input: 100,
            output: 20,
            ..Tokens::default()
        };
        Self {
            text: text.to_owned(),
            ..Self::default()
        }
        .tokens(tokens)
    }

    /// Calls a tool by the name that the agent gave it.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::text("").and_call(tool, arguments)
    }

    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.to_owned(), arguments.to_string()));
        self
    }

    /// Arguments that are not JSON. Anthropic cannot send those, and sends `{}`. Gemini sends no call.
    pub fn malformed_call(tool: &str, arguments: &str) -> Self {
        Self {
            calls: vec![(tool.to_owned(), arguments.to_owned())],
            ..Self::text("")
        }
    }

    pub fn refusal() -> Self {
        Self::of(Kind::Refusal, "I cannot help with that.")
    }

    pub fn context_full() -> Self {
        Self::of(Kind::ContextFull, "")
    }

    /// An error in the provider's envelope. It asks for a retry at once, so that tests are quick.
    pub fn error(status: u16, message: &str) -> Self {
        Self::of(Kind::Error(status), message).header("retry-after-ms", "1")
    }

    pub fn rate_limited(retry_after_seconds: u64) -> Self {
        Self::of(Kind::Error(429), "Rate limit reached.")
            .header("retry-after", &retry_after_seconds.to_string())
    }

    /// Exactly this body, as a broken proxy might send.
    pub fn raw(status: u16, body: &str) -> Self {
        Self::of(Kind::Raw(status), body)
    }

    /// Takes the request, and then cuts the connection.
    pub fn broken() -> Self {
        Self::of(Kind::Broken, "")
    }

    fn of(kind: Kind, text: &str) -> Self {
        Self {
            kind,
            ..Self::text(text)
        }
    }

    /// Adds text before the calls.
    pub fn saying(mut self, text: &str) -> Self {
        self.text = text.to_owned();
        self
    }

    /// Adds reasoning. Where the format signs it, the signature is `signed:THOUGHT`.
    pub fn thinking(mut self, thought: &str) -> Self {
        self.thought = Some(thought.to_owned());
        self
    }

    pub fn tokens(mut self, tokens: Tokens) -> Self {
        self.tokens = Some(tokens);
        self
    }

    pub fn without_usage(mut self) -> Self {
        self.tokens = None;
        self
    }

    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub(super) async fn send(mut self, request: &Request, number: usize) -> Response {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        for (name, _) in &mut self.calls {
            let prefixed = format!("fn_{name}");
            if request.tools().contains(&prefixed.as_str()) {
                *name = prefixed;
            }
        }
        let wire = request.wire;
        let mut response = match self.kind {
            Kind::Raw(code) => (status(code), self.text).into_response(),
            Kind::Broken => {
                let cut: std::io::Result<String> = Err(std::io::Error::other("cut"));
                Body::from_stream(futures::stream::iter([cut])).into_response()
            }
            Kind::Error(code) => error(wire, code, &self.text),
            Kind::ContextFull => error(wire, 400, context_message(wire)),
            Kind::Answer | Kind::Refusal => Json(match wire {
                Wire::OpenAi => self.openai(number),
                Wire::OpenAiResponses => self.responses(number),
                Wire::Anthropic => self.anthropic(number),
                Wire::Gemini => self.gemini(),
            })
            .into_response(),
        };
        for (name, value) in self.headers {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        response
    }

    /// Each call's id, name and arguments.
    fn numbered_calls(&self, number: usize) -> impl Iterator<Item = (String, &str, &str)> {
        let calls = self.calls.iter().enumerate();
        calls.map(move |(i, (name, text))| (format!("c{number}x{i}"), &**name, &**text))
    }

    fn signature(&self) -> Option<String> {
        Some(format!("signed:{}", self.thought.as_ref()?))
    }

    fn openai(&self, number: usize) -> Value {
        let calls = self.numbered_calls(number).map(|(id, name, arguments)| {
            json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
        });
        let mut message = json!({"role": "assistant", "content": null, "refusal": null});
        match self.kind {
            Kind::Refusal => message["refusal"] = json!(self.text),
            _ if self.text.is_empty() => {}
            _ => message["content"] = json!(self.text),
        }
        if let Some(thought) = &self.thought {
            message["reasoning_content"] = json!(thought);
        }
        let mut finish = "stop";
        if !self.calls.is_empty() {
            message["tool_calls"] = calls.collect();
            finish = "tool_calls";
        }
        json!({
            "id": format!("chatcmpl-{number}"), "object": "chat.completion", "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": self.tokens.map(|tokens| openai_usage(tokens, "prompt", "completion")),
        })
    }

    fn responses(&self, number: usize) -> Value {
        let mut output = Vec::new();
        if let Some(signature) = self.signature() {
            let summary = json!([{"type": "summary_text", "text": self.thought}]);
            output.push(
                json!({"type": "reasoning", "summary": summary, "encrypted_content": signature}),
            );
        }
        if !self.text.is_empty() {
            let part = match self.kind {
                Kind::Refusal => json!({"type": "refusal", "refusal": self.text}),
                _ => json!({"type": "output_text", "text": self.text}),
            };
            output.push(json!({"type": "message", "role": "assistant", "content": [part]}));
        }
        output.extend(self.numbered_calls(number).map(|(id, name, arguments)| {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
        }));
        json!({
            "id": format!("resp_{number}"), "object": "response", "model": "scripted",
            "status": "completed", "error": null, "output": output,
            "usage": self.tokens.map(|tokens| openai_usage(tokens, "input", "output")),
        })
    }

    fn anthropic(&self, number: usize) -> Value {
        let mut content = Vec::new();
        if let Some(signature) = self.signature() {
            content.push(
                json!({"type": "thinking", "thinking": self.thought, "signature": signature}),
            );
        }
        if !self.text.is_empty() && self.kind != Kind::Refusal {
            content.push(json!({"type": "text", "text": self.text}));
        }
        content.extend(self.numbered_calls(number).map(|(id, name, arguments)| {
            let input = serde_json::from_str(arguments).unwrap_or(json!({}));
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        }));
        let stop = match self.kind {
            Kind::Refusal => "refusal",
            _ if self.calls.is_empty() => "end_turn",
            _ => "tool_use",
        };
        let usage = self.tokens.map(|tokens| {
            json!({
                "input_tokens": tokens.input,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": tokens.cache_write,
                "output_tokens": tokens.output + tokens.reasoning,
                "output_tokens_details": {"thinking_tokens": tokens.reasoning},
            })
        });
        json!({
            "id": format!("msg_{number}"), "type": "message", "role": "assistant",
            "model": "scripted", "content": content, "stop_reason": stop, "usage": usage,
        })
    }

    fn gemini(&self) -> Value {
        let usage = self.tokens.map(|tokens| {
            json!({
                "promptTokenCount": tokens.input + tokens.cached,
                "cachedContentTokenCount": tokens.cached,
                "candidatesTokenCount": tokens.output,
                "thoughtsTokenCount": tokens.reasoning,
            })
        });
        if self.kind == Kind::Refusal {
            return json!({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage});
        }
        let mut parts = Vec::new();
        if !self.text.is_empty() {
            parts.push(json!({"text": self.text}));
        }
        for (name, arguments) in &self.calls {
            let Ok(arguments) = serde_json::from_str::<Value>(arguments) else {
                let content = (!parts.is_empty()).then(|| json!({"role": "model", "parts": parts}));
                let candidate =
                    json!({"content": content, "finishReason": "MALFORMED_FUNCTION_CALL"});
                return json!({"candidates": [candidate], "usageMetadata": usage});
            };
            parts.push(json!({"functionCall": {"name": name, "args": arguments}}));
        }
        if let Some((first, signature)) = parts.first_mut().zip(self.signature()) {
            first["thoughtSignature"] = json!(signature);
            parts.insert(0, json!({"text": self.thought, "thought": true}));
        }
        let content = json!({"role": "model", "parts": parts});
        json!({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage})
    }
}

fn openai_usage(tokens: Tokens, input: &str, output: &str) -> Value {
    let prompt = tokens.input + tokens.cached + tokens.cache_write;
    json!({
        format!("{input}_tokens"): prompt,
        format!("{input}_tokens_details"):
            {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.cache_write},
        format!("{output}_tokens"): tokens.output + tokens.reasoning,
        format!("{output}_tokens_details"): {"reasoning_tokens": tokens.reasoning},
        "total_tokens": prompt + tokens.output + tokens.reasoning,
    })
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap()
}

fn error(wire: Wire, code: u16, message: &str) -> Response {
    let body = match wire {
        Wire::Anthropic => {
            json!({"type": "error", "error": {"type": "api_error", "message": message}})
        }
        Wire::Gemini => json!({"error": {"code": code, "message": message}}),
        _ => json!({"error": {"message": message, "param": null, "code": null}}),
    };
    (status(code), Json(body)).into_response()
}

fn context_message(wire: Wire) -> &'static str {
    match wire {
        Wire::OpenAi => "This model's maximum context length is 128000 tokens.",
        Wire::OpenAiResponses => "Your input exceeds the context window of this model.",
        Wire::Anthropic => "prompt is too long: 210000 tokens > 200000 maximum",
        Wire::Gemini => {
            "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576)."
        }
    }
}
