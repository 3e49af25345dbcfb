//! One model at one address. The key is here and nowhere else.

use std::time::Duration;

use anyhow::{Context, Result};
use proctor_core::text;
use reqwest::{RequestBuilder, Response};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::api::Api;
use super::config::{ModelChoice, ModelConfig};
use super::counts::Counts;
use super::incoming::Incoming;
use super::name::{BaseUrl, Provider};
use super::outage::Health;
use super::provider_error::{Kind, ProviderError};
use super::reply::Reply;
use super::wire;
use crate::limits::{
    COMPLAINT_CHARACTERS, CONNECT_TIME, ERROR_BYTES, IDLE_CONNECTION_TIME, LINGER_TIME,
    SILENCES_WITH_PINGS,
};

/// Anything shorter is a placeholder such as `x`, and cutting it out would garble a message.
const SHORTEST_KEY: usize = 8;

pub struct ModelClient {
    pub choice: ModelChoice,
    pub api: Api,
    pub key_variable: &'static str,
    pub address: String,
    pub health: Health,
    key: String,
    http: reqwest::Client,
}

pub struct HttpRequest<'a> {
    pub body: Vec<u8>,
    pub headers: &'a [(String, String)],
    pub is_streamed: bool,
    /// The request is given up once nothing has come for this long.
    pub silence: Duration,
}

/// This is what has come of a reply, and it outlives a request that is dropped.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub written: usize,
    pub counts: Counts,
    /// A stream has begun and is not whole, so the model may be reasoning unseen.
    pub is_under_way: bool,
}

