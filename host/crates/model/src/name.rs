//! How the command line names a model and its server.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    OpenRouter,
    Azure,
}

impl Provider {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::OpenRouter => "openrouter",
            Self::Azure => "azure",
        }
    }

    /// Where the key is looked for, in order.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            Self::OpenRouter => &["OPENROUTER_API_KEY"],
            Self::Azure => &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        }
    }

    /// The folder under which the API's paths lie. A bare host gets the usual version.
    pub fn address(self, base_url: Option<&BaseUrl>) -> Result<String> {
        let (host, version) = match self {
            Self::OpenAi => (Some("api.openai.com"), "v1"),
            Self::Anthropic => (Some("api.anthropic.com"), "v1"),
            Self::Gemini => (Some("generativelanguage.googleapis.com"), "v1beta"),
            Self::OpenRouter => (Some("openrouter.ai"), "api/v1"),
            Self::Azure => (None, "openai/v1"),
        };
        Ok(match (base_url, host) {
            (Some(BaseUrl(url)), _) if url.path() == "/" => format!("{url}{version}/"),
            (Some(BaseUrl(url)), _) => format!("{}/", url.as_str().trim_end_matches('/')),
            (None, Some(host)) => format!("https://{host}/{version}/"),
            (None, None) => bail!(
                "a model on Azure needs its resource's address as the base URL, \
                 such as --base-url https://NAME.openai.azure.com"
            ),
        })
    }
}

/// `PROVIDER/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ModelName {
    pub provider: Provider,
    pub name: String,
}

impl ModelName {
    /// Returns the version in a name such as `claude-opus-4-5` or `gemini-3.5-flash`.
    pub(crate) fn version(&self) -> Option<(u32, u32)> {
        let number = |word: &str| word.parse().ok().filter(|_| word.len() <= 2);
        let words = self.name.split(['-', '.']).map(number);
        let mut numbers = words.skip_while(Option::is_none);
        Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }

    /// Says whether this is one of OpenAI's reasoning models: the o-series, or GPT-5 and later.
    pub(crate) fn is_openai_reasoner(&self) -> bool {
        matches!(self.name.as_bytes(), [b'o', b'1'..=b'9', ..])
            || self.name.starts_with("codex")
            || (self.name.starts_with("gpt-")
                && !self.name.starts_with("gpt-oss")
                && self
                    .version()
                    .is_some_and(|(major, _)| (5..35).contains(&major)))
    }
}

impl FromStr for ModelName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (provider, name) = text
            .split_once('/')
            .context("a model is PROVIDER/NAME, such as openai/gpt-6.1-sol")?;
        let provider = match provider.to_ascii_lowercase().as_str() {
            "openai" => Provider::OpenAi,
            "anthropic" => Provider::Anthropic,
            "gemini" | "google" => Provider::Gemini,
            "openrouter" => Provider::OpenRouter,
            "azure" => Provider::Azure,
            _ => bail!(
                "the providers are openai, anthropic, gemini, openrouter and azure; \
                 for an OpenAI-compatible server use openai/NAME with --base-url"
            ),
        };
        // Gemini takes the name in its path.
        let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '?' | '#');
        ensure!(
            !name.is_empty() && name.chars().all(is_plain),
            "a model's name follows the slash, with no space, `?` or `#`"
        );
        let name = name.to_owned();
        Ok(Self { provider, name })
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider.name(), self.name)
    }
}

impl TryFrom<String> for ModelName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ModelName> for String {
    fn from(name: ModelName) -> Self {
        name.to_string()
    }
}

/// A server's address. It has no room for a credential, so it may be stored and shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct BaseUrl(Url);

impl BaseUrl {
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(url::Host::Domain("localhost")),
        }
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = Error;

    /// No error quotes the text, which may hold a password.
    fn try_from(text: String) -> Result<Self> {
        let url = Url::parse(&text).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("a base URL looks like http://localhost:8000/v1")?;
        let extras = [url.password(), url.query(), url.fragment()];
        ensure!(
            url.username().is_empty() && extras == [None; 3],
            "a base URL is stored with the run, so it may have no user, password or query; \
             put the key in the provider's variable, such as OPENAI_API_KEY"
        );
        Ok(Self(url))
    }
}

impl From<BaseUrl> for String {
    fn from(url: BaseUrl) -> Self {
        url.0.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_is_a_folder_with_a_version() {
        for (given, used) in [
            ("http://localhost:1", "http://localhost:1/v1/"),
            ("http://localhost:1/v1", "http://localhost:1/v1/"),
            ("http://localhost:1/api/v2/", "http://localhost:1/api/v2/"),
        ] {
            let url = BaseUrl::try_from(given.to_owned()).unwrap();
            assert_eq!(Provider::OpenAi.address(Some(&url)).unwrap(), used);
        }
    }

    #[test]
    fn a_name_may_have_slashes_of_its_own() {
        let model: ModelName = "openai/org/model:7b".parse().unwrap();
        assert_eq!(model.name, "org/model:7b");
        for bad in ["gpt-4o", "openai/", "acme/m", "gemini/m?key=1"] {
            assert!(bad.parse::<ModelName>().is_err(), "{bad}");
        }
    }
}
