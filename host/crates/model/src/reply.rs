//! A provider's reply, read the same way whatever its format.

use genai::chat::{ChatResponse, ContentPart, StopReason, ToolCall};
use proctor_core::transcript::chat::Usage;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::Api;
use super::provider_error::{Kind, ProviderError};

/// Why the model stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FinishReason {
    End,
    ToolCalls,
    Length,
    Refusal,
    /// The model tried to call a tool, and the provider withheld what it wrote.
    MalformedToolCall,
}

pub struct Reply {
    pub text: String,
    /// Arguments that are not JSON are a string.
    pub calls: Vec<ToolCall>,
    /// Reasoning as the provider wants it back.
    pub thoughts: Vec<ContentPart>,
    /// Reasoning for a reader.
    pub reasoning: Option<String>,
    pub finish_reason: FinishReason,
    pub counts: Counts,
}

impl Reply {
    /// `parsed` is None where genai gave up on the body, which may still be a reply that was paid for.
    pub fn read(
        api: Api,
        body: &Value,
        parsed: Option<ChatResponse>,
    ) -> Result<Self, ProviderError> {
        if !body["error"].is_null() {
            return Err(ProviderError::of_body(body));
        }
        let is_blocked = body["promptFeedback"]["blockReason"].is_string();
        let content = match api {
            Api::OpenAiChat => "/choices/0",
            Api::OpenAiResponses => "/output",
            Api::Anthropic => "/content",
            Api::Gemini if is_blocked => "/promptFeedback",
            Api::Gemini if body["candidates"].is_null() => "/usageMetadata",
            Api::Gemini => "/candidates",
        };
        let Some(content) = body.pointer(content) else {
            return Err(ProviderError::new(
                Kind::Transient,
                "the reply has no content",
            ));
        };
        let (parts, reasoning, stop) = match parsed {
            Some(parsed) => (
                parsed.content.into_parts(),
                parsed.reasoning_content,
                parsed.stop_reason,
            ),
            None => salvage(content),
        };
        let mut reply = Self {
            text: String::new(),
            calls: Vec::new(),
            thoughts: Vec::new(),
            reasoning: reasoning.filter(|reasoning| !reasoning.is_empty()),
            finish_reason: FinishReason::End,
            counts: Counts::read(api, body),
        };
        for part in parts {
            match part {
                ContentPart::Text(text) => reply.text.push_str(&text),
                ContentPart::ToolCall(call) => reply.calls.push(call),
                ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
                thought => reply.thoughts.push(thought),
            }
        }
        if api == Api::OpenAiChat {
            let reasoning = reply.reasoning.clone().map(ContentPart::ReasoningContent);
            reply.thoughts.extend(reasoning);
        }
        let refusal = refusal(content);
        reply.text.extend(refusal);
        let is_filtered = body["incomplete_details"]["reason"] == "content_filter";
        reply.finish_reason = match stop {
            _ if refusal.is_some() || is_blocked || is_filtered => FinishReason::Refusal,
            Some(StopReason::ContentFilter(_)) => FinishReason::Refusal,
            Some(StopReason::MaxTokens(_)) => FinishReason::Length,
            _ if body["status"] == "incomplete" => FinishReason::Length,
            _ if !reply.calls.is_empty() => FinishReason::ToolCalls,
            Some(stop) if stop.raw() == "MALFORMED_FUNCTION_CALL" => {
                FinishReason::MalformedToolCall
            }
            _ => FinishReason::End,
        };
        Ok(reply)
    }

