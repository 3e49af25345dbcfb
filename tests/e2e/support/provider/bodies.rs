//! Each provider has its own way to put a whole reply, or an error.

use base64::prelude::*;
use serde_json::{Value, json};

use super::Wire;
use super::reply::{Kind, Reply, Tokens};

const CREATED: u64 = 1_700_000_000;

impl Reply {
    pub(super) fn body(&self, wire: Wire, number: usize) -> Value {
        let mut body = match wire {
            Wire::OpenAi => self.openai(number),
            Wire::OpenAiResponses => self.responses(number),
            Wire::Anthropic => self.anthropic(number),
            Wire::Gemini => self.gemini(),
        };
        for (place, value) in &self.edits {
            let (parent, key) = place.rsplit_once('/').unwrap();
            body.pointer_mut(parent).unwrap()[key] = value.clone();
        }
        body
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
            "created": CREATED,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": self.tokens.map(|tokens| openai_usage(tokens, "prompt", "completion")),
        })
    }

    fn responses(&self, number: usize) -> Value {
        let mut output = Vec::new();
        if let Some(signature) = self.signature() {
            let summary = json!([{"type": "summary_text", "text": self.thought}]);
            output.push(json!({
                "id": format!("rs_{number}"), "type": "reasoning", "summary": summary,
                "encrypted_content": signature,
            }));
        }
        if !self.text.is_empty() {
            let part = match self.kind {
                Kind::Refusal => json!({"type": "refusal", "refusal": self.text}),
                _ => json!({"type": "output_text", "text": self.text, "annotations": []}),
            };
            output.push(json!({
                "id": format!("msg_{number}"), "type": "message", "role": "assistant",
                "status": "completed", "content": [part],
            }));
        }
        output.extend(self.numbered_calls(number).map(|(id, name, arguments)| {
            json!({
                "id": format!("fc_{id}"), "type": "function_call", "status": "completed",
                "call_id": id, "name": name, "arguments": arguments,
            })
        }));
        json!({
            "id": format!("resp_{number}"), "object": "response", "model": "scripted",
            "created_at": CREATED, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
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
            first["thoughtSignature"] = json!(BASE64_STANDARD.encode(signature));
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

pub(super) fn error(wire: Wire, code: u16, message: &str) -> Value {
    match wire {
        Wire::Anthropic => {
            json!({"type": "error", "error": {"type": "api_error", "message": message}})
        }
        Wire::Gemini => json!({"error": {"code": code, "message": message}}),
        _ => json!({"error": {"message": message, "param": null, "code": null}}),
    }
}

pub(super) fn context_message(wire: Wire) -> &'static str {
    match wire {
        Wire::OpenAi => "This model's maximum context length is 128000 tokens.",
        Wire::OpenAiResponses => "Your input exceeds the context window of this model.",
        Wire::Anthropic => "prompt is too long: 210000 tokens > 200000 maximum",
        Wire::Gemini => {
            "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576)."
        }
    }
}
