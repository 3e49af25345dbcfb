//! The JSON API, under `/api/v1`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::intake::Application;
use super::offers::Offer;
use super::problem::Problem;
use super::routes::{Paging, Reply, Shared};
use super::rules::Board;
use super::standing::Page;
use super::store::Accepted;
use super::{Server, Site};

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/boards", get(boards))
        .route("/boards/{board}", get(board))
        .route("/boards/{board}/ranking", get(ranking))
        .route("/boards/{board}/submissions", get(submissions).post(submit))
        .route("/submissions/{id}", get(submission))
        .route("/me", get(me))
}

/// A board's rules. Of a private board's tasks it says only their levels.
pub fn describe(site: &Site, board: &Board) -> Value {
    let (config, conditions) = (&board.config, &board.config.conditions);
    let model = |offer: &Offer| {
        json!({
            "label": offer.label,
            "model": offer.config.main().name,
            "vision_model": offer.config.vision.name,
            "options": offer.config.options,
        })
    };
    let secrecy = board.secrecy.as_ref().map(|secrecy| {
        json!({
            "round_to": secrecy.round_to,
            "cost_bands_usd": secrecy.cost_bands_usd,
            "release_after_seconds": secrecy.slot.as_secs_f64(),
        })
    });
    let tasks = (!board.is_private()).then(|| {
        json!({"set": config.tasks.source, "digest": config.tasks.digest, "count": board.tasks.len()})
    });
    json!({
        "id": board.id,
        "title": board.title,
        "description": board.description,
        "closed": board.closed,
        "private": board.is_private(),
        "public_answers": !board.is_private(),
        "variant": config.tasks.variant,
        "tasks": tasks,
        "secrecy": secrecy,
        "levels": board.levels(),
        "repeats": config.repeats,
        "grader": config.grader.name,
        "models": Vec::from_iter(board.offers.iter().map(model)),
        "network": board.network(),
        "denied": conditions.denied,
        "limits": conditions.limits,
        "quotas": board.quotas,
        "upload_limit_bytes": site.upload_bytes,
    })
}

async fn boards(State(server): Shared) -> Json<Value> {
    let boards = server.site.boards.iter();
    let boards = Vec::from_iter(boards.map(|board| describe(&server.site, board)));
    Json(json!({"boards": boards}))
}

async fn board(State(server): Shared, Path(id): Path<String>) -> Reply {
    Ok(Json(describe(&server.site, server.board(&id)?.0)).into_response())
}

async fn ranking(State(server): Shared, Path(id): Path<String>, Paging(number): Paging) -> Reply {
    let (_, standing) = server.board(&id)?;
    listing(standing.cached("ranking.json", number, || {
        let mut json = page(&Page::of(standing.ranked(), number)?);
        let points = standing.points().into_iter();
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
    let (_, standing) = server.board(&id)?;
    listing(standing.cached("submissions.json", number, || {
        Some(page(&Page::of(standing.newest(), number)?).to_string())
    }))
}

fn page(page: &Page<'_>) -> Value {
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

/// Anything else, such as a limit, is the operator's to decide, and is refused rather than ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choices {
    name: String,
    model: Option<String>,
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
        let token = bearer(&headers).to_owned();
        server.submitter(&token)?;
        let choices = Query::try_from_uri(&uri).map_err(|why| Problem::invalid(why.body_text()));
        let Query(Choices { name, model }) = choices?;
        let application = Application { token, name, model };
        server
            .submit(server.board(&id)?.0, &application, &mut file)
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
    let submitter = server.submitter(bearer(&headers))?;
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

fn bearer(headers: &HeaderMap) -> &str {
    let value = headers.get(header::AUTHORIZATION);
    match value.and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token,
        _ => "",
    }
}
