//! A published run, in the viewer's pages.

use axum::extract::{Path, State};
use serde::Deserialize;

use super::frame;
use crate::run::RunFolder;
use crate::web::board::problem::Problem;
use crate::web::board::routes::{Reply, Shared};
use crate::web::viewer::RunPages;

#[derive(Deserialize)]
pub struct Place {
    id: i64,
    #[serde(default)]
    name: String,
}

pub async fn page(State(server): Shared, Path(Place { id, name }): Path<Place>) -> Reply {
    let (_, entry) = server.entry(id)?;
    let run = entry
        .run
        .ok_or_else(|| Problem::not_found("published run"))?;
    let pages = RunPages::public(RunFolder::open(&run)?);
    // A transcript can be huge. The turn is kept until it has been read, even if the client hangs up.
    let turn = server.readers.clone().acquire_owned().await;
    let page = tokio::spawn(async move {
        let _turn = turn;
        pages.respond(name, None, frame(&server)).await
    });
    Ok(page.await.map_err(anyhow::Error::from)?)
}
