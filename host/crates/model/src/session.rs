//! One attempt's calls to the models, one at a time, each within what is left of its budget.

use std::collections::HashSet;
use std::sync::Arc;

use proctor_core::failure::{CallError, Failure};
use proctor_core::transcript::chat::{ChatRequest, Figure, Message, ToolCall, Turn, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::Api;
use super::caller::Caller;
use super::client::ModelClient;
use super::parameters::{Parameters, Quirks};
use super::reasoning::{KeptReasoning, Thoughts};
use super::reply::{FinishReason, Reply};
use super::request::{Pictures, TOOL_PREFIX, Translator};
use super::retry::Exchange;
use super::settings::{Effort, Settings, ToolChoice};
use super::size::{self, Sizer};
use super::{Models, schema};
use crate::limits::{
    LEAST_OUTPUT_TOKENS, OUTPUT_TOKENS, REASONING_OUTPUT_TOKENS, VISION_OUTPUT_TOKENS,
};

/// A reply's `details`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Details {
    pub stop: FinishReason,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// What must be left for a call that goes on from this reply, before anything is added.
    pub reserve_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// Settings that the model rejected, and so did without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
}

struct ModelReply {
    reply: Reply,
    details: Details,
    /// The hash of what was asked.
    prompt: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Chat,
    Vision,
}

pub struct Session {
    models: Arc<Models>,
    /// Sends one conversation to one of OpenAI's caches.
    cache_key: String,
    reasoning: KeptReasoning,
    sizer: Sizer,
    /// By use. They are the attempt's own, so that no agent can change another's settings.
    quirks: [Quirks; 2],
    replies: u64,
}

impl Session {
    pub fn new(models: Arc<Models>) -> Self {
        Self {
            models,
            cache_key: format!("{:016x}", rand::random::<u64>()),
            reasoning: KeptReasoning::default(),
            sizer: Sizer::default(),
            quirks: Default::default(),
            replies: 0,
        }
    }

    pub async fn chat(
        &mut self,
        request: &ChatRequest,
        pictures: &Pictures,
        caller: &dyn Caller,
    ) -> Result<Turn, Failure> {
        let client = self.models.chat.clone().ok_or_else(|| {
            CallError::Denied("this run has no chat model; give it one with --model".into())
        })?;
        let model_reply = self.call(Use::Chat, &client, request, pictures, caller);
        let model_reply = model_reply.await?;
        Ok(self.deliver(model_reply))
    }

    pub async fn ask(
        &mut self,
        question: &str,
        figures: &[Figure],
        pictures: &Pictures,
        caller: &dyn Caller,
    ) -> Result<String, Failure> {
        let request = ChatRequest {
            messages: vec![Message::User {
                text: question.to_owned(),
                figures: figures.to_vec(),
            }],
            ..ChatRequest::default()
        };
        let client = self.models.vision.clone();
        let ModelReply { reply, .. } = self
            .call(Use::Vision, &client, &request, pictures, caller)
            .await?;
        let failure = match reply.finish_reason {
            FinishReason::Refusal => "refused to answer",
            _ if reply.text.trim().is_empty() => "gave no answer",
            _ => return Ok(reply.text),
        };
        Err(CallError::Failed(format!("the vision model {failure}")).into())
    }

