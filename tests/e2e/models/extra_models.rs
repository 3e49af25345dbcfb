//! An agent may choose among the run's extra models by name, within one budget.

use serde_json::{Value, json};

use super::money::spendthrift;
use super::{assert_cost, assert_says, details, outcomes, puppet, results, say};
use crate::support::Desk;
use crate::support::provider::{Provider, Reply, Wire};

const SMALL: &str = "--extra-model=small=anthropic/claude-sonnet-4-5";

fn ask(model: &str, messages: Value) -> Value {
    json!({"chat": {"messages": messages, "settings": {"model": model}}})
}

#[test]
fn an_agent_chooses_a_model_by_name_and_each_is_checked_and_has_its_own_cost() {
    let main = Provider::script([Reply::text("Main.").thinking("Private.")]);
    let small = Provider::script([Reply::text("Small.")]);
    let steps = json!([
        say("Hi."),
        ask("small", json!(["history", {"user": "And you?"}])),
        ask("large", json!([{"user": "Hi."}])),
        ask("anthropic/claude-opus-5", json!([{"user": "Hi."}])),
    ]);
    let url = format!("--extra-base-url=small={}", small.url());
    let (desk, ran) = puppet(&main, Wire::OpenAi, steps, &[SMALL, &url]);
    assert_eq!(outcomes(&ran, "chat"), ["ok", "ok", "invalid", "invalid"]);
    assert_eq!(
        details(&results(&ran, "chat")[1])["model"],
        Wire::Anthropic.model()
    );
    assert_eq!([main.checks().len(), small.checks().len()], [1, 1]);
    let [request] = small.requests().try_into().unwrap();
    assert_eq!(request.texts(), ["Hi.", "Main.", "And you?"]);
    assert!(!request.body.to_string().contains("Private."));

    let attempt = ran.attempt();
    assert_cost(&attempt["spend_by_model"][Wire::OpenAi.model()], 0.00045);
    assert_cost(&attempt["spend_by_model"][Wire::Anthropic.model()], 0.0006);
    assert_cost(&attempt, 0.00105);
    let report = desk.proctor(&["report", ran.folder()]).ok();
    assert_says(&report.stdout, &["Cost by model", Wire::Anthropic.model()]);
    desk.proctor(&["replay", ran.folder()]).ok();
}

#[test]
fn all_the_models_share_the_attempts_cost_limit() {
    let both = json!([say("Hi."), ask("small", json!([{"user": "Hi."}]))]);
    let steps = json!([{"repeat": 5, "steps": both}]);
    let (_desk, ran) = puppet(
        &spendthrift(),
        Wire::OpenAi,
        steps,
        &[SMALL, "--cost-limit=1"],
    );
    assert_eq!(outcomes(&ran, "chat")[8..], ["exhausted"; 2]);
    let cost = ran.ok().attempt()["cost_usd"].as_f64().unwrap();
    assert!((0.99..=1.0).contains(&cost), "{cost}");
}

#[test]
fn a_bad_extra_model_is_refused_with_its_cause() {
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([Reply::text("Hello.")]),
    );
    for (flags, cause) in [
        (&["--extra-model=openai/gpt-5"][..], "NAME=PROVIDER/MODEL"),
        (&["--extra-model=a b=openai/gpt-5"], "letters, digits"),
        (&[SMALL, SMALL], "given twice"),
        (
            &[SMALL, "--extra-base-url=other=http://localhost:1"],
            "that of an --extra-model",
        ),
        (
            &["--extra-model=own=openai/my-own", "--cost-limit=1"],
            "no known price",
        ),
    ] {
        desk.run(&[&provider.flags(Wire::OpenAi), flags].concat())
            .refused(cause);
    }
}
