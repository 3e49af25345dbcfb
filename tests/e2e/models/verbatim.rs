//! A reply goes back as its provider gave it, unless the server is found to want something else.

use serde_json::{Value, json};

use super::{outcomes, puppet, say_with_tool};
use crate::support::provider::{Provider, Reply, Request, Wire};

fn round_trip() -> Value {
    json!([
        say_with_tool(json!([{"user": "Hi."}])),
        say_with_tool(json!(["history", {"tool": "Seen."}])),
    ])
}

/// Returns where a reply holds the turn, and a turn that is interleaved and has unknown fields.
fn odd_turn(wire: Wire) -> (&'static str, Value) {
    let arguments = "{ \"b\": 1.0,  \"a\": 2 }";
    match wire {
        Wire::OpenAi => (
            "/choices/0/message",
            json!({
                "role": "assistant", "content": null, "reasoning": "Hmm.", "reasoning_content": "",
                "reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}], "novel": {"a": [], "b": {}},
                "tool_calls": [{
                    "id": "a", "type": "function", "extra_content": {"google": {"thought_signature": "s"}},
                    "function": {"name": "fn_look", "arguments": arguments},
                }],
            }),
        ),
        Wire::OpenAiResponses => (
            "/output",
            json!([
                {"id": "rs_1", "type": "reasoning", "summary": [], "encrypted_content": "one"},
                {"id": "msg_1", "type": "message", "role": "assistant", "phase": "commentary",
                    "content": [{"type": "output_text", "text": "Looking.", "annotations": []}]},
                {"id": "rs_2", "type": "reasoning", "summary": [], "encrypted_content": "two"},
                {"id": "fc_1", "type": "function_call", "call_id": "a", "name": "fn_look",
                    "arguments": arguments, "novel": ""},
            ]),
        ),
        Wire::Anthropic => (
            "/content",
            json!([
                {"type": "thinking", "thinking": "", "signature": "one"},
                {"type": "text", "text": "Looking."},
                {"type": "redacted_thinking", "data": "sealed"},
                {"type": "tool_use", "id": "a", "name": "fn_look", "input": {"b": 1, "a": 2}, "novel": true},
                {"type": "thinking", "thinking": "And again.", "signature": "two"},
                {"type": "tool_use", "id": "b", "name": "fn_look", "input": {}},
            ]),
        ),
        Wire::Gemini => (
            "/candidates/0/content/parts",
            json!([
                {"text": "Hmm.", "thought": true},
                {"text": "Looking.", "thoughtSignature": "b25l"},
                {"functionCall": {"name": "fn_look", "args": {"a": 2}}, "thoughtSignature": "dHdv"},
                {"functionCall": {"id": "b", "name": "fn_look", "args": {}}, "novel": {}},
            ]),
        ),
    }
}

fn turn_in(request: &Request) -> Value {
    let body = &request.body;
    match request.wire {
        Wire::OpenAi => body["messages"][1].clone(),
        Wire::OpenAiResponses => body["input"].as_array().unwrap()[1..5].into(),
        Wire::Anthropic => body["messages"][1]["content"].clone(),
        Wire::Gemini => body["contents"][1]["parts"].clone(),
    }
}

#[test]
fn a_turn_goes_back_in_its_order_with_its_signatures_and_its_empty_and_unknown_fields() {
    for wire in Wire::ALL {
        let (place, turn) = odd_turn(wire);
        let streamed = Reply::call("look", json!({})).with(place, turn.clone());
        for reply in [streamed.clone(), streamed.unstreamed()] {
            let provider = Provider::conversation([reply, Reply::text("Done.")]);
            let (_desk, ran) = puppet(&provider, wire, round_trip(), &[]);
            assert_eq!(outcomes(&ran, "chat"), ["ok", "ok"], "{wire:?}");
            assert_eq!(turn_in(&provider.requests()[1]), turn, "{wire:?}");
        }
    }
}

#[test]
fn reasoning_goes_back_under_the_servers_own_name_or_not_at_all_if_it_refuses_that() {
    for (written, refused, goes_back) in [
        ("reasoning", "reasoning_content", true),
        ("reasoning_content", "reasoning", true),
        ("reasoning", "reasoning", false),
        ("reasoning_content", "reasoning_content", false),
    ] {
        let provider =
            Provider::answering(
                move |request| match request.body["messages"][1].get(refused) {
                    Some(_) => Reply::error(
                        400,
                        &format!("messages.1: property '{refused}' is unsupported"),
                    ),
                    None => Reply::call("look", json!({}))
                        .with(&format!("/choices/0/message/{written}"), json!("Hmm.")),
                },
            );
        let (_desk, ran) = puppet(&provider, Wire::OpenAi, round_trip(), &[]);
        assert_eq!(outcomes(&ran, "chat"), ["ok", "ok"], "{written} {refused}");
        let turn = turn_in(&provider.requests().pop().unwrap());
        assert_eq!(turn[written] == "Hmm.", goes_back, "{turn}");
    }
}

#[test]
fn any_agents_user_message_may_follow_a_tool_result_on_a_server_that_forbids_that() {
    for (status, words) in [
        (400, "Unexpected role 'user' after role 'tool'"),
        (
            400,
            "Conversation roles must alternate user/assistant/user/assistant/...",
        ),
    ] {
        let provider = Provider::answering(move |request| {
            let messages = request.body["messages"].as_array().unwrap();
            let is_misplaced =
                |pair: &[Value]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
            match messages.windows(2).any(is_misplaced) {
                true => Reply::error(status, words),
                false => Reply::call("look", json!({})),
            }
        });
        let go_on = say_with_tool(json!(["history", {"tool": "Seen."}, {"user": "Hurry."}]));
        let steps = json!([say_with_tool(json!([{"user": "Hi."}])), go_on, go_on]);
        let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &[]);
        assert_eq!(outcomes(&ran, "chat"), ["ok"; 3], "{words}");
        let requests = provider.requests();
        assert_eq!((requests.len(), requests[3].last_text()), (4, "Hurry."));
    }
}
