//! A session makes one attempt's calls to the models. They may overlap.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::{ChatRequest, Figure, Message, Turn};
use serde_json::Value;

use super::api::Api;
use super::caller::Caller;
use super::details::Details;
use super::exchange::{Account, CallState, Exchange};
use super::kept::{self, Kept};
use super::memory::{Memory, Prepared};
use super::models::{Model, Models};
use super::native::{self, NativeReply, NativeRequest};
use super::parameters::Parameters;
use super::prompt::Pictures;
use super::rehearsal::Shape;
use super::reply::FinishReason;
use super::settings::{Settings, ToolChoice};
use super::unresolved::{Topic, UnresolvedError};
use super::{schema, size};

pub struct Session {
    models: Arc<Models>,
    /// Sends one conversation to one of OpenAI's caches.
    cache_key: String,
    account: Account,
    /// Each chat model has one, at its own place. The last is for `ask`.
    memories: Vec<Mutex<Memory>>,
    replies: AtomicU64,
}

struct ModelReply {
    turn: Turn,
    stop: FinishReason,
    body: Value,
}

impl Session {
    pub fn new(models: Arc<Models>) -> Self {
        Self {
            memories: (0..=models.chat.len()).map(|_| Mutex::default()).collect(),
            models,
            cache_key: format!("{:016x}", rand::random::<u64>()),
            account: Account::default(),
            replies: AtomicU64::new(0),
        }
    }

    /// Lists the refusals and providers' errors that the attempt has not got past.
    pub fn unresolved(&self) -> Vec<UnresolvedError> {
        self.account.unresolved.all()
    }

    pub async fn chat(
        &self,
        request: &ChatRequest,
        pictures: &Pictures,
        caller: &dyn Caller,
    ) -> Result<Turn, Failure> {
        size::check(request)?;
        let settings = Settings::parse(&request.settings)?;
        let topic = self.chat_topic(settings.model.as_deref(), !request.tools.is_empty())?;
        let (model, memory) = self.model(topic);
        let settings = fit(settings, request, model.client.api)?.under(&self.models.options);
        let prepared =
            memory
                .locked()
                .translate(request, pictures, &settings, &model.client, true)?;
        Ok(self.call(topic, prepared, settings, caller).await?.turn)
    }

    pub async fn chat_native(
        &self,
        request: NativeRequest,
        caller: &dyn Caller,
    ) -> Result<NativeReply, Failure> {
        let has_tools = request.body["tools"].get(0).is_some();
        let topic = self.chat_topic(request.model.as_deref(), has_tools)?;
        if !request.body.is_object() {
            return Err(CallError::Invalid("a request is a JSON object".into()).into());
        }
        let settings = Settings {
            max_tokens: native::wanted_length(&request.body),
            ..Settings::default()
        };
        let settings = settings.under(&self.models.options);
        let (model, memory) = self.model(topic);
        let prepared = memory.locked().forward(request, &model.client);
        let ModelReply { turn, body, .. } = self.call(topic, prepared, settings, caller).await?;
        if body.is_null() {
            let message = "the provider could not parse what its model wrote; ask again";
            return Err(CallError::Failed(message.into()).into());
        }
        Ok(NativeReply { body, turn })
    }

    pub async fn ask(
        &self,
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
        size::check(&request)?;
        let settings = Settings::default().under(&self.models.options);
        let (model, memory) = self.model(Topic::Vision);
        let mut prepared =
            memory
                .locked()
                .translate(&request, pictures, &settings, &model.client, false)?;
        prepared.prompt_hash = None;
        prepared.shape.has_picture = self.models.has_own_vision() && !figures.is_empty();
        let reply = self.call(Topic::Vision, prepared, settings, caller).await?;
        let failure = match reply.stop {
            FinishReason::Refusal => "refused to answer",
            _ if reply.turn.text.trim().is_empty() => "gave no answer",
            _ => return Ok(reply.turn.text),
        };
        Err(CallError::Failed(format!("the vision model {failure}")).into())
    }

