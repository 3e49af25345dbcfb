//! Finds text in every step of a run, or of one attempt.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use maud::{Markup, html};
use proctor_core::text;
use proctor_run::Manifest;
use regex::RegexBuilder;

use super::RunPages;
use super::address::Address;
use super::marks::readable;
use crate::format::counted;
use crate::limits::{QUERY_CHARACTERS, SEARCH_HITS, SEARCH_TIME};
use crate::steps::{self, Description};
use crate::web::Frame;

/// This many bytes are shown on each side of a match.
const CONTEXT: usize = 90;

pub fn page(run: &RunPages, manifest: &Manifest, query: &str, frame: &Frame) -> Result<Markup> {
    let field = |name: &str| {
        let mut fields = url::form_urlencoded::parse(query.as_bytes());
        fields.find(|(key, _)| key == name).map(|(_, value)| value)
    };
    let words = String::from_iter(
        field("q")
            .unwrap_or_default()
            .trim()
            .chars()
            .take(QUERY_CHARACTERS),
    );
    let within = field("in").and_then(|name| Some(Address::parse(&name, manifest)?.0));
    let pattern = RegexBuilder::new(&regex::escape(&words))
        .case_insensitive(true)
        .build()?;

    let (began, blobs) = (Instant::now(), run.folder.blobs());
    let is_over = |hits: usize| hits >= SEARCH_HITS || began.elapsed() > SEARCH_TIME;
    let mut hits = Vec::new();
    let attempts = manifest.attempts().map(|(id, _)| Address::of(&id));
    for address in attempts.filter(|address| within.as_ref().is_none_or(|one| one.id == address.id))
    {
        if words.is_empty() || is_over(hits.len()) {
            break;
        }
        steps::walk(&run.transcript(&address), |step| {
            if is_over(hits.len()) {
                return;
            }
            let description = Description::of(&step, &blobs);
            let found = description
                .texts()
                .find_map(|text| Some(excerpt(text, pattern.find(text)?.range())));
            hits.extend(found.map(|excerpt| html! {
                li {
                    a href=(address.link_to_step(step.number)) { (address.id) ", step " (step.number) }
                    " " span class={"kind " (description.kind)} { (description.kind) }
                    (excerpt)
                }
            }));
        });
    }
    let body = html! {
        p.trail {
            a href="index.html" { (text::one_line(&manifest.name, 80)) }
            @if let Some(address) = &within { " / " a href=(address) { (address.id) } }
        }
        h1 { "Search" }
        form.row action="search.html" {
            @if let Some(address) = &within { input type="hidden" name="in" value=(address); }
            input type="search" name="q" value=(words) aria-label="Text to find" required;
            button { "Search" }
            span.muted {
                "Found in " (counted(hits.len(), "step")) "."
                @if is_over(hits.len()) { " The search stopped there; try longer text, or one attempt." }
            }
        }
        @if !hits.is_empty() { ol.card.hits { @for hit in &hits { (hit) } } }
    };
    Ok(frame.page("Search", body))
}

fn excerpt(text: &str, found: Range<usize>) -> Markup {
    let start = text.floor_char_boundary(found.start.saturating_sub(CONTEXT));
    let end = text.ceil_char_boundary(found.end + CONTEXT);
    let shown = |range: Range<usize>| readable(&text[range]).replace('\n', " ");
    html! {
        pre {
            @if start > 0 { "…" }
            (shown(start..found.start)) mark { (shown(found.clone())) } (shown(found.end..end))
            @if end < text.len() { "…" }
        }
    }
}
