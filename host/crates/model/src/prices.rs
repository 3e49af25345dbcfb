//! What tokens cost: a dated table, to which a user's file adds.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use chrono::{NaiveDate, Utc};
use proctor_core::digest::Digest;
use proctor_core::transcript::chat::Usage;
use proctor_core::{storage, text};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::name::{ModelName, Provider};
use crate::limits::PRICE_FILE_BYTES;

const BUILT_IN: &str = include_str!("prices.toml");
const VERSION: u32 = 1;
const MILLION: f64 = 1e6;

/// One model's row, in US dollars for a million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    /// As `input` if missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    cached: Option<f64>,
    /// As `input` if missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write: Option<f64>,
    /// As `output` if missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<f64>,
    /// The context window, in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<u64>,
    /// The prices of a whole call whose prompt has more tokens than their `above`.
    #[serde(skip_serializing_if = "Option::is_none")]
    long: Option<Box<Price>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    above: Option<u64>,
    /// These prices hold from their `from`, a day in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    later: Option<Box<Price>>,
    #[serde(
        default,
        deserialize_with = "day",
        skip_serializing_if = "Option::is_none"
    )]
    from: Option<NaiveDate>,
    /// The model has no row, so these are its maker's dearest rates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub assumed: bool,
}

/// A day may be a date of TOML's own, or in quotes.
fn day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<NaiveDate>, D::Error> {
    let day = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text.parse().ok(),
        toml::Value::Datetime(date) => date.to_string().parse().ok(),
        _ => None,
    };
    day.map(Some)
        .ok_or_else(|| de::Error::custom("a day is written as 2027-01-31"))
}

impl Price {
    pub fn today(&self) -> &Self {
        self.on(Utc::now().date_naive())
    }

    fn on(&self, day: NaiveDate) -> &Self {
        match &self.later {
            Some(later) if later.from.is_some_and(|from| from <= day) => later.on(day),
            _ => self,
        }
    }

    /// Anthropic bills a cache entry that lasts an hour at twice the input.
    pub fn with_hourly_cache(mut self) -> Self {
        self.cache_write = Some(2.0 * self.input);
        self.long = self.long.map(|long| long.with_hourly_cache().into());
        self
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        let prompt = [usage.cached, usage.cache_write].into_iter();
        let price = self.tier(prompt.fold(usage.input, u64::saturating_add));
        let classes = [
            (usage.input, price.input),
            (usage.cached, price.cached.unwrap_or(price.input)),
            (usage.cache_write, price.cache_write.unwrap_or(price.input)),
            (usage.output, price.output),
            (usage.reasoning, price.reasoning.unwrap_or(price.output)),
        ];
        let costs = classes.map(|(tokens, rate)| tokens as f64 * rate);
        costs.iter().sum::<f64>() / MILLION
    }

    /// How many tokens of reply `usd` is sure to buy after a prompt of at most `prompt` tokens.
    pub fn output_for(&self, usd: f64, prompt: u64) -> u64 {
        let affordable = |price: &Self| {
            let (input, output) = price.dearest_rates();
            match usd * MILLION - prompt as f64 * input {
                ..0.0 => 0,
                _ if output == 0.0 => u64::MAX,
                left => (left / output) as u64,
            }
        };
        affordable(self).min(affordable(self.tier(prompt)))
    }

    /// The most that a call can cost, whatever the provider has cached.
    pub fn most_cost(&self, prompt: u64, reply: u32) -> f64 {
        let cost = |price: &Self| {
            let (input, output) = price.dearest_rates();
            (prompt as f64 * input + f64::from(reply) * output) / MILLION
        };
        cost(self).max(cost(self.tier(prompt)))
    }

    /// For a token of the prompt, and for one of the reply.
    fn dearest_rates(&self) -> (f64, f64) {
        let input = [self.cached, self.cache_write].into_iter().flatten();
        let output = self.output.max(self.reasoning.unwrap_or(0.0));
        (input.fold(self.input, f64::max), output)
    }

