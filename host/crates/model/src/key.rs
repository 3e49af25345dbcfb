//! A provider's API key comes from the environment, or is given in memory.

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::name::{BaseUrl, ModelName};

/// Sent to a server of the user's own when no key is set.
const NO_KEY: &str = "no-key";

/// A key cannot be printed or serialised.
#[derive(Clone, PartialEq, Eq)]
pub struct ApiKey(pub(crate) String);

impl FromStr for ApiKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let key = text.trim();
        ensure!(
            !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()),
            "an API key is one word of printable ASCII"
        );
        Ok(Self(key.to_owned()))
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[key]")
    }
}

/// Returns the variable's name, and the key.
pub fn find_key(name: &ModelName, base_url: Option<&BaseUrl>) -> Result<(&'static str, String)> {
    key_among(name, base_url, |variable| std::env::var_os(variable))
}

fn key_among(
    name: &ModelName,
    base_url: Option<&BaseUrl>,
    environment: impl Fn(&str) -> Option<OsString>,
) -> Result<(&'static str, String)> {
    let variables = name.provider.key_variables();
    for &variable in variables {
        let key = environment(variable).unwrap_or_default();
        let key = key.to_string_lossy().trim().to_owned();
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "{variable} holds a space or another character that no key has; set it again"
        );
        if !key.is_empty() {
            return Ok((variable, key));
        }
    }
    match base_url {
        Some(_) => Ok((variables[0], NO_KEY.to_owned())),
        None => bail!("{} needs an API key; set {}", name, variables[0]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_or_garbled_key_is_named_and_not_shown() {
        let model: ModelName = "gemini/m".parse().unwrap();
        let key = |value: &str| {
            let environment = |name: &str| (name == "GOOGLE_API_KEY").then(|| value.into());
            key_among(&model, None, environment)
                .map_or_else(|error| error.to_string(), |found| found.1)
        };
        assert_eq!(key("secret\r\n"), "secret");
        assert_eq!(key(""), "gemini/m needs an API key; set GEMINI_API_KEY");
        assert!(key("sec ret").starts_with("GOOGLE_API_KEY holds a space"));
    }
}
