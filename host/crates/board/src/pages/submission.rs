//! This page shows one submission.

use axum::extract::{Path, State};
use axum::response::IntoResponse;
use maud::{Markup, html};
use proctor_report::tables;
use proctor_report::web::widgets;

use super::byline;
use super::frame::frame;
use super::parts;
use crate::audit::AuditStatus;
use crate::board::Board;
use crate::handler::{Reply, Shared};
use crate::{Entry, Status};

pub async fn page(State(server): Shared, Path(id): Path<i64>) -> Reply {
    let (board, entry) = server.entry(id)?;
    // Where another release stored them in another shape, the run's own pages still have them.
    let summary = server
        .breakdowns(&entry)?
        .and_then(|json| serde_json::from_value(json).ok());
    let body = html! {
        p.trail { a href={"/boards/" (board.id)} { (board.title) } " / Submission " (id) }
        div #submission data-live {
            h1 { bdi.claimed { (entry.title()) } " " (parts::status(&entry)) " " (parts::flags(&entry)) }
            (facts(&entry))
            (state(&entry))
            @if entry.run.is_some() { (evidence(board, &entry)) }
            @for table in summary.iter().flat_map(tables::of_run) { (widgets::table(&table)) }
        }
        (parts::caveat(board))
        (parts::rules(board))
    };
    let is_live = entry.is_under_way();
    Ok(frame(&server)
        .live_page(&entry.title(), is_live, body)
        .into_response())
}

fn facts(entry: &Entry) -> Markup {
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    html! {
        dl.facts {
            (fact("Agent", byline::agent(entry)))
            (fact("Model", byline::model(entry)))
            (fact("Account", byline::account(entry)))
            @if entry.organisation.is_some() { (fact("Organisation", byline::organisation(entry))) }
            @if let Some(link) = &entry.source { (fact("Source", byline::source(entry, link))) }
            (fact("Submitted", html! { (entry.submitted.format("%F %R UTC")) }))
            @if entry.own_key { (fact("API key", html! { "the submitter's" })) }
            @if let Some(digest) = entry.digest { (fact("SHA-256", html! { (digest.short()) })) }
        }
        (byline::legend())
    }
}

fn audit(entry: &Entry) -> Markup {
    html! {
        @if let Some(status) = entry.audit_status() {
            p.card #audit {
                (byline::audit(entry)) " "
                @match status {
                    AuditStatus::Pending => "It gets a rank once it has been run on secret variants of the tasks that it passed.",
                    AuditStatus::Held => "Its success carried over to secret variants of the tasks that it passed.",
                    AuditStatus::Failed => "Its success did not carry over to secret variants of the tasks that it passed, so it has no rank.",
                    AuditStatus::Inconclusive => "There were too few variants of the tasks that it passed, or its results were too unsteady, to tell.",
                }
            }
        }
    }
}

fn state(entry: &Entry) -> Markup {
    let words = entry
        .state_in_words()
        .map(|words| parts::capitalised(&words));
    html! {
        @match entry.status {
            Status::Scored => { div.tiles {
                div.card { "Rank" b { @match entry.rank { Some(rank) => (rank), None => "none" } } }
                div.card { "Accuracy" b { (entry.accuracy_in_words().unwrap_or_default()) } }
                div.card { "Cost of the run" b { (entry.cost_in_words()) } }
            } (audit(entry)) },
            Status::Unapproved => p.notice { "This waits for the operator's approval. " (words.unwrap_or_default()) "." },
            Status::Stalled => p.notice {
                @if entry.own_key {
                    "The run has stopped, most likely because its key was wrong, spent or erased, or its "
                    "provider was down. It goes on when the same is submitted again with a key that works."
                } @else {
                    "The run has stopped, through no fault of the agent's. It goes on when the model is "
                    "back, or when the operator has mended the cause."
                }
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