    fn tier(&self, prompt: u64) -> &Self {
        match &self.long {
            Some(long) if long.above.is_some_and(|above| prompt > above) => long.tier(prompt),
            _ => self,
        }
    }

    fn check(&self, is_tier: bool) -> Result<()> {
        let optional = [self.cached, self.cache_write, self.reasoning];
        let mut rates = optional
            .into_iter()
            .flatten()
            .chain([self.input, self.output]);
        ensure!(
            rates.all(|rate| rate.is_finite() && rate >= 0.0),
            "a price is a number of dollars, 0 or more"
        );
        ensure!(
            self.above.is_some() == is_tier,
            "`above` belongs in `long`, which needs it"
        );
        if let Some(later) = &self.later {
            ensure!(later.from.is_some(), "`later` needs a date as its `from`");
            later.check(false)?;
        }
        self.long.as_ref().map_or(Ok(()), |long| long.check(true))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    version: Option<u32>,
    date: Option<toml::Value>,
    models: BTreeMap<ModelName, Price>,
}

impl Prices {
    /// The built-in table, with the rows of `extra` added or put in their place.
    pub fn load(extra: Option<&Path>) -> Result<Self> {
        let mut prices = toml::from_str::<Self>(BUILT_IN)?;
        if let Some(path) = extra {
            let extra = Self::parse(&storage::read(path, PRICE_FILE_BYTES)?, path)
                .with_context(|| format!("cannot use the prices in {}", path.display()))?;
            prices.models.extend(extra.models);
        }
        Ok(prices)
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let text = text::decode(bytes)?;
        let version = toml::from_str::<toml::Table>(&text)?.remove("version");
        if let Some(version) = version.and_then(|version| version.try_into().ok()) {
            storage::check_version(path, version, VERSION)?;
        }
        let prices: Self = toml::from_str(&text)?;
        for (name, price) in &prices.models {
            price.check(false).with_context(|| format!("{name}"))?;
            ensure!(price.from.is_none(), "{name}: `from` belongs in `later`");
        }
        Ok(prices)
    }

    /// A snapshot such as `gpt-4o-2024-08-06` costs what its model does, unless it has a row.
    fn row(&self, model: &ModelName) -> Option<&Price> {
        static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("-(20[0-9]{2}-?[0-9]{2}-?[0-9]{2}|00[0-9]|latest)$")
                .expect("a valid pattern")
        });
        self.models.get(model).or_else(|| {
            self.models.get(&ModelName {
                provider: model.provider,
                name: SNAPSHOT.replace(&model.name, "").into_owned(),
            })
        })
    }

    /// A reseller's model with no row costs what its maker asks. A maker's model with no row is
    /// assumed to be its dearest, so that a limit still holds.
    pub fn find(&self, model: &ModelName, has_own_server: bool) -> Option<Price> {
        let at_maker = at_maker(model, has_own_server);
        let row = self.row(model).or_else(|| self.row(at_maker.as_ref()?));
        row.cloned()
            .or_else(|| Some(self.dearest(at_maker?.provider)))
    }

    fn dearest(&self, maker: Provider) -> Price {
        let rows = self
            .models
            .iter()
            .filter(|(name, _)| name.provider == maker);
        let rates = rows.map(|(_, price)| price.today().tier(u64::MAX).dearest_rates());
        let (input, output) = rates.fold((0.0, 0.0), |most: (f64, f64), rates| {
            (most.0.max(rates.0), most.1.max(rates.1))
        });
        Price {
            input,
            output,
            assumed: true,
            ..Price::default()
        }
    }

    /// Of the rows, not of how the files were laid out.
    pub fn digest(&self) -> Result<Digest> {
        Ok(Digest::of(serde_json::to_vec(&self.models)?))
    }
}