    async fn call(
        &mut self,
        purpose: Use,
        client: &ModelClient,
        request: &ChatRequest,
        pictures: &Pictures,
        caller: &dyn Caller,
    ) -> Result<ModelReply, Failure> {
        size::check(request)?;
        let is_chat = purpose == Use::Chat;
        let settings = settings(request, client.api)?.under(&self.models.options);
        let recalled = self.reasoning.recall(request, client.binds_reasoning());
        let translator = Translator {
            api: client.api,
            pictures,
            recalled: &recalled,
            cache: is_chat,
        };
        let translated = translator.request(request)?;
        let tools = translated.tools.as_deref().unwrap_or_default();
        let most_prompt = self.sizer.most_tokens(&recalled, tools, &settings, client);
        let prompt = recalled.last().map_or(0, |last| last.hash);
        let wanted = settings
            .max_tokens
            .unwrap_or(match settings.reasoning_effort {
                Some(effort) if effort != Effort::None => REASONING_OUTPUT_TOKENS,
                _ if is_chat => OUTPUT_TOKENS,
                _ => VISION_OUTPUT_TOKENS,
            });
        let cache_key = is_chat.then_some(self.cache_key.as_str());
        let quirks = &mut self.quirks[purpose as usize];
        let mut parameters =
            Parameters::new(client, settings.clone(), wanted, cache_key, quirks.clone())
                .fixing(&self.models.options);
        let exchange = Exchange {
            client,
            permits: &self.models.permits,
            caller,
            most_prompt,
            likely_prompt: size::likely_prompt_tokens(request).min(most_prompt),
        };
        let (mut reply, spend) = exchange.run(&translated, &mut parameters).await?;
        if let Some(counted) = reply.counts.prompt.filter(|_| is_chat) {
            self.sizer.remember(prompt, settings, counted);
        }
        let price = client.choice.price.as_ref();
        let details = Details {
            stop: reply.finish_reason,
            usage: spend.usage,
            cost_usd: spend.cost_usd,
            reserve_usd: price
                .map(|price| price.most_cost(spend.usage.total(), LEAST_OUTPUT_TOKENS)),
            reasoning: reply.reasoning.take(),
            dropped: parameters.dropped().into_iter().map(Into::into).collect(),
        };
        *quirks = parameters.quirks;
        Ok(ModelReply {
            reply,
            details,
            prompt,
        })
    }

    /// Gives the agent its turn, and keeps the reasoning.
    fn deliver(&mut self, model_reply: ModelReply) -> Turn {
        let ModelReply {
            reply,
            details,
            prompt,
        } = model_reply;
        self.replies += 1;
        let id = format!("reply-{}", self.replies);
        let mut ids = HashSet::new();
        let (mut tool_calls, mut signatures) = (Vec::new(), Vec::new());
        for (place, call) in reply.calls.into_iter().enumerate() {
            // Some servers give no id or the same one twice, and genai then makes up one with a `#`.
            let is_usable = !call.call_id.is_empty() && !call.call_id.contains('#');
            let id = match is_usable && ids.insert(call.call_id.clone()) {
                true => call.call_id,
                false => format!("call_{}_{place}", self.replies),
            };
            let name = call.fn_name.strip_prefix(TOOL_PREFIX);
            signatures.push((id.clone(), call.thought_signatures));
            tool_calls.push(ToolCall {
                id,
                name: name.unwrap_or(&call.fn_name).to_owned(),
                arguments: match call.fn_arguments {
                    Value::Null => "{}".into(),
                    Value::String(text) if text.trim().is_empty() => "{}".into(),
                    Value::String(malformed) => malformed,
                    arguments => arguments.to_string(),
                },
            });
        }
        self.reasoning.keep(Thoughts {
            reply_id: id.clone(),
            prompt,
            parts: reply.thoughts,
            calls: signatures,
            tokens: details.usage.output.saturating_add(details.usage.reasoning),
        });
        Turn {
            text: reply.text,
            tool_calls,
            id: Some(id),
            details: serde_json::to_string(&details).unwrap_or_default(),
        }
    }
}

fn settings(request: &ChatRequest, api: Api) -> Result<Settings, CallError> {
    let mut settings = Settings::parse(&request.settings)?;
    if let Some(schema) = &mut settings.response_schema {
        schema::adapt(schema, api);
    }
    match &settings.tool_choice {
        Some(ToolChoice::Tool { name }) if request.tools.iter().all(|tool| tool.name != *name) => {
            let message = "settings: tool_choice names no tool in the request";
            return Err(CallError::Invalid(message.into()));
        }
        _ if request.tools.is_empty() => settings.tool_choice = None,
        _ => {}
    }
    Ok(settings)
}
