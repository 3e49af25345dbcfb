//! The JSON API is served under `/api/v1`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::choices::RequestedChoices;
use super::credential::Credential;
use super::entry::Entry;
use super::handler::{Paging, Reply, Shared};
use super::problem::Problem;
use super::server::Server;
use super::snapshot::Page;
use super::store::Accepted;
use super::view::View;
use crate::limits::PAGE_ROWS;

/// A submitter sends their own API key in this header.
pub const KEY_HEADER: &str = "proctor-model-key";

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/boards", get(boards))
        .route("/boards/{board}", get(board))
        .route("/boards/{board}/ranking", get(ranking))
        .route("/boards/{board}/submissions", get(submissions).post(submit))
        .route("/submissions/{id}", get(submission))
        .route("/me", get(me))
}

async fn boards(State(server): Shared) -> Json<Value> {
    let boards = server.site.boards.iter();
    let boards = Vec::from_iter(boards.map(|board| server.site.describe_board(board)));
    Json(json!({"boards": boards}))
}

async fn board(State(server): Shared, Path(id): Path<String>) -> Reply {
    Ok(Json(server.site.describe_board(server.board(&id)?.0)).into_response())
}

async fn ranking(
    State(server): Shared,
    Path(id): Path<String>,
    Paging(number): Paging,
    view: View,
) -> Reply {
    let (_, snapshot) = server.board(&id)?;
    listing(view.page(&snapshot, ("ranking.json", number), || {
        let rows = view.rows(&snapshot).into_iter();
        let ranked = Vec::from_iter(rows.flat_map(|row| row.runs));
        let mut json = page(&Page::of(ranked.into_iter(), number, PAGE_ROWS)?);
        let apart = snapshot.set_apart().filter(|entry| view.admits(entry));
        json["unranked"] = json!(Vec::from_iter(apart.take(PAGE_ROWS)));
        let points = snapshot.points().into_iter();
        let frontier = points.filter_map(|(entry, _, is_best)| is_best.then_some(entry.id));
        json["frontier"] = frontier.collect();
        Some(json.to_string())
    }))
}

async fn submissions(
    State(server): Shared,
    Path(id): Path<String>,
    Paging(number): Paging,
) -> Reply {
    let (_, snapshot) = server.board(&id)?;
    listing(snapshot.cached("submissions.json", number, || {
        Some(page(&Page::of(snapshot.newest(), number, PAGE_ROWS)?).to_string())
    }))
}

fn page(page: &Page<&Entry>) -> Value {
    json!({"page": page.number, "pages": page.count, "total": page.total, "submissions": page.entries})
}

fn listing(json: Option<bytes::Bytes>) -> Reply {
    let json = json.ok_or_else(|| Problem::not_found("page"))?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

async fn submission(State(server): Shared, Path(id): Path<i64>) -> Reply {
    let (_, entry) = server.entry(id)?;
    let mut json = json!(entry);
    json["breakdowns"] = json!(server.breakdowns(&entry)?);
    Ok(Json(json).into_response())
}

async fn submit(
    State(server): Shared,
    Path(id): Path<String>,
    uri: axum::http::Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let mut file = body.into_data_stream();
    let accepted = async {
        let credential = bearer(&headers);
        server.submitter(&credential)?;
        let requested = Query::try_from_uri(&uri).map_err(|why| Problem::invalid(why.body_text()));
        let Query::<RequestedChoices>(mut requested) = requested?;
        let key = headers.get(KEY_HEADER);
        requested.key = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let board = server.board(&id)?.0;
        server
            .submit(board, &credential, &requested, &mut file)
            .await
    };
    let (status, id) = match accepted.await {
        Ok(Accepted::New(id)) => (StatusCode::CREATED, id),
        Ok(Accepted::Already(id)) => (StatusCode::OK, id),
        Err(problem) => {
            server.discard(&mut file).await;
            return Err(problem);
        }
    };
    let location = [(header::LOCATION, format!("/api/v1/submissions/{id}"))];
    Ok((status, location, Json(server.entry(id)?.1)).into_response())
}

async fn me(State(server): Shared, headers: HeaderMap) -> Reply {
    let submitter = server.submitter(&bearer(&headers))?;
    let mut boards = serde_json::Map::new();
    for board in &server.site.boards {
        let used = server.store.used(&submitter, board)?;
        boards.insert(
            board.id.clone(),
            json!({"quotas": board.quotas, "used": used}),
        );
    }
    let me = Json(json!({"submitter": submitter.name, "boards": boards}));
    Ok(([(header::CACHE_CONTROL, "no-store")], me).into_response())
}

/// The API takes no cookie, so it needs no CSRF defence.
fn bearer(headers: &HeaderMap) -> Credential {
    let value = headers.get(header::AUTHORIZATION);
    Credential::Token(
        match value.and_then(|value| value.to_str().ok()?.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.to_owned(),
            _ => String::new(),
        },
    )
}
