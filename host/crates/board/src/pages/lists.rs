//! These pages list the boards, and all of a board's submissions.

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use maud::{Markup, html};
use proctor_report::format::counted;

use super::description::description;
use super::frame::frame;
use super::parts::{self, Tab, found};
use super::{byline, ranking};
use crate::handler::{Paging, Reply, Shared};
use crate::limits::PAGE_ROWS;
use crate::snapshot::Page;
use crate::view::View;
use crate::{Entry, Status};

pub async fn home(State(server): Shared) -> Reply {
    if let [only] = &server.site.boards[..] {
        let (state, id) = (State(server.clone()), Path(only.id.clone()));
        return ranking::page(state, id, Paging(1), View::default()).await;
    }
    let body = html! {
        h1 { "Boards" }
        div.cards { @for (board, snapshot) in server.boards() {
            section.card {
                h3 { a href={"/boards/" (board.id)} { (board.title) } " " (parts::labels(board)) }
                (description(&board.description))
                p.muted {
                    (counted(snapshot.entries.len(), "submission"))
                    @if let Some(best) = snapshot.ranked().next() {
                        ", led by " (byline::name(best))
                        " with " (best.accuracy_in_words().unwrap_or_default())
                    }
                }
            }
        } }
    };
    Ok(frame(&server).page("Boards", body).into_response())
}

pub async fn submissions(
    State(server): Shared,
    Path(id): Path<String>,
    Paging(number): Paging,
) -> Reply {
    let (board, snapshot) = server.board(&id)?;
    found(snapshot.cached("submissions", number, || {
        let page = Page::of(snapshot.newest(), number, PAGE_ROWS)?;
        let body = html! {
            (parts::heading(board, Tab::Submissions))
            section.card #submissions data-live {
                @if page.total == 0 { p.muted { "Nothing has been submitted yet." } }
                @else { (submissions_table(&page)) }
                (parts::pager(&format!("/boards/{id}/submissions"), "", &page))
            }
        };
        let title = format!("Submissions to {}", board.title);
        Some(
            frame(&server)
                .live_page(&title, snapshot.under_way() > 0, body)
                .0,
        )
    }))
}

fn submissions_table(page: &Page<&Entry>) -> Markup {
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
                    @if entry.audit.is_some() { br; (byline::audit(entry)) }
                    @if let Some(words) = entry.state_in_words() { br; small { (words) } }
                }
                td.number { (parts::accuracy(entry)) }
                td.number.wide { @if entry.status == Status::Scored { (entry.cost_in_words()) } }
            } } }
        } }
    }
}
