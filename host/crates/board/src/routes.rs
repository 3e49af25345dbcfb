//! The router holds every route, and what is done for every request.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use ed25519_dalek::pkcs8::EncodePublicKey;
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use proctor_report::web::{assets, headers};
use serde_json::json;
use tokio_util::io::ReaderStream;

use super::client_address::client;
use super::handler::{Reply, Shared, holding};
use super::idle_timeout::with_idle_timeout;
use super::problem::Problem;
use super::rate_limiter::RateLimiter;
use super::server::Server;
use super::{api, pages};
use crate::limits::{PIECE_BYTES, READ_IDLE_TIME};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router(server: Arc<Server>) -> Router {
    let limiter = Arc::new(RateLimiter::new(server.site.requests_per_minute));
    Router::new()
        .merge(pages::routes())
        .merge(assets::routes())
        .nest("/api/v1", api::routes())
        .route("/submissions/{id}/run.tar.gz", get(archive))
        .route("/signing-key.pem", get(public_key))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(
            (server.clone(), limiter),
            admit,
        ))
        .layer(middleware::map_response(headers::secure))
        .with_state(server)
}

async fn admit(
    State((server, limiter)): State<(Arc<Server>, Arc<RateLimiter>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let client = client(peer.ip(), request.headers(), &server.site.proxies);
    let mut request = request.map(|body| with_idle_timeout(body, READ_IDLE_TIME));
    request.extensions_mut().insert(client);
    let (mut response, permit) = match limiter.admit(client, began) {
        Ok(permit) => (next.run(request).await, permit),
        Err(problem) => (problem.into_response(), None),
    };
    if let Some(problem) = problem_of(&mut response) {
        let allowed = response.headers_mut().remove(header::ALLOW);
        response = if uri.path().starts_with("/api/") {
            let error = json!({"code": problem.code, "message": problem.message});
            problem.respond(Json(json!({"error": error})))
        } else {
            problem.respond(pages::problem(&server, &problem))
        };
        response
            .headers_mut()
            .extend(allowed.map(|methods| (header::ALLOW, methods)));
    }
    let status = response.status();
    server.metrics.request(status, began.elapsed());
    tracing::debug!(%client, %method, path = uri.path(), status = status.as_u16(), "request");
    response.map(|body| holding(body, permit))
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
        server.metrics.encode(server.boards())?,
    )
        .into_response())
}
