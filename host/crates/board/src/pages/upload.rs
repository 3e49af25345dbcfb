//! The upload form is read field by field, and its file is never held in memory.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::multipart::{Field, MultipartRejection};
use axum::extract::{FromRequest, Multipart, Path, Request, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect};
use bytes::Bytes;
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::upload_form::{self, Filled};
use crate::Server;
use crate::board::Board;
use crate::credential::Credential;
use crate::handler::{Reply, Shared};
use crate::limits::{FIELD_BYTES, FORM_BYTES, HEAD_TIME, INSTRUCTIONS_BYTES};
use crate::problem::Problem;
use crate::store::Accepted;

pub async fn take(State(server): Shared, Path(id): Path<String>, request: Request) -> Reply {
    let (board, _) = server.board(&id)?;
    let (headers, mut filled) = (request.headers().clone(), Filled::default());
    Ok(match read(&server, board, request, &mut filled).await {
        Ok(Accepted::New(id) | Accepted::Already(id)) => {
            Redirect::to(&format!("/submissions/{id}")).into_response()
        }
        Err(problem) => problem.respond(upload_form::page(
            &server,
            board,
            &headers,
            &filled,
            Some(&problem),
        )?),
    })
}

/// The file comes last, so none of it is kept for someone who may not submit.
async fn read(
    server: &Server,
    board: &Board,
    request: Request,
    filled: &mut Filled,
) -> Result<Accepted, Problem> {
    let (headers, file_began) = (request.headers().clone(), CancellationToken::new());
    let request = request.map(|body| hold_back(body, file_began.clone()));
    let form = Multipart::from_request(request, &()).await;
    let mut form = form.map_err(|_: MultipartRejection| malformed())?;
    let deadline = Instant::now() + HEAD_TIME;
    loop {
        let field = timeout_at(deadline, form.next_field()).await;
        match field.ok().and_then(Result::ok).ok_or_else(malformed)? {
            Some(mut file) if file.name() == Some("agent") => {
                file_began.cancel();
                let accepted = submit(server, board, &headers, filled, Some(&mut file)).await;
                if accepted.is_err() {
                    server.discard(&mut file).await;
                }
                return accepted;
            }
            Some(field) => {
                let kept = timeout_at(deadline, keep(field, filled)).await;
                kept.ok().flatten().ok_or_else(malformed)?;
            }
            None => return submit(server, board, &headers, filled, None).await,
        }
    }
}

async fn submit(
    server: &Server,
    board: &Board,
    headers: &HeaderMap,
    filled: &Filled,
    file: Option<&mut Field<'_>>,
) -> Result<Accepted, Problem> {
    let credential = match &filled.csrf {
        Some(csrf) => server.session(headers, csrf)?,
        None => Credential::Token(filled.token.clone()),
    };
    let is_named = filled
        .requested
        .agent
        .as_ref()
        .is_some_and(|agent| !agent.is_empty());
    // A browser sends a file with no name for a field that was left empty.
    match (file.filter(|file| file.file_name() != Some("")), is_named) {
        (Some(file), false) if filled.instructions.trim().is_empty() => {
            server
                .submit(board, &credential, &filled.requested, file)
                .await
        }
        (None, true) => {
            let text = Ok::<_, Infallible>(Bytes::from(filled.instructions.clone()));
            let mut text = futures::stream::iter([text]);
            server
                .submit(board, &credential, &filled.requested, &mut text)
                .await
        }
        (None, false) => Err(malformed()),
        (Some(_), _) => Err(Problem::invalid(
            "choose either a file, or a named agent with its instructions",
        )),
    }
}

async fn keep(field: Field<'_>, filled: &mut Filled) -> Option<()> {
    let (requested, mut most_bytes) = (&mut filled.requested, FIELD_BYTES);
    let place = match field.name()? {
        "token" => &mut filled.token,
        "csrf" => filled.csrf.insert(String::new()),
        "name" => &mut requested.name,
        "model" => requested.model.insert(String::new()),
        "named" => requested.agent.insert(String::new()),
        "organisation" => requested.organisation.insert(String::new()),
        "source" => requested.source.insert(String::new()),
        "key" => requested.key.insert(String::new()),
        "instructions" => {
            // Slightly long instructions get as far as the refusal that names their limit.
            most_bytes = 2 * INSTRUCTIONS_BYTES as usize;
            &mut filled.instructions
        }
        _ => return None,
    };
    *place = short_text(field, most_bytes).await?;
    Some(())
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

async fn short_text(mut field: Field<'_>, most_bytes: usize) -> Option<String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await.ok()? {
        bytes.extend(chunk);
        if bytes.len() > most_bytes {
            return None;
        }
    }
    String::from_utf8(bytes).ok()
}

fn malformed() -> Problem {
    Problem::invalid(
        "the form takes its short fields and then the file, unless you choose a named agent",
    )
}
