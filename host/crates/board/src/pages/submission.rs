//! This page shows one submission.

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use maud::{Markup, html};
use proctor_report::tables;
use proctor_report::web::widgets;

use super::frame::frame;
use super::parts;
use crate::board::Board;
use crate::handler::{Reply, Shared};
use crate::{Entry, Status};

pub async fn page(State(server): Shared, Path(id): Path<i64>) -> Reply {
    let (board, entry) = server.entry(id)?;
    // Where another release stored them in another shape, the run's own pages still have them.
    let summary = server
        .breakdowns(&entry)?
        .and_then(|json| serde_json::from_value(json).ok());
    let mut facts = vec![
        ("Submitter", entry.submitter.clone()),
        ("Submitted", entry.submitted.format("%F %R UTC").to_string()),
        ("Kind", entry.kind.to_string()),
        (
            "Model",
            entry.model.clone().unwrap_or_else(|| "none".into()),
        ),
    ];
    facts.extend(entry.digest.map(|digest| ("SHA-256", digest.short())));
    let body = html! {
        p.trail { a href={"/boards/" (board.id)} { (board.title) } " / Submission " (id) }
        div #submission data-live {
            h1 { bdi { (entry.title()) } " " (parts::status(&entry)) " " (parts::flags(&entry)) }
            (widgets::facts(&facts))
            (state(&entry))
            @if entry.run.is_some() { (evidence(board, &entry)) }
            @for table in summary.iter().flat_map(tables::of_run) { (widgets::table(&table)) }
        }
        (parts::caveat(board))
        (parts::rules(board))
    };
    let is_live = entry.status.is_under_way();
    Ok(frame(&server)
        .live_page(&entry.title(), is_live, body)
        .into_response())
}

fn state(entry: &Entry) -> Markup {
    let words = entry
        .state_in_words()
        .map(|words| parts::capitalised(&words));
    html! {
        @match entry.status {
            Status::Scored => div.tiles {
                div.card { "Rank" b { (entry.rank.unwrap_or_default()) } }
                div.card { "Accuracy" b { (entry.accuracy_in_words().unwrap_or_default()) } }
                div.card { "Cost of the run" b { (entry.cost_in_words()) } }
            },
            Status::Stalled => p.notice {
                "The run stopped for a reason on the server's side. It goes on when the operator has mended that."
            },
            Status::Outdated => p.notice {
                "The board's rules have changed since this was scored. It is ranked again once the "
                "operator has rerun or regraded it."
            },
            Status::Cancelled => p.notice { "The operator cancelled this run. Unless it had a score before, it takes nothing from the quota." },
            Status::Withdrawn => p.notice.bad { "The operator withdrew this submission. " (words.unwrap_or_default()) },
            Status::Queued | Status::Running | Status::Pending => p.card {
                @if let Some(progress) = entry.progress { progress value=(progress.done) max=(progress.total) {} " " }
                (words.unwrap_or_default())
            },
        }
    }
}

fn evidence(board: &Board, entry: &Entry) -> Markup {
    let (id, set) = (entry.id, &board.config.tasks.source);
    html! {
        section.card {
            h3 { "Check this score" }
            p.row {
                a.button href={"/submissions/" (id) "/run/"} { "Read the transcripts" }
                a href={"/submissions/" (id) "/run.tar.gz"} { "Download the signed run" }
                a href="/signing-key.pem" download { "This server's public key" }
            }
            pre {
                "tar -xzf submission-" (id) ".tar.gz\n"
                "proctor verify submission-" (id) " --public-key signing-key.pem\n"
                "proctor replay submission-" (id) " --tasks " (set)
            }
        }
    }
}
