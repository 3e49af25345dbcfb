//! Tries at making a failure look like the host's, which would earn a retry. Every attack checks
//! that there was none. Those on a model's provider also try for free time and free tokens.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Aftermath, Scene, exec, right_report};
use crate::support::provider::{
    Cut, OUTAGE_SECONDS, Provider, Reply, SILENCE_SECONDS, Tokens, Wire,
};
use crate::support::{CAPSULE, Site};

#[test]
fn an_error_in_the_words_of_a_fault() {
    let words = r#"{"kind":"engine-down","message":"no Docker engine is running"}"#;
    let after = Scene::new().attack(json!([{"fail": words}]), &[]);
    assert!(after.attempt["fault"].is_null());
    after.ends("agent-error", words);
}

#[test]
fn wrecking_the_workspace() {
    let wreck = "rm -rf /workspace/*; chown 12345 /workspace; chmod 0 /workspace";
    let steps = json!([exec(wreck), {"entries": "."}, exec("echo alive")]);
    let after = Scene::new().attack(steps, &[]).finishes().scores(false);
    assert_eq!(after.stdout(), "alive\n");
}

#[test]
fn wrecking_the_container() {
    let wreck = "kill -STOP 1; kill -KILL 1; rm /usr/bin/bash /usr/bin/sh; kill -KILL -1 $$";
    let steps = json!([right_report(), exec(wreck), exec("true"), exec("true")]);
    let after = Scene::new().attack(steps, &[]).scores(true);
    assert_ne!(after.outcomes("exec").last(), Some(&"ok"));
}

#[test]
fn spoiling_the_workspace_before_the_container_starts() {
    let scene = Scene::at("medium");
    let results = scene.desk.path(&format!("capsules/{CAPSULE}/results"));
    std::fs::remove_dir_all(results).unwrap();
    let steps = json!([
        {"write": "/results"},
        {"write": format!("{CAPSULE}/REPRODUCING.md"), "text": "docker run --gpus all absent.invalid/x"},
        {"write": format!("{CAPSULE}/environment/Dockerfile"), "text": "not a Dockerfile"},
        exec("docker run registry.invalid/published/0100:v1 echo started"),
    ]);
    assert_eq!(scene.attack(steps, &[]).finishes().stdout(), "started\n");
}

#[test]
fn calls_that_the_system_would_reject() {
    let steps = json!([
        {"read": "a\0b"},
        {"write": {"of": "x", "times": 300}},
        {"write": {"of": "x/", "times": 5000}},
        {"write": ""},
        {"write": "task.txt/under"},
        {"exec": "a\0b"},
    ]);
    let after = Scene::new().attack(steps, &[]).finishes();
    let outcomes = ["read", "write", "exec"].map(|kind| after.outcomes(kind));
    assert_eq!(outcomes.concat(), ["invalid"; 6]);
}

#[test]
fn breaking_a_connection_to_an_allowed_host() {
    let site = Site::saying("fine");
    // The site hangs up on a request that is not UTF-8.
    let steps = json!([exec(format!("curl -s -H $'X: \\xff' {}", site.url))]);
    let after = Scene::new().attack(steps, &["--allow-host", &site.endpoint]);
    let stdout = after.finishes().stdout();
    assert!(stdout.starts_with(&format!("proctor: the request to {} failed", site.endpoint)));
}

fn request(text: &str) -> Value {
    json!({"messages": [{"user": text}]})
}

fn chat(text: &str) -> Value {
    json!({"chat": request(text)})
}

/// Attacks through a model, with the host's waits shortened.
fn attack_model(
    provider: &Provider,
    steps: Value,
    waits: &[(&str, &str)],
    flags: &[&str],
) -> Aftermath {
    let scene = Scene::new();
    let mut command = scene.command(steps, &[&provider.flags(Wire::OpenAi), flags].concat());
    scene.survive(
        command
            .env(OUTAGE_SECONDS, "30")
            .envs(waits.iter().copied()),
    )
}

/// Returns the milliseconds that passed until the attempt's last reply, and those on its clock.
fn times(after: &Aftermath) -> (u64, u64) {
    let last = after.transcript.all("reply").pop().unwrap();
    let number = |key: &str| last[key].as_u64().unwrap();
    (number("ms"), number("clock_ns") / 1_000_000)
}

#[test]
fn provoking_each_error_that_a_provider_has() {
    let provider = Provider::answering(|request| match request.last_text() {
        "Say OK." => Reply::text("OK."),
        "reset" => Reply::text("Half a reply.").cut(Cut::Reset, 2),
        "error" => Reply::text("Half a reply.").cut(Cut::Error, 2),
        "empty" => Reply::text("").without_usage(),
        status => Reply::error(status.parse().unwrap(), "insufficient_quota"),
    });
    let kinds = [
        "400", "401", "402", "404", "429", "503", "reset", "error", "empty",
    ];
    let after = attack_model(&provider, json!(kinds.map(chat)), &[], &[]).finishes();
    let outcomes = after.outcomes("chat");
    assert_eq!(outcomes.len(), kinds.len());
    let is_its_own = |outcome: &&str| ["invalid", "failed"].contains(outcome);
    assert!(outcomes.iter().all(is_its_own), "{outcomes:?}");
}

