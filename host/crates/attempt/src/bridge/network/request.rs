//! The proxy reads a client's request, and passes on only a part of it.

use std::collections::BTreeSet;
use std::fmt;

use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Uri};
use proctor_core::task::Endpoint;
use url::Host;

/// TRACE is left out: it would echo the password for the host's own proxy.
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// These are meant for one connection, and so never passed on. hyper frames each body anew.
const HOP_HEADERS: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const HTTP_PORT: u16 = 80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    pub fn parse(authority: &str, default_port: Option<u16>) -> Result<Self, String> {
        let Endpoint { host, port } = authority.parse()?;
        let port = port.or(default_port).ok_or("CONNECT needs a port")?;
        Ok(Self { host, port })
    }

    pub fn is_among(&self, endpoints: &BTreeSet<Endpoint>) -> bool {
        (endpoints.iter()).any(|endpoint| endpoint.covers(&self.host, self.port))
    }

    fn http_authority(&self) -> String {
        match self.port {
            HTTP_PORT => self.host.to_string(),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum ProxyRequest {
    /// The client sent `CONNECT HOST:PORT`, for TLS.
    Tunnel(Target),
    /// The client sent a plain request for an `http://` URL.
    Fetch(Target),
}

/// Only the request line counts. A `Host` header has no say in where a request goes.
pub fn parse(method: &Method, uri: &Uri) -> Result<ProxyRequest, String> {
    match (method.as_str(), uri.scheme_str(), uri.authority()) {
        ("CONNECT", None, Some(authority)) => {
            Target::parse(authority.as_str(), None).map(ProxyRequest::Tunnel)
        }
        (method, Some("http"), Some(authority)) if METHODS.contains(&method) => {
            Target::parse(authority.as_str(), Some(HTTP_PORT)).map(ProxyRequest::Fetch)
        }
        _ => Err("the proxy takes `CONNECT HOST:PORT`, or an ordinary request for an http:// URL")?,
    }
}

/// This makes a request name its target alone, as one address may serve many sites.
pub fn rewrite(head: &mut Parts, target: &Target, is_for_proxy: bool) -> anyhow::Result<()> {
    let authority = target.http_authority();
    let query = (head.uri.query()).map_or(String::new(), |query| format!("?{query}"));
    let path = format!("{}{query}", head.uri.path());
    head.uri = match is_for_proxy {
        true => format!("http://{authority}{path}").parse()?,
        false => path.parse()?,
    };
    remove_hop_headers(&mut head.headers);
    head.headers.insert(HOST, HeaderValue::try_from(authority)?);
    Ok(())
}

pub fn remove_hop_headers(headers: &mut HeaderMap) {
    let lists = Vec::from_iter(headers.get_all(CONNECTION).iter().cloned());
    let lists = lists.iter().filter_map(|list| list.to_str().ok());
    for name in lists.flat_map(|list| list.split(',')).chain(HOP_HEADERS) {
        headers.remove(name.trim());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use url::Url;

    use super::*;

    fn parsed(method: &str, target: &str) -> Option<ProxyRequest> {
        parse(&method.parse().ok()?, &target.parse().ok()?).ok()
    }

    /// URL parsers are known to disagree over these pieces.
    fn authority() -> impl Strategy<Value = String> {
        let piece = prop_oneof![
            6 => "[a-zA-Z]{1,5}(\\.[a-z]{1,3})?",
            2 => ":[0-9]{1,5}",
            1 => "(0x7f|127|0177|1)(\\.[01]){0,3}",
            1 => "\\[(::1|::ffff:10\\.0\\.0\\.1|fe80::1%25lo)\\]",
            2 => "[@:.#?/\\\\%; \t\r\n\0]|%2e|%00|。|ß",
        ];
        prop::collection::vec(piece, 1..4).prop_map(|pieces| pieces.concat())
    }

    #[test]
    fn the_two_forms_of_request_are_taken_and_no_other() {
        let target = |text| Target::parse(text, None).unwrap();
        assert_eq!(
            parsed("CONNECT", "A.example.:443"),
            Some(ProxyRequest::Tunnel(target("a.example:443")))
        );
        assert_eq!(
            parsed("GET", "HTTP://a.example/x@b.example"),
            Some(ProxyRequest::Fetch(target("a.example:80")))
        );
        for (method, target) in [
            ("CONNECT", "a.example"),
            ("CONNECT", "http://a.example:443/"),
            ("GET", "/path"),
            ("GET", "a.example:80"),
            ("GET", "https://a.example/"),
            ("GET", "ftp://a.example/"),
            ("GET", "http://a.example@b.example/"),
            ("TRACE", "http://a.example/"),
        ] {
            assert_eq!(parsed(method, target), None, "{method} {target}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn a_target_that_is_taken_is_plain_and_reads_back_the_same(
            text in prop_oneof![authority(), any::<String>()],
            port in "(:[0-9]{1,5})?",
        ) {
            let requests = [parsed("CONNECT", &format!("{text}{port}")), parsed("GET", &format!("http://{text}"))];
            for ProxyRequest::Tunnel(target) | ProxyRequest::Fetch(target) in requests.into_iter().flatten() {
                let written = target.to_string();
                let is_plain = |c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-' | '_' | ':' | '[' | ']');
                prop_assert!(written.chars().all(is_plain), "{written}");
                prop_assert_eq!(parsed("CONNECT", &written), Some(ProxyRequest::Tunnel(target)));
            }
        }

        #[test]
        fn a_request_that_is_passed_on_names_only_its_target(
            authority in authority(),
            path in "(/[a-z/@:.\\\\]{0,8})?(\\?[a-z=/@]{0,5})?",
            headers in prop::collection::vec(
                ("[Hh]ost|Connection|Upgrade|Proxy-Authorization|Accept", "host|accept|b\\.example"),
                0..6,
            ),
            is_for_proxy: bool,
        ) {
            let url = format!("http://{authority}{path}");
            let Some(ProxyRequest::Fetch(target)) = parsed("GET", &url) else { return Ok(()) };
            let request = (headers.iter())
                .fold(hyper::Request::get(&url), |request, (name, value)| request.header(name, value));
            let mut head = request.body(()).unwrap().into_parts().0;
            rewrite(&mut head, &target, is_for_proxy).unwrap();

            prop_assert!(head.headers.keys().all(|name| name == "host" || name == "accept"));
            let hosts = Vec::from_iter(head.headers.get_all(HOST));
            prop_assert_eq!(hosts.len(), 1);
            prop_assert_eq!(head.uri.authority().is_some(), is_for_proxy);
            // Another parser, as the next server has, finds the same target.
            let mut named = vec![format!("http://{}", hosts[0].to_str().unwrap())];
            named.extend(is_for_proxy.then(|| head.uri.to_string()));
            for url in named.iter().map(|url| Url::parse(url).unwrap()) {
                prop_assert_eq!(&url.host().unwrap().to_owned(), &target.host);
                prop_assert_eq!(url.port_or_known_default(), Some(target.port));
            }
        }
    }
}
