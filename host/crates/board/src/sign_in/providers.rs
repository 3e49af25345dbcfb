//! The operator's file says who may sign in, and with which providers.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use url::Url;

use super::http::secure_url;
use super::provider::Provider;
use crate::settings::{Settings, SignUp};
use crate::store::Access;

pub struct SignIn {
    pub providers: Vec<Provider>,
    /// A new account starts with this.
    pub first_access: Access,
    pub url: Option<Url>,
}

impl SignIn {
    pub fn load(settings: &Settings) -> Result<Self> {
        ensure!(
            !settings.sign_in.is_empty() || matches!(settings.sign_up, None | Some(SignUp::Tokens)),
            "sign_up needs a provider; add a table such as [sign_in.github]"
        );
        let tables = settings.sign_in.iter();
        let tables = tables.filter(|_| settings.sign_up != Some(SignUp::Tokens));
        let providers = tables.map(|(label, table)| {
            Provider::new(label, table).with_context(|| format!("[sign_in.{label}]"))
        });
        let url = settings
            .url
            .as_deref()
            .map(secure_url)
            .transpose()
            .context("url")?;
        ensure!(
            url.as_ref().is_none_or(|url| url.path() == "/"),
            "url has a path, and the server must have the top of its host"
        );
        Ok(Self {
            providers: providers.collect::<Result<_>>()?,
            first_access: match settings.sign_up {
                Some(SignUp::Open) => Access::Active,
                _ => Access::Unapproved,
            },
            url,
        })
    }

    pub fn is_offered(&self) -> bool {
        !self.providers.is_empty()
    }

    pub fn provider(&self, label: &str) -> Option<&Provider> {
        self.providers
            .iter()
            .find(|provider| provider.label == label)
    }

    /// Returns the server's address for a browser. A request's own `Host` is never believed.
    pub fn origin(&self, listening: SocketAddr) -> Result<Url> {
        if let Some(url) = &self.url {
            return Ok(url.clone());
        }
        ensure!(
            !self.is_offered() || listening.ip().is_loopback(),
            "sign-in needs the server's public address; set url, as in \"https://board.example.org\""
        );
        Ok(format!("http://{listening}").parse()?)
    }
}
