//! The handler turns each of the gateway's requests into calls, and their replies into a response.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::*;
use serde_json::{Value, json};

use proctor_core::digest::Digest;
use proctor_core::failure::{CallError, Failure};
use proctor_core::transcript::chat::{ChatRequest, Figure, Message};
use proctor_core::transcript::{Call, Origin, Reply};

use super::response::GatewayResponse;
use super::{completions, messages, responses};
use crate::bridge::model_access::ModelAccess;

const IMAGE_NAME: &str = "an image in a request";

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Completions,
    Responses,
    Messages,
    CountTokens,
    Models,
}

impl Route {
    /// Clients differ over whether a base URL ends in `/v1`.
    pub fn of(path: &str) -> Option<Self> {
        match path.trim_start_matches("/v1").trim_end_matches('/') {
            "/chat/completions" => Some(Self::Completions),
            "/responses" => Some(Self::Responses),
            "/messages" => Some(Self::Messages),
            "/messages/count_tokens" => Some(Self::CountTokens),
            "/models" => Some(Self::Models),
            _ => None,
        }
    }
}

pub enum Body {
    Json(Value),
    Events(String),
}

pub struct Handler {
    access: Arc<ModelAccess>,
    model: String,
    /// The key is the digest of the file as it was sent, since each request sends the file again.
    figures: HashMap<Digest, Figure>,
    left_out: Vec<String>,
}

impl Handler {
    pub fn new(access: Arc<ModelAccess>, model: String) -> Self {
        Self {
            access,
            model,
            figures: HashMap::new(),
            left_out: Vec::new(),
        }
    }

    pub async fn handle(&mut self, route: Route, body: &[u8]) -> Result<Body, Failure> {
        let read = match route {
            Route::Completions => completions::read,
            Route::Responses => responses::read,
            Route::Messages | Route::CountTokens => messages::read,
            Route::Models => return self.list_models().await,
        };
        let body = parse(body).map_err(|error| self.refuse(error))?;
        let mut parsed = read(&body).map_err(|error| self.refuse(error))?;
        if route == Route::CountTokens {
            return self.count_tokens(parsed.into_request()).await;
        }
        self.note_left_out(std::mem::take(&mut parsed.left_out));
        self.load_figures(&mut parsed.messages).await?;

        let call = Call::Chat(parsed.into_request());
        let Call::Chat(request) = &call else {
            unreachable!("it was just made");
        };
        let chat = async { self.access.chat(request).await.map(Reply::Turn) };
        let Reply::Turn(turn) = self.pass(&call, chat).await? else {
            unreachable!("the gate returns the work's own reply");
        };
        let response = GatewayResponse {
            details: serde_json::from_str(&turn.details)
                .map_err(|error| CallError::Failed(error.to_string()))?,
            turn,
            model: &self.model,
        };
        let whole = match route {
            Route::Completions => completions::whole(&response),
            Route::Responses => responses::whole(&response, &body),
            _ => messages::whole(&response),
        };
        Ok(match route {
            _ if body["stream"] != true => Body::Json(whole),
            Route::Completions => Body::Events(completions::stream(&whole, &body)),
            Route::Responses => Body::Events(responses::stream(&whole)),
            _ => Body::Events(messages::stream(&whole)),
        })
    }

    async fn list_models(&self) -> Result<Body, Failure> {
        let name = async { Ok(Reply::Text(self.model.clone())) };
        self.pass(&Call::ListModels, name).await?;
        Ok(Body::Json(self.models()))
    }

    async fn count_tokens(&self, request: ChatRequest) -> Result<Body, Failure> {
        let mut tokens = 0;
        let count = async {
            tokens = proctor_model::likely_prompt_tokens(&request);
            Ok(Reply::Text(tokens.to_string()))
        };
        self.pass(&Call::CountTokens, count).await?;
        Ok(Body::Json(json!({"input_tokens": tokens})))
    }

    async fn pass(
        &self,
        call: &Call,
        work: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        let passed = self.access.gate.pass(Origin::Container, call, work).await?;
        Ok(passed.result?)
    }

    /// This records a request that never became a call.
    pub fn refuse(&self, error: CallError) -> CallError {
        let notice = format!("the gateway refused a request: {error}");
        self.access.gate.recorder.notice(notice);
        error
    }

    fn note_left_out(&mut self, mut kinds: Vec<String>) {
        kinds.truncate(8);
        if !kinds.is_empty() && kinds != self.left_out {
            let list = kinds.join(", ");
            let notice = format!("the gateway left out the provider's own tools: {list}");
            self.access.gate.recorder.notice(notice);
            self.left_out = kinds;
        }
    }

    /// This puts a figure in the place of each file, as if the agent had called `vision.load`.
    async fn load_figures(&mut self, messages: &mut [Message]) -> Result<(), Failure> {
        for message in messages {
            let files = match message {
                Message::User { figures, .. } => figures,
                Message::Tool(result) => &mut result.figures,
                _ => continue,
            };
            for file in files {
                let sent = Digest::of(&file);
                if !self.figures.contains_key(&sent) {
                    let figure = self.load(file).await?;
                    self.figures.insert(sent, figure);
                }
                *file = self.figures[&sent].clone();
            }
        }
        Ok(())
    }

    async fn load(&self, base64: &str) -> Result<Figure, Failure> {
        let (path, page) = (IMAGE_NAME.to_owned(), None);
        let file = async {
            let decoded = BASE64_STANDARD.decode(base64);
            decoded.map_err(|_| CallError::Invalid(format!("{IMAGE_NAME} is not in base64")))
        };
        let load = async {
            self.access
                .load(IMAGE_NAME, file, None)
                .await
                .map(Reply::Figure)
        };
        match self.pass(&Call::Load { path, page }, load).await? {
            Reply::Figure(figure) => Ok(figure),
            _ => unreachable!("the gate returns the work's own reply"),
        }
    }

    /// The list has the keys of both providers' lists.
    fn models(&self) -> Value {
        let id = &self.model;
        let model = json!({
            "id": id, "object": "model", "created": 0, "owned_by": "proctor",
            "type": "model", "display_name": id, "created_at": "1970-01-01T00:00:00Z",
        });
        json!({"object": "list", "data": [model], "has_more": false, "first_id": id, "last_id": id})
    }
}

fn parse(body: &[u8]) -> Result<Value, CallError> {
    proctor_model::check_json([body])?;
    serde_json::from_slice(body)
        .map_err(|error| CallError::Invalid(format!("the request is not JSON: {error}")))
}
