//! An offer is a model that a board lets its submitters choose.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use proctor_core::limits::Limits;
use proctor_model::limits::CONCURRENT_REQUESTS;
use proctor_model::{BaseUrl, ModelChoice, ModelConfig, ModelName, Options, Prices};

use super::settings::{BoardSettings, ModelSettings, Settings};

/// A submitter chooses this in order to have no model.
pub const NO_MODEL: &str = "none";

pub struct Offer {
    pub label: String,
    pub config: ModelConfig,
    /// This bounds one attempt. A model with no known price has none.
    pub cost_limit_usd: Option<f64>,
}

impl Offer {
    pub fn all(board: &BoardSettings, settings: &Settings) -> Result<Vec<Self>> {
        let prices = settings
            .prices
            .as_ref()
            .map(|path| settings.folder.join(path));
        let prices = Prices::load(prices.as_deref())?;
        let offer = |label: &String| {
            Self::new(label, board, settings, &prices).with_context(|| format!("model {label:?}"))
        };
        board.models.iter().map(offer).collect()
    }

    /// Says whether one key serves all its models, and so goes to no server that it is not for.
    pub fn has_one_provider(&self) -> bool {
        let main = self.config.main();
        self.config.choices().all(|choice| {
            (choice.name.provider, &choice.base_url) == (main.name.provider, &main.base_url)
        })
    }

    fn new(
        label: &str,
        board: &BoardSettings,
        settings: &Settings,
        prices: &Prices,
    ) -> Result<Self> {
        ensure!(label != NO_MODEL, "that label stands for no model");
        let config = match settings.models.get(label) {
            Some(model) => configure(model, settings, prices)?,
            None if label.contains('/') => {
                configure(&ModelSettings::named(label.parse()?), settings, prices)?
            }
            None => bail!("name it as PROVIDER/NAME, or add a table [models.{label:?}]"),
        };
        let is_priced = config.choices().all(|choice| choice.price.is_some());
        let counts_dollars = board.limits.cost_usd.is_some()
            || board.quotas.spend_usd.is_some()
            || board.budget.is_set();
        ensure!(
            is_priced || !counts_dollars,
            "it has no known price, so cost_usd, spend_usd and a budget cannot be enforced; give \
             its price in a file named by `prices`"
        );
        ensure!(
            is_priced || board.limits.tokens.is_some(),
            "it has no known price, so nothing would bound a stranger's use of it; give its price \
             in a file named by `prices`, or set limits.tokens"
        );
        let limit = board.limits.cost_usd.map(|limit| limit.0);
        Ok(Self {
            label: label.to_owned(),
            config,
            cost_limit_usd: limit.or(Limits::default().cost_usd).filter(|_| is_priced),
        })
    }
}

impl ModelSettings {
    fn named(model: ModelName) -> Self {
        Self {
            model,
            vision_model: None,
            base_url: None,
            vision_base_url: None,
            extra_models: BTreeMap::new(),
            options: Vec::new(),
            concurrency: None,
        }
    }
}

fn configure(model: &ModelSettings, settings: &Settings, prices: &Prices) -> Result<ModelConfig> {
    let choice = |name: &ModelName, url: Option<&String>| {
        let url = url.cloned().map(BaseUrl::try_from).transpose()?;
        anyhow::Ok(ModelChoice::new(name, url, prices))
    };
    let options = model.options.iter();
    let options = Vec::from_iter(options.map(|(key, value)| format!("{key}={value}")));
    let chat = choice(&model.model, model.base_url.as_ref())?;
    let vision = choice(
        model.vision_model.as_ref().unwrap_or(&model.model),
        model.vision_base_url.as_ref().or(model.base_url.as_ref()),
    )?;
    let options = Options::from_pairs(&options).context("options")?;
    let mut config = ModelConfig::new(Some(chat), vision, options, prices)?;
    config.concurrency = model.concurrency.unwrap_or(CONCURRENT_REQUESTS);
    for (alias, label) in &model.extra_models {
        let extra = match settings.models.get(label) {
            Some(other) => choice(&other.model, other.base_url.as_ref()),
            None => label.parse().and_then(|name: ModelName| {
                let shares_address = name.provider == model.model.provider;
                choice(&name, model.base_url.as_ref().filter(|_| shares_address))
            }),
        };
        let added = extra.and_then(|extra| config.add_extra(alias, extra));
        added.with_context(|| format!("extra_models.{alias}"))?;
    }
    config.warn_of_assumed_prices();
    Ok(config)
}