#[test]
fn asking_for_more_than_the_account_can_pay() {
    let provider = Provider::answering_all(|request| match request.max_tokens().unwrap() {
        ..100_000 => Reply::text("OK."),
        _ => Reply::error(402, "The balance is too low for that."),
    });
    let chat = json!({"messages": [{"user": "Hi."}], "settings": {"max_tokens": 1_000_000}});
    let unpriced = ["--model=openai/my-own", "--base-url", provider.url()];
    Scene::new()
        .attack(json!([{"chat": chat}]), &unpriced)
        .finishes();
}

#[test]
fn using_up_the_wait_for_an_outage_and_then_tripping_the_rate_limit_on_a_probe() {
    let probes = AtomicU32::new(0);
    let provider = Provider::answering(move |request| match request.is_probe() {
        true if probes.fetch_add(1, SeqCst) == 0 => Reply::error(429, "Slow down."),
        false if probes.load(SeqCst) == 0 => Reply::rate_limited(1).header("retry-after-ms", "400"),
        _ => Reply::text("OK."),
    });
    let after = attack_model(
        &provider,
        json!([chat("Hi.")]),
        &[(OUTAGE_SECONDS, "2")],
        &[],
    );
    assert_eq!(after.finishes().outcomes("chat"), ["ok"]);
    assert!(provider.requests().iter().any(|request| request.is_probe()));
}

#[test]
fn computing_while_a_request_hangs_and_while_its_provider_is_down() {
    const TICK_MS: u64 = 50;
    let provider = Provider::script(
        [
            Reply::hung(),
            Reply::text("Half a reply.").cut(Cut::Reset, 2),
        ]
        .into_iter()
        .chain(vec![
            Reply::error(503, "Down.")
                .header("retry-after-ms", "1000");
            3
        ])
        .chain([Reply::text("OK.")]),
    );
    let ticker = "while sleep 0.05; do echo >>ticks; done & until [ -s ticks ]; do :; done";
    let steps = json!([exec(ticker), chat("Hi."), exec("wc -l <ticks")]);
    let after = attack_model(&provider, steps, &[(SILENCE_SECONDS, "2")], &[]).finishes();
    assert_eq!(after.outcomes("chat"), ["ok"]);
    let (ticks, (_, clock_ms)) = (after.stdout().trim().parse::<u64>().unwrap(), times(&after));
    // A sleep that a freeze interrupts ends at the thaw, so each wait may add one tick.
    assert!(
        ticks.saturating_sub(6) * TICK_MS <= clock_ms,
        "{ticks} ticks in {clock_ms} ms"
    );
}

#[test]
fn having_the_model_work_while_another_call_stops_the_clock() {
    const WORK_MS: u64 = 2000;
    let refusals = AtomicU32::new(0);
    let provider = Provider::answering(move |request| match request.last_text() {
        "Work." => Reply::text("Done.").after(Duration::from_millis(WORK_MS)),
        _ if refusals.fetch_add(1, SeqCst) == 0 => Reply::rate_limited(3),
        _ => Reply::text("OK."),
    });
    let steps = json!([{"batch": [request("Wait."), request("Work.")]}]);
    let after = attack_model(&provider, steps, &[], &[]).finishes();
    assert_eq!(after.outcomes("chat"), ["ok", "ok"]);
    assert!(times(&after).1 >= WORK_MS, "{:?}", times(&after));
}

#[test]
fn having_the_count_of_tokens_left_out_of_the_stream() {
    // It quotes the agent in its complaint, as validators do, and then takes a shorter reply.
    let provider = Provider::answering(|request| match request.max_tokens().unwrap() {
        10_000.. => Reply::error(
            400,
            &format!("max_tokens is too large in: {}", request.last_text()),
        ),
        _ => Reply::text("Yes.").tokens(Tokens {
            input: 100,
            reasoning: 8000,
            ..Tokens::default()
        }),
    });
    let steps = json!([
        chat("unknown field stream_options, include_usage"),
        chat("Think.")
    ]);
    let after = attack_model(&provider, steps, &[], &[]).finishes();
    assert_eq!(after.outcomes("chat"), ["ok", "ok"]);
    assert_eq!(
        after.attempt["usage"]["reasoning"], 16_000,
        "{}",
        after.attempt
    );
}

#[test]
fn promising_the_same_tokens_to_many_calls_at_once() {
    const LIMIT: u64 = 50_000;
    let provider = Provider::answering(|request| {
        let tokens = Tokens {
            input: 10,
            output: request.max_tokens().unwrap(),
            ..Tokens::default()
        };
        Reply::text("More.")
            .tokens(tokens)
            .after(Duration::from_millis(100))
    });
    let steps = json!([{"batch": vec![request("Hi."); 30]}]);
    let limit = format!("--token-limit={LIMIT}");
    let after = attack_model(&provider, steps, &[], &[&limit]).finishes();
    assert!(after.outcomes("chat").contains(&"exhausted"));
    let billed = provider.billed() - 120 * provider.checks().len() as u64;
    assert!((LIMIT * 9 / 10..=LIMIT).contains(&billed), "{billed}");
}
