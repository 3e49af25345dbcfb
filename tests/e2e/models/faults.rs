//! What providers do other than answer, and whose failure each is.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{details, leaks, outcomes, puppet, results, say};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{Desk, Ran};

#[test]
fn passing_failures_are_retried_and_shown_and_the_rest_have_their_own_errors() {
    for wire in Wire::ALL {
        let provider = Provider::script([
            Reply::error(429, "Slow down."),
            Reply::error(529, "Overloaded."),
            Reply::raw(502, "<html>Bad Gateway</html>").header("retry-after", "0"),
            Reply::text("At last."),
            Reply::context_full(),
            Reply::error(400, "Your schema is wrong."),
            Reply::refusal(),
            Reply::text(""),
        ]);
        let (_desk, ran) = puppet(&provider, wire, json!(vec![say("Hi."); 5]), &[]);
        let ran = ran.ok();
        let expected = ["ok", "context-full", "invalid", "ok", "ok"];
        assert_eq!(outcomes(&ran, "chat"), expected, "{wire:?}");
        let replies = results(&ran, "chat");
        assert_eq!(replies[0]["ok"]["turn"]["text"], "At last.");
        assert_eq!(details(&replies[3])["stop"], "refusal", "{wire:?}");
        assert_eq!(details(&replies[4])["stop"], "end");
        assert_eq!(ran.transcript().text().matches(": retry ").count(), 3);
        assert!(ran.stderr.contains("retry 2 of 8") && ran.stderr.contains("Overloaded."));
        assert_eq!(provider.requests().len(), 8);
    }
}

#[test]
fn retry_after_is_obeyed_off_the_agents_clock_with_its_container_paused() {
    const WAIT_MS: u64 = 4000;
    let provider = Provider::script([Reply::rate_limited(WAIT_MS / 1000), Reply::text("Hello.")]);
    let steps = json!([
        {"exec": "while :; do date +%s%3N >>ticks; sleep 0.05; done & until [ -s ticks ]; do :; done"},
        say("Hi."),
        {"exec": "n=$(wc -l <ticks); while (($(wc -l <ticks) < n + 2)); do sleep 0.05; done; cat ticks"},
    ]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &[]);
    assert_eq!(outcomes(&ran, "chat"), ["ok"]);
    assert!(
        ran.stderr.contains("retry 1 of 8 in 4.0 s"),
        "{}",
        ran.stderr
    );

    let transcript = ran.transcript();
    let replies = transcript.all("reply");
    let rise = |key: &str| replies[1][key].as_u64().unwrap() - replies[0][key].as_u64().unwrap();
    let uncharged_ms = rise("ms").saturating_sub(rise("clock_ns") / 1_000_000);
    assert!(uncharged_ms >= WAIT_MS * 3 / 4, "{uncharged_ms}");
    let ticks = transcript.stdouts()[1]
        .lines()
        .map(|tick| tick.parse().unwrap());
    let ticks: Vec<u64> = ticks.collect();
    assert!(ticks.windows(2).any(|pair| pair[1] - pair[0] >= WAIT_MS));
}

#[test]
fn an_error_that_only_the_agents_request_meets_is_invalid_and_never_a_fault() {
    for (status, message) in [(500, "Oops."), (403, "Flagged."), (400, "credit balance")] {
        let provider = Provider::answering(move |request| match request.is_probe() {
            true => Reply::text("OK."),
            false => Reply::error(status, message),
        });
        let (_desk, ran) = puppet(&provider, Wire::Anthropic, json!([say("Hi.")]), &[]);
        assert_eq!(outcomes(&ran, "chat"), ["invalid"]);
        assert_eq!(ran.ok().attempt()["ending"], "finished");
    }
}

#[test]
fn a_rate_limit_that_a_probe_gets_past_is_waited_out_and_is_never_invalid() {
    for (refusals, outcome) in [(20, "ok"), (u32::MAX, "failed")] {
        let count = AtomicU32::new(0);
        let provider = Provider::answering(move |request| {
            match request.is_probe() || count.fetch_add(1, Ordering::Relaxed) >= refusals {
                true => Reply::text("OK."),
                false => Reply::error(429, "Too many tokens a minute."),
            }
        });
        let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([say("Hi.")]), &[]);
        assert_eq!(outcomes(&ran.ok(), "chat"), [outcome]);
    }
}

#[test]
fn a_wrong_key_or_model_stops_the_run_with_one_message() {
    for (wire, status, message) in [
        (Wire::OpenAi, 401, "Incorrect API key provided: sk-wrong."),
        (Wire::Anthropic, 401, "invalid x-api-key"),
        (Wire::Gemini, 400, "API key not valid."),
        (Wire::OpenAiResponses, 400, "model_not_found"),
    ] {
        let provider = Provider::answering_all(move |_| Reply::error(status, message));
        let desk = Desk::with_capsule();
        let flags = [&provider.flags(wire)[..], &["--repeats=50", "--jobs=2"]].concat();
        let mut command = desk.puppet_command("easy", json!([say("Hi.")]), &flags);
        let ran = Ran::of(command.env(wire.key_variable(), "sk-wrong")).exits(2);
        assert_eq!(
            ran.stderr.matches(wire.key_variable()).count(),
            1,
            "{}",
            ran.stderr
        );
        assert!(provider.checks().len() == 1 && !leaks(&ran, "sk-wrong"));
    }
}