/// Returns the model as its maker would name it, if the maker is known.
fn at_maker(model: &ModelName, has_own_server: bool) -> Option<ModelName> {
    let name = model.name.rsplit('/').next()?;
    let provider = match name.as_bytes() {
        [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'1'..=b'9', ..] => Provider::OpenAi,
        _ if name.starts_with("claude-") => Provider::Anthropic,
        _ if name.starts_with("gemini-") => Provider::Gemini,
        _ if has_own_server || model.provider == Provider::OpenRouter => return None,
        _ => model.provider,
    };
    let name = name.to_owned();
    Some(ModelName { provider, name })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn built_in(name: &str) -> Option<Price> {
        let prices = Prices::load(None).unwrap();
        prices.find(&name.parse().unwrap(), true)
    }

    #[test]
    fn only_a_snapshot_or_a_resold_model_borrows_a_price() {
        let input = |name| built_in(name).map(|price| price.input);
        assert_eq!(input("openai/gpt-4o-2024-08-06"), Some(2.5));
        assert_eq!(input("openai/gpt-4o-2024-05-13"), Some(5.0));
        assert_eq!(input("anthropic/claude-opus-4-20250514"), Some(15.0));
        assert_eq!(input("azure/gpt-4o"), Some(2.5));
        assert_eq!(input("openai/my-own"), None);
        assert_eq!(input("openai/gpt-oss-120b"), None);
    }

    #[test]
    fn a_rate_changes_on_its_day() {
        for from in ["2027-01-01", r#""2027-01-01""#] {
            let later = format!("later = {{ from = {from}, input = 2, output = 4 }}");
            let price: Price = toml::from_str(&format!("input = 1\noutput = 2\n{later}")).unwrap();
            let stored: Price = serde_json::from_value(serde_json::json!(price)).unwrap();
            let input = |day: &str| stored.on(day.parse().unwrap()).input;
            assert_eq!([input("2026-12-31"), input("2027-01-01")], [1.0, 2.0]);
        }
    }

    #[test]
    fn a_makers_unknown_model_costs_no_less_than_any_of_its_rows() {
        let prices = Prices::parse(BUILT_IN.as_bytes(), Path::new("p")).unwrap();
        for name in ["openai/gpt-99", "anthropic/claude-x", "gemini/gemini-99"] {
            let name: ModelName = name.parse().unwrap();
            let assumed = prices.find(&name, true).unwrap();
            let rows = prices.models.iter();
            for (_, row) in rows.filter(|(row, _)| row.provider == name.provider) {
                let cost = |price: &Price| price.today().most_cost(500_000, 1000);
                assert!(assumed.assumed && cost(&assumed) >= cost(row));
            }
        }
    }

    #[test]
    fn a_long_prompt_makes_the_whole_call_dearer() {
        let price = built_in("anthropic/claude-sonnet-4-5").unwrap();
        let cost = |cached| {
            price.cost(&Usage {
                input: 100_000,
                cached,
                output: 1000,
                ..Usage::default()
            })
        };
        assert_eq!(cost(100_000), 0.345);
        assert_eq!(cost(200_000), 0.7425);
    }

    #[test]
    fn a_bad_row_is_refused_by_name() {
        for (row, cause) in [
            ("input = -1, output = 1", "openai/m: a price is a number"),
            ("input = nan, output = 1", "openai/m: a price is a number"),
            ("input = 1", "missing field `output`"),
            ("input = 1, output = 1, cache = 1", "unknown field `cache`"),
            ("input = 1, output = 1, above = 5", "`above` belongs in"),
        ] {
            let file = format!("[models]\n\"openai/m\" = {{ {row} }}");
            let error = Prices::parse(file.as_bytes(), Path::new("p")).err();
            let error = format!("{:#}", error.unwrap());
            assert!(error.contains(cause), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_affordable_never_overshoots(
            usd in 0.0..10.0, prompt in 0..400_000_u64, written in 0.0..=1.0,
        ) {
            static PRICE: LazyLock<Price> =
                LazyLock::new(|| built_in("anthropic/claude-sonnet-4-5").unwrap());
            let price = &*PRICE;
            let output = price.output_for(usd, prompt);
            let cache_write = (prompt as f64 * written) as u64;
            let usage = Usage { input: prompt - cache_write, cache_write, output, ..Usage::default() };
            prop_assert!(output == 0 || price.cost(&usage) <= usd + 1e-12);
        }
    }
}
