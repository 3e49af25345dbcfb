//! A route leads to a target that has been allowed, either straight or by the host's own proxy.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::LazyLock;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use proctor_core::failure::CallError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::address;
use super::request::Target;
use crate::limits::{ADDRESS_HEAD_START, ADDRESSES, CONNECT_TIME, HEAD_BYTES};

/// These come from `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`.
static HOST_PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

pub struct Route {
    /// The name is resolved once, so that what was checked is what is connected to.
    addresses: Vec<SocketAddr>,
    proxy: Option<Intercept>,
}

impl Route {
    /// The route goes to wherever the name leads. `scheme` chooses among the host's proxies.
    pub async fn to_any(target: &Target, scheme: &str) -> Result<Self, CallError> {
        match host_proxy(target, scheme) {
            Some(proxy) => Self::by(proxy).await,
            None => Ok(Self::direct(resolve(target).await?)),
        }
    }

    /// The result is None unless every address of the target is public.
    pub async fn to_public(target: &Target, scheme: &str) -> Result<Option<Self>, CallError> {
        let addresses = resolve(target).await?;
        let is_foreign = |to: &SocketAddr| address::is_public(to.ip()) && !is_own(*to);
        if !addresses.iter().all(is_foreign) {
            return Ok(None);
        }
        Ok(Some(match host_proxy(target, scheme) {
            Some(proxy) => Self::by(proxy).await?,
            None => Self::direct(addresses),
        }))
    }

    fn direct(addresses: Vec<SocketAddr>) -> Self {
        let proxy = None;
        Self { addresses, proxy }
    }

    async fn by(proxy: Intercept) -> Result<Self, CallError> {
        let uri = proxy.uri();
        let (Some("http"), Some(host)) = (uri.scheme_str(), uri.host()) else {
            return Err(CallError::Failed(
                "the host's own proxy must be an http:// URL; the operator sets https_proxy".into(),
            ));
        };
        let addresses = lookup_host(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await;
        Ok(Self {
            addresses: addresses.map_err(from_host_proxy)?.collect(),
            proxy: Some(proxy),
        })
    }

    pub fn is_by_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    pub fn credentials(&self) -> Option<&HeaderValue> {
        self.proxy.as_ref()?.basic_auth()
    }

    /// This connects to the next server: the target, or the host's proxy.
    pub async fn connect(&self) -> Result<TcpStream, CallError> {
        first_to_answer(&self.addresses)
            .await
            .map_err(|error| match self.proxy {
                Some(_) => from_host_proxy(error),
                None => CallError::Failed(error.to_string()),
            })
    }

    /// This connects all the way to the target.
    pub async fn tunnel(&self, target: &Target) -> Result<TcpStream, CallError> {
        let mut stream = self.connect().await?;
        if self.is_by_proxy() {
            let opened = timeout(CONNECT_TIME, self.ask_for_tunnel(&mut stream, target)).await;
            (opened.unwrap_or_else(|late| Err(late.into()))).map_err(from_host_proxy)?;
        }
        Ok(stream)
    }

    async fn ask_for_tunnel(&self, proxy: &mut TcpStream, target: &Target) -> io::Result<()> {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
        if let Some(credentials) = self.credentials() {
            request.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        proxy.write_all(&request).await?;

        // The head is read a byte at a time, as what follows it is the target's.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < HEAD_BYTES {
            head.push(proxy.read_u8().await?);
        }
        let mut response = httparse::Response::new(&mut []);
        // With no room for headers it stops after the status, which is all that is wanted.
        let _ = response.parse(&head);
        match response.code {
            Some(200..300) => Ok(()),
            Some(status) => Err(io::Error::other(format!("it answered {status}"))),
            None => Err(io::Error::other("it does not speak HTTP")),
        }
    }
}

fn host_proxy(target: &Target, scheme: &str) -> Option<Intercept> {
    HOST_PROXIES.intercept(&format!("{scheme}://{target}").parse().ok()?)
}

fn from_host_proxy(error: io::Error) -> CallError {
    CallError::Failed(format!("the host's own proxy failed: {error}"))
}

async fn resolve(target: &Target) -> Result<Vec<SocketAddr>, CallError> {
    let addresses = lookup_host(target.to_string()).await;
    let addresses = addresses.map_err(|error| CallError::Failed(error.to_string()))?;
    Ok(addresses.take(ADDRESSES).collect())
}

/// A public address may be this machine's, which its firewall would not stop. Nothing is sent.
fn is_own(to: SocketAddr) -> bool {
    let to = SocketAddr::new(to.ip().to_canonical(), to.port());
    let source = || {
        let anywhere = match to {
            SocketAddr::V4(_) => IpAddr::from([0; 4]),
            SocketAddr::V6(_) => IpAddr::from([0; 16]),
        };
        let socket = UdpSocket::bind((anywhere, 0))?;
        socket.connect(to).and_then(|()| socket.local_addr())
    };
    source().is_ok_and(|source| source.ip() == to.ip())
}

/// Each address has a head start on the next, so that one that is silent costs little.
async fn first_to_answer(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let connect = |(index, address): (u32, SocketAddr)| async move {
        sleep(ADDRESS_HEAD_START * index).await;
        timeout(CONNECT_TIME, TcpStream::connect(address)).await?
    };
    let mut tries = FuturesUnordered::new();
    for numbered in (0..).zip(addresses.iter().copied()) {
        tries.push(connect(numbered));
    }
    let mut last = io::Error::other("the name has no address");
    while let Some(tried) = tries.next().await {
        match tried {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => last = error,
        }
    }
    Err(last)
}
