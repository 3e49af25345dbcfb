//! A problem says why a request is refused. `routes` turns it into a page or into JSON.

use std::time::Duration;

use axum::Extension;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use proctor_core::text;

use crate::limits::REFUSAL_CHARACTERS;

#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    /// Programs read this.
    pub code: &'static str,
    pub message: String,
    retry_after: Option<Duration>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            retry_after: None,
        }
    }

    pub fn not_found(what: &str) -> Self {
        let message = format!("there is no such {what}");
        Self::new(StatusCode::NOT_FOUND, "not-found", message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    /// The upload is no agent, for a reason that may quote it.
    pub fn refused(error: anyhow::Error) -> Self {
        let message = text::one_line(&format!("{error:#}"), REFUSAL_CHARACTERS);
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "refused", message)
    }

    pub fn no_room() -> Self {
        let message = "the server's disk has no room for so large an upload; tell its operator";
        Self::new(StatusCode::INSUFFICIENT_STORAGE, "no-room", message)
    }

    pub fn too_often(what: &str, wait: Duration) -> Self {
        let wait = Duration::from_secs(wait.as_secs() + 1);
        let message = format!(
            "too many {what}; try again in {}",
            humantime::format_duration(wait)
        );
        Self {
            retry_after: Some(wait),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, "rate-limit", message)
        }
    }

    /// Gives `body` this problem's status and headers.
    pub fn respond(&self, body: impl IntoResponse) -> Response {
        let mut response = (self.status, body).into_response();
        let headers = response.headers_mut();
        if let Some(wait) = self.retry_after {
            headers.insert(header::RETRY_AFTER, wait.as_secs().into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The host's own errors name its paths, so they go to the log and no further.
impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!(error = format!("{error:#}"), "cannot answer a request");
        let message = "the server failed, and has logged why; tell its operator";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", message)
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
