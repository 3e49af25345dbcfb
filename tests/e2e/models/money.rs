//! Prices, and the limits on cost and tokens.

use std::time::Duration;

use serde_json::{Value, json};

use super::{assert_cost, details, outcomes, puppet, results, right_report, say};
use crate::support::provider::{Provider, Reply, Tokens, Wire};
use crate::support::{Desk, Running, wait_for};

#[test]
fn each_class_of_token_has_its_own_price() {
    let row = "{ input = 1, cached = 10, cache_write = 100, output = 1000, reasoning = 10000 }";
    for wire in Wire::ALL {
        let cache_write = if wire == Wire::Gemini { 0 } else { 3 };
        let provider = Provider::script([Reply::text("Hello.").tokens(Tokens {
            input: 1,
            cached: 2,
            cache_write,
            output: 4,
            reasoning: 5,
        })]);
        let desk = Desk::with_capsule();
        desk.write(
            "prices.toml",
            format!("[models]\n\"{}\" = {row}", wire.model()),
        );
        let flags = [&provider.flags(wire)[..], &["--prices=prices.toml"]].concat();
        let ran = desk.puppet("easy", json!([say("Hi.")]), &flags).ok();
        assert_cost(&ran.attempt(), (54_021 + 100 * cache_write) as f64 / 1e6);
        assert_eq!(
            details(&results(&ran, "chat")[0])["usage"]["estimated"],
            false
        );
    }
}

#[test]
fn missing_usage_is_estimated_and_marked_and_never_free() {
    for wire in Wire::ALL {
        let provider = Provider::script([Reply::text(&"word ".repeat(300)).without_usage()]);
        let (_desk, ran) = puppet(&provider, wire, json!([say(&"word ".repeat(600))]), &[]);
        let usage = details(&results(&ran, "chat")[0])["usage"].take();
        assert_eq!([&usage["input"], &usage["output"]], [1005, 500]);
        assert_eq!(usage["estimated"], true);
        assert!(ran.attempt()["cost_usd"].as_f64().unwrap() > 0.001);
    }
}

/// Counts a token for each byte, and writes all that it may: the dearest that a model can be.
pub(super) fn spendthrift() -> Provider {
    Provider::answering(|request| {
        Reply::text("More.").tokens(Tokens {
            input: request.texts().concat().len() as u64,
            output: request.max_tokens().unwrap(),
            ..Tokens::default()
        })
    })
}

#[test]
fn a_limit_is_spent_almost_exactly_and_never_overshot_and_the_work_is_graded() {
    let steps = json!([{"converse": 100}, right_report()]);
    for wire in Wire::ALL {
        let provider = spendthrift();
        let (_desk, ran) = puppet(&provider, wire, steps.clone(), &["--cost-limit=0.5"]);
        assert_eq!(outcomes(&ran, "chat").last().unwrap(), "exhausted");
        let attempt = ran.ok().attempt();
        let cost = attempt["cost_usd"].as_f64().unwrap();
        assert!((0.47..=0.5).contains(&cost), "{wire:?}: {cost}");
        assert_eq!(attempt["passed"], true);
    }

    let provider = spendthrift();
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &["--token-limit=30000"]);
    let replies = results(&ran, "chat");
    let (last, answered) = replies.split_last().unwrap();
    assert_eq!(last["error"]["kind"], "exhausted");
    let count =
        |usage: &Value| usage["input"].as_u64().unwrap() + usage["output"].as_u64().unwrap();
    let tokens: u64 = answered
        .iter()
        .map(|reply| count(&details(reply)["usage"]))
        .sum();
    assert!((29_000..=30_000).contains(&tokens), "{tokens}");
}

#[test]
fn what_the_provider_has_counted_is_not_reserved_for_byte_by_byte_again() {
    let long = json!({"user": {"of": "word ", "times": 20_000}});
    let changed = json!({"user": {"of": "wurd ", "times": 20_000}});
    let steps = json!([
        {"chat": {"messages": [long]}},
        {"chat": {"messages": ["history", {"user": "Go on."}]}},
        {"chat": {"messages": [changed, "last", {"user": "Go on."}]}},
    ]);
    let provider = Provider::script([Reply::text("Yes.").tokens(Tokens {
        input: 20_000,
        output: 1,
        ..Tokens::default()
    })]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &["--token-limit=110000"]);
    assert_eq!(outcomes(&ran, "chat"), ["ok", "ok", "exhausted"]);
}

#[test]
fn reasoning_that_joins_a_counted_prompt_is_reserved_for() {
    let unborn = json!({"assistant": "Hello.", "id": "reply-1"});
    let chat = json!({"chat": {"messages": [{"user": "Hi."}, unborn, {"user": "Go on."}]}});
    let provider = Provider::script([Reply::text("Yes.").thinking("Hmm.").tokens(Tokens {
        input: 10,
        reasoning: 6000,
        ..Tokens::default()
    })]);
    let steps = json!([chat, chat]);
    let (_desk, ran) = puppet(&provider, Wire::Anthropic, steps, &["--token-limit=10000"]);
    assert_eq!(outcomes(&ran, "chat"), ["ok", "exhausted"]);
}

