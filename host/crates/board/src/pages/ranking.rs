//! This page ranks a board's agents, and lists apart those that an audit keeps from a rank.

use std::collections::{BTreeSet, HashSet};

use axum::extract::{Path, State};
use maud::{Markup, html};
use proctor_core::task::Level;
use proctor_report::format::{counted, dollars, percent};
use proctor_report::plot;

use super::byline;
use super::frame::frame;
use super::parts::{self, Tab};
use crate::Entry;
use crate::board::Board;
use crate::handler::{Paging, Reply, Shared};
use crate::limits::{GROUP_LINKS, PAGE_ROWS, PLOT_POINTS};
use crate::snapshot::{Page, Snapshot};
use crate::view::{self, Row, Sort, View};

pub async fn page(
    State(server): Shared,
    Path(id): Path<String>,
    Paging(number): Paging,
    view: View,
) -> Reply {
    let (board, snapshot) = server.board(&id)?;
    parts::found(view.page(&snapshot, ("ranking", number), || {
        let page = Page::of(view.rows(&snapshot).into_iter(), number, PAGE_ROWS)?;
        let (under_way, path) = (snapshot.under_way(), format!("/boards/{id}"));
        let has_audits = board.audit.is_some() || snapshot.entries.iter().any(|it| it.audit.is_some());
        let body = html! {
            (parts::heading(board, Tab::Ranking))
            (parts::caveat(board))
            @if !board.closed {
                p { "To get in, " a href={(path) "/submit"} { "submit an agent" } ". " (parts::how_to_join(&server.site)) }
            }
            (filters(&path, &snapshot, &view, has_audits))
            div #ranking data-live {
                @if under_way > 0 {
                    p { a href={(path) "/submissions"} { (counted(under_way, "submission")) " under way" } }
                }
                section.card {
                    @if page.total > 0 { (table(board, &page.entries, has_audits)) (byline::legend()) }
                    @else if view.is_default() { p.muted { "No agent has been ranked yet." } }
                    @else { p.muted { "No ranked agent fits these filters." } }
                    (parts::pager(&path, &view.query(), &page))
                }
                @if number == 1 { (set_apart(&snapshot, &view)) }
                @if number == 1 && view.is_default() { (frontier(&snapshot)) }
            }
            (parts::rules(board))
        };
        Some(frame(&server).live_page(&board.title, under_way > 0, body).0)
    }))
}

fn filters(path: &str, snapshot: &Snapshot, view: &View, has_audits: bool) -> Markup {
    let choice = |name: &str, chosen: &str, of: fn(&Entry) -> String| {
        let scored = snapshot
            .entries
            .iter()
            .filter(|entry| entry.accuracy.is_some());
        html! {
            select name=(name) aria-label=(parts::capitalised(name)) {
                option value="" { "Any " (name) }
                @for value in BTreeSet::from_iter(scored.map(of)) {
                    option value=(value) selected[value == chosen] { (value) }
                }
            }
        }
    };
    html! {
        form.row.filters action=(path) {
            input type="search" name="search" value=(view.search) placeholder="Name or account" aria-label="Search";
            (choice("agent", &view.agent, view::agent_of))
            (choice("model", &view.model, view::model_of))
            @if has_audits { (choice("audit", &view.audit, view::audit_of)) }
            select name="sort" aria-label="Order" { @for sort in Sort::ALL {
                option value=(sort.name()) selected[sort == view.sort] { "By " (sort.name()) }
            } }
            label.nowrap { input type="checkbox" name="group" value="true" checked[view.group]; " Group repeated runs" }
            button { "Show" }
            a href={(path) "/ranking.csv"} { "CSV" }
        }
    }
}

