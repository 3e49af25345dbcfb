//! Responds to a request for one of a run's pages.

use std::collections::HashSet;

use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::html;

use super::address::Address;
use super::attempt::Attempt;
use super::pages::RunPages;
use super::run::{self, Overview};
use super::search;
use crate::RunRecord;
use crate::steps::Figure;
use crate::web::Frame;

impl RunPages {
    /// Responds for `PREFIX/NAME`, whatever the prefix. `index.html` is the run's first page.
    pub async fn respond(self, name: String, query: Option<String>, frame: Frame) -> Response {
        let respond = move || {
            let found = self.find(&name, query.as_deref().unwrap_or_default(), &frame);
            or_error_page(found.map_err(|error| self.explain(&error)), &frame)
        };
        off_the_runtime(respond).await
    }

    fn find(&self, name: &str, query: &str, frame: &Frame) -> Result<Option<Response>> {
        let blobs = self.folder.blobs();
        if let Some(figure) = Figure::named(&blobs, name) {
            let headers = [
                (header::CONTENT_TYPE, figure.media_type()),
                (header::CACHE_CONTROL, "private, max-age=3600"),
            ];
            return Ok(Some((headers, figure.bytes(&blobs)?).into_response()));
        }
        let number = run::page_number(name);
        if number.is_some() || name == run::STATISTICS {
            let record = RunRecord::read(&self.folder)?;
            let overview = Overview::new(self, &record);
            return Ok(match number {
                None => Some(overview.statistics(frame)),
                Some(page) => (1..=overview.pages())
                    .contains(&page)
                    .then(|| overview.attempts(page, frame)),
            }
            .map(IntoResponse::into_response));
        }
        let manifest = RunRecord::checked_manifest(&self.folder)?;
        if name == "search.html" && self.can_search {
            return Ok(Some(
                search::page(self, &manifest, query, frame)?.into_response(),
            ));
        }
        let found = Address::parse(name, &manifest);
        let found = found.filter(|(at, _)| at.earlier.is_none() || self.transcript(at).exists());
        let Some((address, task)) = found else {
            return Ok(None);
        };
        let attempt = Attempt::read(self, task, &address, |step| address.shows(step))?;
        let page = || attempt.page(address.page, &manifest, frame, &mut HashSet::new());
        Ok((address.page <= attempt.pages()).then(|| page().into_response()))
    }
}

/// A page is made by reading files.
pub(super) async fn off_the_runtime(
    respond: impl FnOnce() -> Response + Send + 'static,
) -> Response {
    let response = tokio::task::spawn_blocking(respond).await;
    response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

pub(super) fn or_error_page(found: Result<Option<Response>, String>, frame: &Frame) -> Response {
    let (status, title, cause) = match found {
        Ok(Some(response)) => return response,
        Ok(None) => (StatusCode::NOT_FOUND, "No such page", None),
        Err(cause) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            "The run cannot be read",
            Some(cause),
        ),
    };
    let body = html! { h1 { (title) } @if let Some(cause) = cause { p.notice.bad { (cause) } } };
    (status, frame.page(title, body)).into_response()
}
