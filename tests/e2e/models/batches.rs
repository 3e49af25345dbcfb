//! A component's batch of requests, which run at once and are each a call of their own.

use serde_json::{Value, json};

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
