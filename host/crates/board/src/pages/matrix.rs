//! The matrix shows which of a public board's ranked agents passed which tasks.

use anyhow::Result;
use axum::extract::{Path, State};
use maud::{Markup, html};
use proctor_core::task::Task;

use super::byline;
use super::frame::frame;
use super::parts::{self, Tab};
use crate::board::Board;
use crate::handler::{Paging, Reply, Shared};
use crate::limits::MATRIX_AGENTS;
use crate::problem::Problem;
use crate::score::Passes;
use crate::snapshot::Page;
use crate::{Entry, Server};

pub async fn page(State(server): Shared, Path(id): Path<String>, Paging(number): Paging) -> Reply {
    let (board, snapshot) = server.board(&id)?;
    check_public(board)?;
    parts::found(snapshot.try_cached("matrix", number, || {
        let Some(page) = Page::of(snapshot.ranked(), number, MATRIX_AGENTS) else {
            return Ok(None);
        };
        let columns = with_passes(&server, page.entries.iter().copied())?;
        let body = html! {
            (parts::heading(board, Tab::Matrix))
            section.card {
                @if columns.is_empty() { p.muted { "No agent has been ranked yet." } }
                @else { div.scroll { (table(board, &columns)) } }
                (parts::pager(&format!("/boards/{id}/matrix"), "", &page))
                p.remark {
                    "Each cell leads to an attempt's transcript. "
                    a href={"/boards/" (id) "/matrix.csv"} { "Download all as CSV" }
                }
            }
        };
        Ok(Some(
            frame(&server)
                .page(&format!("Tasks of {}", board.title), body)
                .0,
        ))
    })?)
}

pub fn check_public(board: &Board) -> Result<(), Problem> {
    match board.is_private() {
        true => Err(Problem::not_found("page")),
        false => Ok(()),
    }
}

/// Leaves out an entry whose run is not there for all to read.
pub fn with_passes<'a>(
    server: &Server,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<Vec<(&'a Entry, Passes)>> {
    let mut found = Vec::new();
    for entry in entries.filter(|entry| entry.run.is_some()) {
        found.extend(server.store.passes(entry.id)?.map(|passes| (entry, passes)));
    }
    Ok(found)
}

fn table(board: &Board, columns: &[(&Entry, Passes)]) -> Markup {
    html! {
        table.matrix {
            thead { tr {
                th { "Task" }
                @for (entry, _) in columns {
                    th title=(entry.title()) { div { (entry.rank.unwrap_or_default()) ". " (byline::name(entry)) } }
                }
            } }
            tbody { @for task in &board.tasks { tr {
                td.nowrap { (task.capsule.id) " " small { (task.level) } }
                @for (entry, passes) in columns { (cell(board, task, entry, passes)) }
            } } }
        }
    }
}

fn cell(board: &Board, task: &Task, entry: &Entry, passes: &Passes) -> Markup {
    let (passed, repeats) = (
        passes.at(&task.capsule.id, task.level),
        board.config.repeats,
    );
    let attempt = proctor_attempt::AttemptId::new(task, 1);
    html! {
        td.all[passed == repeats].some[0 < passed && passed < repeats] {
            a href={"/submissions/" (entry.id) "/run/" (attempt) ".html"} {
                @if repeats > 1 { (passed) "/" (repeats) } @else if passed > 0 { "✓" } @else { "✗" }
            }
        }
    }
}
