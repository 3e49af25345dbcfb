//! A component's batch of requests, which run at once and are each a call of their own.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Barrier;

use super::{outcomes, puppet, results};
use crate::support::provider::{Provider, Reply, Wire};

fn batch(size: usize) -> Value {
    let request = |index: usize| json!({"messages": [{"user": index.to_string()}]});
    json!({"batch": Vec::from_iter((0..size).map(request))})
}

fn echo() -> Provider {
    Provider::answering(|request| Reply::text(request.last_text()))
}

fn texts(replies: &[Value]) -> Vec<&str> {
    let texts = replies.iter().map(|reply| &reply["ok"]["turn"]["text"]);
    texts.map(|text| text.as_str().unwrap()).collect()
}

/// Answers nobody until `size` requests are waiting, and then the first of them last.
fn rendezvous(size: usize) -> Provider {
    let barrier = Arc::new(Barrier::new(size));
    Provider::answering(move |request| match request.last_text() {
        "after" => Reply::text("after"),
        "0" => (Reply::text("0").meeting(&barrier)).after(Duration::from_millis(200)),
        text => Reply::text(text).meeting(&barrier),
    })
}

#[test]
fn the_requests_of_a_batch_are_at_the_provider_together_and_the_run_replays() {
    let steps = json!([batch(4), {"chat": {"messages": ["history", {"user": "after"}]}}]);
    let provider = rendezvous(4);
    let (desk, ran) = puppet(&provider, Wire::OpenAi, steps, &[]);
    assert_eq!(texts(&results(&ran, "chat")), ["0", "1", "2", "3", "after"]);
    // The puppet carries on from the last request of the batch, and its reply.
    assert_eq!(provider.requests()[4].texts(), ["3", "3", "after"]);
    let replayed = desk.proctor(&["replay", "--json", ran.folder()]).ok();
    assert_eq!(replayed.json()["summary"]["same"], 1);
}

#[test]
fn a_long_batch_is_answered_in_order_and_an_empty_one_makes_no_call() {
    let (desk, ran) = puppet(&echo(), Wire::Anthropic, json!([batch(0), batch(70)]), &[]);
    let expected = Vec::from_iter((0..70).map(|index| index.to_string()));
    assert_eq!(texts(&results(&ran, "chat")), expected);
    assert_eq!(ran.attempt()["calls"], 70);
    desk.proctor(&["replay", ran.folder()]).ok();
}

#[test]
fn each_request_of_a_batch_is_granted_and_counted_by_itself() {
    let provider = echo();
    let (_desk, ran) = puppet(
        &provider,
        Wire::OpenAi,
        json!([batch(3)]),
        &["--deny=model"],
    );
    assert_eq!(outcomes(&ran, "chat"), ["denied"; 3]);

    let limit = ["--call-limit=3"];
    let (desk, ran) = puppet(&provider, Wire::OpenAi, json!([batch(5)]), &limit);
    assert_eq!(ran.attempt()["ending"], "resource-limit");
    assert_eq!(outcomes(&ran, "chat"), ["none"; 3]);
    assert!(provider.requests().is_empty());
    desk.proctor(&["replay", ran.folder()]).ok();
}
