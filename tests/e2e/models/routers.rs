//! Routers and compatible servers put errors, counts and reasons in places of their own.

use serde_json::{Value, json};

use super::{assert_cost, assert_says, details, outcomes, puppet, puppet_command, results, say};
use crate::support::provider::{Provider, Reply, Tokens, Wire};
use crate::support::{Desk, Ran};

/// Each failure comes twice, and must be got past without the agent seeing it.
fn assert_retried(wire: Wire, failures: Vec<Reply>) {
    let twice = |failure: &Reply| [vec![failure.clone(); 2], vec![Reply::text("Whole.")]].concat();
    let script = Vec::from_iter(failures.iter().flat_map(twice));
    let (sent, place) = (script.len(), std::sync::Mutex::new(script.into_iter()));
    let provider = Provider::answering(move |request| match request.is_probe() {
        true => Reply::text("OK."),
        false => place.lock().unwrap().next().unwrap(),
    });
    let (_desk, ran) = puppet(
        &provider,
        wire,
        json!(vec![say("Hi."); failures.len()]),
        &[],
    );
    for (reply, failure) in results(&ran, "chat").iter().zip(&failures) {
        assert_eq!(
            reply["ok"]["turn"]["text"], "Whole.",
            "{wire:?} {failure:?}: {reply}"
        );
    }
    assert_eq!(
        provider
            .requests()
            .iter()
            .filter(|one| !one.is_probe())
            .count(),
        sent
    );
    assert!(
        ran.ok()
            .attempt()
            .get("provider_errors")
            .is_none_or(|errors| *errors == json!([]))
    );
}

/// Gives each reply both as a stream and whole.
fn both_ways<const N: usize>(replies: [Reply; N]) -> Vec<Reply> {
    replies
        .map(|reply| [reply.clone(), reply.unstreamed()])
        .concat()
}

#[test]
fn an_error_inside_a_200_is_retried_wherever_it_is() {
    let error = json!({"code": 502, "message": "The upstream server went away."});
    let half = Reply::text("Half.");
    let mut failures = both_ways([
        half.clone().with("/error", error.clone()),
        half.clone().with("/choices/0/error", error.clone()),
        half.clone()
            .with("/choices/0/finish_reason", json!("error")),
        half.clone().with(
            "/choices/0/finish_reason",
            json!("insufficient_system_resource"),
        ),
    ]);
    failures.extend([
        Reply::json(json!({"error": "busy"})),
        Reply::json(json!({"object": "error", "message": "The engine is dead."})),
        Reply::json(
            json!({"base_resp": {"status_code": 1000, "status_msg": "unknown"}, "choices": null}),
        ),
        Reply::raw(200, "<html>Please wait.</html>"),
    ]);
    assert_retried(Wire::OpenAi, failures);

    let failed = json!({"code": "server_error", "message": "Try again."});
    let failed = half.with("/status", json!("failed")).with("/error", failed);
    assert_retried(Wire::OpenAiResponses, both_ways([failed]));
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error"}});
    assert_retried(Wire::Anthropic, vec![Reply::json(overloaded)]);
    assert_retried(Wire::Gemini, vec![Reply::json(json!([{"error": error}]))]);
}

#[test]
fn a_reply_in_which_the_model_never_ran_is_retried() {
    for wire in Wire::ALL {
        let empty = Reply::text("");
        let mut failures = both_ways([
            empty.clone().tokens(Tokens::default()),
            empty.without_usage(),
        ]);
        failures.extend([Reply::json(json!({})), Reply::raw(200, "")]);
        assert_retried(wire, failures);
    }
}

