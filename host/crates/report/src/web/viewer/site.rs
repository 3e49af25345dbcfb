//! Some runs as a site, and its server.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, Query, RawQuery, Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use maud::Markup;
use proctor_core::text;
use proctor_run::RunFolder;
use serde::Deserialize;

use super::address::{comparison_folder, run_folder};
use super::compare::{self, Side};
use super::respond::{off_the_runtime, or_error_page};
use super::{RunPages, runs};
use crate::web::{Frame, assets, headers};
use crate::{Report, RunRecord};

pub struct Site {
    pub(super) runs: Vec<RunPages>,
}

pub(super) fn frame(root: &str) -> Frame {
    Frame {
        root: root.to_owned(),
        site: "Proctor".to_owned(),
        home: "index.html",
        links: vec![("Runs", "index.html")],
    }
}

impl Site {
    /// This site is for the runs' owner, on this machine.
    pub fn local(folders: Vec<RunFolder>) -> Self {
        let pages = |folder| RunPages {
            shows_reasons: true,
            can_search: true,
            ..RunPages::public(folder)
        };
        Self {
            runs: folders.into_iter().map(pages).collect(),
        }
    }

    pub fn for_files(folders: Vec<RunFolder>, shows_reasons: bool) -> Self {
        let pages = |folder| RunPages {
            shows_reasons,
            is_live: false,
            ..RunPages::public(folder)
        };
        Self {
            runs: folders.into_iter().map(pages).collect(),
        }
    }

    pub fn router(self) -> Router {
        Router::new()
            .route("/", get(entrance))
            .route("/index.html", get(index))
            .route("/compare", get(choose))
            .route(
                "/{folder}/",
                get(async || Redirect::temporary("index.html")),
            )
            .route("/{folder}/{name}", get(inner_page))
            .merge(assets::routes())
            .fallback(async || or_error_page(Ok(None), &frame("/")))
            .layer(middleware::from_fn(only_local_names))
            .layer(middleware::map_response(headers::secure))
            .with_state(Arc::new(self))
    }

    pub(super) fn records(&self) -> Result<Vec<RunRecord>> {
        self.runs
            .iter()
            .map(|run| RunRecord::read(&run.folder))
            .collect()
    }

    fn place(&self, number: &str) -> Option<usize> {
        let place = number.parse::<usize>().ok()?.checked_sub(1)?;
        (place < self.runs.len()).then_some(place)
    }

    fn comparison(&self, folder: &str, name: &str) -> Result<Option<Markup>> {
        let numbers = folder
            .strip_prefix("compare-")
            .and_then(|both| both.split_once('-'));
        let Some((a, b)) = numbers.and_then(|(a, b)| self.place(a).zip(self.place(b))) else {
            return Ok(None);
        };
        let side = |place: usize, manifest| Side {
            place,
            pages: &self.runs[place],
            manifest,
        };
        let [first, second] = [a, b].map(|place| &self.runs[place].folder);
        let manifests = [
            RunRecord::checked_manifest(first)?,
            RunRecord::checked_manifest(second)?,
        ];
        let sides = [side(a, &manifests[0]), side(b, &manifests[1])];
        if name != "index.html" {
            return compare::attempts(&sides, name, &frame("../"));
        }
        let records = [&RunRecord::read(first)?, &RunRecord::read(second)?];
        Ok(Some(compare::runs(&sides, records, &frame("../"))))
    }
}

/// A page elsewhere can point its own name at this machine, and would then be allowed to read.
async fn only_local_names(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST);
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local = |host: Authority| {
        let mut names = ["127.0.0.1", "localhost", "[::1]"].into_iter();
        names.any(|name| name.eq_ignore_ascii_case(host.host()))
    };
    if !host.is_some_and(is_local) {
        let refusal = "The viewer answers only to 127.0.0.1 and localhost. From another machine, \
                       forward its port with ssh -L.\n";
        return (StatusCode::FORBIDDEN, refusal).into_response();
    }
    next.run(request).await
}

async fn entrance(State(site): State<Arc<Site>>) -> Redirect {
    match site.runs.len() {
        1 => Redirect::temporary(&format!("{}/index.html", run_folder(0))),
        _ => Redirect::temporary("index.html"),
    }
}

async fn index(State(site): State<Arc<Site>>) -> Response {
    serve("", move || {
        let records = site.records()?;
        let is_live = records.iter().any(|record| !record.scores.is_complete());
        let body = runs::page(&Report::of(&records), true);
        Ok(Some(frame("").live_page("Runs", is_live, body)))
    })
    .await
}

#[derive(Deserialize)]
struct Choice {
    a: usize,
    b: usize,
}

async fn choose(Query(Choice { a, b }): Query<Choice>) -> Redirect {
    let folder = comparison_folder(a.saturating_sub(1), b.saturating_sub(1));
    Redirect::to(&format!("{folder}/index.html"))
}

async fn inner_page(
    State(site): State<Arc<Site>>,
    Path((folder, name)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Response {
    match folder
        .strip_prefix("run-")
        .and_then(|number| site.place(number))
    {
        Some(place) => {
            site.runs[place]
                .clone()
                .respond(name, query, frame("../"))
                .await
        }
        None => serve("../", move || site.comparison(&folder, &name)).await,
    }
}

async fn serve(
    root: &'static str,
    page: impl FnOnce() -> Result<Option<Markup>> + Send + 'static,
) -> Response {
    off_the_runtime(move || {
        let found = page().map(|page| page.map(IntoResponse::into_response));
        or_error_page(
            found.map_err(|error| text::one_line(&format!("{error:#}"), 500)),
            &frame(root),
        )
    })
    .await
}