    /// All that the model wrote.
    pub fn bytes(&self) -> usize {
        let calls: usize = self.calls.iter().map(ToolCall::size).sum();
        self.text.len() + calls + self.reasoning.as_ref().map_or(0, String::len)
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// OpenAI puts a refusal beside the text, where genai does not look.
fn refusal(content: &Value) -> Option<&str> {
    let parts = items(content).flat_map(|item| items(&item["content"]));
    let mut places = parts.chain([&content["message"]]);
    places.find_map(|place| place["refusal"].as_str().filter(|text| !text.is_empty()))
}

/// Reads OpenAI's formats, the two in which a tool's arguments are text that may not parse.
fn salvage(content: &Value) -> (Vec<ContentPart>, Option<String>, Option<StopReason>) {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let message = &content["message"];
    let mut parts = Vec::from_iter(text(&message["content"]).map(ContentPart::Text));
    let details = items(&message["reasoning_details"]).cloned();
    parts.extend(details.map(|detail| ContentPart::from_custom(detail, None)));
    for item in items(content).chain(items(&message["tool_calls"])) {
        parts.extend(text(&item["encrypted_content"]).map(ContentPart::ThoughtSignature));
        let texts = items(&item["content"]).filter(|part| part["type"] == "output_text");
        parts.extend(texts.filter_map(|part| text(&part["text"]).map(ContentPart::Text)));
        let function = item.get("function").unwrap_or(item);
        if let Some(fn_name) = text(&function["name"]) {
            let call_id = text(&item["call_id"]).or_else(|| text(&item["id"]));
            parts.push(ContentPart::ToolCall(ToolCall {
                call_id: call_id.unwrap_or_default(),
                fn_name,
                fn_arguments: function["arguments"].clone(),
                thought_signatures: None,
            }));
        }
    }
    let reasoning = text(&message["reasoning_content"]).or_else(|| text(&message["reasoning"]));
    let stop = text(&content["finish_reason"]).map(StopReason::from);
    (parts, reasoning, stop)
}

/// Token counts as reported. The totals include the classes that follow them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub prompt: Option<u64>,
    cached: u64,
    cache_write: u64,
    pub completion: Option<u64>,
    reasoning: u64,
}

impl Counts {
    fn read(api: Api, body: &Value) -> Self {
        let usage = body.get("usageMetadata").unwrap_or(&body["usage"]);
        let count = |place: &str| usage.pointer(place).and_then(Value::as_u64).unwrap_or(0);
        let sum = |places: &[&str]| {
            places
                .iter()
                .map(|at| count(at))
                .fold(0, u64::saturating_add)
        };
        let openai = |input: &str, output: &str| {
            let prompt = count(&format!("/{input}_tokens"));
            // Some compatible servers leave reasoning out of the completion, but not out of the total.
            let rest = count("/total_tokens").saturating_sub(prompt);
            [
                prompt,
                count(&format!("/{input}_tokens_details/cached_tokens")),
                count(&format!("/{input}_tokens_details/cache_write_tokens")),
                count(&format!("/{output}_tokens")).max(rest),
                count(&format!("/{output}_tokens_details/reasoning_tokens")),
            ]
        };
        let [prompt, cached, cache_write, completion, reasoning] = match api {
            Api::OpenAiChat => openai("prompt", "completion"),
            Api::OpenAiResponses => openai("input", "output"),
            Api::Anthropic => {
                let (read, write) = ("/cache_read_input_tokens", "/cache_creation_input_tokens");
                [
                    sum(&["/input_tokens", read, write]),
                    count(read),
                    count(write),
                    count("/output_tokens"),
                    count("/output_tokens_details/thinking_tokens"),
                ]
            }
            Api::Gemini => [
                count("/promptTokenCount"),
                count("/cachedContentTokenCount"),
                0,
                sum(&["/candidatesTokenCount", "/thoughtsTokenCount"]),
                count("/thoughtsTokenCount"),
            ],
        };
        // No prompt is empty, so a server that says 0 has not counted.
        Self {
            prompt: Some(prompt).filter(|&tokens| tokens > 0),
            cached,
            cache_write,
            completion: Some(completion).filter(|&tokens| tokens > 0),
            reasoning,
        }
    }

    /// Splits the totals into classes. An estimate stands in for a total that is missing.
    pub fn usage(self, likely_prompt: u64, likely_completion: u64) -> Usage {
        let prompt = self.prompt.unwrap_or(likely_prompt);
        let completion = self.completion.unwrap_or(likely_completion);
        let cached = self.cached.min(prompt);
        let cache_write = self.cache_write.min(prompt - cached);
        let reasoning = self.reasoning.min(completion);
        Usage {
            input: prompt - cached - cache_write,
            cached,
            cache_write,
            output: completion - reasoning,
            reasoning,
            estimated: self.prompt.is_none() || (self.completion.is_none() && completion > 0),
        }
    }
}
