//! A run's models, as its configuration stores them. No key is ever in here.

use std::num::NonZeroU32;

use anyhow::{Result, bail};
use proctor_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::key::find_key;
use super::name::{BaseUrl, ModelName};
use super::prices::Price;
use super::settings::Options;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelConfig {
    /// None in a run that has only a vision model.
    pub chat: Option<ModelChoice>,
    pub vision: ModelChoice,
    /// From `--model-option`.
    pub options: Options,
    /// Requests in flight at once, in one process.
    pub concurrency: NonZeroU32,
    /// Of the table from which the prices came.
    pub prices: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    pub name: ModelName,
    pub base_url: Option<BaseUrl>,
    /// A copy, so that a resumed run or a worker charges the same. None if it is not known.
    pub price: Option<Price>,
}

impl ModelConfig {
    /// The model to name in a report.
    pub fn main(&self) -> &ModelChoice {
        self.chat.as_ref().unwrap_or(&self.vision)
    }

    /// Finds out, without calling anyone, whether a key is missing.
    pub fn check_keys(&self) -> Result<()> {
        self.choices()
            .try_for_each(|model| find_key(&model.name, model.base_url.as_ref()).map(drop))
    }

    /// What an agent is told of its models, among its assignment's details.
    pub fn describe(&self, details: &mut serde_json::Value) {
        details["vision_model"] = self.vision.name.to_string().into();
        if let Some(chat) = &self.chat {
            details["model"] = chat.name.to_string().into();
            if let Some(context) = chat.price.as_ref().and_then(|price| price.context) {
                details["context_tokens"] = context.into();
            }
        }
    }

    fn choices(&self) -> impl Iterator<Item = &ModelChoice> {
        self.chat.iter().chain([&self.vision])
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
