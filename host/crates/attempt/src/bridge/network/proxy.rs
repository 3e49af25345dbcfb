//! The proxy serves one attempt's `proxy.sock`. Every connection onward passes the gate.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{HeaderValue, PROXY_AUTHORIZATION};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, StatusCode, Version};
use hyper_util::rt::TokioIo;
use proctor_core::failure::{CallError, Stop};
use proctor_sandbox::{Spec, Workspace, listen};
use tokio::io::{AsyncWriteExt, copy_bidirectional};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::admission::Admission;
use super::proxy_state::{ProxyState, Refusal};
use super::request::{self, ProxyRequest, Target};
use super::{environment, hello};
use crate::bridge::gate::Gate;
use crate::bridge::warnings::Warnings;
use crate::limits::{ACCEPT_PAUSE, CONNECTIONS, HEAD_BYTES, HELLO_TIME};

type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;

/// Dropping it ends every connection.
pub struct Proxy {
    state: Arc<ProxyState>,
    running: DropGuard,
}

impl Proxy {
    /// This listens among the workspace's sockets, and adds to `spec` all that leads there.
    pub fn start(
        gate: Arc<Gate>,
        warnings: Arc<Warnings>,
        admission: Admission,
        workspace: &Workspace,
        spec: &mut Spec,
    ) -> Result<Self, Stop> {
        let mut prepare = || {
            let sockets = workspace.sockets()?;
            (spec.environment).extend(environment::prepare(&sockets, &admission.hosts())?);
            listen(spec.sockets.insert(sockets), "proxy.sock")
        };
        let listener =
            prepare().map_err(|e| Stop::Abort(format!("cannot start the proxy: {e}")))?;
        let stopping = CancellationToken::new();
        let state = Arc::new(ProxyState {
            gate,
            admission,
            warnings,
            tasks: TaskTracker::new(),
            stopping: stopping.clone(),
        });
        state.spawn(accept(listener, state.clone()));
        let running = stopping.drop_guard();
        Ok(Self { state, running })
    }

    pub async fn stop(self) {
        drop(self.running);
        self.state.tasks.close();
        self.state.tasks.wait().await;
    }
}

async fn accept(listener: UnixListener, state: Arc<ProxyState>) {
    let permits = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let client = Client {
            state: state.clone(),
            upstream: Mutex::default(),
            _permit: permit,
        };
        state.spawn(Arc::new(client).serve(stream));
    }
}

/// A client is one connection from the container. It keeps its permit until all work for it has ended.
struct Client {
    state: Arc<ProxyState>,
    /// This is kept for the next plain request, if that has the same target.
    upstream: Mutex<Option<Upstream>>,
    _permit: OwnedSemaphorePermit,
}

struct Upstream {
    target: Target,
    sender: SendRequest<Incoming>,
    is_proxy: bool,
    credentials: Option<HeaderValue>,
}

impl Client {
    async fn serve(self: Arc<Self>, stream: UnixStream) {
        let service = service_fn(|request| {
            let (respond, response) = oneshot::channel();
            // The work has a task of its own, so that a call is recorded whole even if its client
            // leaves.
            self.state.spawn(self.clone().handle(request, respond));
            async {
                Ok::<_, Infallible>(response.await.unwrap_or_else(|_| Refusal::ended().into()))
            }
        });
        let connection = Builder::new()
            .max_buf_size(HEAD_BYTES)
            .half_close(true)
            .preserve_header_case(true)
            .serve_connection(TokioIo::new(stream), service);
        if let Err(error) = connection.with_upgrades().await
            && error.is_parse()
        {
            self.state.malformed("", error.to_string()).await;
        }
    }

    async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        respond: oneshot::Sender<Response>,
    ) {
        let response = match request::parse(request.method(), request.uri()) {
            Ok(ProxyRequest::Tunnel(target)) => {
                return (self.tunnel(&target, hyper::upgrade::on(request), respond)).await;
            }
            Ok(ProxyRequest::Fetch(target)) => self.fetch(target, request).await,
            Err(reason) => {
                let target = request.uri().to_string();
                Err(self.state.malformed(&target, reason).await)
            }
        };
        let _ = respond.send(response.unwrap_or_else(Response::from));
    }

    /// The target hears nothing until the client's hello has been checked.
    async fn tunnel(&self, target: &Target, opened: OnUpgrade, respond: oneshot::Sender<Response>) {
        // Both outlive the call, so that the agent has been told of a refusal when its client sees it.
        let (mut respond, mut client) = (Some(respond), None);
        let open = async {
            let route = self.state.route(target, "https").await?;
            (respond.take()).map(|to| to.send(Response::new(Either::Right(Full::default()))));
            let greeting = async {
                let opened = opened.await.map_err(failed)?;
                hello::read(client.insert(TokioIo::new(opened)), &target.host).await
            };
            let hello = timeout(HELLO_TIME, greeting).await;
            let hello = hello.map_err(|_| failed("the client sent no TLS hello"))??;
            let mut server = route.tunnel(target).await?;
            server.write_all(&hello).await.map_err(failed)?;
            Ok(server)
        };
        match (self.state.pass(target, open).await, client, respond) {
            (Ok(mut server), Some(mut client), _) => {
                let _ = copy_bidirectional(&mut client, &mut server).await;
            }
            (Err(refusal), _, Some(respond)) => drop(respond.send(refusal.into())),
            _ => {}
        }
    }

    async fn fetch(&self, target: Target, request: Request<Incoming>) -> Result<Response, Refusal> {
        let mut kept = self.upstream.lock().await;
        let mut reusable = kept.take().filter(|upstream| upstream.target == target);
        if let Some(upstream) = &mut reusable
            && upstream.sender.ready().await.is_err()
        {
            reusable = None;
        }
        let upstream = kept.insert(match reusable {
            Some(upstream) => upstream,
            None => self.state.pass(&target, self.connect(&target)).await?,
        });
        (upstream.send(request).await).map_err(|error| self.state.broken(&target, &error))
    }

    async fn connect(&self, target: &Target) -> Result<Upstream, CallError> {
        let route = self.state.route(target, "http").await?;
        let stream = TokioIo::new(route.connect().await?);
        let (sender, connection) = handshake(stream).await.map_err(failed)?;
        self.state.spawn(async { drop(connection.await) });
        Ok(Upstream {
            target: target.clone(),
            sender,
            is_proxy: route.is_by_proxy(),
            credentials: route.credentials().cloned(),
        })
    }
}

impl Upstream {
    async fn send(&mut self, request: Request<Incoming>) -> Result<Response> {
        let (mut head, body) = request.into_parts();
        request::rewrite(&mut head, &self.target, self.is_proxy)?;
        head.version = Version::HTTP_11;
        let credentials = self.credentials.clone();
        (head.headers).extend(credentials.map(|value| (PROXY_AUTHORIZATION, value)));
        let sent = self.sender.send_request(Request::from_parts(head, body));
        let mut response = sent.await?;
        // Such a page may quote the request, with its password.
        anyhow::ensure!(
            response.status() != StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            "the host's own proxy failed: it answered 407"
        );
        request::remove_hop_headers(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response.map(Either::Left))
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        let text = format!("proctor: {}\n", refusal.message);
        let mut response = Self::new(Either::Right(text.into()));
        *response.status_mut() = refusal.status;
        response
    }
}

fn failed(error: impl ToString) -> CallError {
    CallError::Failed(error.to_string())
}
