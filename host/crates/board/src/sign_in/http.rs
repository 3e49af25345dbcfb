//! The board talks to a provider over TLS, or else on this machine.

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};
use serde_json::Value;
use url::{Host, Url};

use crate::limits::PROVIDER_TIME;

pub fn secure_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok();
    let url =
        url.filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_local(url)));
    url.with_context(|| format!("{text:?} must start with https://, unless it is on this machine"))
}

/// Plain HTTP is safe only to such an address.
pub fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub struct Http(reqwest::Client);

impl Http {
    /// A redirect could take the client's secret elsewhere.
    pub fn new(issuer: &Url) -> Result<Self> {
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PROVIDER_TIME)
            .user_agent("proctor");
        Ok(Self(
            if is_local(issuer) {
                client.no_proxy()
            } else {
                client
            }
            .build()?,
        ))
    }

    pub async fn json(&self, url: &Url, token: Option<&str>) -> Result<Value> {
        let mut request = self.0.get(url.clone());
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        Ok(request.send().await?.error_for_status()?.json().await?)
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = reqwest::Error;
    type Future = BoxFuture<'c, Result<HttpResponse, reqwest::Error>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let answer = self.0.execute(request.try_into()?).await?;
            let (status, headers) = (answer.status(), answer.headers().clone());
            let mut response = HttpResponse::new(answer.bytes().await?.into());
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(response)
        })
    }
}
