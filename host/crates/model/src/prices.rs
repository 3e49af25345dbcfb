//! What tokens cost: a dated table, to which a user's file adds.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use proctor_core::digest::Digest;
use proctor_core::transcript::chat::Usage;
use proctor_core::{storage, text};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::name::ModelName;
use crate::limits::PRICE_FILE_BYTES;

const BUILT_IN: &str = include_str!("prices.toml");
const VERSION: u32 = 1;
const MILLION: f64 = 1e6;

/// One model's row, in US dollars for a million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
}

impl Price {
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
        let mut prices = Self::parse(BUILT_IN.as_bytes(), Path::new("prices.toml"))?;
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
        }
        Ok(prices)
    }

    /// A snapshot such as `gpt-4o-2024-08-06` costs what its model does, unless it has a row.
    pub fn find(&self, model: &ModelName) -> Option<&Price> {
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

    /// Of the rows, not of how the files were laid out.
    pub fn digest(&self) -> Result<Digest> {
        Ok(Digest::of(serde_json::to_vec(&self.models)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn built_in(name: &str) -> Option<Price> {
        let prices = Prices::load(None).unwrap();
        prices.find(&name.parse().unwrap()).cloned()
    }

    #[test]
    fn only_a_snapshot_borrows_a_price() {
        let input = |name| built_in(name).map(|price| price.input);
        assert_eq!(input("openai/gpt-4o-2024-08-06"), Some(2.5));
        assert_eq!(input("openai/gpt-4o-2024-05-13"), Some(5.0));
        assert_eq!(input("anthropic/claude-opus-4-20250514"), Some(15.0));
        assert_eq!(input("openai/gpt-4o-turbo"), None);
    }

    #[test]
    fn an_introductory_rate_is_not_the_price() {
        for name in ["3.6-flash", "3.7-flash", "3.8-flash", "2.5-pro"] {
            let price = built_in(&format!("gemini/gemini-{name}")).unwrap();
            assert_eq!((price.input, price.output), (1.5, 7.5), "{name}");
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
            let price = built_in("anthropic/claude-sonnet-4-5").unwrap();
            let output = price.output_for(usd, prompt);
            let cache_write = (prompt as f64 * written) as u64;
            let usage = Usage { input: prompt - cache_write, cache_write, output, ..Usage::default() };
            prop_assert!(output == 0 || price.cost(&usage) <= usd + 1e-12);
        }
    }
}
