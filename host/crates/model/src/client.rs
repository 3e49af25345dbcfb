//! One model at one address. The key is here and nowhere else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest};
use genai::resolver::AuthData;
use genai::{ModelIden, ServiceTarget};
use proctor_core::text;

use super::api::Api;
use super::config::ModelChoice;
use super::key::find_key;
use super::name::{BaseUrl, Provider};
use super::provider_error::ProviderError;
use super::reply::Reply;
use super::settings::{OpenAiApi, Options};
use crate::limits::{COMPLAINT_CHARACTERS, CONNECT_TIME};

/// Anything shorter is a placeholder such as `x`, and cutting it out would garble a message.
const SHORTEST_KEY: usize = 8;

pub struct ModelClient {
    pub choice: ModelChoice,
    pub api: Api,
    pub key_variable: &'static str,
    pub address: String,
    key: String,
    http: genai::Client,
    has_answered: AtomicBool,
}

impl ModelClient {
    pub fn new(choice: &ModelChoice, options: &Options, request_time: Duration) -> Result<Self> {
        let (key_variable, key) = find_key(&choice.name, choice.base_url.as_ref())?;
        // A redirect would carry the key to another host.
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .timeout(request_time);
        if choice.base_url.as_ref().is_some_and(BaseUrl::is_loopback) {
            http = http.no_proxy();
        }
        let address = choice.name.provider.address(choice.base_url.as_ref());
        if address.starts_with("http:") {
            // Reading the system's certificates is slow, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        let http = http.build().context("cannot make an HTTP client")?;
        Ok(Self {
            choice: choice.clone(),
            api: choose_api(choice, options),
            key_variable,
            address,
            key,
            http: genai::Client::builder().with_reqwest(http).build()?,
            has_answered: AtomicBool::new(false),
        })
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Ordering::Relaxed)
    }

    /// Claude refuses reasoning that follows any prompt but its own. Claude 3 and 4 do not, and like the
    /// other providers' models they may need it for a tool's result, whatever was trimmed before it.
    pub fn binds_reasoning(&self) -> bool {
        let mut words = self.choice.name.name.split(['-', '.']);
        let generation = words.find_map(|word| word.parse::<u32>().ok());
        self.api == Api::Anthropic && !matches!(generation, Some(3 | 4))
    }

    pub async fn send(
        &self,
        request: ChatRequest,
        options: ChatOptions,
    ) -> Result<Reply, ProviderError> {
        let adapter = match self.api {
            Api::OpenAiChat => AdapterKind::OpenAI,
            Api::OpenAiResponses => AdapterKind::OpenAIResp,
            Api::Anthropic => AdapterKind::Anthropic,
            Api::Gemini => AdapterKind::Gemini,
        };
        let target = ServiceTarget {
            endpoint: genai::resolver::Endpoint::from_owned(self.address.as_str()),
            auth: AuthData::from_single(&self.key),
            model: ModelIden::new(adapter, self.choice.name.name.as_str()),
        };
        // genai loses the usage of a reply that it cannot parse, and reads a missing count as 0.
        let options = options.with_capture_raw_body(true);
        let sent = Box::pin(self.http.exec_chat(target, request, Some(&options)));
        let outcome = match sent.await {
            Ok(mut parsed) => {
                let body = parsed.captured_raw_body.take().unwrap_or_default();
                Reply::read(self.api, &body, Some(parsed))
            }
            Err(genai::Error::ChatResponseGeneration { response_body, .. }) => {
                Reply::read(self.api, &response_body, None)
            }
            Err(error) => Err(ProviderError::of(error)),
        };
        if !outcome.as_ref().is_err_and(ProviderError::is_unreachable) {
            self.has_answered.store(true, Ordering::Relaxed);
        }
        outcome.map_err(|error| ProviderError {
            message: self.without_key(&error.message),
            ..error
        })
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

/// Only Responses carries OpenAI's reasoning across a tool call, and few other servers have it.
fn choose_api(choice: &ModelChoice, options: &Options) -> Api {
    let name = choice.name.name.as_str();
    let reasons = matches!(name.as_bytes(), [b'o', b'1'..=b'9', ..])
        || matches!(AdapterKind::from_model(name), Ok(AdapterKind::OpenAIResp));
    match (choice.name.provider, options.api) {
        (Provider::Anthropic, _) => Api::Anthropic,
        (Provider::Gemini, _) => Api::Gemini,
        (Provider::OpenAi, Some(OpenAiApi::Responses)) => Api::OpenAiResponses,
        (Provider::OpenAi, None) if reasons && choice.base_url.is_none() => Api::OpenAiResponses,
        (Provider::OpenAi, _) => Api::OpenAiChat,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openais_reasoning_models_go_through_responses() {
        for (name, base_url, api) in [
            ("openai/gpt-4o", None, Api::OpenAiChat),
            ("openai/gpt-5-mini", None, Api::OpenAiResponses),
            ("openai/o3", None, Api::OpenAiResponses),
            ("openai/gpt-5", Some("http://localhost:1"), Api::OpenAiChat),
        ] {
            let choice = ModelChoice {
                name: name.parse().unwrap(),
                base_url: base_url.map(|url| url.to_owned().try_into().unwrap()),
                price: None,
            };
            assert_eq!(choose_api(&choice, &Options::default()), api, "{name}");
        }
    }
}
