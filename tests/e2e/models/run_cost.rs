//! `--run-cost-limit` bounds a whole run, and every exit says what was spent.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{assert_says, flat_prices, puppet_command, right_report, say, total_usd};
use crate::support::nats::Nats;
use crate::support::provider::{Provider, Reply, Tokens, Wire};
use crate::support::{Desk, Ran, Running, wait_for};

/// At the flat prices, its answer to an agent costs a cent if it may be that long.
fn a_cent(most: u64) -> Reply {
    let tokens = Tokens {
        input: 10,
        output: most.min(9990),
        ..Tokens::default()
    };
    let reason = if most < 9990 { "length" } else { "stop" };
    Reply::text("Hello.")
        .tokens(tokens)
        .with("/choices/0/finish_reason", reason.into())
}

fn billed_usd(provider: &Provider) -> f64 {
    provider.billed() as f64 / 1e6
}

/// Twelve attempts would cost 24 cents. The run stops within each limit, and is resumed with the next.
fn stops_within_each_limit(more: &[&str]) {
    let provider = Provider::answering(|request| a_cent(request.max_tokens().unwrap()));
    let (desk, steps) = (
        Desk::with_capsule(),
        json!([say("Hi."), say("Hi."), right_report()]),
    );
    let flags = [
        "--repeats=12",
        "--jobs=8",
        "--cost-limit=0.03",
        flat_prices(&desk),
    ];
    let flags = [&flags[..], &["--run-cost-limit=0.11"], more].concat();
    let ran = Ran::of(&mut puppet_command(
        &desk,
        &provider,
        Wire::OpenAi,
        steps,
        &flags,
    ))
    .exits(1);
    assert_says(
        &ran.stderr,
        &[
            "higher --run-cost-limit",
            "The run has spent $0.1",
            "--resume",
        ],
    );
    let resume = |limit: &[&str]| {
        desk.proctor(&[&["run", "--json", "--resume", ran.folder()], limit, more].concat())
    };
    let check = |ran: &Ran, passed: u64, limit: f64| {
        assert_eq!(ran.json()["summary"]["passed"], passed, "{}", ran.stderr);
        let is_zero = |one: &Value| one["passed"] == false && one["ending"] != "fault";
        assert!(!ran.attempts().iter().any(is_zero));
        assert!((total_usd(ran) - billed_usd(&provider)).abs() < 1e-9);
        assert!(total_usd(ran) <= limit, "{}", total_usd(ran));
    };
    check(&ran, 5, 0.11);
    check(&resume(&[]).exits(1), 5, 0.11);
    check(&resume(&["--run-cost-limit=1"]).ok(), 12, 0.26);
}

#[test]
fn a_run_stops_within_its_cost_limit_with_no_zero_and_resumes_with_a_higher_one() {
    stops_within_each_limit(&[]);
}

#[test]
fn the_limit_holds_across_a_clusters_workers() {
    let nats = Nats::start(&[]);
    let _workers = [nats.worker(&[]), nats.worker(&[])];
    stops_within_each_limit(&["--cluster", &nats.url()]);
}

#[test]
fn a_run_that_is_stopped_in_any_way_counts_its_unfinished_tries() {
    for signal in [Signal::INT, Signal::KILL] {
        let provider = Provider::script([a_cent(u64::MAX), Reply::hung(), a_cent(u64::MAX)]);
        let (desk, steps) = (Desk::with_capsule(), json!([say("Hi."), say("Hi.")]));
        let flags = [flat_prices(&desk)];
        let running = Running::start(&mut puppet_command(
            &desk,
            &provider,
            Wire::OpenAi,
            steps,
            &flags,
        ));
        wait_for("the second call", || {
            (provider.requests().len() == 2).then_some(())
        });
        running.signal(signal);
        let ran = running.wait();
        if signal == Signal::INT {
            assert_says(&ran.stderr, &["The run has spent $0.01", "--resume"]);
        }
        let report = desk.proctor(&["report", "--json", ran.folder()]).json();
        assert_eq!(report["runs"][0]["unfinished_tries"], 1, "{report}");
        assert!(report["runs"][0]["total_cost_usd"].as_f64() > Some(0.01));

        let resumed = desk
            .proctor(&["run", "--json", "--resume", ran.folder()])
            .ok();
        assert_eq!(resumed.json()["summary"]["abandoned_tries"], 1);
        assert!((0.03..0.04).contains(&total_usd(&resumed)));
    }
}

#[test]
fn a_key_that_is_revoked_in_the_first_attempt_leaves_a_statement_of_what_was_spent() {
    let provider = Provider::script([a_cent(u64::MAX), Reply::error(401, "No such key.")]);
    let (desk, steps) = (Desk::with_capsule(), json!([say("Hi."), say("Hi.")]));
    let flags = [flat_prices(&desk)];
    let ran = Ran::of(&mut puppet_command(
        &desk,
        &provider,
        Wire::OpenAi,
        steps,
        &flags,
    ));
    assert_says(
        &ran.stderr,
        &["No such key.", "The run has spent $0.01", "--resume"],
    );
}

#[test]
fn a_limit_that_cannot_be_enforced_is_refused() {
    let provider = Provider::script([Reply::text("Hello.")]);
    let flags = [
        "--model=openai/my-own",
        "--run-cost-limit=1",
        "--base-url",
        provider.url(),
    ];
    let desk = Desk::with_capsule();
    let ran = desk.run(&flags).refused("no known price");
    assert!(!ran.folder.exists() && provider.billed() == 0);
}