impl ModelClient {
    pub fn new(choice: &ModelChoice, config: &ModelConfig) -> Result<Self> {
        let address = choice.name.provider.address(choice.base_url.as_ref())?;
        let (key_variable, key) = config.key_for(choice)?;
        // A redirect would carry the key to another host.
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .pool_idle_timeout(IDLE_CONNECTION_TIME);
        if choice.base_url.as_ref().is_some_and(BaseUrl::is_loopback) {
            http = http.no_proxy();
        }
        if address.starts_with("http:") {
            // Reading the system's certificates is slow, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            choice: choice.clone(),
            api: choice.api(&config.options),
            key_variable,
            address,
            health: Health::default(),
            key,
            http: http.build().context("cannot make an HTTP client")?,
        })
    }

    /// Claude refuses reasoning that follows any prompt but its own. Claude 3 and 4 do not, and like the
    /// other providers' models they may need it for a tool's result, whatever was trimmed before it.
    pub fn binds_reasoning(&self) -> bool {
        self.api == Api::Anthropic && !matches!(self.choice.name.version(), Some((3 | 4, _)))
    }

    pub async fn send(
        &self,
        request: HttpRequest<'_>,
        progress: &watch::Sender<Progress>,
    ) -> Result<Reply, ProviderError> {
        let outcome = self.receive(request, progress).await;
        let is_down = outcome.as_ref().is_err_and(ProviderError::is_transient);
        self.health.note(!is_down);
        outcome.map_err(|error| ProviderError {
            message: self.without_key(&error.message),
            ..error
        })
    }

    fn post(&self, request: HttpRequest<'_>) -> RequestBuilder {
        let name = &self.choice.name;
        let path = match (self.api, request.is_streamed) {
            (Api::OpenAiChat, _) => "chat/completions".to_owned(),
            (Api::OpenAiResponses, _) => "responses".to_owned(),
            (Api::Anthropic, _) => "messages".to_owned(),
            (Api::Gemini, true) => format!("models/{}:streamGenerateContent?alt=sse", name.name),
            (Api::Gemini, false) => format!("models/{}:generateContent", name.name),
        };
        let mut post = self.http.post(format!("{}{path}", self.address));
        for (name, value) in request.headers {
            post = post.header(name, value);
        }
        let has_version = request
            .headers
            .iter()
            .any(|(name, _)| name == "anthropic-version");
        if self.api == Api::Anthropic && !has_version {
            post = post.header("anthropic-version", "2023-06-01");
        }
        let post = post
            .header("content-type", "application/json")
            .body(request.body);
        match name.provider {
            Provider::Anthropic => post.header("x-api-key", &self.key),
            Provider::Gemini => post.header("x-goog-api-key", &self.key),
            Provider::Azure => post.header("api-key", &self.key),
            Provider::OpenAi | Provider::OpenRouter => post.bearer_auth(&self.key),
        }
    }

    async fn receive(
        &self,
        request: HttpRequest<'_>,
        progress: &watch::Sender<Progress>,
    ) -> Result<Reply, ProviderError> {
        let silence = request.silence;
        let response = before(Instant::now() + silence, self.post(request).send()).await?;
        if !response.status().is_success() {
            return Err(error_of(response).await);
        }
        let mut incoming = Incoming::new(self.api);
        let read = self.read(response, &mut incoming, silence, progress).await;
        let ended = read.and_then(|()| incoming.end());
        self.report(&incoming, ended.is_ok(), progress);
        ended.and_then(|()| wire::read(self.api, incoming.body))
    }

    async fn read(
        &self,
        mut response: Response,
        incoming: &mut Incoming,
        silence: Duration,
        progress: &watch::Sender<Progress>,
    ) -> Result<(), ProviderError> {
        let mut last_event = Instant::now();
        while !incoming.is_over {
            let deadline =
                (Instant::now() + silence).min(last_event + silence * SILENCES_WITH_PINGS);
            let Some(bytes) = before(deadline, response.chunk()).await? else {
                return Ok(());
            };
            let events = incoming.events;
            incoming.push(&bytes)?;
            if incoming.events > events {
                last_event = Instant::now();
                self.report(incoming, false, progress);
            }
        }
        // A connection is used again only if its response was read to the end.
        let _ = timeout(LINGER_TIME, response.chunk()).await;
        Ok(())
    }

    fn report(&self, incoming: &Incoming, is_whole: bool, progress: &watch::Sender<Progress>) {
        progress.send_replace(Progress {
            written: incoming.written,
            counts: Counts::read(self.api, &incoming.body),
            is_under_way: incoming.events > 0 && !is_whole,
        });
    }

    /// Providers quote a key back whole, or with its middle starred out.
    fn without_key(&self, message: &str) -> String {
        let message = match self.key.len() {
            ..SHORTEST_KEY => message.to_owned(),
            _ => message.replace(&self.key, "[key]"),
        };
        let words = message.split_whitespace().take(COMPLAINT_CHARACTERS);
        let words = words.map(|word| if word.contains("***") { "[key]" } else { word });
        text::one_line(&words.collect::<Vec<_>>().join(" "), COMPLAINT_CHARACTERS)
    }
}

async fn before<T>(
    deadline: Instant,
    work: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, ProviderError> {
    match timeout_at(deadline, work).await {
        Ok(Err(error)) if error.is_builder() => Err(ProviderError::new(
            Kind::Rejected,
            "a header of the request cannot be sent",
        )),
        Ok(done) => done.map_err(|error| ProviderError::of_transport(&error.without_url())),
        Err(_) => Err(ProviderError::new(Kind::TimedOut, "it has fallen silent")),
    }
}

/// The status is enough, so a body that is long, slow or broken is taken as far as it goes.
async fn error_of(mut response: Response) -> ProviderError {
    let (mut body, deadline) = (Vec::new(), Instant::now() + CONNECT_TIME);
    while body.len() < ERROR_BYTES
        && let Ok(Some(bytes)) = before(deadline, response.chunk()).await
    {
        body.extend_from_slice(&bytes);
    }
    let body = String::from_utf8_lossy(&body);
    ProviderError::of_status(response.status().as_u16(), &body, response.headers())
}