    /// Holds a short exchange with each model that the agent may use, and keeps what it learns.
    pub async fn check(
        &self,
        may_chat: bool,
        may_ask: bool,
        caller: &dyn Caller,
    ) -> Result<(), Stop> {
        let has_tools = self.models.options.tools != Some(false);
        let chats = (0..self.models.chat.len()).filter(|_| may_chat);
        let chats = chats.map(|model| Topic::Chat { model, has_tools });
        let asks = may_ask && self.models.has_own_vision();
        for topic in chats.chain(asks.then_some(Topic::Vision)) {
            let is_chat = topic != Topic::Vision;
            let shape = Shape {
                has_tools: is_chat && has_tools,
                has_result: is_chat && has_tools,
                has_picture: !is_chat,
                padding: 0,
            };
            let exchange = self.exchange(topic, caller);
            let length = Settings::default().under(exchange.options).length(is_chat);
            let mut parameters = exchange.run_parameters(length);
            // Limits that are too low for the check are too low for an attempt, which will say so.
            if let Err(Failure::Stop(stop)) = exchange.check(shape, &mut parameters).await {
                return Err(stop);
            }
            *self.model(topic).0.quirks.locked() = parameters.quirks;
        }
        Ok(())
    }

    fn chat_topic(&self, alias: Option<&str>, has_tools: bool) -> Result<Topic, CallError> {
        let model = self.models.find(alias)?;
        if has_tools && self.models.options.tools == Some(false) {
            let message = "the operator withheld tools with --model-option tools=false";
            return Err(CallError::Denied(message.into()));
        }
        Ok(Topic::Chat { model, has_tools })
    }

    fn model(&self, topic: Topic) -> (&Model, &Mutex<Memory>) {
        match topic {
            Topic::Chat { model, .. } => (&self.models.chat[model].1, &self.memories[model]),
            _ => (&self.models.vision, &self.memories[self.models.chat.len()]),
        }
    }

    fn exchange<'a>(&'a self, topic: Topic, caller: &'a dyn Caller) -> Exchange<'a> {
        let (model, _) = self.model(topic);
        Exchange {
            client: &model.client,
            options: &self.models.options,
            known_quirks: model.quirks.locked().clone(),
            permits: &self.models.permits,
            caller,
            account: &self.account,
            topic,
            state: CallState::default(),
        }
    }

    async fn call(
        &self,
        topic: Topic,
        prepared: Prepared,
        settings: Settings,
        caller: &dyn Caller,
    ) -> Result<ModelReply, Failure> {
        let (exchange, (_, memory)) = (self.exchange(topic, caller), self.model(topic));
        let (client, length) = (exchange.client, settings.length(topic != Topic::Vision));
        let quirks = memory.locked().quirks.clone();
        let quirks = quirks.unwrap_or_else(|| exchange.known_quirks.clone());
        let mut parameters = Parameters::new(client, settings, length, quirks)
            .fixing(exchange.options)
            .caching(prepared.prompt_hash.map(|_| self.cache_key.as_str()));
        let ran = exchange.run(&prepared.outgoing, prepared.shape, &mut parameters);
        let (reply, spend) = ran.await?;

        let number = self.replies.fetch_add(1, Ordering::Relaxed) + 1;
        let (mut turn, is_well_formed) = kept::neutral_turn(&reply, client.api, number);
        let details = Details::new(&reply, spend, &client.choice, &parameters.dropped());
        let mut memory = memory.locked();
        memory.quirks = Some(parameters.quirks);
        memory.largest_request = memory.largest_request.max(prepared.bytes);
        if let Some(tokens) = reply.counts.prompt {
            memory.counted.remember(prepared.count_hash, tokens);
        }
        if let Some(prompt) = prepared.prompt_hash {
            let written = spend.usage.output.saturating_add(spend.usage.reasoning);
            memory.replies.keep(Kept {
                turn: turn.clone(),
                prompt,
                content: reply.content,
                is_well_formed,
                hidden_tokens: if reply.has_hidden_parts { written } else { 0 },
            });
        }
        turn.details = serde_json::to_string(&details).unwrap_or_default();
        Ok(ModelReply {
            turn,
            stop: reply.finish_reason,
            body: reply.body,
        })
    }
}

/// Fits an agent's settings to its request, and to the model's format.
fn fit(mut settings: Settings, request: &ChatRequest, api: Api) -> Result<Settings, CallError> {
    if let Some(schema) = &mut settings.response_schema {
        schema::check_fields(schema)?;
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
