//! On this page someone signs in, and makes and revokes their own tokens.

use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::frame;
use super::{byline, parts};
use crate::credential::{Credential, Visitor};
use crate::handler::{Reply, Shared};
use crate::limits::{NAME_CHARACTERS, PAGE_ROWS, TOKENS};
use crate::names::check_name;
use crate::problem::Problem;
use crate::sign_in::Cookie;
use crate::store::{Access, Token, time};
use crate::{Entry, Server};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    csrf: String,
    purpose: String,
    token: String,
}

pub async fn page(State(server): Shared, headers: HeaderMap) -> Reply {
    match server.visitor(&headers)? {
        Some(visitor) => signed_in(&server, &visitor, None),
        None => Ok(personal(
            frame(&server).page("Sign in", signed_out(&server)),
        )),
    }
}

pub async fn make_token(
    State(server): Shared,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Reply {
    let account = server.submitter(&server.session(&headers, &form.csrf)?)?;
    let purpose = check_name(&form.purpose).map_err(Problem::invalid)?;
    if server.store.tokens_of(&account)?.len() >= TOKENS {
        return Err(Problem::invalid(format!(
            "you have {TOKENS} tokens; revoke one first"
        )));
    }
    let token = server.store.make_token(&account, purpose)?;
    let csrf = form.csrf;
    signed_in(&server, &Visitor { account, csrf }, Some(&token))
}

pub async fn revoke_token(
    State(server): Shared,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Reply {
    let account = server.account(&server.session(&headers, &form.csrf)?)?;
    server.store.revoke_token(&account, &form.token)?;
    Ok(Redirect::to("/account").into_response())
}

pub async fn sign_out(
    State(server): Shared,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Reply {
    if let Credential::Session(secret) = server.session(&headers, &form.csrf)? {
        server.store.end_session(&secret)?;
    }
    Ok((
        [Cookie::session(&server.origin).clear()],
        Redirect::to("/account"),
    )
        .into_response())
}

/// No cache may keep a page that holds a token of any kind.
pub fn personal(page: Markup) -> Response {
    ([(header::CACHE_CONTROL, "no-store")], page).into_response()
}

fn signed_out(server: &Server) -> Markup {
    let sign_in = &server.site.sign_in;
    html! {
        h1 { "Sign in" }
        section.card {
            @if sign_in.is_offered() {
                p {
                    "An account lets you submit agents. The board keeps only your user name and your id "
                    "at the provider, and shows the name beside your submissions."
                    @if sign_in.first_access == Access::Unapproved { " The operator approves each new account." }
                }
                p.row { @for provider in &sign_in.providers {
                    a.button href={"/sign-in/" (provider.label)} { "Sign in with " (provider.title) }
                } }
            } @else { p { (parts::how_to_join(&server.site)) } }
        }
    }
}

fn signed_in(server: &Server, visitor: &Visitor, new_token: Option<&str>) -> Reply {
    let account = &visitor.account;
    let csrf = html! { input type="hidden" name="csrf" value=(visitor.csrf); };
    let body = html! {
        div.row {
            h1 { bdi { (account.name) } }
            form #sign-out method="post" action="/sign-out" { (csrf) button.quiet { "Sign out" } }
        }
        @match account.access {
            Access::Unapproved => p.notice { "The operator has yet to approve your account. You can submit once they have." },
            Access::Blocked => p.notice.bad { "The operator has blocked your account." },
            Access::Active => {
                (tokens(server, &server.store.tokens_of(account)?, &csrf, new_token))
                (submissions(server, &account.name))
            },
        }
    };
    Ok(personal(frame(server).page("Account", body)))
}

fn tokens(server: &Server, tokens: &[Token], csrf: &Markup, new: Option<&str>) -> Markup {
    html! {
        section.card #tokens {
            h3 { "Tokens" }
            p.remark { "A token lets " code { "proctor submit" } " and the API submit in your name. All share your quotas." }
            @if let Some(token) = new {
                div.notice {
                    "Copy your new token now. It is not shown again."
                    pre { "export PROCTOR_SERVER=" (server.origin) "\nexport PROCTOR_TOKEN=" span #new-token { (token) } }
                }
            }
            @if !tokens.is_empty() { table.entries {
                thead { tr { th { "For" } th { "Made" } th {} } }
                tbody { @for token in tokens { tr {
                    td.agent { bdi { (token.purpose.as_deref().unwrap_or("issued by the operator")) } }
                    td.nowrap { (time(token.issued_ms).format("%F")) }
                    td.number { form method="post" action="/account/revoke" {
                        (csrf) input type="hidden" name="token" value=(token.sha256);
                        button.quiet { "Revoke" }
                    } }
                } } }
            } }
            form.row #make-token method="post" action="/account/tokens" {
                (csrf)
                input name="purpose" required maxlength=(NAME_CHARACTERS) placeholder="What it is for" aria-label="What it is for";
                button { "Make a token" }
            }
        }
    }
}

fn submissions(server: &Server, account: &str) -> Markup {
    html! {
        @for (board, snapshot) in server.boards() {
            @let own = snapshot.newest().filter(|entry| entry.submitter == account);
            @let own: Vec<&Entry> = own.take(PAGE_ROWS).collect();
            section.card {
                div.row {
                    h3 { a href={"/boards/" (board.id)} { (board.title) } }
                    @if !board.closed { a href={"/boards/" (board.id) "/submit"} { "Submit an agent" } }
                }
                @if own.is_empty() { p.muted { "You have submitted nothing here." } }
                @else { table.entries { tbody { @for entry in own { tr {
                    td.agent { (byline::name(entry)) }
                    td { (parts::status(entry)) @if entry.audit.is_some() { " " (byline::audit(entry)) } }
                    td.number { (entry.accuracy_in_words().unwrap_or_default()) }
                } } } } }
            }
        }
    }
}