#[test]
fn what_grows_on_its_way_to_the_provider_is_reserved_for_as_it_is_sent() {
    let with_arguments = |piece: &str| {
        let call = json!({"id": "a", "name": "look", "arguments": piece.repeat(3000)});
        let turn = json!({"assistant": "", "tool_calls": [call]});
        json!({"chat": {"messages": [{"user": "Hi."}, turn, {"tool": "No.", "call_id": "a"}]}})
    };
    let schema = format!(r#"{{"enum": [{}0]}}"#, "1e15,".repeat(600));
    let tools = json!([{"name": "look", "parameters": schema}]);
    let with_numbers = json!({"chat": {"messages": [{"user": "Hi."}], "tools": tools}});
    let steps = json!([with_arguments("x"), with_arguments("\u{1}"), with_numbers]);
    let provider = Provider::script([Reply::text("Yes.")]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &["--token-limit=10000"]);
    assert_eq!(outcomes(&ran, "chat"), ["ok", "exhausted", "exhausted"]);
}

#[test]
fn an_unpriced_models_cost_is_unknown_and_not_zero() {
    let provider = Provider::script([Reply::text("Hello.")]);
    let desk = Desk::with_capsule();
    let flags = ["--model=openai/my-own", "--base-url", provider.url()];
    let ran = desk.puppet("easy", json!([say("Hi.")]), &flags).ok();
    assert_eq!(outcomes(&ran, "chat"), ["ok"]);
    assert_eq!(ran.attempt().get("cost_usd"), Some(&Value::Null));
    assert_eq!(ran.json()["summary"].get("cost_usd"), Some(&Value::Null));
    assert!(ran.stderr.contains("no known price"));
}

#[test]
fn a_makers_model_that_has_no_row_is_charged_its_dearest_rate_and_keeps_its_limit() {
    for model in [
        "openai/gpt-99",
        "anthropic/claude-opus-99",
        "gemini/gemini-99-pro",
    ] {
        let (desk, provider) = (Desk::with_capsule(), spendthrift());
        let flags = ["--model", model, "--base-url", provider.url()];
        let ran = desk.puppet("easy", json!([{"converse": 100}]), &flags).ok();
        assert_eq!(outcomes(&ran, "chat").last().unwrap(), "exhausted");
        let cost = ran.attempt()["cost_usd"].as_f64().unwrap();
        assert!((3.0..=4.0).contains(&cost), "{model}: {cost}");
        assert!(ran.stderr.contains("dearest rate"), "{}", ran.stderr);
    }
}

#[test]
fn a_rate_applies_from_its_day() {
    for (day, usd) in [("2001-01-01", 0.0012), ("2999-01-01", 0.00012)] {
        let (desk, provider) = (
            Desk::with_capsule(),
            Provider::script([Reply::text("Hello.")]),
        );
        let later = format!("later = {{ from = '{day}', input = 10, output = 10 }}");
        let row = format!("[models.'openai/m']\ninput = 1\noutput = 1\n{later}");
        desk.write("prices.toml", row);
        let flags = [
            "--model=openai/m",
            "--prices=prices.toml",
            "--base-url",
            provider.url(),
        ];
        assert_cost(
            &desk
                .puppet("easy", json!([say("Hi.")]), &flags)
                .ok()
                .attempt(),
            usd,
        );
    }
}

#[test]
fn a_request_that_is_abandoned_in_flight_is_charged_for() {
    let provider = Provider::script([Reply::text("Too late.").after(Duration::from_secs(3600))]);
    let desk = Desk::with_capsule();
    let mut command =
        desk.puppet_command("easy", json!([say("Hi.")]), &provider.flags(Wire::OpenAi));
    let running = Running::start(&mut command);
    wait_for("the request", || provider.requests().pop());
    running.signal(rustix::process::Signal::INT);
    assert!(super::leaks(
        &running.wait().exits(130),
        r#""estimated":true"#
    ));
}

#[test]
fn a_request_whose_connection_breaks_is_charged_for_and_its_retry_is_reserved_for_afresh() {
    let provider = Provider::script([
        Reply::broken().after(Duration::from_secs(1)),
        Reply::text("Hello."),
    ]);
    let steps = json!([say(&"word ".repeat(600))]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &["--token-limit=10000"]);
    assert_eq!(outcomes(&ran, "chat"), ["ok"]);
    let lost_prompt_usd = 1000.0 * 2.5 / 1e6;
    assert!(ran.attempt()["cost_usd"].as_f64().unwrap() > lost_prompt_usd);
    let requests = provider.requests();
    let [first, second] = [0, 1].map(|place| requests[place].max_tokens().unwrap());
    assert!(second + 1000 <= first, "{first}, then {second}");
}

#[test]
fn a_reply_says_what_the_next_call_needs_left_however_little_the_cache_makes_it_cost() {
    let provider = Provider::script([Reply::text("Yes.").tokens(Tokens {
        cached: 99_000,
        output: 1000,
        ..Tokens::default()
    })]);
    let (_desk, ran) = puppet(&provider, Wire::Anthropic, json!([say("Hi.")]), &[]);
    let reserve = details(&results(&ran, "chat")[0])["reserve_usd"].as_f64();
    assert_eq!(reserve, Some((100_000.0 * 3.75 + 256.0 * 15.0) / 1e6));
}
