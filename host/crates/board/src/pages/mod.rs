//! The pages work with no script, and `maud` escapes all that a submitter wrote.

mod account;
mod byline;
mod description;
mod frame;
mod lists;
mod matrix;
mod parts;
mod ranking;
mod run;
mod sign_in;
mod spreadsheet;
mod submission;
mod upload;
mod upload_form;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::response::Response;
use axum::routing::{get, post};
use maud::{Markup, html};

use self::frame::frame;
use super::Server;
use super::problem::Problem;

pub fn routes() -> Router<Arc<Server>> {
    // The form counts its own bytes, as they come.
    let form = get(upload_form::get).post(upload::take);
    Router::new()
        .route("/", get(lists::home))
        .route("/boards/{board}", get(ranking::page))
        .route("/boards/{board}/ranking.csv", get(spreadsheet::ranking))
        .route("/boards/{board}/matrix", get(matrix::page))
        .route("/boards/{board}/matrix.csv", get(spreadsheet::matrix))
        .route("/boards/{board}/submissions", get(lists::submissions))
        .route(
            "/boards/{board}/submit",
            form.layer(DefaultBodyLimit::disable()),
        )
        .route("/submissions/{id}", get(submission::page))
        .route("/submissions/{id}/run/", get(run::page))
        .route("/submissions/{id}/run/{name}", get(run::page))
        .route("/account", get(account::page))
        .route("/account/tokens", post(account::make_token))
        .route("/account/revoke", post(account::revoke_token))
        .route("/sign-in/{provider}", get(sign_in::begin))
        .route("/sign-in/{provider}/callback", get(sign_in::finish))
        .route("/sign-out", post(account::sign_out))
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
