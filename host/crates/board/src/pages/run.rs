//! The viewer's pages show a published run.

use std::io::Cursor;
use std::net::IpAddr;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Extension, Path, State};
use axum::http::header;
use axum::response::Response;
use proctor_report::web::viewer::RunPages;
use proctor_run::RunFolder;
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::frame::frame;
use crate::Server;
use crate::handler::{Reply, Shared, holding};
use crate::limits::{PIECE_BYTES, UNSENT_BYTES};
use crate::problem::Problem;

#[derive(Deserialize)]
pub struct RunPath {
    id: i64,
    #[serde(default)]
    name: String,
}

pub async fn page(
    State(server): Shared,
    Extension(client): Extension<IpAddr>,
    Path(RunPath { id, name }): Path<RunPath>,
) -> Reply {
    let (_, entry) = server.entry(id)?;
    let run = entry
        .run
        .ok_or_else(|| Problem::not_found("published run"))?;
    let pages = RunPages::public(RunFolder::open(&run)?);
    // A transcript can be huge. The permit is kept until it has been read, even if the client hangs up.
    let permit = server.readers.clone().acquire_owned().await;
    let page = tokio::spawn(async move {
        let _permit = permit;
        within_budget(
            &server,
            client,
            pages.respond(name, None, frame(&server)).await,
        )
        .await
    });
    page.await.map_err(anyhow::Error::from)?
}

/// A page stays in memory for as long as its reader takes, so all such pages share one budget.
async fn within_budget(server: &Server, client: IpAddr, page: Response) -> Reply {
    let (mut head, body) = page.into_parts();
    let bytes = to_bytes(body, usize::MAX).await;
    let bytes = bytes.map_err(anyhow::Error::from)?;
    let share = UNSENT_BYTES.min(bytes.len() as u64) as u32;
    let share = server.unsent.clone().try_acquire_many_owned(share);
    let share = (share.ok()).zip(
        server
            .unsent_by_client
            .try_acquire(client, bytes.len() as u64),
    );
    let share = share.ok_or_else(|| Problem::too_often("readers of runs", Duration::ZERO))?;
    head.headers
        .insert(header::CONTENT_LENGTH, bytes.len().into());
    // The page goes in pieces, or the connection would take all of it at once and drop the body.
    let pieces = ReaderStream::with_capacity(Cursor::new(bytes), PIECE_BYTES);
    Ok(Response::from_parts(
        head,
        holding(Body::from_stream(pieces), share),
    ))
}
