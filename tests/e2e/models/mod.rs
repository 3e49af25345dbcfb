//! The model bridge, against a scripted provider. Its replies test the plumbing, not any agent's skill.

mod agents;
mod batches;
mod faults;
mod figures;
mod gateway;
mod local;
mod money;
mod reasoning;
mod requests;
mod sdks;
mod tool_loop;
mod vision;

use serde_json::{Value, json};

use crate::support::provider::{Provider, Wire};
use crate::support::{Desk, Ran};

/// The puppet's step for a chat of one message.
fn say(text: &str) -> Value {
    json!({"chat": {"messages": [{"user": text}]}})
}

/// Runs the puppet on one task, with the provider as its model.
fn puppet(provider: &Provider, wire: Wire, steps: Value, more: &[&str]) -> (Desk, Ran) {
    let desk = Desk::with_capsule();
    let ran = desk.puppet("easy", steps, &[&provider.flags(wire), more].concat());
    (desk, ran)
}

/// What each call of one kind came to.
fn results(ran: &Ran, kind: &str) -> Vec<Value> {
    let transcript = ran.transcript();
    transcript.results(kind).into_iter().cloned().collect()
}

/// `ok`, or the kind of error, for each call of one kind.
fn outcomes(ran: &Ran, kind: &str) -> Vec<String> {
    let outcome = |result: Value| match result.get("ok") {
        Some(_) => "ok".to_owned(),
        None => result["error"]["kind"]
            .as_str()
            .unwrap_or("none")
            .to_owned(),
    };
    results(ran, kind).into_iter().map(outcome).collect()
}

fn details(result: &Value) -> Value {
    let details = result["ok"]["turn"]["details"].as_str();
    serde_json::from_str(details.unwrap_or_else(|| panic!("no reply: {result}"))).unwrap()
}

/// Whether anything that the run wrote or printed holds the text.
fn leaks(ran: &Ran, text: &str) -> bool {
    let entries = walkdir::WalkDir::new(&ran.folder).into_iter().flatten();
    let files = entries.filter_map(|entry| std::fs::read(entry.path()).ok());
    let mut all = files.chain([ran.stdout.clone().into(), ran.stderr.clone().into()]);
    all.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[track_caller]
fn assert_cost(attempt: &Value, usd: f64) {
    let cost = attempt["cost_usd"].as_f64().unwrap();
    assert!((cost - usd).abs() < 1e-9, "{cost} is not {usd}");
}
