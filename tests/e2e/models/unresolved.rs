//! A zero that a provider had a part in says so, and the same refusal again and again stops the run.

use serde_json::{Value, json};

use super::{assert_says, puppet, puppet_command, right_report, say, say_with_tool};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{Desk, Ran};

/// Fails every request that says "Fail.", and answers the rest.
fn failing_with(failure: Reply) -> Provider {
    Provider::answering(move |request| match request.mentions("Fail.") {
        true => failure.clone(),
        false => Reply::text("OK."),
    })
}

fn kinds(attempt: &Value) -> Vec<&str> {
    let errors = attempt["provider_errors"].as_array().into_iter().flatten();
    errors
        .map(|error| error["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn an_error_that_was_never_got_past_is_in_the_result_the_closing_line_and_the_report() {
    for (failure, kind, words, last, ending) in [
        (
            Reply::refusal(),
            "refusal",
            "refused",
            json!({"log": "Done."}),
            "finished",
        ),
        (
            Reply::error(400, "Flagged."),
            "rejected",
            "Flagged.",
            json!({"fail": "No."}),
            "agent-error",
        ),
        (
            Reply::context_full(),
            "context-full",
            "too long",
            json!("trap"),
            "agent-error",
        ),
        (
            Reply::error(529, "Overloaded."),
            "unavailable",
            "Overloaded.",
            right_report(),
            "finished",
        ),
    ] {
        let provider = failing_with(failure);
        let (desk, ran) = puppet(&provider, Wire::Anthropic, json!([say("Fail."), last]), &[]);
        let attempt = ran.attempt();
        assert_eq!(
            (kinds(&attempt), &attempt["ending"]),
            (vec![kind], &json!(ending))
        );
        assert_eq!(
            attempt["provider_errors"][0]["model"],
            Wire::Anthropic.model()
        );
        assert_eq!(ran.json()["summary"]["provider_errors"], 1);
        assert_says(&ran.stderr, &[words]);

        let closing = desk.proctor(&["run", "--resume", ran.folder()]).ok();
        assert_says(
            &closing.stdout,
            &[", provider error", "Provider errors: 1."],
        );
        let report = desk.proctor(&["report", ran.folder()]).ok();
        assert_says(&report.stdout, &["with a provider's error"]);
    }
}

#[test]
fn only_a_reply_to_the_same_kind_of_request_gets_past_an_error() {
    let with_tool = |text: &str| say_with_tool(json!([{"user": text}]));
    for (then, expected) in [
        (with_tool("Hi."), &[][..]),
        (say("An aside."), &["rejected"]),
        (json!({"ask": "What?"}), &["rejected"]),
    ] {
        let provider = failing_with(Reply::error(400, "Flagged."));
        let (_desk, ran) = puppet(
            &provider,
            Wire::OpenAi,
            json!([with_tool("Fail."), then]),
            &[],
        );
        assert_eq!(kinds(&ran.ok().attempt()), expected, "{then}");
    }
}

#[test]
fn a_budget_that_lost_replies_used_up_is_not_held_against_the_agent_in_silence() {
    let provider = Provider::script([Reply::broken(), Reply::text("OK.")]);
    let steps = json!([say(&"word ".repeat(1000))]);
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, steps, &["--token-limit=8000"]);
    assert_says(
        &ran.ok().attempt()["provider_errors"].to_string(),
        &["took part of a budget"],
    );
}

#[test]
fn the_same_refusal_in_three_attempts_in_a_row_stops_the_run_and_their_results_stand() {
    let provider = Provider::answering({
        let count = std::sync::atomic::AtomicU32::new(0);
        move |_| {
            let id = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            Reply::error(400, &format!("Flagged by policy (request req_{id})."))
        }
    });
    let (desk, flags) = (Desk::with_capsule(), ["--repeats=5", "--jobs=1"]);
    let mut command = puppet_command(&desk, &provider, Wire::OpenAi, json!([say("Hi.")]), &flags);
    let ran = Ran::of(&mut command).exits(1);
    assert_says(
        &ran.stderr,
        &["3 attempts in a row", "Flagged by policy", "--resume"],
    );
    assert_eq!(ran.attempts().len(), 3);

    let resumed = desk
        .proctor(&["run", "--json", "--resume", ran.folder()])
        .ok();
    assert_eq!(resumed.json()["summary"]["provider_errors"], 5);
    assert_eq!(provider.requests().len(), 5);
}
