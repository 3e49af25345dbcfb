//! One model at one address. The key is here and nowhere else.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest};
use genai::resolver::AuthData;
use genai::{ModelIden, ServiceTarget};
use proctor_core::text;

use super::config::ModelChoice;
use super::name::{BaseUrl, Provider};
use super::reply::Reply;
use super::settings::{OpenAiApi, Options};
use super::trouble::Trouble;
use crate::limits::{COMPLAINT_CHARACTERS, CONNECT_TIME};

/// Sent to a server of the user's own when no key is set.
const NO_KEY: &str = "no-key";

/// Anything shorter is a placeholder such as `x`, and cutting it out would garble a message.
const SHORTEST_KEY: usize = 8;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenAiChat,
    OpenAiResponses,
    Anthropic,
    Gemini,
}

impl Api {
    pub fn is_openai(self) -> bool {
        matches!(self, Self::OpenAiChat | Self::OpenAiResponses)
    }
}

pub struct Endpoint {
    pub choice: ModelChoice,
    pub api: Api,
    pub key_variable: &'static str,
    pub address: String,
    key: String,
    client: genai::Client,
    has_answered: AtomicBool,
}

impl Endpoint {
    pub fn new(choice: &ModelChoice, options: &Options, request_time: Duration) -> Result<Self> {
        let (key_variable, key) = find_key(choice)?;
        // A redirect would carry the key to another host.
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .timeout(request_time);
        if choice.base_url.as_ref().is_some_and(BaseUrl::is_loopback) {
            http = http.no_proxy();
        }
        let address = choice.name.provider.endpoint(choice.base_url.as_ref());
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
            client: genai::Client::builder().with_reqwest(http).build()?,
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

    pub async fn send(&self, request: ChatRequest, options: ChatOptions) -> Result<Reply, Trouble> {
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
        let sent = Box::pin(self.client.exec_chat(target, request, Some(&options)));
        let outcome = match sent.await {
            Ok(mut parsed) => {
                let body = parsed.captured_raw_body.take().unwrap_or_default();
                Reply::read(self.api, &body, Some(parsed))
            }
            Err(genai::Error::ChatResponseGeneration { response_body, .. }) => {
                Reply::read(self.api, &response_body, None)
            }
            Err(error) => Err(Trouble::of(error)),
        };
        if !outcome.as_ref().is_err_and(Trouble::is_unreachable) {
            self.has_answered.store(true, Ordering::Relaxed);
        }
        outcome.map_err(|trouble| Trouble {
            message: self.without_key(&trouble.message),
            ..trouble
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

pub fn find_key(choice: &ModelChoice) -> Result<(&'static str, String)> {
    key_among(choice, |variable| std::env::var_os(variable))
}

fn key_among(
    choice: &ModelChoice,
    environment: impl Fn(&str) -> Option<OsString>,
) -> Result<(&'static str, String)> {
    let variables = choice.name.provider.key_variables();
    for &variable in variables {
        let key = environment(variable).unwrap_or_default();
        let key = key.to_string_lossy().trim().to_owned();
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "{variable} holds a space or another character that no key has; set it again"
        );
        if !key.is_empty() {
            return Ok((variable, key));
        }
    }
    match choice.base_url {
        Some(_) => Ok((variables[0], NO_KEY.to_owned())),
        None => bail!("{} needs an API key; set {}", choice.name, variables[0]),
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
    fn a_missing_or_garbled_key_is_named_and_not_shown() {
        let choice = ModelChoice {
            name: "gemini/m".parse().unwrap(),
            base_url: None,
            price: None,
        };
        let key = |value: &str| {
            let environment = |name: &str| (name == "GOOGLE_API_KEY").then(|| value.into());
            key_among(&choice, environment).map_or_else(|error| error.to_string(), |found| found.1)
        };
        assert_eq!(key("secret\r\n"), "secret");
        assert_eq!(key(""), "gemini/m needs an API key; set GEMINI_API_KEY");
        assert!(key("sec ret").starts_with("GOOGLE_API_KEY holds a space"));
    }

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
