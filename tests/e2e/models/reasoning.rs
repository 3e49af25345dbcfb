//! The reasoning that the host keeps, and when it goes back to the provider.

use serde_json::{Value, json};

use super::{details, leaks, puppet, results, say};
use crate::support::Desk;
use crate::support::provider::{Provider, Reply, Request, Wire};

/// This is `signed:Hmm.` in base64.
const GEMINI_SIGNATURE: &str = "c2lnbmVkOkhtbS4=";

#[test]
fn reasoning_survives_a_tool_round_trip_without_the_agent_holding_its_signature() {
    let tools = json!([{"name": "look", "description": "Looks."}]);
    let steps = json!([
        {"chat": {"messages": [{"system": "Be brief."}, {"user": "Hi."}], "tools": tools}},
        {"chat": {"messages": ["history", {"tool": "", "is_error": true}], "tools": tools}},
    ]);
    for wire in Wire::ALL {
        let calls = Reply::call("look", json!({})).and_call("look", json!({"again": true}));
        let provider = Provider::conversation([calls.thinking("Hmm."), Reply::text("Done.")]);
        let (desk, ran) = puppet(&provider, wire, steps.clone(), &[]);
        let replies = results(&ran, "chat");
        assert_eq!(details(&replies[0])["reasoning"], "Hmm.", "{wire:?}");
        assert_eq!(replies[1]["ok"]["turn"]["text"], "Done.", "{replies:?}");
        assert!(!leaks(&ran, "signed:") && !leaks(&ran, GEMINI_SIGNATURE));

        let second = &provider.requests()[1];
        assert_eq!(second.tool_results().len(), 2);
        let place = match wire {
            Wire::OpenAi => "/messages/2/reasoning_content",
            Wire::OpenAiResponses => "/input/2/encrypted_content",
            Wire::Anthropic => "/messages/1/content/0/signature",
            Wire::Gemini => "/contents/1/parts/1/thoughtSignature",
        };
        let kept = match wire {
            Wire::OpenAi => "Hmm.",
            Wire::Gemini => GEMINI_SIGNATURE,
            _ => "signed:Hmm.",
        };
        assert_eq!(
            second.body.pointer(place),
            Some(&json!(kept)),
            "{}",
            second.body
        );
        let cache_marks = second.body.to_string().matches("cache_control").count();
        assert_eq!(cache_marks, if wire == Wire::Anthropic { 3 } else { 0 });

        drop(provider);
        desk.proctor(&["replay", ran.folder()]).ok();
    }
}

fn signatures(request: &Request) -> usize {
    let body = request.body.to_string();
    body.matches("signed:").count() + body.matches(GEMINI_SIGNATURE).count()
}

#[test]
fn reasoning_goes_back_once_however_often_its_reply_is_named() {
    let again = [json!("last"), json!({"user": "Again."})];
    let messages = [vec![json!({"user": "Hi."})], [&again[..]; 3].concat()].concat();
    let steps = json!([say("Hi."), {"chat": {"messages": messages}}]);
    let provider = Provider::script([Reply::text("Hello.").thinking("Hmm.")]);
    puppet(&provider, Wire::Anthropic, steps, &[]).1.ok();
    let second = &provider.requests()[1];
    assert_eq!((second.turn(), signatures(second)), (3, 1));
}

#[test]
fn after_an_edit_only_a_model_that_binds_its_reasoning_to_the_prompt_goes_without() {
    let chat = |messages: Value, tool: &str, max_tokens: u32| {
        let (tools, settings) = (json!([{"name": tool}]), json!({"max_tokens": max_tokens}));
        json!({"chat": {"messages": messages, "tools": tools, "settings": settings}})
    };
    let go_on = json!(["history", {"tool": "Seen."}]);
    let steps = json!([
        chat(json!([{"user": "Hi."}]), "look", 100),
        chat(go_on.clone(), "look", 200),
        chat(
            json!([{"user": "Trimmed."}, "last", {"tool": "Seen."}]),
            "look",
            100
        ),
        chat(go_on.clone(), "look", 100),
        chat(go_on, "other", 100),
    ]);
    for (model, expected) in [
        ("anthropic/claude-opus-5-5", [0, 1, 0, 1, 0]),
        ("anthropic/claude-sonnet-4-5", [0, 1, 1, 2, 3]),
        ("gemini/gemini-3.5-flash", [0, 1, 1, 2, 3]),
    ] {
        let provider = Provider::script([Reply::call("look", json!({})).thinking("Hmm.")]);
        let flags = ["--model", model, "--base-url", provider.url()];
        Desk::with_capsule()
            .puppet("easy", steps.clone(), &flags)
            .ok();
        let sent = Vec::from_iter(provider.requests().iter().map(signatures));
        assert_eq!(sent, expected, "{model}");
    }
}
