//! The pages work with no script, and `maud` escapes all that a submitter wrote.

mod frame;
mod lists;
mod parts;
mod run;
mod submission;
mod upload;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use self::frame::frame;
use super::Server;
use super::problem::Problem;

pub fn routes() -> Router<Arc<Server>> {
    // The form counts its own bytes, as they come.
    let form = get(upload::form).post(upload::take);
    Router::new()
        .route("/", get(lists::home))
        .route("/boards/{board}", get(lists::ranking))
        .route("/boards/{board}/submissions", get(lists::submissions))
        .route(
            "/boards/{board}/submit",
            form.layer(DefaultBodyLimit::disable()),
        )
        .route("/submissions/{id}", get(submission::page))
        .route("/submissions/{id}/run/", get(run::page))
        .route("/submissions/{id}/run/{name}", get(run::page))
}

pub fn problem(server: &Server, problem: &Problem) -> Markup {
    let title = problem.status.canonical_reason().unwrap_or("Refused");
    let body = html! {
        h1 { (title) }
        p.notice.bad { (parts::capitalised(&problem.message)) "." }
        p { a href="/" { "Back to the leaderboard" } }
    };
    frame(server).page(title, body)
}

pub fn is_page(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}
