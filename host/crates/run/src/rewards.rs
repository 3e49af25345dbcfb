//! A task's tests leave its rewards in a file, which the host reads as hostile input.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use proctor_core::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::limits::{REWARD_NAME_BYTES, REWARD_SIZE, REWARDS};

/// A lone number has this name.
const MAIN: &str = "reward";

/// Each reward is a finite number, by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Rewards(pub BTreeMap<String, f64>);

impl Rewards {
    pub(crate) fn from_text(bytes: &[u8]) -> Result<Self> {
        let text = text::decode_lossy(bytes);
        ensure!(!text.trim().is_empty(), "it is empty");
        let number = text.trim().parse().ok().context("it is not a number")?;
        Ok(Self([(MAIN.into(), bounded(number)?)].into()))
    }

    pub(crate) fn from_json(bytes: &[u8]) -> Result<Self> {
        let object: Map<String, Value> = serde_json::from_slice(bytes)?;
        ensure!(
            (1..=REWARDS).contains(&object.len()),
            "it must have 1 to {REWARDS} rewards"
        );
        let reward = |(name, value): (String, Value)| {
            ensure!(name.len() <= REWARD_NAME_BYTES, "a name is too long");
            let number = match value {
                Value::Bool(truth) => f64::from(u8::from(truth)),
                Value::Number(number) => number.as_f64().unwrap_or(f64::NAN),
                _ => bail!("{name:?} is not a number"),
            };
            Ok((name, bounded(number)?))
        };
        Ok(Self(object.into_iter().map(reward).collect::<Result<_>>()?))
    }

    pub fn main(&self) -> Option<f64> {
        self.0.get(MAIN).copied()
    }

    /// `reward` must be at least 1. Where there is none of that name, each must be.
    pub fn pass(&self) -> bool {
        match self.main() {
            Some(reward) => reward >= 1.0,
            None => !self.0.is_empty() && self.0.values().all(|&reward| reward >= 1.0),
        }
    }

    pub fn are_nothing(&self) -> bool {
        self.0.values().all(|&reward| reward <= 0.0)
    }

    pub(crate) fn mean<'a>(all: impl Iterator<Item = &'a Self>, attempts: usize) -> Self {
        let mut sums = BTreeMap::<String, f64>::new();
        for (name, reward) in all.flat_map(|rewards| &rewards.0) {
            *sums.entry(name.clone()).or_default() += reward;
        }
        sums.values_mut().for_each(|sum| *sum /= attempts as f64);
        Self(sums)
    }
}

fn bounded(number: f64) -> Result<f64> {
    ensure!(
        number.abs() <= REWARD_SIZE,
        "a reward must be a finite number, of at most {REWARD_SIZE:e}"
    );
    Ok(number)
}

/// It displays on one line, as in `1` or `accuracy 0.5, style 1`.
impl fmt::Display for Rewards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("–");
        }
        let each = self.0.iter().map(|(name, reward)| {
            let reward = (reward * 1e4).round() / 1e4;
            match self.0.len() == 1 && name == MAIN {
                true => reward.to_string(),
                false => format!("{} {reward}", text::one_line(name, 30)),
            }
        });
        f.write_str(&text::one_line(&Vec::from_iter(each).join(", "), 120))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_numbers_are_rewards() {
        for text in [
            "", " \n", "nan", "inf", "1e309", "1e200", "1 1", "one", "1\0",
        ] {
            assert!(Rewards::from_text(text.as_bytes()).is_err(), "{text:?}");
        }
        let deep = "[".repeat(10_000);
        for json in [
            "",
            "1",
            "{}",
            r#"{"a": NaN}"#,
            r#"{"a": 1e309}"#,
            r#"{"a": "1"}"#,
            r#"{"a": null}"#,
            &format!(r#"{{"a": {deep}"#),
        ] {
            assert!(Rewards::from_json(json.as_bytes()).is_err(), "{json:.20}");
        }
    }

    #[test]
    fn the_main_reward_decides_or_else_all_do() {
        for (json, passes, shown) in [
            (r#"{"reward": 1.0}"#, true, "1"),
            (r#"{"reward": 0.99}"#, false, "0.99"),
            (r#"{"reward": 1, "speed": 0}"#, true, "reward 1, speed 0"),
            (r#"{"a": true, "b": 0.5}"#, false, "a 1, b 0.5"),
            (r#"{"a": 1, "b": 2}"#, true, "a 1, b 2"),
        ] {
            let rewards = Rewards::from_json(json.as_bytes()).unwrap();
            assert_eq!((rewards.pass(), &*rewards.to_string()), (passes, shown));
        }
    }
}
