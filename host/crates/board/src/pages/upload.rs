//! The upload form needs no CSRF defence: the token is one of its fields, and there is no session.

use axum::body::Body;
use axum::extract::multipart::{Field, MultipartRejection};
use axum::extract::{FromRequest, Multipart, Path, Request, State};
use axum::response::{IntoResponse, Redirect};
use futures::StreamExt;
use maud::{Markup, html};
use proctor_core::text;
use proctor_report::format::dollars;
use tokio_util::sync::CancellationToken;

use super::frame::frame;
use super::parts::{self, Tab};
use crate::Server;
use crate::board::Board;
use crate::handler::{Reply, Shared};
use crate::limits::{FIELD_BYTES, FORM_BYTES, HEAD_TIME, NAME_CHARACTERS};
use crate::offers::NO_MODEL;
use crate::problem::Problem;
use crate::store::Accepted;
use crate::submit::SubmitRequest;

pub async fn form(State(server): Shared, Path(id): Path<String>) -> Reply {
    let (board, _) = server.board(&id)?;
    Ok(page(&server, board, &SubmitRequest::default(), None).into_response())
}

pub async fn take(State(server): Shared, Path(id): Path<String>, request: Request) -> Reply {
    let (board, _) = server.board(&id)?;
    let mut given = SubmitRequest::default();
    Ok(match read(&server, board, request, &mut given).await {
        Ok(Accepted::New(id) | Accepted::Already(id)) => {
            Redirect::to(&format!("/submissions/{id}")).into_response()
        }
        Err(problem) => problem.respond(page(&server, board, &given, Some(&problem))),
    })
}

/// The file comes last, so none of it is kept for someone who has no token.
async fn read(
    server: &Server,
    board: &Board,
    request: Request,
    given: &mut SubmitRequest,
) -> Result<Accepted, Problem> {
    let file_began = CancellationToken::new();
    let request = request.map(|body| hold_back(body, file_began.clone()));
    let form = Multipart::from_request(request, &()).await;
    let mut form = form.map_err(|_: MultipartRejection| malformed())?;
    let deadline = tokio::time::Instant::now() + HEAD_TIME;
    loop {
        let field = tokio::time::timeout_at(deadline, form.next_field()).await;
        let mut field = field
            .ok()
            .and_then(|field| field.ok()?)
            .ok_or_else(malformed)?;
        let place = match field.name() {
            Some("token") => &mut given.token,
            Some("name") => &mut given.name,
            Some("model") => given.model.insert(String::new()),
            Some("agent") => {
                file_began.cancel();
                let accepted = server.submit(board, given, &mut field).await;
                if accepted.is_err() {
                    server.discard(&mut field).await;
                }
                return accepted;
            }
            _ => return Err(malformed()),
        };
        let text = tokio::time::timeout_at(deadline, short_text(field)).await;
        *place = text.ok().flatten().ok_or_else(malformed)?;
    }
}

/// The parser keeps all that it has not understood, so it gets little until it has found the file.
fn hold_back(body: Body, file_began: CancellationToken) -> Body {
    let start = (body.into_data_stream(), 0, file_began);
    let chunks = futures::stream::unfold(start, async |(mut chunks, given, file_began)| {
        if given > FORM_BYTES {
            file_began.cancelled().await;
        }
        let chunk = chunks.next().await?;
        let given = given + chunk.as_ref().map_or(0, |bytes| bytes.len() as u64);
        Some((chunk, (chunks, given, file_began)))
    });
    Body::from_stream(chunks)
}

async fn short_text(mut field: Field<'_>) -> Option<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await.ok()? {
        bytes.extend(chunk);
        if bytes.len() > FIELD_BYTES {
            return None;
        }
    }
    String::from_utf8(bytes).ok()
}

fn malformed() -> Problem {
    Problem::invalid(
        "the form takes the short fields token, name and model, and then the file agent",
    )
}

fn page(
    server: &Server,
    board: &Board,
    given: &SubmitRequest,
    problem: Option<&Problem>,
) -> Markup {
    let labels = board.offers.iter().map(|offer| offer.label.as_str());
    let body = html! {
        (parts::heading(board, Tab::Submit))
        @if let Some(problem) = problem { p.notice.bad role="alert" { "Not accepted: " (problem.message) "." } }
        @if board.closed {
            p.notice { "This board takes no more submissions." }
        } @else { div.cards {
            section.card { form.stack method="post" enctype="multipart/form-data" {
                label { "Token" input type="password" name="token" required autocomplete="off"; }
                label { "Name of the agent" input name="name" required maxlength=(NAME_CHARACTERS) value=(given.name); }
                @if !board.offers.is_empty() {
                    label { "Model" select name="model" { @for label in labels.chain([NO_MODEL]) {
                        option value=(label) selected[given.model.as_deref() == Some(label)] { (label) }
                    } } }
                }
                label { "Component or bundle" input type="file" name="agent" required; }
                button { "Submit" }
            } }
            section.card { (guidance(server, board)) }
        } }
        (parts::rules(board))
    };
    frame(server).page(&format!("Submit to {}", board.title), body)
}

fn guidance(server: &Server, board: &Board) -> Markup {
    let quotas = &board.quotas;
    html! {
        h3 { "What to send" }
        p {
            "A WebAssembly component, as " code { "proctor plugin build" } " makes, or a tar archive with "
            "an executable " code { "run" } " at its top, of up to " (text::size(server.site.upload_bytes))
            ". The operator issues tokens."
        }
        @if board.is_private() {
            p { "Its name, its rounded accuracy and its cost band will be public." }
        } @else {
            p { b { "The file itself will be public" } ", with all its transcripts. Put no secret in it." }
        }
        p {
            "You may submit " (quotas.submissions_per_day) " in 24 hours"
            @if let Some(most) = quotas.submissions { " and " (most) " in all" }
            ", with " (quotas.unfinished) " unfinished at a time"
            @if let Some(most) = quotas.spend_usd { ", and spend " (dollars(Some(most.0))) }
            ". From a terminal:"
        }
        pre { "PROCTOR_TOKEN=… proctor submit agent.wasm --server URL --board " (board.id) }
    }
}
