//! A request proves who sent it with a token, or with a session's cookie and its CSRF token.

use axum::http::{HeaderMap, StatusCode};
use proctor_core::digest::Digest;

use super::problem::Problem;
use super::server::Server;
use super::sign_in::Cookie;
use super::store::{Access, Submitter};

pub enum Credential {
    Token(String),
    /// `Server::session` makes this, once it has checked the CSRF token.
    Session(String),
}

/// A visitor is signed in, and their forms carry `csrf`.
pub struct Visitor {
    pub account: Submitter,
    pub csrf: String,
}

/// Another site can make a browser send its cookie, but cannot read the page that holds this.
fn csrf_token(secret: &str) -> String {
    Digest::of(format!("csrf {secret}")).to_string()
}

fn unauthorized(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

impl Server {
    /// Sessions end when the operator turns sign-in off.
    fn session_secret(&self, headers: &HeaderMap) -> Option<String> {
        let secret = Cookie::session(&self.origin).read(headers);
        secret.filter(|_| self.site.sign_in.is_offered())
    }

    /// Says who is looking at a page. It is no ground for changing anything.
    pub(super) fn visitor(&self, headers: &HeaderMap) -> Result<Option<Visitor>, Problem> {
        let Some(secret) = self.session_secret(headers) else {
            return Ok(None);
        };
        let csrf = csrf_token(&secret);
        Ok(self
            .store
            .signed_in(&secret)?
            .map(|account| Visitor { account, csrf }))
    }

    /// Returns the credential of a form that came from one of the session's own pages.
    pub(super) fn session(&self, headers: &HeaderMap, csrf: &str) -> Result<Credential, Problem> {
        let secret = self.session_secret(headers);
        let secret = secret.ok_or_else(|| unauthorized("you are not signed in"))?;
        // Digests are compared, so that the time taken says nothing of the token.
        if Digest::of(csrf) != Digest::of(csrf_token(&secret)) {
            let message = "the form is out of date, or came from another site; load it again";
            return Err(Problem::new(StatusCode::FORBIDDEN, "csrf", message));
        }
        Ok(Credential::Session(secret))
    }

    /// Returns whoever holds the credential, whatever they may do.
    pub(super) fn account(&self, credential: &Credential) -> Result<Submitter, Problem> {
        match credential {
            Credential::Token(token) => self.store.holder(token)?.ok_or_else(|| {
                unauthorized(match self.site.sign_in.is_offered() {
                    true => {
                        "the token is missing, wrong or revoked; sign in at /account to make one"
                    }
                    false => "the token is missing, wrong or revoked; the operator issues tokens",
                })
            }),
            Credential::Session(secret) => (self.store.signed_in(secret)?)
                .ok_or_else(|| unauthorized("your session has ended; sign in again")),
        }
    }

    /// Returns whoever holds the credential, if they may submit.
    pub(super) fn submitter(&self, credential: &Credential) -> Result<Submitter, Problem> {
        let account = self.account(credential)?;
        let message = match account.access {
            Access::Active => return Ok(account),
            Access::Unapproved => "the operator has yet to approve your account",
            Access::Blocked => "the operator has blocked your account",
        };
        Err(Problem::new(StatusCode::FORBIDDEN, "account", message))
    }
}
