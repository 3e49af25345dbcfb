//! These flags choose a run's models.

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ArgGroup;
use proctor_attempt::Conditions;
use proctor_core::values;
use proctor_model::limits::CONCURRENT_REQUESTS;
use proctor_model::{BaseUrl, ModelChoice, ModelConfig, ModelName, Options, Prices};

use super::overlay::set;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Models")]
#[command(group = ArgGroup::new("any_model").multiple(true))]
pub struct ModelArgs {
    /// The chat model, such as openai/gpt-4o. The providers are openai, anthropic and gemini
    #[arg(long, value_name = "PROVIDER/NAME", group = "any_model")]
    model: Option<ModelName>,

    /// The model that answers questions about figures [default: the chat model]
    #[arg(long, value_name = "PROVIDER/NAME", group = "any_model")]
    vision_model: Option<ModelName>,

    /// A server that speaks the provider's API, in place of the provider's own
    #[arg(long, value_name = "URL", requires = "any_model")]
    base_url: Option<String>,

    /// The vision model's server [default: --base-url]
    #[arg(long, value_name = "URL", requires = "vision_model")]
    vision_base_url: Option<String>,

    /// Fixes max_tokens, temperature, top_p, seed, reasoning_effort or api, whatever the agent asks
    #[arg(long, value_name = "KEY=VALUE", requires = "any_model")]
    model_option: Vec<String>,

    /// Model requests in flight at once, for the whole run [default: 64]
    #[arg(long, value_name = "N")]
    pub model_concurrency: Option<NonZeroU32>,

    /// The most that an attempt may spend on models [default: 4]
    #[arg(long, value_name = "USD", value_parser = values::positive)]
    cost_limit: Option<f64>,

    /// The most tokens that an attempt may use, input and output together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    token_limit: Option<u64>,

    /// A TOML file of prices, to add to the built-in ones
    #[arg(long, value_name = "FILE", requires = "any_model")]
    prices: Option<PathBuf>,
}

impl ModelArgs {
    pub fn apply(&self, conditions: &mut Conditions) -> Result<()> {
        set(&mut conditions.model, self.config()?.map(Some));
        let limits = &mut conditions.limits;
        set(&mut limits.tokens, self.token_limit.map(Some));
        limits.cost_usd = match &conditions.model {
            Some(model) => model.cost_limit(self.cost_limit, limits.cost_usd)?,
            None => self.cost_limit.or(limits.cost_usd),
        };
        Ok(())
    }

    /// Returns None if no model is named.
    fn config(&self) -> Result<Option<ModelConfig>> {
        let Some(vision) = self.vision_model.as_ref().or(self.model.as_ref()) else {
            return Ok(None);
        };
        // The URLs are parsed here, because clap's error would print a password.
        let url = |text: &Option<String>| text.clone().map(BaseUrl::try_from).transpose();
        let base_url = url(&self.base_url).context("--base-url")?;
        let vision_base_url = url(&self.vision_base_url).context("--vision-base-url")?;
        let prices = Prices::load(self.prices.as_deref())?;
        let choice = |name: &ModelName, base_url| ModelChoice {
            name: name.clone(),
            base_url,
            price: prices.find(name).cloned(),
        };
        Ok(Some(ModelConfig {
            chat: self.model.as_ref().map(|m| choice(m, base_url.clone())),
            vision: choice(vision, vision_base_url.or(base_url)),
            options: Options::from_pairs(&self.model_option).context("--model-option")?,
            concurrency: self.model_concurrency.unwrap_or(CONCURRENT_REQUESTS),
            prices: prices.digest()?,
        }))
    }
}
