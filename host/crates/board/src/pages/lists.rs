//! These pages list the boards, a board's ranking, and all of its submissions.

use std::collections::HashSet;

use axum::extract::{Path, State};
use axum::response::{Html, IntoResponse};
use bytes::Bytes;
use maud::{Markup, html};
use proctor_report::format::{counted, percent};
use proctor_report::plot;

use super::frame::frame;
use super::parts::{self, Tab};
use crate::board::Board;
use crate::handler::{Paging, Reply, Shared};
use crate::limits::PLOT_POINTS;
use crate::problem::Problem;
use crate::snapshot::{Page, Snapshot};
use crate::{Entry, Status};

pub async fn home(State(server): Shared) -> Reply {
    if let [only] = &server.site.boards[..] {
        return ranking(State(server.clone()), Path(only.id.clone()), Paging(1)).await;
    }
    let body = html! {
        h1 { "Boards" }
        div.cards { @for (board, snapshot) in server.boards() {
            section.card {
                h3 { a href={"/boards/" (board.id)} { (board.title) } " " (parts::labels(board)) }
                p { (board.description) }
                p.muted {
                    (counted(snapshot.entries.len(), "submission"))
                    @if let Some(best) = snapshot.ranked().next() {
                        ", led by " a href={"/submissions/" (best.id)} { bdi { (best.title()) } }
                        " with " (best.accuracy_in_words().unwrap_or_default())
                    }
                }
            }
        } }
    };
    Ok(frame(&server).page("Boards", body).into_response())
}

pub async fn ranking(
    State(server): Shared,
    Path(id): Path<String>,
    Paging(number): Paging,
) -> Reply {
    let (board, snapshot) = server.board(&id)?;
    found(snapshot.cached("ranking", number, || {
        let page = Page::of(snapshot.ranked(), number)?;
        let under_way = under_way(&snapshot);
        let body = html! {
            (parts::heading(board, Tab::Ranking))
            (parts::caveat(board))
            div #ranking data-live {
                @if under_way > 0 {
                    p { a href={"/boards/" (id) "/submissions"} { (counted(under_way, "submission")) " under way" } }
                }
                section.card {
                    @if page.total == 0 { p.muted { "No agent has been scored yet." } }
                    @else { (ranking_table(board, &page)) }
                    (parts::pager(&format!("/boards/{id}"), &page))
                }
                @if number == 1 { (frontier(&snapshot)) }
            }
            (parts::rules(board))
        };
        Some(frame(&server).live_page(&board.title, under_way > 0, body).0)
    }))
}

fn ranking_table(board: &Board, page: &Page<'_>) -> Markup {
    let mut levels = board.levels();
    if levels.len() == 1 || board.is_private() {
        levels.clear();
    }
    let at = |entry: &Entry, level| Some(percent(entry.score.as_ref()?.levels.get(level)?.value));
    html! {
        div.scroll { table.entries {
            thead { tr {
                th { "#" } th { "Agent" } th.number { "Accuracy" }
                @for level in &levels { th.number.wide { (parts::capitalised(&level.to_string())) } }
                th.number title="Of the whole run" { "Cost" }
            } }
            tbody { @for entry in &page.entries { tr {
                td { (entry.rank.unwrap_or_default()) }
                (parts::agent(entry))
                td.number { (parts::accuracy(entry)) }
                @for level in &levels { td.number.wide { (at(entry, level).unwrap_or_default()) } }
                td.number { (entry.cost_in_words()) }
            } } }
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

pub async fn submissions(
    State(server): Shared,
    Path(id): Path<String>,
    Paging(number): Paging,
) -> Reply {
    let (board, snapshot) = server.board(&id)?;
    found(snapshot.cached("submissions", number, || {
        let page = Page::of(snapshot.newest(), number)?;
        let body = html! {
            (parts::heading(board, Tab::Submissions))
            section.card #submissions data-live {
                @if page.total == 0 { p.muted { "Nothing has been submitted yet." } }
                @else { (submissions_table(&page)) }
                (parts::pager(&format!("/boards/{id}/submissions"), &page))
            }
        };
        let title = format!("Submissions to {}", board.title);
        Some(
            frame(&server)
                .live_page(&title, under_way(&snapshot) > 0, body)
                .0,
        )
    }))
}

fn submissions_table(page: &Page<'_>) -> Markup {
    html! {
        div.scroll { table.entries {
            thead { tr {
                th.wide { "Id" } th { "Agent" } th.wide { "Submitted" } th { "Status" }
                th.number { "Accuracy" } th.number.wide { "Cost" }
            } }
            tbody { @for entry in &page.entries { tr {
                td.wide { (entry.id) }
                (parts::agent(entry))
                td.nowrap.wide { (entry.submitted.format("%F %R UTC")) }
                td {
                    (parts::status(entry))
                    @if let Some(words) = entry.state_in_words() { br; small { (words) } }
                }
                td.number { (parts::accuracy(entry)) }
                td.number.wide { @if entry.status == Status::Scored { (entry.cost_in_words()) } }
            } } }
        } }
    }
}

fn under_way(snapshot: &Snapshot) -> usize {
    let entries = snapshot.entries.iter();
    entries.filter(|entry| entry.status.is_under_way()).count()
}

fn found(page: Option<Bytes>) -> Reply {
    Ok(Html(page.ok_or_else(|| Problem::not_found("page"))?).into_response())
}
