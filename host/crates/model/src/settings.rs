//! All that an agent or an operator may set in a request. A key that is not here is refused.

use anyhow::{Context, Result, bail, ensure};
use proctor_core::failure::CallError;
use proctor_core::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits::{
    COMPLAINT_CHARACTERS, OUTPUT_TOKENS, REASONING_OUTPUT_TOKENS, SETTINGS_BYTES, STOP_SEQUENCES,
    VISION_OUTPUT_TOKENS,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// Which of OpenAI's two APIs to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OpenAiApi {
    Chat,
    Responses,
}

/// The operator's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<OpenAiApi>,
    /// False is for a server that refuses tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<bool>,
}

impl Options {
    pub fn from_pairs(pairs: &[String]) -> Result<Self> {
        let mut object = serde_json::Map::new();
        for pair in pairs {
            let (key, value) = pair.split_once('=').context("it takes KEY=VALUE")?;
            let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
            ensure!(
                object.insert(key.to_owned(), value).is_none(),
                "{key} is given twice"
            );
        }
        let options: Self = serde_path_to_error::deserialize(Value::Object(object))?;
        Settings::default().under(&options).check()?;
        Ok(options)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    expecting = r#"expected "auto", "none", "required" or {"name": TOOL}"#
)]
pub enum ToolChoice {
    Mode(ToolMode),
    Tool { name: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolMode {
    Auto,
    None,
    Required,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum StopAt {
    One(String),
    Any(Vec<String>),
}

impl StopAt {
    pub fn sequences(&self) -> &[String] {
        match self {
            Self::One(sequence) => std::slice::from_ref(sequence),
            Self::Any(sequences) => sequences,
        }
    }
}

/// The agent's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// This names one of the run's extra models.
    pub model: Option<String>,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub seed: Option<u64>,
    pub reasoning_effort: Option<Effort>,
    pub tool_choice: Option<ToolChoice>,
    pub response_schema: Option<serde_json::Map<String, Value>>,
    /// True asks for a JSON object, with no schema.
    pub json: Option<bool>,
    pub stop: Option<StopAt>,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, CallError> {
        let parse = || {
            ensure!(
                json.len() as u64 <= SETTINGS_BYTES,
                "they are larger than {}",
                text::size(SETTINGS_BYTES)
            );
            let settings: Self = match json.trim() {
                "" | "null" => Self::default(),
                json if json.starts_with('{') => text::parse_json(json.as_bytes())?,
                _ => bail!("they must be a JSON object"),
            };
            settings.check().map(|()| settings)
        };
        parse().map_err(|error| {
            let error = format!("settings: {error:#}");
            CallError::Invalid(text::clip(&error, COMPLAINT_CHARACTERS).into())
        })
    }

    /// The operator's choice stands, though an agent may ask for a shorter reply.
    pub fn under(self, options: &Options) -> Self {
        let lengths = [self.max_tokens, options.max_tokens];
        Self {
            max_tokens: lengths.into_iter().flatten().min(),
            temperature: options.temperature.or(self.temperature),
            top_p: options.top_p.or(self.top_p),
            seed: options.seed.or(self.seed),
            reasoning_effort: options.reasoning_effort.or(self.reasoning_effort),
            ..self
        }
    }

    /// Returns the length of the reply to ask for.
    pub fn length(&self, is_chat: bool) -> u32 {
        self.max_tokens.unwrap_or(match self.reasoning_effort {
            Some(effort) if effort != Effort::None => REASONING_OUTPUT_TOKENS,
            _ if is_chat => OUTPUT_TOKENS,
            _ => VISION_OUTPUT_TOKENS,
        })
    }

    fn check(&self) -> Result<()> {
        let within = |value: Option<f64>, most| value.is_none_or(|v| (0.0..=most).contains(&v));
        ensure!(self.max_tokens != Some(0), "max_tokens is 1 or more");
        ensure!(within(self.temperature, 2.0), "temperature is from 0 to 2");
        ensure!(within(self.top_p, 1.0), "top_p is from 0 to 1");
        let stops = self.stop.as_ref().map_or(0, |stop| stop.sequences().len());
        ensure!(
            stops <= STOP_SEQUENCES,
            "stop has at most {STOP_SEQUENCES} strings"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_outside_the_list_can_be_set() {
        for (json, cause) in [
            (r#"{"api": "responses"}"#, "unknown field `api`"),
            (r#"{"n": 50}"#, "unknown field `n`"),
            (r#"{"tool_choice": {"type": "web_search"}}"#, "\"required\""),
            (r#"{"temperature": 3}"#, "from 0 to 2"),
            (r#"{"max_tokens": -1}"#, "max_tokens"),
            ("[1]", "a JSON object"),
        ] {
            let error = Settings::parse(json).unwrap_err().to_string();
            assert!(error.contains(cause), "{json}: {error}");
        }
    }

    #[test]
    fn the_operators_choice_stands() {
        let pairs = ["temperature=0".into(), "max_tokens=500".into()];
        let options = Options::from_pairs(&pairs).unwrap();
        let merged = |json| Settings::parse(json).unwrap().under(&options);
        let greedy = merged(r#"{"temperature": 1, "max_tokens": 900, "top_p": 0.5}"#);
        assert_eq!(
            (greedy.temperature, greedy.max_tokens, greedy.top_p),
            (Some(0.0), Some(500), Some(0.5))
        );
        assert_eq!(merged(r#"{"max_tokens": 9}"#).max_tokens, Some(9));
    }
}
