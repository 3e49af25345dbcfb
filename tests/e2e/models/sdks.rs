//! The makers' own clients read the test provider's streams, so Proctor is not their only judge.

use std::process::Command;

use serde_json::json;

use crate::support::provider::{Cut, Provider, Reply};
use crate::support::{Ran, repository, tool};

#[test]
fn the_makers_own_sdks_accept_the_test_providers_streams() {
    let provider = Provider::answering(|request| match request.last_text() {
        "Refuse." => Reply::refusal(),
        "Fail." => Reply::text("Half a reply.").cut(Cut::Error, 4),
        _ => Reply::call("look", json!({"path": "é \"x\"\n"}))
            .and_call("finish", json!({}))
            .saying("Let me see, 请.")
            .thinking("Consider."),
    });
    let mut python = Command::new(tool("provider-sdks/bin/python"));
    python.arg(repository("tests/provider_sdks/read_streams.py"));
    // With no variables, no client has a key, a proxy or an address of this machine's.
    let readings = Ran::of(python.arg(provider.url()).env_clear()).ok().json();

    let answer = json!({
        "text": "Let me see, 请.", "thought": "Consider.", "refused": false, "tokens": [100, 20],
        "calls": [["look", {"path": "é \"x\"\n"}], ["finish", {}]],
    });
    let refusal =
        json!({"text": "", "thought": "", "calls": [], "refused": true, "tokens": [100, 20]});
    for api in ["chat", "responses", "messages", "gemini"] {
        assert_eq!(readings[api], json!([answer, refusal, true]), "{api}");
    }
    let requests = provider.requests();
    assert!(requests.len() == 12 && requests.iter().all(|one| one.wants_stream()));
}
