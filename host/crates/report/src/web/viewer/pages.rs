//! The pages of one run, which all lie in one folder of URLs.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::html;
use proctor_attempt::AttemptId;
use proctor_core::text;
use proctor_run::RunFolder;

use super::address::Address;
use super::attempt::Attempt;
use super::run::{self, Overview};
use super::search;
use crate::RunRecord;
use crate::steps::Figure;
use crate::web::Frame;

#[derive(Clone)]
pub struct RunPages {
    pub(super) folder: RunFolder,
    /// What the grader said may quote the answers.
    pub(super) shows_reasons: bool,
    /// A search reads the whole run.
    pub(super) can_search: bool,
    pub(super) is_live: bool,
}

impl RunPages {
    /// For anyone to see: nothing that the grader said, and no search.
    pub fn public(folder: RunFolder) -> Self {
        Self {
            folder,
            shows_reasons: false,
            can_search: false,
            is_live: true,
        }
    }

    /// Answers for `PREFIX/NAME`, whatever the prefix. `index.html` is the run's first page.
    pub async fn respond(self, name: String, query: Option<String>, frame: Frame) -> Response {
        let answer = move || {
            let found = self.find(&name, query.as_deref().unwrap_or_default(), &frame);
            or_apology(found.map_err(|error| self.explain(&error)), &frame)
        };
        off_the_runtime(answer).await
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

    pub(super) fn transcript(&self, address: &Address) -> PathBuf {
        match address.earlier {
            None => self.folder.transcript(&address.id),
            Some(number) => self.folder.abandoned_transcript(&address.id, number),
        }
    }

    pub(super) fn earlier_tries(&self, id: &AttemptId) -> Vec<Address> {
        let tries = (1..=u32::MAX).map(|number| Address {
            earlier: Some(number),
            ..Address::of(id)
        });
        tries
            .take_while(|address| self.transcript(address).exists())
            .collect()
    }

    /// An error that does not say where on this machine the run is kept.
    pub(super) fn explain(&self, error: &anyhow::Error) -> String {
        let folder = self.folder.path().join("");
        let message = format!("{error:#}").replace(&*folder.to_string_lossy(), "");
        let message = message.replace(&*self.folder.path().to_string_lossy(), "the run");
        text::one_line(&message, 500)
    }
}

/// A page is made by reading files.
pub(super) async fn off_the_runtime(
    answer: impl FnOnce() -> Response + Send + 'static,
) -> Response {
    let answered = tokio::task::spawn_blocking(answer).await;
    answered.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

pub(super) fn or_apology(found: Result<Option<Response>, String>, frame: &Frame) -> Response {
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