#[test]
fn a_cause_is_found_inside_a_routers_own_error() {
    let wrapped = |message: &str| {
        let raw = json!({"error": {"message": message}}).to_string();
        json!({"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}})
    };
    let provider = Provider::script([
        Reply::raw(
            400,
            &json!({"error": wrapped("prompt is too long")}).to_string(),
        ),
        Reply::text("").with("/choices/0/error", wrapped("prompt is too long")),
        Reply::json(json!({"error": wrapped("The schema has a cycle.")})),
    ]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!(vec![say("Hi."); 3]), &[]);
    assert_eq!(
        outcomes(&ran, "chat"),
        ["context-full", "context-full", "invalid"]
    );
    assert_says(
        &results(&ran, "chat")[2].to_string(),
        &["The schema has a cycle."],
    );
}

#[test]
fn a_server_may_ignore_stream_or_refuse_it() {
    for wire in Wire::ALL {
        let ignoring = Provider::script([Reply::text("Hello.").unstreamed()]);
        let refusing = Provider::answering_all(|request| match request.wants_stream() {
            true => Reply::error(
                400,
                "Your organization must be verified to stream this model.",
            ),
            false => Reply::text("Hello."),
        });
        for provider in [ignoring, refusing] {
            let (_desk, ran) = puppet(&provider, wire, json!([say("Hi.")]), &[]);
            assert_eq!(details(&results(&ran, "chat")[0])["usage"]["output"], 20);
            assert_eq!(provider.requests().len(), 1, "{wire:?}");
        }
    }
}

#[test]
fn cached_tokens_have_their_price_under_each_routers_name_for_them() {
    let counts = [
        json!({"prompt_tokens_details": {"cached_tokens": 1000, "cache_creation_tokens": 8000}}),
        json!({"prompt_tokens_details": {"cached_tokens": 1000, "cache_write_tokens": 8000}}),
        json!({"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 8000}),
        json!({"prompt_cache_hit_tokens": 1000, "cache_creation_input_tokens": 8000,
            "prompt_tokens_details": {"cache_creation_tokens": 8000}}),
    ];
    let provider = Provider::script(counts.map(|mut usage| {
        usage["prompt_tokens"] = 10_000.into();
        usage["completion_tokens"] = 100.into();
        Reply::text("Hello.").with("/usage", usage)
    }));
    let desk = Desk::with_capsule();
    let row = "{ input = 3, output = 15, cached = 0.3, cache_write = 3.75 }";
    desk.write(
        "prices.toml",
        format!("[models]\n'{}' = {row}", Wire::OpenAi.model()),
    );
    let (steps, flags) = (json!(vec![say("Hi."); 4]), ["--prices=prices.toml"]);
    let ran = Ran::of(&mut puppet_command(
        &desk,
        &provider,
        Wire::OpenAi,
        steps,
        &flags,
    ));
    for reply in results(&ran, "chat") {
        assert_cost(
            &details(&reply),
            (1000.0 * 3.3 + 8000.0 * 3.75 + 100.0 * 15.0) / 1e6,
        );
    }
}

#[test]
fn each_providers_reasons_for_stopping_and_categories_of_refusal_reach_the_agent() {
    let cut = |reason: &str| json!({"reason": reason});
    let cases: [(Wire, &str, Value, &str, Option<&str>); 9] = [
        (
            Wire::OpenAi,
            "/choices/0/finish_reason",
            json!("length"),
            "length",
            None,
        ),
        (
            Wire::OpenAi,
            "/choices/0/finish_reason",
            json!("content_filter"),
            "refusal",
            Some("content_filter"),
        ),
        (
            Wire::OpenAi,
            "/choices/0/native_finish_reason",
            json!("SAFETY"),
            "refusal",
            Some("safety"),
        ),
        (
            Wire::OpenAiResponses,
            "/incomplete_details",
            cut("max_output_tokens"),
            "length",
            None,
        ),
        (
            Wire::OpenAiResponses,
            "/incomplete_details",
            cut("content_filter"),
            "refusal",
            Some("content_filter"),
        ),
        (
            Wire::Anthropic,
            "/stop_reason",
            json!("model_context_window_exceeded"),
            "length",
            None,
        ),
        (
            Wire::Anthropic,
            "/stop_details",
            json!({"type": "refusal", "category": "bio"}),
            "refusal",
            Some("bio"),
        ),
        (
            Wire::Gemini,
            "/candidates/0/finishReason",
            json!("MAX_TOKENS"),
            "length",
            None,
        ),
        (
            Wire::Gemini,
            "/candidates/0/finishReason",
            json!("RECITATION"),
            "refusal",
            Some("recitation"),
        ),
    ];
    for (wire, place, value, stop, refusal) in cases {
        let reply = match place {
            "/stop_details" => Reply::refusal(),
            "/incomplete_details" => Reply::text("So far").with("/status", json!("incomplete")),
            _ => Reply::text("So far"),
        };
        let provider = Provider::script(both_ways([reply.with(place, value)]));
        let (_desk, ran) = puppet(&provider, wire, json!(vec![say("Hi."); 2]), &[]);
        for details in results(&ran, "chat").iter().map(details) {
            let found = (details["stop"].as_str(), details["refusal"].as_str());
            assert_eq!(found, (Some(stop), refusal), "{wire:?} {place}");
        }
    }
}