#[test]
fn a_setting_that_the_model_rejects_is_changed_once_for_the_attempt() {
    let provider = Provider::answering(|request| {
        let complaint = if request.body.get("max_tokens").is_some() {
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        } else if request.body.get("temperature").is_some() {
            "Unsupported value: 'temperature' does not support 0 with this model."
        } else if request.max_tokens() > Some(4096) {
            "max_tokens is too large. This model supports at most 4096 completion tokens."
        } else {
            return Reply::text("Hello.");
        };
        Reply::error(400, complaint)
    });
    let chat = json!({"chat": {"messages": [{"user": "Hi."}], "settings": {"temperature": 0}}});
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([chat, chat]), &[]);
    let dropped = results(&ran, "chat").into_iter();
    let dropped: Vec<Value> = dropped
        .map(|reply| details(&reply)["dropped"].take())
        .collect();
    assert_eq!(dropped, vec![json!(["temperature"]); 2]);
    let lengths = provider
        .requests()
        .into_iter()
        .map(|request| request.max_tokens().unwrap());
    assert_eq!(
        Vec::from_iter(lengths),
        [16384, 16384, 16384, 8192, 4096, 4096]
    );
}

#[test]
fn an_agent_cannot_shed_the_operators_setting_by_provoking_a_complaint_about_it() {
    let provider = Provider::answering(|request| match request.last_text() {
        "Provoking." => Reply::error(400, "Unknown field: temperature, thinking."),
        _ => Reply::text("Hello."),
    });
    let flags = [
        "--model-option=reasoning_effort=low",
        "--model-option=temperature=1",
    ];
    let steps = json!([say("Provoking."), say("Hi.")]);
    let (_desk, ran) = puppet(&provider, Wire::Anthropic, steps, &flags);
    assert_eq!(outcomes(&ran, "chat"), ["invalid", "ok"]);
    for request in provider.requests() {
        assert_eq!(request.body["thinking"]["budget_tokens"], 1024);
        assert!(request.body["temperature"].is_number());
    }
}

#[test]
fn an_operators_setting_is_dropped_once_the_model_rejects_it_in_a_probe_too() {
    let provider = Provider::answering(|request| match request.body.get("temperature") {
        Some(_) => Reply::error(400, "Unsupported parameter: 'temperature'."),
        None => Reply::text("Hello."),
    });
    let steps = json!([say("Hi."), say("Hi.")]);
    let flags = ["--model-option=temperature=0"];
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &flags);
    let last = details(&results(&ran, "chat")[1]);
    assert_eq!(last["dropped"], json!(["temperature"]));
    let probes = Vec::from_iter(provider.requests().iter().map(|sent| sent.is_probe()));
    assert_eq!(probes, [false, true, true, false, false]);
}

#[test]
fn a_short_reply_cuts_the_budget_for_thinking_and_does_not_end_it() {
    let provider = Provider::answering(|request| {
        match request.body["thinking"]["budget_tokens"].as_u64() < request.max_tokens() {
            true => Reply::text("Hello."),
            false => Reply::error(
                400,
                "`max_tokens` must be greater than `thinking.budget_tokens`.",
            ),
        }
    });
    let steps = [4000, 1000].map(|max_tokens| {
        json!({"chat": {"messages": [{"user": "Hi."}], "settings": {"max_tokens": max_tokens}}})
    });
    let flags = ["--model-option=reasoning_effort=high"];
    let (_desk, ran) = puppet(&provider, Wire::Anthropic, json!(steps), &flags);
    assert_eq!(outcomes(&ran, "chat"), ["ok", "ok"]);
    let requests = provider.requests();
    assert_eq!(requests[0].body["thinking"]["budget_tokens"], 3000);
    assert_eq!(requests[1].body["thinking"]["budget_tokens"], 1024);
    assert_eq!(requests[1].max_tokens(), Some(1280));

    let flags = [flags[0], "--token-limit=900"];
    let (_desk, ran) = puppet(&provider, Wire::Anthropic, json!([say("Hi.")]), &flags);
    assert_eq!(outcomes(&ran, "chat"), ["exhausted"]);
}

#[test]
fn an_agents_effort_gives_way_to_the_operators_temperature() {
    let provider = Provider::answering(|request| match request.body.get("reasoning_effort") {
        Some(_) => Reply::error(400, "Unsupported value: 'temperature'."),
        None => Reply::text("Hello."),
    });
    let chat = json!({"messages": [{"user": "Hi."}], "settings": {"reasoning_effort": "low"}});
    let flags = ["--model-option=temperature=0"];
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([{"chat": chat}]), &flags);
    let reply = details(&results(&ran, "chat")[0]);
    assert_eq!(reply["dropped"], json!(["reasoning_effort"]));
}

#[test]
fn a_rate_limit_that_an_agent_brings_on_the_probe_earns_no_fault() {
    let provider = Provider::script([
        Reply::error(400, "No such type: spend_limit."),
        Reply::error(429, "Slow down."),
        Reply::text("OK."),
    ]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([say("Hi.")]), &[]);
    assert_eq!(outcomes(&ran, "chat"), ["invalid"]);
    assert!(provider.requests()[2].is_probe());
}

#[test]
fn requests_in_flight_are_limited_for_the_whole_run() {
    const DELAY: Duration = Duration::from_millis(200);
    let (arrive, arrivals) = std::sync::mpsc::channel();
    let provider = Provider::answering(move |_| {
        arrive.send(Instant::now()).unwrap();
        Reply::text("Hello.").after(DELAY)
    });
    let flags = ["--repeats=6", "--jobs=6", "--model-concurrency=2"];
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!([say("Hi.")]), &flags);
    ran.ok();
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    assert_eq!(arrivals.len(), 6);
    assert!(
        arrivals
            .windows(3)
            .all(|three| three[2] - three[0] >= DELAY)
    );
}