fn table(board: &Board, rows: &[Row<'_>], has_audits: bool) -> Markup {
    let mut levels = board.levels();
    if levels.len() == 1 || board.is_private() {
        levels.clear();
    }
    html! {
        div.scroll { table.entries {
            thead { tr {
                th { "#" } th { "Agent" } th.wide { "Submitted" } th.number { "Accuracy" }
                @for level in &levels { th.number.wide { (parts::capitalised(&level.to_string())) } }
                th.number title="Of the whole run" { "Cost" }
            } }
            tbody { @for row in rows { tr {
                td { (row.rank) }
                (agent(row, has_audits))
                td.wide.origin { (origin(row.latest())) }
                td.number { (accuracy(row)) }
                @for level in &levels { td.number.wide { (at_level(row, *level).unwrap_or_default()) } }
                td.number { (cost(row)) }
            } } }
        } }
    }
}

/// A narrow screen has no column for the origin, so this cell holds it there.
fn agent(row: &Row<'_>, has_audits: bool) -> Markup {
    let entry = row.latest();
    html! {
        td.agent {
            (byline::name(entry)) " " (parts::flags(entry))
            @if has_audits { " " (byline::audit(entry)) }
            small.facets { (byline::agent(entry)) (byline::model(entry)) }
            div.narrow { (origin(entry)) }
            @if row.runs.len() > 1 {
                small.facets {
                    (counted(row.runs.len(), "run")) ":"
                    @for run in row.runs.iter().rev().take(GROUP_LINKS) {
                        a href={"/submissions/" (run.id)} { (run.accuracy_in_words().unwrap_or_default()) }
                    }
                }
            }
        }
    }
}

fn origin(entry: &Entry) -> Markup {
    html! {
        small.facets { (byline::account(entry)) (byline::organisation(entry)) }
        small.facets { span.nowrap { (entry.submitted.format("%F")) } (byline::source(entry, "source")) }
    }
}

fn accuracy(row: &Row<'_>) -> Markup {
    match row.runs[..] {
        [only] => parts::accuracy(only),
        _ => html! { b { (percent(row.accuracy)) } " " small { "mean" } },
    }
}

fn at_level(row: &Row<'_>, level: Level) -> Option<String> {
    let values = row
        .runs
        .iter()
        .map(|run| Some(run.score.as_ref()?.levels.get(&level)?.value));
    Some(percent(
        values.sum::<Option<f64>>()? / row.runs.len() as f64,
    ))
}

/// Bands have no mean, so a private board shows the latest.
fn cost(row: &Row<'_>) -> String {
    match row.latest().cost_band {
        Some(_) => row.latest().cost_in_words(),
        None => dollars(row.cost_usd),
    }
}

fn set_apart(snapshot: &Snapshot, view: &View) -> Markup {
    let entries = snapshot.set_apart().filter(|entry| view.admits(entry));
    let entries = Vec::from_iter(entries.take(PAGE_ROWS));
    html! {
        @if !entries.is_empty() { section.card #unranked {
            h3 { "Not ranked" }
            p.remark { "These wait for their audit, or their success did not carry over to the variants." }
            div.scroll { table.entries {
                thead { tr { th { "Agent" } th { "Audit" } th.number { "Public score" } } }
                tbody { @for entry in entries { tr {
                    (parts::agent(entry))
                    td { (byline::audit(entry)) }
                    td.number.muted { (entry.accuracy_in_words().unwrap_or_default()) }
                } } }
            } }
        } }
    }
}

/// Plots the frontier, and the best of the rest. Of entries in one place, the first stands for all.
fn frontier(snapshot: &Snapshot) -> Markup {
    let (mut all, mut places) = (snapshot.points(), HashSet::new());
    all.retain(|(_, point, _)| places.insert([point.cost_usd, point.accuracy].map(f64::to_bits)));
    all.sort_by_key(|(_, _, is_best)| !is_best);
    let room = PLOT_POINTS.max(all.partition_point(|(_, _, is_best)| *is_best));
    let points = Vec::from_iter(all.into_iter().take(room).map(|(_, point, _)| point));
    html! {
        @if !points.is_empty() {
            section.card { h3 { "Accuracy against cost" } div.scroll { (plot::svg(&points)) } }
        }
    }
}
