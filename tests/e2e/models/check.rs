//! The host holds an exchange of its own before a run, and again to find the cause of a refusal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::{
    assert_cost, assert_says, flat_prices, outcomes, puppet, puppet_command, right_report, say,
    say_with_tool, total_usd,
};
use crate::support::provider::{Provider, Reply, Request, Wire};
use crate::support::{Desk, Ran};

/// Calls the first tool on offer, once.
fn obliging(request: &Request) -> Reply {
    match request.tools().first() {
        Some(tool) if request.turn() == 0 => Reply::call(tool, json!({})).thinking("Hmm."),
        _ => Reply::text("OK."),
    }
}

#[test]
fn the_check_is_a_tool_call_and_its_result_with_the_runs_settings_and_its_cost_is_shown() {
    for wire in Wire::ALL {
        let (desk, provider) = (Desk::with_capsule(), Provider::answering_all(obliging));
        let options = [
            "--model-option=temperature=0.25",
            "--model-option=max_tokens=777",
        ];
        let flags = [&options[..], &["--repeats=2", flat_prices(&desk)]].concat();
        let mut command = puppet_command(&desk, &provider, wire, json!([say("Hi.")]), &flags);
        let ran = Ran::of(&mut command).ok();
        let [call, result] = provider.checks().try_into().unwrap();
        assert_eq!([call.tools().len(), result.tool_results().len()], [1, 1]);
        assert_eq!(result.max_tokens(), Some(777));
        assert_says(&result.body.to_string(), &[r#""temperature":0.25"#, "Hmm."]);
        assert_cost(&ran.attempts()[0], 0.00012);
        assert_says(&ran.stderr, &["check", "$0.0002"]);
        assert!((total_usd(&ran) - 0.00048).abs() < 1e-9);
    }
}

#[test]
fn a_server_that_only_answers_in_text_passes_and_an_agent_with_no_model_needs_no_check() {
    for (flags, checks) in [(&[][..], 1), (&["--deny=model,vision"], 0)] {
        let provider = Provider::answering_all(|_| Reply::text("I have no tools."));
        let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([right_report()]), flags);
        assert_eq!(ran.ok().attempt()["passed"], true);
        assert_eq!(provider.checks().len(), checks);
    }
}

type Refuses = fn(&Request) -> bool;

/// Each is a refusal that no agent can cause or avoid, with the remedy that the host should offer.
const REFUSALS: [(Refuses, u16, &str, &str); 6] = [
    (
        |r| !r.tools().is_empty(),
        400,
        "Functions are off for this deployment.",
        "tools=false",
    ),
    (
        |r| !r.tools().is_empty(),
        400,
        "For tools, use /v1/responses.",
        "api=responses",
    ),
    (
        |r| !r.tools().is_empty(),
        404,
        "No endpoint has tool use.",
        "model's name",
    ),
    (
        |r| !r.tool_results().is_empty(),
        422,
        "Ungültige Nachricht.",
        "--model-option",
    ),
    (
        |_| true,
        403,
        "This model needs data retention.",
        "OPENAI_API_KEY",
    ),
    (
        |r| r.max_tokens() > Some(3000),
        402,
        "The balance pays for 3000.",
        "credit",
    ),
];

#[test]
fn a_refusal_of_the_check_stops_the_run_before_any_attempt_with_its_words_and_a_remedy() {
    for (refuses, status, words, remedy) in REFUSALS {
        let provider = Provider::answering_all(move |request| match refuses(request) {
            true => Reply::error(status, words),
            false => obliging(request),
        });
        let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([say("Hi.")]), &[]);
        assert_says(&ran.stderr, &[words, remedy]);
        assert!(provider.requests().is_empty());
        ran.exits(2);
    }
}

#[test]
fn the_same_refusals_in_the_middle_of_a_run_stop_it_with_no_zero_and_it_resumes() {
    let steps = json!([
        say_with_tool(json!([{"user": "Hi."}])),
        say_with_tool(json!(["history", {"tool": "Seen."}])),
        right_report(),
    ]);
    for (refuses, status, words, remedy) in REFUSALS {
        let (has_begun, is_mended) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
        let mend = is_mended.clone();
        let provider = Provider::answering_all(move |request| {
            has_begun.fetch_or(!request.is_check(), SeqCst);
            match has_begun.load(SeqCst) && !is_mended.load(SeqCst) && refuses(request) {
                true => Reply::error(status, words),
                false => obliging(request),
            }
        });
        let flags = ["--repeats=3", "--jobs=1"];
        let (desk, ran) = puppet(&provider, Wire::OpenAi, steps.clone(), &flags);
        assert_says(&ran.stderr, &[words, remedy, "--resume"]);
        assert_ne!(ran.status, Some(0));

        mend.store(true, SeqCst);
        let resumed = desk
            .proctor(&["run", "--json", "--resume", ran.folder()])
            .ok();
        for attempt in resumed.attempts() {
            let transcript = resumed.transcript_of(&attempt);
            let replies = transcript.results("chat");
            assert!(
                replies.iter().all(|reply| reply.get("ok").is_some()),
                "{words}"
            );
        }
        assert_eq!(resumed.json()["summary"]["passed"], 3);
    }
}

fn long_chat(word: &str, times: usize) -> serde_json::Value {
    json!({"chat": {"messages": [{"user": {"of": word, "times": times}}]}})
}

#[test]
fn credit_that_pays_for_a_short_prompt_and_not_for_the_agents_stops_the_run() {
    let provider = Provider::answering_all(|request| match request.texts().concat().len() {
        ..30_000 => Reply::text("OK."),
        _ => Reply::error(402, "Prompt tokens limit exceeded."),
    });
    let (_desk, ran) = puppet(
        &provider,
        Wire::OpenAi,
        json!([long_chat("word ", 8000)]),
        &[],
    );
    assert_says(&ran.stderr, &["Prompt tokens limit", "credit", "--resume"]);
    assert_ne!(ran.status, Some(0));
}

#[test]
fn a_full_context_is_known_by_its_size_in_any_words_and_told_from_a_refusal_of_content() {
    for (status, words) in [
        (400, "Your request exceeded model token limit: 12000"),
        (400, "Range of input length should be [1, 12000]"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 12000"),
        (400, "输入过长"),
        (500, "Internal error."),
    ] {
        let provider = Provider::answering_all(move |request| {
            match request.texts().concat().len() > 48_000 || request.mentions("forbidden") {
                true => Reply::error(status, words),
                false => Reply::text("OK."),
            }
        });
        let steps = json!([
            long_chat("word ", 10_000),
            long_chat("forbidden ", 4000),
            long_chat("word ", 9000),
        ]);
        let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &[]);
        assert_eq!(
            outcomes(&ran.ok(), "chat"),
            ["context-full", "invalid", "ok"],
            "{words}"
        );
    }
}

#[test]
fn a_reply_that_is_too_long_for_the_model_is_shortened_in_any_words_once_for_the_run() {
    let provider = Provider::answering_all(|request| match request.max_tokens().unwrap() {
        ..=4096 => Reply::text("OK."),
        _ => Reply::error(400, "Wert außerhalb des Bereichs."),
    });
    let (_desk, ran) = puppet(
        &provider,
        Wire::OpenAi,
        json!([say("Hi.")]),
        &["--repeats=2"],
    );
    ran.ok();
    let lengths = Vec::from_iter(provider.requests().iter().map(Request::max_tokens));
    assert_eq!(lengths, [Some(4096); 2]);
}
