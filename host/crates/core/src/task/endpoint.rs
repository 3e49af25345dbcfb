//! `HOST[:PORT]`, as a task's `allow_hosts` and `--allow-host` give it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::text;

const WEB_PORTS: [u16; 2] = [80, 443];

/// This is `HOST[:PORT]`. With no port, it stands for those of HTTP and HTTPS.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint {
    pub host: Host,
    /// None stands for the ports of HTTP and HTTPS.
    pub port: Option<u16>,
}

impl Endpoint {
    pub fn of_url(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        Some(Self {
            host: parse_host(url.host_str()?)?,
            port: url.port(),
        })
    }

    pub fn is_web_port(port: u16) -> bool {
        WEB_PORTS.contains(&port)
    }

    pub fn covers(&self, host: &Host, port: u16) -> bool {
        self.host == *host && (self.port).map_or(Self::is_web_port(port), |own| own == port)
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let parse = |text: &str| {
            let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((host, port)) => (host, Some(parse_port(port)?)),
                None => (text, None),
            };
            parse_host(host).map(|host| Self { host, port })
        };
        parse(written.trim()).ok_or_else(|| {
            format!(
                "`{}` is not HOST or HOST:PORT; write one name or address, such as \
                 data.example.org:8443 or [2001:db8::1], with no scheme, path or wildcard",
                text::one_line(written, 80)
            )
        })
    }
}

fn parse_port(digits: &str) -> Option<u16> {
    let port = digits.parse().ok()?;
    (port > 0 && !digits.starts_with('+')).then_some(port)
}

fn parse_host(text: &str) -> Option<Host> {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && (label.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match Host::parse(text).ok().filter(|_| !text.contains('%'))? {
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            (name.len() <= 253 && name.split('.').all(is_label)).then(|| Host::Domain(name.into()))
        }
        address => Some(address),
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_has_one_spelling() {
        for (written, canonical) in [
            (" Data.Example.ORG. ", "data.example.org"),
            ("bücher.example:8443", "xn--bcher-kva.example:8443"),
            ("0x7f.1", "127.0.0.1"),
            ("2130706433:080", "127.0.0.1:80"),
            ("[0:0::1]", "[::1]"),
            ("[::1]:8080", "[::1]:8080"),
        ] {
            assert_eq!(written.parse::<Endpoint>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn what_is_not_one_endpoint_is_refused() {
        for written in [
            "",
            ".",
            "a..example",
            "*.example.org",
            "https://example.org",
            "example.org/data",
            "user@example.org",
            "example.org:",
            "example.org:0",
            "example.org:+80",
            "example.org:65536",
            "ex%61mple.org",
            "a.example b.example",
            "::1",
        ] {
            let error = written.parse::<Endpoint>().unwrap_err();
            assert!(error.contains("is not HOST or HOST:PORT"), "{written}");
        }
    }

    #[test]
    fn an_endpoint_with_no_port_covers_only_the_web_ports() {
        let [plain, ported] = ["a.example", "a.example:8080"].map(|text| text.parse::<Endpoint>());
        let (plain, ported) = (plain.unwrap(), ported.unwrap());
        let covered = |own: &Endpoint| [22, 80, 443, 8080].map(|port| own.covers(&own.host, port));
        assert_eq!(covered(&plain), [false, true, true, false]);
        assert_eq!(covered(&ported), [false, false, false, true]);
        assert!(!plain.covers(&Host::Domain("b.a.example".into()), 443));
    }
}
