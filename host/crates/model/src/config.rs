//! A run's models, as its configuration stores them. No key is ever stored.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use anyhow::{Result, bail, ensure};
use proctor_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::api::Api;
use super::key::{ApiKey, find_key};
use super::name::{BaseUrl, ModelName, Provider};
use super::prices::{Price, Prices};
use super::settings::{OpenAiApi, Options};
use crate::limits::{ALIAS_BYTES, CONCURRENT_REQUESTS};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelConfig {
    /// None in a run that has only a vision model.
    pub chat: Option<ModelChoice>,
    pub vision: ModelChoice,
    /// An agent may choose one of these by its alias.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, ModelChoice>,
    /// From `--model-option`.
    pub options: Options,
    /// Requests in flight at once, in one process.
    pub concurrency: NonZeroU32,
    /// Of the table from which the prices came.
    pub prices: Digest,
    /// This takes the place of the environment's keys.
    #[serde(skip)]
    key: Option<ApiKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    pub name: ModelName,
    pub base_url: Option<BaseUrl>,
    /// A copy, so that a resumed run or a worker charges the same. None if it is not known.
    pub price: Option<Price>,
}

/// An agent may chat with this model.
#[derive(Clone, Debug)]
pub struct ChatModel {
    /// The main model has none.
    pub alias: Option<String>,
    pub name: ModelName,
    pub api: Api,
}

impl ModelChoice {
    pub fn new(name: &ModelName, base_url: Option<BaseUrl>, prices: &Prices) -> Self {
        Self {
            name: name.clone(),
            price: prices.find(name, base_url.is_some()),
            base_url,
        }
    }

    pub fn is_at_openrouter(&self) -> bool {
        let url = self.base_url.clone().map(String::from).unwrap_or_default();
        self.name.provider == Provider::OpenRouter || url.contains("openrouter.ai/")
    }

    /// Only Responses carries OpenAI's reasoning across a tool call, and few other servers have it.
    pub(crate) fn api(&self, options: &Options) -> Api {
        let provider = self.name.provider;
        let is_openais = provider == Provider::Azure
            || (provider == Provider::OpenAi && self.base_url.is_none());
        match (provider, options.api) {
            (Provider::Anthropic, _) => Api::Anthropic,
            (Provider::Gemini, _) => Api::Gemini,
            (_, Some(OpenAiApi::Responses)) => Api::OpenAiResponses,
            (_, None) if is_openais && self.name.is_openai_reasoner() => Api::OpenAiResponses,
            _ => Api::OpenAiChat,
        }
    }
}

impl ModelConfig {
    pub fn new(
        chat: Option<ModelChoice>,
        vision: ModelChoice,
        options: Options,
        prices: &Prices,
    ) -> Result<Self> {
        Ok(Self {
            chat,
            vision,
            extra: BTreeMap::new(),
            options,
            concurrency: CONCURRENT_REQUESTS,
            prices: prices.digest()?,
            key: None,
        })
    }

