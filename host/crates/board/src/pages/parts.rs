//! Several of the leaderboard's pages show these parts.

use axum::response::{Html, IntoResponse};
use bytes::Bytes;
use maud::{Markup, html};
use proctor_core::text;
use proctor_report::format::{counted, dollars, seconds};
use proctor_report::web::widgets;

use super::byline;
use super::description::description;
use crate::board::Board;
use crate::handler::Reply;
use crate::problem::Problem;
use crate::settings::OwnKey;
use crate::snapshot::Page;
use crate::store::Access;
use crate::{Entry, Site, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Ranking,
    Matrix,
    Submissions,
    Submit,
}

pub fn heading(board: &Board, shown: Tab) -> Markup {
    let tabs = [
        (Tab::Ranking, "", "Ranking"),
        (Tab::Matrix, "/matrix", "Tasks"),
        (Tab::Submissions, "/submissions", "Submissions"),
        (Tab::Submit, "/submit", "Submit"),
    ];
    html! {
        h1 { (board.title) " " (labels(board)) }
        (description(&board.description))
        nav.tabs.sections {
            @for (tab, path, label) in tabs.into_iter().filter(|it| it.0 != Tab::Matrix || !board.is_private()) {
                a href={"/boards/" (board.id) (path)} aria-current=[(tab == shown).then_some("page")] {
                    (label)
                }
            }
        }
    }
}

pub fn labels(board: &Board) -> Markup {
    html! {
        @if board.config.tasks.variant {
            span.badge.good { "Private variants" }
        } @else if board.is_private() {
            span.badge.good { "Private tasks" }
        } @else {
            span.badge.warn { "Public answers" }
        }
        @if board.audit.is_some() { " " span.badge.good { "Audited" } }
        @if board.closed { " " span.badge { "Closed" } }
    }
}

/// Explains what a score on this board does and does not mean.
pub fn caveat(board: &Board) -> Markup {
    html! {
        @match &board.secrecy {
            None if board.audit.is_some() => p.muted {
                "The answers to these tasks are public, so each agent is run again on secret variants "
                "of the tasks that it passed. One whose success does not carry over has no rank. An "
                "inconclusive audit is no evidence either way."
            },
            None => p.notice {
                "The answers to these tasks are public, so an agent may simply contain them. "
                "Read a submission's transcripts before you trust its score."
            },
            Some(secrecy) => p.muted {
                "The tasks are private. So that an agent cannot spell them out, accuracy is rounded to "
                (counted(secrecy.round_to as usize, "point")) ", cost is shown as a band, and each "
                "result appears at a time that is set beforehand. Nothing else is shown, even to the submitter."
            },
        }
    }
}

/// Says how a stranger comes to be allowed to submit.
pub fn how_to_join(site: &Site) -> Markup {
    html! {
        @if !site.sign_in.is_offered() {
            "You need a token, which the operator of this board issues."
        } @else {
            "You need an account, which you get by " a href="/account" { "signing in" }
            @if site.sign_in.first_access == Access::Unapproved { " and the operator then approves" }
            "."
        }
    }
}

pub fn rules(board: &Board) -> Markup {
    let (config, limits) = (&board.config, &board.config.conditions.limits);
    let list = |items: Vec<String>| match items.is_empty() {
        true => "none".to_owned(),
        false => items.join(", "),
    };
    let mut facts = Vec::new();
    if !board.is_private() {
        let tasks = format!("{} from {}", board.tasks.len(), config.tasks.source);
        facts.push(("Tasks", tasks));
    }
    facts.extend([
        (
            "Levels",
            list(board.levels().iter().map(ToString::to_string).collect()),
        ),
        ("Repeats", config.repeats.to_string()),
        ("Grader", config.scorer()),
        (
            "Models",
            list(
                board
                    .offers
                    .iter()
                    .map(|offer| offer.label.clone())
                    .collect(),
            ),
        ),
        ("Network", board.network()),
        ("Time for an attempt", seconds(limits.seconds)),
    ]);
    if board
        .offers
        .iter()
        .any(|offer| offer.cost_limit_usd.is_some())
    {
        facts.push(("Cost for an attempt", dollars(limits.cost_usd)));
    }
    facts.extend(
        limits
            .tokens
            .map(|tokens| ("Tokens for an attempt", tokens.to_string())),
    );
    if !board.offers.is_empty() {
        let payer = match board.own_key {
            OwnKey::Required => "the submitter's",
            OwnKey::Allowed => "the operator's, or the submitter's",
            OwnKey::Refused => "the operator's",
        };
        facts.push(("API key", payer.to_owned()));
        facts.push(("Named agents", list(board.agents.clone())));
    }
    facts.push(("Memory", text::size(limits.memory_bytes)));
    facts.push(("CPUs", limits.cpus.to_string()));
    let denied = &config.conditions.denied;
    if !denied.is_empty() {
        facts.push((
            "Withheld",
            list(denied.iter().map(ToString::to_string).collect()),
        ));
    }
    html! { section.card { h3 { "Rules" } (widgets::facts(&facts)) } }
}

pub fn agent(entry: &Entry) -> Markup {
    html! {
        td.agent {
            (byline::name(entry)) " " (flags(entry))
            small.facets { (byline::agent(entry)) (byline::model(entry)) (byline::account(entry)) }
        }
    }
}

pub fn status(entry: &Entry) -> Markup {
    let tone = match entry.status {
        Status::Scored => "good",
        Status::Queued | Status::Running | Status::Pending => "busy",
        Status::Unapproved | Status::Stalled | Status::Outdated => "warn",
        Status::Cancelled | Status::Withdrawn => "bad",
    };
    html! { span class={"badge " (tone)} { (entry.status) } }
}

pub fn accuracy(entry: &Entry) -> Markup {
    html! {
        @match (&entry.score, entry.accuracy_in_words()) {
            (None, Some(rounded)) => b { (rounded) },
            (score, _) => (widgets::accuracy(score.as_ref().map(|score| score.tasks))),
        }
    }
}

pub fn flags(entry: &Entry) -> Markup {
    html! {
        @if let Some(score) = &entry.score {
            @if let Some(rewards) = &score.rewards { span.badge { "mean reward: " (rewards) } " " }
            @for (flag, count) in &score.flags {
                span.badge.warn title="Attempts with this flag. It is a hint to read them." { (count) " " (flag) } " "
            }
            @if score.provider_errors > 0 {
                span.badge.warn title="Attempts that never got past a refusal or an error of the provider's." {
                    (counted(score.provider_errors, "provider error"))
                } " "
            }
            @if score.unfinished > 0 {
                span.badge.bad title="Through no fault of the agent's. They count as failed." {
                    (score.unfinished) " unfinished"
                }
            }
        }
    }
}

/// `query` is empty, or ends with `&`.
pub fn pager<T>(path: &str, query: &str, page: &Page<T>) -> Markup {
    html! {
        @if page.count > 1 {
            nav.pager {
                @if page.number > 1 { a href={(path) "?" (query) "page=" (page.number - 1)} rel="prev" { "← Previous" } }
                span.muted { "Page " (page.number) " of " (page.count) }
                @if page.number < page.count {
                    a href={(path) "?" (query) "page=" (page.number + 1)} rel="next" { "Next →" }
                }
            }
        }
    }
}

pub fn found(page: Option<Bytes>) -> Reply {
    Ok(Html(page.ok_or_else(|| Problem::not_found("page"))?).into_response())
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}
