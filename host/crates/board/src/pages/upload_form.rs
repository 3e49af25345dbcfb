//! This page has the form that submits an agent, and says what to send.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use maud::{Markup, html};
use proctor_core::text;
use proctor_report::format::dollars;

use super::account::personal;
use super::frame::frame;
use super::parts::{self, Tab};
use crate::Server;
use crate::board::Board;
use crate::choices::RequestedChoices;
use crate::credential::Visitor;
use crate::handler::{Reply, Shared};
use crate::limits::{INSTRUCTIONS_BYTES, LINK_CHARACTERS, NAME_CHARACTERS};
use crate::offers::NO_MODEL;
use crate::problem::Problem;
use crate::settings::OwnKey;

/// This holds the form's text fields. A refused form is shown again without its token and its key.
#[derive(Default)]
pub struct Filled {
    pub token: String,
    pub csrf: Option<String>,
    pub requested: RequestedChoices,
    pub instructions: String,
}

pub async fn get(State(server): Shared, Path(id): Path<String>, headers: HeaderMap) -> Reply {
    let (board, _) = server.board(&id)?;
    page(&server, board, &headers, &Filled::default(), None)
}

pub fn page(
    server: &Server,
    board: &Board,
    headers: &HeaderMap,
    filled: &Filled,
    problem: Option<&Problem>,
) -> Reply {
    let visitor = server.visitor(headers)?;
    let body = html! {
        (parts::heading(board, Tab::Submit))
        @if let Some(problem) = problem { p.notice.bad role="alert" { "Not accepted: " (problem.message) "." } }
        @if board.closed {
            p.notice { "This board takes no more submissions." }
        } @else { div.cards {
            section.card { form.stack method="post" enctype="multipart/form-data" {
                (who(server, visitor.as_ref()))
                (claims(&filled.requested))
                (model(board, &filled.requested))
                (agent(board, filled))
                button { "Submit" }
            } }
            section.card { (guidance(server, board)) (costs(board)) }
        } }
        (parts::rules(board))
    };
    Ok(personal(
        frame(server).page(&format!("Submit to {}", board.title), body),
    ))
}

fn who(server: &Server, visitor: Option<&Visitor>) -> Markup {
    html! {
        @if let Some(Visitor { account, csrf }) = visitor {
            input type="hidden" name="csrf" value=(csrf);
            p.remark { "You are signed in as " a href="/account" { bdi { (account.name) } } "." }
        } @else {
            p.remark { (parts::how_to_join(&server.site)) }
            label { "Token" input type="password" name="token" required autocomplete="off"; }
        }
    }
}

fn claims(requested: &RequestedChoices) -> Markup {
    html! {
        label { "Name of the agent" input name="name" required maxlength=(NAME_CHARACTERS) value=(requested.name); }
        label { "Organisation (optional)" input name="organisation" maxlength=(NAME_CHARACTERS) value=[&requested.organisation]; }
        label { "Link to its source (optional)" input type="url" name="source" maxlength=(LINK_CHARACTERS) value=[&requested.source]; }
    }
}

fn model(board: &Board, requested: &RequestedChoices) -> Markup {
    let labels = Vec::from_iter(board.offers.iter().map(|offer| offer.label.as_str()));
    html! {
        @if !labels.is_empty() {
            label { "Model" select name="model" { @for label in labels.iter().copied().chain([NO_MODEL]) {
                option value=(label) selected[requested.model.as_deref() == Some(label)] { (label) }
            } } }
        }
        @if labels.iter().any(|label| board.takes_own_key(label)) {
            label {
                "Your API key for that model" @if board.own_key != OwnKey::Required { " (optional)" }
                input type="password" name="key" autocomplete="off";
            }
        }
    }
}

fn agent(board: &Board, filled: &Filled) -> Markup {
    html! {
        @if !board.agents.is_empty() {
            label { "Agent" select name="named" {
                option value="" { "My own, from a file" }
                @for name in &board.agents {
                    option value=(name) selected[filled.requested.agent.as_ref() == Some(name)] { (name) }
                }
            } }
            label.for-named {
                "Instructions, which are added to each task's prompt (optional)"
                textarea name="instructions" rows="6" placeholder="Read the README first." maxlength=(INSTRUCTIONS_BYTES) { (filled.instructions) }
            }
        }
        label.for-file { "Component or bundle" input type="file" name="agent" required[board.agents.is_empty()]; }
    }
}

fn guidance(server: &Server, board: &Board) -> Markup {
    // Behind a proxy, only the operator knows the server's address.
    let url = server
        .site
        .sign_in
        .url
        .as_ref()
        .map_or("URL", url::Url::as_str);
    html! {
        h3 { "What to send" }
        p {
            "A WebAssembly component, as " code { "proctor plugin build" } " makes, or a tar archive with "
            "an executable " code { "run" } " at its top, of up to " (text::size(server.site.upload_bytes)) "."
            @if !board.agents.is_empty() { " Or choose a named agent, which the board installs, and give it instructions." }
        }
        @if board.is_private() {
            p { "Its name, its rounded accuracy and its cost band will be public." }
        } @else {
            p { b { "Your file or instructions will be public" } ", with all the transcripts. Put no secret in them." }
        }
        p { "From a terminal:" }
        pre { "PROCTOR_TOKEN=… proctor submit agent.wasm --server " (url) " --board " (board.id) }
    }
}

fn costs(board: &Board) -> Markup {
    let quotas = &board.quotas;
    html! {
        h3 { "Quotas and costs" }
        p {
            "You may submit " (quotas.submissions_per_day) " in 24 hours"
            @if let Some(most) = quotas.submissions { " and " (most) " in all" }
            ", with " (quotas.unfinished) " unfinished at a time"
            @if let Some(most) = quotas.spend_usd { ", and spend " (dollars(Some(most.0))) " of the operator's" }
            "."
            @if let Some(free) = board.budget.approve_above_usd {
                " One that may cost the operator more than " (dollars(Some(free))) " waits for approval."
            }
        }
        @for offer in board.offers.iter().filter(|offer| offer.cost_limit_usd.is_some()) {
            p { "A run with " (offer.label) " may cost up to " (dollars(Some(board.reserve_usd(Some(&offer.label))))) "." }
        }
        @if board.offers.iter().any(|offer| board.takes_own_key(&offer.label)) {
            p {
                "Your key pays for the public run alone. It is stored encrypted, no agent sees it, and it is "
                "erased when the run ends. The operator could read it, so make one with a spending limit. "
                "An attempt during which it stops working counts as failed."
            }
        }
    }
}
