//! A provider's reply has one neutral form, whatever its format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counts::Counts;
use super::provider_error::{Kind, ProviderError};

/// Why the model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FinishReason {
    #[default]
    End,
    ToolCalls,
    Length,
    Refusal,
    /// The model tried to call a tool, and the provider withheld what it wrote.
    MalformedToolCall,
}

#[derive(Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<RawCall>,
    /// This is the reasoning for a reader.
    pub reasoning: String,
    pub finish_reason: FinishReason,
    /// This is the provider's category for a refusal.
    pub refusal: Option<String>,
    pub counts: Counts,
    /// This is the turn as the provider wants it back.
    pub content: Value,
    /// The content holds more than the text and the calls, such as signed reasoning.
    pub has_hidden_parts: bool,
    pub body: Value,
}

pub struct RawCall {
    /// This is empty if the provider gave none.
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl RawCall {
    /// Some formats give the arguments as JSON, and others as text that may not parse.
    pub fn new(id: &Value, name: &Value, arguments: &Value) -> Self {
        Self {
            id: id.as_str().unwrap_or_default().to_owned(),
            name: name.as_str().unwrap_or_default().to_owned(),
            arguments: match arguments {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                json => json.to_string(),
            },
        }
    }
}

impl Reply {
    /// Takes a reason for stopping in any provider's words, since routers pass those on.
    pub fn set_finish_reason(&mut self, reason: &str) -> Result<(), ProviderError> {
        let failure = |kind| ProviderError::new(kind, format!("the reply ended with `{reason}`"));
        let lower = reason.to_lowercase();
        self.finish_reason = match lower.as_str() {
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "max_messages"
            | "model_context_window_exceeded"
            | "reasoning_deadline_exceeded"
            | "continuation"
            | "incomplete" => FinishReason::Length,
            "refusal"
            | "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "sensitive"
            | "safety"
            | "recitation"
            | "language"
            | "blocklist"
            | "spii"
            | "prohibited_content"
            | "image_safety"
            | "image_prohibited_content"
            | "image_recitation"
            | "escalation"
            | "pup_limited_disabled"
            | "model_armor" => {
                self.refuse(&lower);
                return Ok(());
            }
            "malformed_function_call"
            | "unexpected_tool_call"
            | "too_many_tool_calls"
            | "schema_enforcement_failed"
                if self.calls.is_empty() =>
            {
                FinishReason::MalformedToolCall
            }
            "missing_thought_signature" => return Err(failure(Kind::Rejected)),
            "error"
            | "network_error"
            | "insufficient_system_resource"
            | "abort"
            | "failed"
            | "cancelled"
            | "malformed_response" => return Err(failure(Kind::Transient)),
            _ if self.calls.is_empty() => FinishReason::End,
            _ => FinishReason::ToolCalls,
        };
        Ok(())
    }

    pub fn refuse(&mut self, category: &str) {
        self.finish_reason = FinishReason::Refusal;
        self.refusal = Some(category.to_lowercase());
    }

    /// Counts all that the model wrote.
    pub fn bytes(&self) -> usize {
        let calls = self.calls.iter();
        let calls = calls.map(|call| call.name.len() + call.arguments.len());
        self.text.len() + self.reasoning.len() + calls.sum::<usize>()
    }

    /// A model that ran wrote something, was counted, or has a reason for its silence.
    pub fn never_ran(&self) -> bool {
        self.bytes() == 0
            && self.counts.completion.is_none()
            && self.finish_reason == FinishReason::End
    }
}
