//! The handler turns each of the gateway's requests into calls, and their replies into a response.

use std::sync::Arc;

use futures::FutureExt;
use futures::channel::mpsc::UnboundedSender;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::{HeaderMap, Request};
use proctor_core::failure::{CallError, Failure};
use proctor_core::text;
use proctor_core::transcript::{Call, Origin, Reply};
use proctor_model::{ChatModel, ModelChoice, ModelConfig, NativeRequest};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::allow_list::Filter;
use super::attachments::Attachments;
use super::body::{self, Bodies};
use super::delivery::{self, Delivery, Response};
use super::endpoint::Endpoint;
use super::environment::main_name;
use super::notices::Notices;
use super::repeats::Repeats;
use super::response::GatewayResponse;
use crate::bridge::model_access::ModelAccess;
use crate::limits::GATEWAY_NAME_CHARACTERS;

/// OpenAI's and Anthropic's clients count their retries in this header.
const RETRY_HEADER: &str = "x-stainless-retry-count";

pub struct Handler {
    access: Arc<ModelAccess>,
    main_name: String,
    models: Vec<ChatModel>,
    is_effort_fixed: bool,
    /// OpenRouter runs a billed tool of its own on a PDF, so it is sent the pages.
    has_openrouter: bool,
    calls: UnboundedSender<BoxFuture<'static, ()>>,
    bodies: Bodies,
    attachments: Attachments,
    repeats: Repeats,
    notices: Arc<Notices>,
    /// A PDF may cost more than was reserved for its pages, so only one request at a time has any.
    sending_pdfs: Mutex<()>,
}

impl Handler {
    pub fn new(
        access: Arc<ModelAccess>,
        config: Option<&ModelConfig>,
        calls: UnboundedSender<BoxFuture<'static, ()>>,
    ) -> Self {
        let notices = Arc::new(Notices::new(access.gate.clone()));
        Self {
            main_name: main_name(config).to_owned(),
            models: config.map(ModelConfig::chat_models).unwrap_or_default(),
            is_effort_fixed: config.is_some_and(|config| config.options.reasoning_effort.is_some()),
            has_openrouter: config
                .is_some_and(|config| config.choices().any(ModelChoice::is_at_openrouter)),
            calls,
            bodies: Bodies::new(),
            attachments: Attachments::new(access.clone(), notices.clone()),
            repeats: Repeats::default(),
            notices,
            access,
            sending_pdfs: Mutex::default(),
        }
    }

