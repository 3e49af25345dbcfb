//! Every address, and what is done for every request.

use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use ed25519_dalek::pkcs8::EncodePublicKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use http_body_util::BodyExt;
use proctor_report::web::{assets, headers};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::io::ReaderStream;

use super::crowd::Crowd;
use super::idle::impatient_body;
use super::problem::Problem;
use super::throttle::{Throttle, client};
use super::{Entry, Server, api, pages};
use crate::limits::{CLIENT_SHARE, PIECE_BYTES, READ_IDLE_TIME, REQUESTS_PER_MINUTE};

pub type Shared = State<Arc<Server>>;
pub type Reply = Result<Response, Problem>;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(server: Arc<Server>) -> Router {
    let rate = server.site.requests_per_minute;
    let rate = rate.map_or(REQUESTS_PER_MINUTE, u32::from);
    let door = Arc::new(Door {
        requests: Throttle::new(rate, Duration::from_secs(60)),
        under_way: Crowd::new(CLIENT_SHARE),
        server: server.clone(),
    });
    Router::new()
        .merge(pages::routes())
        .merge(assets::routes())
        .nest("/api/v1", api::routes())
        .route("/submissions/{id}/run.tar.gz", get(archive))
        .route("/signing-key.pem", get(public_key))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(door, admit))
        .layer(middleware::map_response(headers::secure))
        .with_state(server)
}

struct Door {
    server: Arc<Server>,
    requests: Throttle<IpAddr>,
    under_way: Crowd,
}

async fn admit(
    State(door): State<Arc<Door>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let (server, began) = (&door.server, Instant::now());
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let client = client(peer.ip(), request.headers(), &server.site.proxies);
    let is_exempt = client.is_loopback() && server.site.requests_per_minute.is_none();
    let mut request = request.map(|body| impatient_body(body, READ_IDLE_TIME));
    request.extensions_mut().insert(client);
    let presence = door.under_way.enter(client, 1);
    let mut response = match door.requests.take(client, began) {
        Err(wait) if !is_exempt => Problem::too_often("requests", wait).into_response(),
        _ if !is_exempt && presence.is_none() => {
            Problem::too_often("requests at once", Duration::ZERO).into_response()
        }
        _ => next.run(request).await,
    };
    if let Some(problem) = problem_of(&mut response) {
        let allowed = response.headers_mut().remove(header::ALLOW);
        response = if uri.path().starts_with("/api/") {
            let error = json!({"code": problem.code, "message": problem.message});
            problem.answer(Json(json!({"error": error})))
        } else {
            problem.answer(pages::problem(server, &problem))
        };
        response
            .headers_mut()
            .extend(allowed.map(|methods| (header::ALLOW, methods)));
    }
    let status = response.status();
    server.metrics.request(status, began.elapsed());
    tracing::debug!(%client, %method, path = uri.path(), status = status.as_u16(), "request");
    response.map(|body| holding(body, presence))
}

/// Keeps `guard` until the body has been sent, or its connection has ended.
pub fn holding(body: Body, guard: impl Send + 'static) -> Body {
    Body::new(body.map_err(move |error| {
        let _held = &guard;
        error
    }))
}

/// The router's own refusals become problems too, so that all have one form.
fn problem_of(response: &mut Response) -> Option<Problem> {
    let problem = response.extensions_mut().remove();
    problem.or_else(|| match response.status() {
        StatusCode::NOT_FOUND => Some(Problem::not_found("page")),
        status @ StatusCode::METHOD_NOT_ALLOWED => Some(Problem::new(
            status,
            "invalid",
            "this address does not take that method",
        )),
        StatusCode::BAD_REQUEST if !pages::is_page(response) => {
            Some(Problem::invalid("the address or the request is malformed"))
        }
        _ => None,
    })
}

/// `?page=N`, from 1.
pub struct Paging(pub usize);

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Asked {
            page: Option<usize>,
        }
        let asked = Query::<Asked>::try_from_uri(&request.uri);
        let asked = asked.map_err(|_| Problem::invalid("page is a number from 1"))?;
        Ok(Self(asked.page.unwrap_or(1)))
    }
}

impl Server {
    /// None unless the entry's run is there for all to read.
    pub(super) fn breakdowns(&self, entry: &Entry) -> anyhow::Result<Option<Value>> {
        if entry.run.is_none() {
            return Ok(None);
        }
        let json = self.store.breakdowns(entry.id)?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }
}

async fn archive(State(server): Shared, Path(id): Path<i64>) -> Reply {
    let (_, entry) = server.entry(id)?;
    let missing = || Problem::not_found("published run");
    entry.run.ok_or_else(missing)?;
    let file = match tokio::fs::File::open(server.data.archive(id)).await {
        // It was withdrawn a moment ago.
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(missing()),
        file => file?,
    };
    let headers = [
        (header::CONTENT_TYPE, "application/gzip".to_owned()),
        (
            header::CONTENT_LENGTH,
            file.metadata().await?.len().to_string(),
        ),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename=\"submission-{id}.tar.gz\""),
        ),
    ];
    let body = Body::from_stream(ReaderStream::with_capacity(file, PIECE_BYTES));
    Ok((headers, body).into_response())
}

async fn public_key(State(server): Shared) -> Reply {
    let pem = server.key.verifying_key().to_public_key_pem(LineEnding::LF);
    Ok(pem.map_err(anyhow::Error::from)?.into_response())
}

/// Says nothing of the queue or the engine: a private run could sway those.
async fn health(State(server): Shared) -> Reply {
    server.store.revision()?;
    Ok(Json(json!({"status": "ok"})).into_response())
}

async fn metrics(State(server): Shared) -> Reply {
    Ok((
        [(header::CONTENT_TYPE, OPEN_METRICS)],
        server.metrics_text()?,
    )
        .into_response())
}
