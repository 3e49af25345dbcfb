//! The server listens on the gateway's socket. All that comes through it is hostile.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use proctor_core::failure::{CallError, Failure};
use proctor_core::text;
use proctor_model::ModelConfig;
use serde_json::json;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::handler::{Body, Handler, Route};
use crate::bridge::model_access::ModelAccess;
use crate::limits::{GATEWAY_BODY_BYTES, GATEWAY_BODY_TIME, GATEWAY_CONNECTIONS};

/// The supervisor forwards this address in the container to the socket.
const ADDRESS: &str = "http://127.0.0.1:3129";
const SOCKET: &str = "gateway.sock";
/// Clients will not start without a key.
const DUMMY_KEY: &str = "proctor-gateway";

type Response = hyper::Response<Full<Bytes>>;
type Job = (Request<Incoming>, oneshot::Sender<Response>);

/// The usual clients find the gateway by these variables.
pub fn environment(config: Option<&ModelConfig>) -> Vec<(String, String)> {
    let openai = format!("{ADDRESS}/v1");
    let variables = [
        ("OPENAI_BASE_URL", openai.as_str()),
        ("OPENAI_API_BASE", &openai),
        ("OPENAI_API_KEY", DUMMY_KEY),
        ("ANTHROPIC_BASE_URL", ADDRESS),
        ("ANTHROPIC_API_BASE", ADDRESS),
        ("ANTHROPIC_API_KEY", DUMMY_KEY),
        ("PROCTOR_MODEL", model_name(config)),
    ];
    let owned = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    owned.into()
}

/// This listens in an attempt's folder of sockets, until the result is dropped.
pub fn serve(
    folder: &Path,
    access: Arc<ModelAccess>,
    config: Option<&ModelConfig>,
) -> io::Result<impl Future<Output = Infallible> + use<>> {
    let listener = proctor_sandbox::listen(folder, SOCKET)?;
    let handler = Handler::new(access, model_name(config).to_owned());
    let (jobs, queue) = mpsc::channel(1);
    Ok(async { tokio::join!(accept(listener, jobs), work(handler, queue)).0 })
}

fn model_name(config: Option<&ModelConfig>) -> &str {
    config.map_or("none", |config| &config.main().name.name)
}

/// The worker takes one request at a time, so only one body is in memory. It belongs to no
/// connection, so a program that hangs up still pays for the reply that it ordered.
async fn work(mut handler: Handler, mut queue: mpsc::Receiver<Job>) {
    while let Some((request, reply)) = queue.recv().await {
        if !reply.is_closed() {
            let _ = reply.send(respond(&mut handler, request).await);
        }
    }
}

async fn accept(listener: UnixListener, jobs: mpsc::Sender<Job>) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= GATEWAY_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(converse(stream, jobs.clone()))),
            // The host is out of file descriptors for now.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(stream: UnixStream, jobs: mpsc::Sender<Job>) {
    let service = service_fn(|request| async {
        let (reply, response) = oneshot::channel();
        let _ = jobs.send((request, reply)).await;
        response.await
    });
    let mut http = http1::Builder::new();
    // An idle connection would hold one of the few places.
    http.keep_alive(false).max_buf_size(64 << 10);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn respond(handler: &mut Handler, request: Request<Incoming>) -> Response {
    let handled = async {
        let (head, body) = request.into_parts();
        let body = read(body).await.map_err(|error| handler.refuse(error))?;
        let route = Route::of(head.uri.path()).ok_or_else(|| {
            handler.refuse(CallError::NotFound(format!(
                "the gateway has no {}; it serves /v1/chat/completions, /v1/responses and /v1/messages",
                text::clip(head.uri.path(), 80)
            )))
        })?;
        handler.handle(route, &body).await
    };
    let (status, body) = match handled.await {
        Ok(body) => (StatusCode::OK, body),
        Err(failure) => error(&failure),
    };
    let (content_type, text) = match body {
        Body::Json(json) => ("application/json", json.to_string()),
        Body::Events(events) => ("text/event-stream", events),
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    // The host has done the retrying.
    headers.insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

async fn read(body: Incoming) -> Result<Bytes, CallError> {
    let whole = Limited::new(body, GATEWAY_BODY_BYTES as usize).collect();
    match tokio::time::timeout(GATEWAY_BODY_TIME, whole).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let limit = text::size(GATEWAY_BODY_BYTES);
            Err(CallError::ContextFull(format!(
                "a request is at most {limit}"
            )))
        }
        _ => Err(CallError::Invalid(
            "the request did not arrive whole".into(),
        )),
    }
}

/// Both providers' clients read this envelope. A spent budget is 402, which none retries.
fn error(failure: &Failure) -> (StatusCode, Body) {
    const INVALID: &str = "invalid_request_error";
    let mut message = failure.to_string();
    let (status, kind, code) = match failure {
        Failure::Call(CallError::Invalid(_)) => (StatusCode::BAD_REQUEST, INVALID, None),
        Failure::Call(CallError::ContextFull(cause)) => {
            // Programs know a full context by the providers' own words.
            message =
                format!("prompt is too long for this model's maximum context length: {cause}");
            (
                StatusCode::BAD_REQUEST,
                INVALID,
                Some("context_length_exceeded"),
            )
        }
        Failure::Call(CallError::Exhausted(_)) => (
            StatusCode::PAYMENT_REQUIRED,
            "billing_error",
            Some("insufficient_quota"),
        ),
        Failure::Call(CallError::Denied(_)) => (StatusCode::FORBIDDEN, "permission_error", None),
        Failure::Call(CallError::NotFound(_)) => (StatusCode::NOT_FOUND, "not_found_error", None),
        Failure::Call(CallError::Failed(_)) => (StatusCode::BAD_GATEWAY, "api_error", None),
        Failure::Stop(_) => {
            // The cause may name the operator's servers.
            message = "the attempt has ended".into();
            (StatusCode::SERVICE_UNAVAILABLE, "api_error", None)
        }
    };
    let error = json!({"type": kind, "code": code, "param": null, "message": message});
    (status, Body::Json(json!({"type": "error", "error": error})))
}
