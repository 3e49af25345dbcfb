//! A provider sends a browser to sign in, and turns the code that it brings back into an identity.

use anyhow::{Context, Result, ensure};
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet,
    EndpointSet, ExtraTokenFields, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    StandardRevocableToken, StandardTokenResponse, TokenResponse, TokenUrl,
};
use proctor_core::digest::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::http::{Http, secure_url};
use super::id_token;
use super::identity::Identity;
use crate::names::check_id;
use crate::settings::ProviderSettings;

const GITHUB: &str = "https://github.com";
const GITHUB_USER: &str = "https://api.github.com/user";

pub struct Provider {
    pub label: String,
    pub title: String,
    issuer: String,
    is_github: bool,
    client_id: String,
    client_secret: String,
    http: Http,
    /// These are found at the first sign-in, so that a provider that is down stops no server.
    endpoints: OnceCell<Endpoints>,
}

struct Endpoints {
    authorization: Url,
    token: Url,
    user: Option<Url>,
    authentication: AuthType,
}

/// One sign-in's secrets all follow from its cookie, so the server keeps nothing for a stranger.
pub struct Flow {
    pub cookie: String,
    pub redirect: Url,
}

impl Flow {
    /// The redirect names the provider, so that one provider's answer cannot pass for another's.
    fn derive(&self, purpose: &str) -> String {
        Digest::of(format!("{purpose} {} {}", self.redirect, self.cookie)).to_string()
    }

    pub fn has_state(&self, state: &str) -> bool {
        Digest::of(state) == Digest::of(self.derive("state"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenIdFields {
    id_token: Option<String>,
}

impl ExtraTokenFields for OpenIdFields {}

type Client = oauth2::Client<
    BasicErrorResponse,
    StandardTokenResponse<OpenIdFields, BasicTokenType>,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

impl Provider {
    pub fn new(label: &str, settings: &ProviderSettings) -> Result<Self> {
        check_id(label)?;
        let is_github = settings.issuer.is_none();
        ensure!(
            is_github == (label == "github" || settings.github_url.is_some()),
            "an OpenID Connect provider has an issuer; GitHub has the label `github`, or a \
             github_url, and no issuer"
        );
        let issuer = settings.issuer.as_ref().or(settings.github_url.as_ref());
        let issuer = issuer.map_or(GITHUB, |issuer| issuer.trim());
        let variable = &settings.client_secret_variable;
        let secret = std::env::var(variable)
            .ok()
            .filter(|secret| !secret.trim().is_empty());
        let secret = secret.context("the variable that client_secret_variable names is not set")?;
        let title = if label == "github" { "GitHub" } else { label };
        Ok(Self {
            label: label.to_owned(),
            title: settings.title.clone().unwrap_or_else(|| title.to_owned()),
            http: Http::new(&secure_url(issuer)?)?,
            issuer: issuer.trim_end_matches('/').to_owned(),
            is_github,
            client_id: settings.client_id.trim().to_owned(),
            client_secret: secret.trim().to_owned(),
            endpoints: OnceCell::new(),
        })
    }

    pub async fn authorization_url(&self, flow: &Flow) -> Result<Url> {
        let client = self.client(flow).await?;
        let verifier = PkceCodeVerifier::new(flow.derive("pkce"));
        let mut request = client
            .authorize_url(|| CsrfToken::new(flow.derive("state")))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier));
        if !self.is_github {
            let scopes = ["openid", "profile"].map(|scope| Scope::new(scope.to_owned()));
            request = request
                .add_scopes(scopes)
                .add_extra_param("nonce", flow.derive("nonce"));
        }
        Ok(request.url().0)
    }

    /// The provider's own tokens are used here, and not kept.
    pub async fn identify(&self, flow: &Flow, code: String) -> Result<Identity> {
        let client = self.client(flow).await?;
        let request = client.exchange_code(AuthorizationCode::new(code));
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(flow.derive("pkce")));
        let tokens = request.request_async(&self.http).await;
        let tokens = tokens.context("it gave no token; check the client's id and secret")?;
        let endpoints = self.endpoints().await?;
        let user = match &endpoints.user {
            Some(url) => {
                self.http
                    .json(url, Some(tokens.access_token().secret().as_str()))
                    .await?
            }
            None => Value::Null,
        };
        let (subject, profile) = if self.is_github {
            (user["id"].as_u64().map(|id| id.to_string()), user)
        } else {
            let token = tokens
                .extra_fields()
                .id_token
                .as_deref()
                .context("it gave no ID token")?;
            let nonce = flow.derive("nonce");
            let claims = id_token::claims(token, &self.issuer, &self.client_id, &nonce)?;
            let subject = claims["sub"].as_str().map(str::to_owned);
            (
                subject,
                if user["sub"] == claims["sub"] {
                    user
                } else {
                    claims
                },
            )
        };
        let mut logins = ["login", "preferred_username", "nickname", "name"].into_iter();
        Ok(Identity {
            label: self.label.clone(),
            issuer: self.issuer.clone(),
            subject: subject
                .filter(|id| !id.is_empty())
                .context("it gave no id for the user")?,
            login: logins
                .find_map(|key| profile[key].as_str())
                .unwrap_or_default()
                .to_owned(),
        })
    }

    async fn client(&self, flow: &Flow) -> Result<Client> {
        let endpoints = self.endpoints().await?;
        Ok(oauth2::Client::new(ClientId::new(self.client_id.clone()))
            .set_client_secret(ClientSecret::new(self.client_secret.clone()))
            .set_auth_type(endpoints.authentication.clone())
            .set_auth_uri(AuthUrl::from_url(endpoints.authorization.clone()))
            .set_token_uri(TokenUrl::from_url(endpoints.token.clone()))
            .set_redirect_uri(RedirectUrl::from_url(flow.redirect.clone())))
    }

    async fn endpoints(&self) -> Result<&Endpoints> {
        let find = || async {
            if self.is_github {
                self.github()
            } else {
                self.discover().await
            }
        };
        self.endpoints.get_or_try_init(find).await
    }

    fn github(&self) -> Result<Endpoints> {
        let at = |path: &str| Url::parse(&format!("{}/{path}", self.issuer));
        Ok(Endpoints {
            authorization: at("login/oauth/authorize")?,
            token: at("login/oauth/access_token")?,
            user: Some(if self.issuer == GITHUB {
                GITHUB_USER.parse()?
            } else {
                at("api/v3/user")?
            }),
            authentication: AuthType::RequestBody,
        })
    }

    async fn discover(&self) -> Result<Endpoints> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer).parse()?;
        let found = self.http.json(&url, None).await?;
        ensure!(
            id_token::is_issuer(&found["issuer"], &self.issuer),
            "it calls itself {}; write that as the issuer",
            found["issuer"]
        );
        let endpoint = |name: &str| found[name].as_str().map(secure_url).transpose();
        let needed = |name: &str| endpoint(name)?.with_context(|| format!("it has no {name}"));
        let methods = found["token_endpoint_auth_methods_supported"].as_array();
        let takes_basic =
            methods.is_none_or(|all| all.iter().any(|it| it == "client_secret_basic"));
        Ok(Endpoints {
            authorization: needed("authorization_endpoint")?,
            token: needed("token_endpoint")?,
            user: endpoint("userinfo_endpoint")?,
            authentication: if takes_basic {
                AuthType::BasicAuth
            } else {
                AuthType::RequestBody
            },
        })
    }
}
