//! These flags choose a run's models.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use proctor_attempt::Conditions;
use proctor_core::values;
use proctor_model::{BaseUrl, ModelChoice, ModelConfig, ModelName, Options, Prices};

use super::overlay::set;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Models")]
#[command(group = ArgGroup::new("any_model").multiple(true))]
pub struct ModelArgs {
    /// The chat model, such as openai/gpt-6.1-sol. The providers are openai, anthropic, gemini, openrouter and azure
    #[arg(long, value_name = "PROVIDER/NAME", group = "any_model")]
    model: Option<ModelName>,

    /// The model that answers questions about figures [default: the chat model]
    #[arg(long, value_name = "PROVIDER/NAME", group = "any_model")]
    vision_model: Option<ModelName>,

    /// A further chat model, which the agent may choose by NAME; may be repeated
    #[arg(long, value_name = "NAME=PROVIDER/MODEL", value_parser = extra_model, requires = "any_model")]
    extra_model: Vec<(String, ModelName)>,

    /// A server that speaks the provider's API, in place of the provider's own
    #[arg(long, value_name = "URL", requires = "any_model")]
    base_url: Option<String>,

    /// The vision model's server [default: --base-url]
    #[arg(long, value_name = "URL", requires = "vision_model")]
    vision_base_url: Option<String>,

    /// An extra model's server [default: --base-url]
    #[arg(long, value_name = "NAME=URL", requires = "extra_model")]
    extra_base_url: Vec<String>,

    /// Fixes max_tokens, temperature, top_p, seed, reasoning_effort, api or tools, whatever the agent asks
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
        if let Some(mut config) = self.config()? {
            match (&conditions.model, &self.prices) {
                (Some(earlier), None) => config.keep_prices_of(earlier),
                // Only the rows that the run uses must be the same.
                (Some(earlier), Some(_)) => config.prices = earlier.prices,
                (None, _) => config.warn_of_assumed_prices(),
            }
            conditions.model = Some(config);
        }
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
        let choice = |name: &ModelName, url: Option<BaseUrl>| {
            ModelChoice::new(name, url.or_else(|| base_url.clone()), &prices)
        };
        let chat = self.model.as_ref().map(|name| choice(name, None));
        let options = Options::from_pairs(&self.model_option).context("--model-option")?;
        let mut config = ModelConfig::new(chat, choice(vision, vision_base_url), options, &prices)?;
        set(&mut config.concurrency, self.model_concurrency);

        let mut urls = self.extra_base_urls().context("--extra-base-url")?;
        for (alias, name) in &self.extra_model {
            let added = config.add_extra(alias, choice(name, urls.remove(alias.as_str())));
            added.context("--extra-model")?;
        }
        ensure!(
            urls.is_empty(),
            "--extra-base-url: its NAME must be that of an --extra-model"
        );
        Ok(Some(config))
    }

    fn extra_base_urls(&self) -> Result<BTreeMap<&str, BaseUrl>> {
        let mut urls = BTreeMap::new();
        for pair in &self.extra_base_url {
            let (alias, url) = pair.split_once('=').context("it takes NAME=URL")?;
            let earlier = urls.insert(alias, BaseUrl::try_from(url.to_owned())?);
            ensure!(earlier.is_none(), "a name is given twice");
        }
        Ok(urls)
    }
}

fn extra_model(text: &str) -> Result<(String, ModelName)> {
    let (alias, name) = (text.split_once('='))
        .context("it takes NAME=PROVIDER/MODEL, such as cheap=anthropic/claude-haiku-5-5")?;
    Ok((alias.to_owned(), name.parse()?))
}
