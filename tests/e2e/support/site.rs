//! A web server on loopback that keeps what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Desk, install};

/// A container sends this to the proxy, as it keeps only 127.0.0.1 for itself.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
/// A second name, for a site that redirects to another.
const FRONT_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 3);

/// From a request's target to the body of the answer. None is a 404.
type Page = dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync;

#[derive(Clone)]
enum Pages {
    Own(Arc<Page>),
    /// At the same paths under this URL.
    Moved(String),
}

pub struct Site {
    /// `HOST:PORT`.
    pub endpoint: String,
    pub url: String,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    connections: usize,
    requests: Vec<String>,
}

impl Site {
    /// Answers every request with `text`.
    pub fn saying(text: &'static str) -> Self {
        Self::serving(None, move |_| Some(text.into()))
    }

    /// The same, under the name `localhost`.
    pub fn named(text: &'static str, tls: Option<&Certificate>) -> Self {
        let pages = Arc::new(move |_: &str| Some(text.into()));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        Self::start(listener, "localhost", tls, Pages::Own(pages))
    }

    /// The same, on HTTP's own port of some loopback address. Mark the test `without_root`.
    pub fn on_port_80(text: &'static str) -> Self {
        let address = Ipv4Addr::new(127, 80, rand::random(), rand::random());
        let listener = TcpListener::bind((address, 80)).expect("only root can serve port 80");
        let pages = Arc::new(move |_: &str| Some(text.into()));
        Self::start(listener, &address.to_string(), None, Pages::Own(pages))
    }

    pub fn serving(
        tls: Option<&Certificate>,
        pages: impl Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((ADDRESS, 0)).unwrap();
        Self::start(
            listener,
            &ADDRESS.to_string(),
            tls,
            Pages::Own(Arc::new(pages)),
        )
    }

    /// Sends every request on to another site.
    pub fn redirecting(tls: Option<&Certificate>, to: &Self) -> Self {
        let listener = TcpListener::bind((FRONT_ADDRESS, 0)).unwrap();
        Self::start(
            listener,
            &FRONT_ADDRESS.to_string(),
            tls,
            Pages::Moved(to.url.clone()),
        )
    }

    fn start(listener: TcpListener, name: &str, tls: Option<&Certificate>, pages: Pages) -> Self {
        let endpoint = format!("{name}:{}", listener.local_addr().unwrap().port());
        let url = format!("http{}://{endpoint}", tls.map_or("", |_| "s"));
        let (log, tls) = (Arc::<Mutex<Log>>::default(), tls.map(|c| c.config.clone()));
        let shared = log.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                shared.lock().unwrap().connections += 1;
                let (log, tls, pages) = (shared.clone(), tls.clone(), pages.clone());
                thread::spawn(move || match tls.map(ServerConnection::new) {
                    Some(tls) => serve(StreamOwned::new(tls.unwrap(), stream), &pages, &log),
                    None => serve(stream, &pages, &log),
                });
            }
        });
        Self { endpoint, url, log }
    }

    pub fn connections(&self) -> usize {
        self.log.lock().unwrap().connections
    }

    /// Each one's head and body, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.log.lock().unwrap().requests.clone()
    }
}

fn serve(stream: impl Read + Write, pages: &Pages, log: &Mutex<Log>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).ok().filter(|&read| read > 0)?;
        }
        let mut request = head.to_lowercase();
        let length = (request.lines()).find_map(|line| line.strip_prefix("content-length: "));
        let length = length.map_or(Some(0), |length| length.parse().ok())?;
        let mut body = stream.by_ref().take(length);
        body.read_to_string(&mut request).ok()?;
        log.lock().unwrap().requests.push(request);

        let target = head.split(' ').nth(1)?;
        let (status, header, body) = match pages {
            Pages::Moved(url) => (302, format!("Location: {url}{target}"), None),
            Pages::Own(page) => {
                let body = page(target);
                let status = if body.is_some() { 200 } else { 404 };
                (status, "Content-Type: text/html".into(), body)
            }
        };
        let body = body.unwrap_or_default();
        let head = format!(
            "HTTP/1.1 {status} Status\r\n{header}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        let answer = [head.into_bytes(), body].concat();
        stream.get_mut().write_all(&answer).ok()?;
    }
}

/// For any site of a test's. Nothing trusts it unless the test says so.
pub struct Certificate {
    /// The certificate and its key, in one file.
    pub path: PathBuf,
    config: Arc<ServerConfig>,
}

impl Certificate {
    pub fn new(desk: &Desk) -> Self {
        install("openssl");
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=proctor-test -keyout - -addext";
        let made = Command::new("openssl")
            .args(request.split_whitespace())
            .arg(format!(
                "subjectAltName=DNS:localhost,IP:{ADDRESS},IP:{FRONT_ADDRESS}"
            ))
            .output();
        let pem = made.expect("openssl is needed").stdout;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(&pem).unwrap()],
                PrivateKeyDer::from_pem_slice(&pem).unwrap(),
            );
        Self {
            path: desk.write("certificate.pem", pem),
            config: Arc::new(config.unwrap()),
        }
    }
}