    pub async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        // Clients differ over whether a base URL ends in `/v1`.
        let response = match head
            .uri
            .path()
            .trim_start_matches("/v1")
            .trim_end_matches('/')
        {
            "/chat/completions" => self.chat(Endpoint::Completions, &head.headers, body).await,
            "/responses" => self.chat(Endpoint::Responses, &head.headers, body).await,
            "/messages" => self.chat(Endpoint::Messages, &head.headers, body).await,
            "/messages/count_tokens" => self.count_tokens(body).await,
            "/models" => self.list_models().await,
            _ => {
                // A client that is still sending would not hear the answer.
                body::discard(body).await;
                Err(self.refuse(CallError::NotFound(format!(
                    "the gateway has no {}; it serves /v1/chat/completions, /v1/responses and /v1/messages",
                    text::clip(head.uri.path(), GATEWAY_NAME_CHARACTERS)
                ))))
            }
        };
        response.unwrap_or_else(|failure| delivery::error(&failure))
    }

    async fn chat(
        self: Arc<Self>,
        endpoint: Endpoint,
        headers: &HeaderMap,
        body: Incoming,
    ) -> Result<Response, Failure> {
        let (mut body, memory) = self.bodies.parse(body).await.map_err(|e| self.refuse(e))?;
        let says_retry = headers.get(RETRY_HEADER).is_some_and(|count| count != "0");
        let mut filter = Filter::new(endpoint, self.is_effort_fixed);
        filter.body(&mut body).map_err(|error| self.refuse(error))?;
        let headers = filter.headers(headers);
        self.notices.dropped(filter.dropped);

        let delivery = Delivery::of(endpoint, &body);
        let (reply, sender) = self.repeats.find_or_add(endpoint, &body, says_retry).await;
        if let Some(sender) = sender {
            let handler = self.clone();
            let call = async move {
                let outcome = handler.call(endpoint, &mut body, headers).await;
                sender.send_replace(Some(outcome.map(Arc::new)));
                drop((body, memory));
            };
            let _ = self.calls.unbounded_send(call.boxed());
        } else {
            drop((body, memory));
            let notice = "the program asked again, and the gateway answered from the first request";
            self.notices.once(notice.into());
        }
        Ok(delivery.respond(reply).await)
    }

    /// This returns the whole reply, in the endpoint's format.
    async fn call(
        &self,
        endpoint: Endpoint,
        body: &mut Value,
        headers: Vec<(String, String)>,
    ) -> Result<Value, Failure> {
        let model = self.choose_model(&body["model"]);
        let alias = model.and_then(|model| model.alias.clone());
        let pdf_pages = self.attachments.load(body).await?;
        let mut parsed = endpoint.read(body).map_err(|error| self.refuse(error))?;
        parsed.set("model", &json!(alias));
        self.attachments.put_figures(&mut parsed.messages);
        let untranslated = std::mem::take(&mut parsed.left_out);
        let call = Call::Chat(parsed.into_request());
        let is_billed_apart = !pdf_pages.is_empty() && self.has_openrouter;
        if model.is_some_and(|model| model.api == endpoint.api()) && !is_billed_apart {
            let request = NativeRequest {
                model: alias,
                body: body.take(),
                headers,
                pdf_pages,
            };
            return self.forward(&call, request).await;
        }
        let fields = body.as_object().into_iter().flatten();
        let lost = fields.filter(|(key, value)| !value.is_null() && !endpoint.translates(key));
        self.notices
            .dropped(lost.map(|(key, _)| key.clone()).chain(untranslated));
        let name = model.map_or(&self.main_name, |model| &model.name.name);
        Ok(endpoint.whole(&self.translate(&call, name).await?, body))
    }

    fn choose_model(&self, asked: &Value) -> Option<&ChatModel> {
        let (main, asked) = (self.models.first()?, asked.as_str().unwrap_or_default());
        let is_asked = |model: &&ChatModel| {
            model.alias.as_deref() == Some(asked)
                || model.name.name == asked
                || model.name.to_string() == asked
        };
        let found = self.models.iter().find(is_asked);
        if found.is_none() && !asked.is_empty() {
            let asked = text::one_line(asked, GATEWAY_NAME_CHARACTERS);
            self.notices.once(format!(
                "the program asked for the model {asked} and got {}; --extra-model adds one",
                main.name
            ));
        }
        found.or(Some(main))
    }

    /// The transcript gets the call, and the provider gets the program's own request.
    async fn forward(&self, call: &Call, request: NativeRequest) -> Result<Value, Failure> {
        let _alone = match request.pdf_pages.is_empty() {
            true => None,
            false => Some(self.sending_pdfs.lock().await),
        };
        let mut whole = Value::Null;
        let chat = async {
            let reply = self.access.chat_native(request).await?;
            whole = reply.body;
            Ok(Reply::Turn(reply.turn))
        };
        self.pass(call, chat).await?;
        Ok(whole)
    }

    async fn translate<'a>(
        &self,
        call: &Call,
        model: &'a str,
    ) -> Result<GatewayResponse<'a>, Failure> {
        let Call::Chat(request) = call else {
            unreachable!("only a chat is translated");
        };
        let chat = async { self.access.chat(request).await.map(Reply::Turn) };
        let Reply::Turn(turn) = self.pass(call, chat).await? else {
            unreachable!("the gate returns the work's own reply");
        };
        let details = serde_json::from_str(&turn.details);
        let details = details.map_err(|error| CallError::Failed(error.to_string()))?;
        Ok(GatewayResponse {
            turn,
            details,
            model,
        })
    }

    /// The list has the keys of both providers' lists.
    async fn list_models(&self) -> Result<Response, Failure> {
        let mut ids = Vec::from_iter(self.models.iter().map(|model| model.name.name.as_str()));
        if ids.is_empty() {
            ids.push(&self.main_name);
        }
        let names = async { Ok(Reply::Text(ids.join("\n"))) };
        self.pass(&Call::ListModels, names).await?;
        let models = Vec::from_iter(ids.iter().map(|id| {
            json!({
                "id": id, "object": "model", "created": 0, "owned_by": "proctor",
                "type": "model", "display_name": id, "created_at": "1970-01-01T00:00:00Z",
            })
        }));
        Ok(delivery::json(&json!({
            "object": "list", "data": models, "has_more": false,
            "first_id": ids.first(), "last_id": ids.last(),
        })))
    }

    async fn count_tokens(&self, body: Incoming) -> Result<Response, Failure> {
        let (mut body, _memory) = self.bodies.parse(body).await.map_err(|e| self.refuse(e))?;
        let filtered = Filter::new(Endpoint::Messages, false).body(&mut body);
        let parsed = filtered.and_then(|()| Endpoint::Messages.read(&body));
        let request = parsed.map_err(|error| self.refuse(error))?.into_request();
        let tokens = proctor_model::likely_prompt_tokens(&request);
        let count = async { Ok(Reply::Text(tokens.to_string())) };
        self.pass(&Call::CountTokens, count).await?;
        Ok(delivery::json(&json!({"input_tokens": tokens})))
    }

    async fn pass(
        &self,
        call: &Call,
        work: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        let passed = self.access.gate.pass(Origin::Container, call, work).await?;
        Ok(passed.result?)
    }

    fn refuse(&self, error: CallError) -> Failure {
        self.notices.refuse(error).into()
    }
}
