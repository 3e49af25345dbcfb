//! A reply or an error goes back over HTTP, and a client that waits long hears something meanwhile.

use std::io;

use bytes::Bytes;
use futures::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use proctor_core::failure::{CallError, Failure};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::endpoint::Endpoint;
use super::repeats::PendingReply;
use super::response::event_stream;
use super::{completions, messages, responses};
use crate::limits::{GATEWAY_PING_TIME, GATEWAY_UNSTREAMED_SILENCE};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// This is the form in which a client has asked for its reply.
#[derive(Clone, Copy)]
pub struct Delivery {
    endpoint: Endpoint,
    is_streamed: bool,
    has_usage: bool,
}

impl Delivery {
    pub fn of(endpoint: Endpoint, request: &Value) -> Self {
        Self {
            endpoint,
            is_streamed: request["stream"] == true,
            has_usage: request["stream_options"]["include_usage"] == true,
        }
    }

    /// The status must be sent before the first ping, so it waits a while for an error.
    pub async fn respond(self, reply: PendingReply) -> Response {
        let (content_type, silence) = match self.is_streamed {
            true => (EVENTS, GATEWAY_PING_TIME),
            false => (JSON, GATEWAY_UNSTREAMED_SILENCE),
        };
        let Ok(outcome) = timeout(silence, reply.outcome()).await else {
            return response(StatusCode::OK, content_type, self.with_pings(reply));
        };
        reply.mark_delivered();
        let text = match outcome {
            Ok(whole) => self.write(&whole),
            // Codex knows a full context only from an event, which is how OpenAI reports it.
            Err(failure @ Failure::Call(CallError::ContextFull(_)))
                if self.is_streamed && self.endpoint == Endpoint::Responses =>
            {
                self.error_events(&failure)
            }
            Err(failure) => return error(&failure),
        };
        response(StatusCode::OK, content_type, full(text))
    }

    fn with_pings(self, reply: PendingReply) -> UnsyncBoxBody<Bytes, io::Error> {
        let pieces = stream::try_unfold((Some(reply), true), move |(reply, is_first)| async move {
            let Some(reply) = reply else {
                return Ok(None);
            };
            let wait = if is_first {
                Default::default()
            } else {
                GATEWAY_PING_TIME
            };
            let (text, reply) = match timeout(wait, reply.outcome()).await {
                Err(_) => (self.ping().to_owned(), Some(reply)),
                Ok(Ok(whole)) => {
                    reply.mark_delivered();
                    (self.write(&whole), None)
                }
                // It is too late for a status. The error is kept, so a client that asks again gets one.
                Ok(Err(failure)) if self.is_streamed => (self.error_events(&failure), None),
                Ok(Err(failure)) => return Err(io::Error::other(failure)),
            };
            Ok(Some((Frame::data(Bytes::from(text)), (reply, false))))
        });
        StreamBody::new(pieces).boxed_unsync()
    }

    fn ping(self) -> &'static str {
        match (self.is_streamed, self.endpoint) {
            (false, _) => " ",
            (true, Endpoint::Messages) => "event: ping\ndata: {\"type\":\"ping\"}\n\n",
            (true, _) => ": ping\n\n",
        }
    }

    fn write(self, whole: &Value) -> String {
        match self.endpoint {
            _ if !self.is_streamed => whole.to_string(),
            Endpoint::Completions => completions::stream(whole, self.has_usage),
            Endpoint::Responses => responses::stream(whole),
            Endpoint::Messages => messages::stream(whole),
        }
    }

    fn error_events(self, failure: &Failure) -> String {
        let (_, envelope) = envelope(failure);
        let response = json!({"status": "failed", "error": envelope["error"], "output": []});
        let failed = json!({"type": "response.failed", "response": response});
        let failed = (self.endpoint == Endpoint::Responses).then_some(failed);
        event_stream([envelope].into_iter().chain(failed))
    }
}

pub fn json(value: &Value) -> Response {
    response(StatusCode::OK, JSON, full(value.to_string()))
}

pub fn error(failure: &Failure) -> Response {
    let (status, envelope) = envelope(failure);
    response(status, JSON, full(envelope.to_string()))
}

fn full(text: String) -> UnsyncBoxBody<Bytes, io::Error> {
    let body = Full::new(Bytes::from(text));
    body.map_err(|never| match never {}).boxed_unsync()
}

fn response(
    status: StatusCode,
    content_type: &'static str,
    body: UnsyncBoxBody<Bytes, io::Error>,
) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    // The host has done the retrying.
    headers.insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

/// Both providers' clients read this envelope. A spent budget is 402, which none retries.
fn envelope(failure: &Failure) -> (StatusCode, Value) {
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
    (status, json!({"type": "error", "error": error}))
}