    pub fn add_extra(&mut self, alias: &str, choice: ModelChoice) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        ensure!(
            (1..=ALIAS_BYTES).contains(&alias.len()) && alias.chars().all(is_plain),
            "an extra model's name has 1 to {ALIAS_BYTES} letters, digits, `-`, `_` or `.`"
        );
        let earlier = self.extra.insert(alias.to_owned(), choice);
        ensure!(earlier.is_none(), "{alias} is given twice");
        Ok(())
    }

    /// Has every model use this key. It reaches no manifest and no worker.
    pub fn use_key(&mut self, key: ApiKey) {
        self.key = Some(key);
    }

    pub fn has_own_key(&self) -> bool {
        self.key.is_some()
    }

    /// Returns what to call the key in a message, and the key.
    pub(crate) fn key_for(&self, model: &ModelChoice) -> Result<(&'static str, String)> {
        match &self.key {
            Some(key) => Ok(("the API key", key.0.clone())),
            None => find_key(&model.name, model.base_url.as_ref()),
        }
    }

    /// Lists the main model first.
    pub fn chat_models(&self) -> Vec<ChatModel> {
        let main = self.chat.iter().map(|choice| (None, choice));
        let extra = self.extra.iter();
        let extra = extra.map(|(alias, choice)| (Some(alias.clone()), choice));
        let describe = |(alias, choice): (Option<String>, &ModelChoice)| ChatModel {
            alias,
            name: choice.name.clone(),
            api: choice.api(&self.options),
        };
        main.chain(extra).map(describe).collect()
    }

    /// Gives each model the price that it has in `earlier`, so that a newer table changes no run.
    pub fn keep_prices_of(&mut self, earlier: &Self) {
        self.prices = earlier.prices;
        for choice in self.choices_mut() {
            if let Some(was) = earlier.choices().find(|was| was.name == choice.name) {
                choice.price = was.price.clone();
            }
        }
    }

    /// The model to name in a report.
    pub fn main(&self) -> &ModelChoice {
        self.chat.as_ref().unwrap_or(&self.vision)
    }

    /// Finds out, without calling anyone, whether a key or an address is missing.
    pub fn check_keys(&self) -> Result<()> {
        self.choices().try_for_each(|model| {
            model.name.provider.address(model.base_url.as_ref())?;
            self.key_for(model).map(drop)
        })
    }

    /// What an agent is told of its models, among its assignment's details.
    pub fn describe(&self, details: &mut serde_json::Value) {
        details["vision_model"] = self.vision.name.to_string().into();
        for (alias, choice) in &self.extra {
            details["extra_models"][alias] = choice.name.to_string().into();
        }
        if let Some(chat) = &self.chat {
            details["model"] = chat.name.to_string().into();
            if let Some(context) = chat.price.as_ref().and_then(|price| price.context) {
                details["context_tokens"] = context.into();
            }
        }
    }

    pub fn choices(&self) -> impl Iterator<Item = &ModelChoice> {
        let own = self.chat.iter().chain([&self.vision]);
        own.chain(self.extra.values())
    }

    pub fn choices_mut(&mut self) -> impl Iterator<Item = &mut ModelChoice> {
        let own = self.chat.iter_mut().chain([&mut self.vision]);
        own.chain(self.extra.values_mut())
    }

    pub fn warn_of_assumed_prices(&self) {
        let is_assumed = |model: &&ModelChoice| model.price.as_ref().is_some_and(|p| p.assumed);
        let names = self.choices().filter(is_assumed).map(|model| &model.name);
        for name in std::collections::BTreeSet::from_iter(names) {
            tracing::warn!(
                "{name} has no known price, so it is counted at its maker's dearest rate, and an \
                 attempt will reach its cost limit early; give its price with --prices FILE"
            );
        }
    }

    /// The cost limit that applies. Without prices none can, and one that was asked for is refused.
    pub fn cost_limit(&self, asked: Option<f64>, default: Option<f64>) -> Result<Option<f64>> {
        match (self.choices().find(|model| model.price.is_none()), asked) {
            (None, _) => Ok(asked.or(default)),
            (Some(ModelChoice { name, .. }), None) => {
                tracing::warn!(
                    "{name} has no known price, so its cost is unknown and has no limit; \
                     give its price with --prices FILE, or use --token-limit"
                );
                Ok(None)
            }
            (Some(ModelChoice { name, .. }), Some(_)) => bail!(
                "{name} has no known price, so --cost-limit cannot be enforced; \
                 give its price with --prices FILE, or use --token-limit"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openais_reasoning_models_go_through_responses() {
        let own = Some("http://localhost:1");
        for (name, base_url, api) in [
            ("openai/gpt-4o", None, Api::OpenAiChat),
            ("openai/gpt-5-mini", None, Api::OpenAiResponses),
            ("openai/gpt-6.1-sol", None, Api::OpenAiResponses),
            ("openai/o3", None, Api::OpenAiResponses),
            ("openai/gpt-5", own, Api::OpenAiChat),
            ("azure/gpt-5", own, Api::OpenAiResponses),
            ("azure/gpt-35-turbo", own, Api::OpenAiChat),
            ("openrouter/openai/gpt-5", None, Api::OpenAiChat),
        ] {
            let choice = ModelChoice {
                name: name.parse().unwrap(),
                base_url: base_url.map(|url| url.to_owned().try_into().unwrap()),
                price: None,
            };
            assert_eq!(choice.api(&Options::default()), api, "{name}");
        }
    }
}
