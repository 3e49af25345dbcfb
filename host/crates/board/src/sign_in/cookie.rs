//! The board's cookies each hold a random secret, which no script can read.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};
use url::Url;

use crate::limits::{SESSION_TIME, SIGN_IN_TIME};

pub struct Cookie {
    name: String,
    lifetime: Duration,
    is_secure: bool,
}

impl Cookie {
    pub fn session(origin: &Url) -> Self {
        Self::new("session", SESSION_TIME, origin)
    }

    /// This ties the provider's answer to the browser that asked for it.
    pub fn flow(origin: &Url) -> Self {
        Self::new("sign-in", SIGN_IN_TIME, origin)
    }

    /// With the prefix, a browser lets no sibling domain plant the cookie.
    fn new(name: &str, lifetime: Duration, origin: &Url) -> Self {
        let is_secure = origin.scheme() == "https";
        let prefix = if is_secure { "__Host-" } else { "" };
        Self {
            name: format!("{prefix}proctor-{name}"),
            lifetime,
            is_secure,
        }
    }

    pub fn read(&self, headers: &HeaderMap) -> Option<String> {
        let lines = headers.get_all(header::COOKIE).iter();
        let mut pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        pairs.find_map(|pair| {
            let (name, value) = str::from_utf8(pair).ok()?.trim().split_once('=')?;
            (name == self.name && !value.is_empty()).then(|| value.to_owned())
        })
    }

    pub fn set(&self, secret: &str) -> (HeaderName, String) {
        self.header(secret, self.lifetime)
    }

    pub fn clear(&self) -> (HeaderName, String) {
        self.header("", Duration::ZERO)
    }

    fn header(&self, value: &str, lifetime: Duration) -> (HeaderName, String) {
        let (name, seconds) = (&self.name, lifetime.as_secs());
        let secure = if self.is_secure { "; Secure" } else { "" };
        let cookie =
            format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        (header::SET_COOKIE, cookie)
    }
}
