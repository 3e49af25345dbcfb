//! These routes take a browser to a provider, and back into a session.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use serde::Deserialize;

use crate::Server;
use crate::handler::{Reply, Shared};
use crate::problem::Problem;
use crate::sign_in::{Cookie, Flow};

#[derive(Deserialize)]
pub struct Callback {
    code: Option<String>,
    #[serde(default)]
    state: String,
}

pub async fn begin(State(server): Shared, Path(label): Path<String>) -> Reply {
    let provider = server.site.sign_in.provider(&label);
    let provider = provider.ok_or_else(|| Problem::not_found("provider"))?;
    let flow = flow(&server, &label, crate::secret::generate());
    let url = provider.authorization_url(&flow).await;
    let url = url.map_err(|error| failed(&label, &error))?;
    let cookie = Cookie::flow(&server.origin).set(&flow.cookie);
    Ok(([cookie], Redirect::to(url.as_str())).into_response())
}

/// The session is always a new one, so a cookie that was planted beforehand is worth nothing.
pub async fn finish(
    State(server): Shared,
    Path(label): Path<String>,
    Query(callback): Query<Callback>,
    headers: HeaderMap,
) -> Reply {
    let provider = server.site.sign_in.provider(&label);
    let provider = provider.ok_or_else(|| Problem::not_found("provider"))?;
    let (begun, session) = (
        Cookie::flow(&server.origin),
        Cookie::session(&server.origin),
    );
    let refused = |code, message: String| Problem::new(StatusCode::FORBIDDEN, code, message);
    let code = callback.code.ok_or_else(|| {
        refused(
            "unauthorized",
            format!("{} did not sign you in", provider.title),
        )
    })?;
    let flow = begun
        .read(&headers)
        .map(|cookie| flow(&server, &label, cookie));
    let flow = flow
        .filter(|flow| flow.has_state(&callback.state))
        .ok_or_else(|| {
            let origin = &server.origin;
            refused(
                "csrf",
                format!(
                    "this sign-in is too old, or began elsewhere; start again at {origin}account"
                ),
            )
        })?;
    let identity = provider.identify(&flow, code).await;
    let identity = identity.map_err(|error| failed(&label, &error))?;
    let account = server
        .store
        .account_of(&identity, server.site.sign_in.first_access)?;
    if let Some(earlier) = session.read(&headers) {
        server.store.end_session(&earlier)?;
    }
    let secret = server.store.begin_session(&account)?;
    tracing::info!(account = account.name, access = %account.access, "signed in");
    let cookies = AppendHeaders([begun.clear(), session.set(&secret)]);
    Ok((cookies, Redirect::to("/account")).into_response())
}

fn flow(server: &Server, label: &str, cookie: String) -> Flow {
    let mut redirect = server.origin.clone();
    redirect.set_path(&format!("/sign-in/{label}/callback"));
    Flow { cookie, redirect }
}

fn failed(provider: &str, error: &anyhow::Error) -> Problem {
    tracing::error!(provider, error = format!("{error:#}"), "cannot sign in");
    let message = "the sign-in failed at its provider; try again, or tell the operator";
    Problem::new(StatusCode::BAD_GATEWAY, "provider", message)
}
