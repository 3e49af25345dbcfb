//! The model bridge, against a scripted provider. Its replies test the plumbing, not any agent's skill.

mod agents;
mod batches;
mod check;
mod extra_models;
mod faults;
mod figures;
mod gateway;
mod local;
mod money;
mod outages;
mod overlap;
mod reasoning;
mod requests;
mod routers;
mod run_cost;
mod sdks;
mod tool_loop;
mod unresolved;
mod verbatim;
mod vision;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::provider::{OUTAGE_SECONDS, Provider, Wire};
use crate::support::{ANSWER, Desk, QUESTION, Ran};

/// The puppet's step for a chat of one message.
fn say(text: &str) -> Value {
    json!({"chat": {"messages": [{"user": text}]}})
}

/// The puppet's step for a chat that offers a tool.
fn say_with_tool(messages: Value) -> Value {
    json!({"chat": {"messages": messages, "tools": [{"name": "look"}]}})
}

fn right_report() -> Value {
    json!({"write": "report.json", "text": json!({QUESTION: ANSWER}).to_string()})
}

/// Runs the puppet on one task, with the provider as its model.
fn puppet(provider: &Provider, wire: Wire, steps: Value, more: &[&str]) -> (Desk, Ran) {
    let desk = Desk::with_capsule();
    let ran = Ran::of(&mut puppet_command(&desk, provider, wire, steps, more));
    (desk, ran)
}

/// Backoffs are a thirtieth of their usual length, since they shrink with the limit on an outage.
fn puppet_command(
    desk: &Desk,
    provider: &Provider,
    wire: Wire,
    steps: Value,
    more: &[&str],
) -> Command {
    let mut command = desk.puppet_command("easy", steps, &[&provider.flags(wire), more].concat());
    command.env(OUTAGE_SECONDS, "120");
    command
}

/// Runs a test that mostly waits on all the wire formats at once.
fn on_every_wire(test: impl Fn(Wire) + Sync) {
    std::thread::scope(|scope| {
        for wire in Wire::ALL {
            let test = &test;
            let thread = std::thread::Builder::new().name(format!("{wire:?}"));
            thread.spawn_scoped(scope, move || test(wire)).unwrap();
        }
    });
}

/// A file of prices by which a token of any kind costs a millionth of a dollar.
fn flat_prices(desk: &Desk) -> &'static str {
    let rows = Wire::ALL.map(|wire| format!("'{}' = {{ input = 1, output = 1 }}\n", wire.model()));
    desk.write("prices.toml", format!("[models]\n{}", rows.concat()));
    "--prices=prices.toml"
}

/// All that a run has spent, as it says itself.
fn total_usd(ran: &Ran) -> f64 {
    ran.json()["summary"]["total_cost_usd"].as_f64().unwrap()
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in: {text}");
    }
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
pub fn leaks(ran: &Ran, text: &str) -> bool {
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
