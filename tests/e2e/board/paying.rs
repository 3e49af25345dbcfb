//! Who pays: the operator's budgets, and submitters' own keys.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use reqwest::Method;
use serde_json::json;

use super::audits::{AUDITED, audited_desk, reciter, verdict};
use super::privacy::everything;
use super::server::{Answer, contents};
use super::{ANSWERS, Server, Step, agent, board_with, desk, silence};
use crate::support::nats::Nats;
use crate::support::provider::{Provider, Reply};
use crate::support::{Desk, wait_for};

const OWN_KEY: &str = "sk-the-submitters-own-0123456789";
const OPERATORS_KEY: &str = "sk-the-operators-9876543210";

fn talker() -> Vec<u8> {
    agent(&[Step::Chat("Hello?"), Step::Report(ANSWERS[2])])
}

fn serve<'a>(desk: &'a Desk, settings: &str) -> Server<'a> {
    let mut command = Server::command(desk, Some(settings));
    command.env("OPENAI_API_KEY", OPERATORS_KEY);
    Server::spawn(desk, command.env("PROCTOR_LOG", "proctor=debug"))
}

fn post_with_key(server: &Server<'_>, token: &str, key: &str, file: &[u8]) -> Answer {
    let request = server.request(Method::POST, "/api/v1/boards/main/submissions?name=own");
    let request = request.bearer_auth(token).header("proctor-model-key", key);
    Answer::of(request.body(file.to_vec()))
}

fn keys_kept(desk: &Desk) -> usize {
    let keys = fs::read_dir(desk.path("proctor-data/keys"));
    keys.unwrap().count()
}

fn keys_sent(provider: &Provider) -> Vec<String> {
    let requests = provider.requests().into_iter();
    requests.map(|request| request.key).collect()
}

/// Looks in all that is served, logged or stored.
#[track_caller]
fn assert_no_key(server: &Server<'_>, desk: &Desk, token: &str) {
    let all = everything(server, &[None, Some(token)])
        + &server.process.stderr()
        + &server.operate(&["list", "--json"]).ok().stdout
        + &contents(desk, "");
    assert!(!all.contains(OWN_KEY) && !all.contains(OPERATORS_KEY));
}

#[test]
fn a_budget_holds_across_accounts_and_counts_what_was_really_spent() {
    for (budget, cause) in [("total_usd", "budget\""), ("monthly_usd", "this month")] {
        let (desk, answers) = (desk(), Provider::script([Reply::text("Hello.")]));
        let silent = Provider::script([silence()]);
        let start = |provider| {
            serve(
                &desk,
                &format!("{}budget.{budget} = 20", board_with(provider)),
            )
        };
        let server = start(&silent);
        let [first, second] = ["first", "second"].map(|name| server.token(name));
        server.submit(&first, "agent", &talker());
        let refusal = server.post(&second, "main", &[("name", "agent")], &talker());
        refusal.refused(429, cause);
        refusal.refused(429, "may cost the operator $16.00");
        let free = [("name", "free"), ("model", "none")];
        assert_eq!(server.post(&second, "main", &free, &talker()).status, 201);
        drop(server);

        let server = start(&answers);
        server.wait(1, "scored");
        let spending = server.operate(&["spending", "--json"]).ok().json();
        let spent = spending["boards"][0]["this_month_usd"].as_f64().unwrap();
        assert!((4.0 * 0.00045 - 1e-9..4.0).contains(&spent), "{spending}");
        server.submit(&second, "agent", &talker());
    }
}

#[test]
fn a_dear_submission_waits_for_approval_and_shows_the_most_that_it_and_its_audit_can_cost() {
    let (desk, provider) = (audited_desk(4), Provider::script([Reply::text("Hello.")]));
    let settings = board_with(&provider) + AUDITED + "budget.approve_above_usd = 0";
    let server = serve(&desk, &settings);
    let token = server.token("team");
    server.submit(&token, "dear", &talker());
    let free = [("name", "free"), ("model", "none")];
    server.post(&token, "main", &free, &talker());
    server.wait(2, "scored");
    assert_eq!(server.wait(1, "unapproved")["most_cost_usd"], 48.0);
    assert!(server.operate(&["list"]).stdout.contains("may cost $48.00"));
    assert!(provider.requests().is_empty());
    server.operate(&["approve", "1"]).ok();
    server.wait(1, "scored");
}

#[test]
fn a_submitters_key_pays_for_the_public_run_alone_is_shown_nowhere_and_is_erased() {
    let (desk, silent) = (audited_desk(4), Provider::script([silence()]));
    let server = serve(&desk, &(board_with(&silent) + AUDITED));
    let token = server.token("team");
    let accepted = post_with_key(&server, &token, OWN_KEY, &reciter());
    assert_eq!(accepted.json()["own_key"], true);
    wait_for("a call", || silent.requests().pop());
    assert_eq!(keys_kept(&desk), 1);
    assert_no_key(&server, &desk, &token);
    drop(server);

    // The key outlasts a restart, and a provider that quotes it gets it no further.
    let provider = Provider::answering(|request| match request.key == OWN_KEY {
        true if request.is_probe() => Reply::text("Hello."),
        true => Reply::error(400, &format!("{OWN_KEY} may not say that")),
        false => Reply::text("Hello."),
    });
    let server = serve(&desk, &(board_with(&provider) + AUDITED));
    assert_eq!(verdict(&server, 1)["audit"]["status"], "failed");
    let mut keys = keys_sent(&provider);
    keys.dedup();
    assert_eq!(keys, [OWN_KEY, OPERATORS_KEY]);
    assert!(contents(&desk, &server.download(1)).contains("may not say that"));
    assert_no_key(&server, &desk, &token);
    assert_eq!(keys_kept(&desk), 0);
    assert_eq!(server.used(&token)["spend_usd"], 0.0);
}

#[test]
fn stopping_ones_own_key_earns_no_second_try_and_stalls_nobody_else() {
    let (desk, calls) = (desk(), AtomicU32::new(0));
    let provider = Provider::answering(move |request| {
        match request.key == OWN_KEY && calls.fetch_add(1, SeqCst) >= 2 {
            true => Reply::error(401, &format!("Incorrect API key provided: {OWN_KEY}")),
            false => Reply::text("Hello."),
        }
    });
    let server = serve(&desk, &format!("jobs = 1\n{}", board_with(&provider)));
    let token = server.token("team");
    post_with_key(&server, &token, OWN_KEY, &talker());
    server.wait(1, "stalled");
    server.wait(server.submit(&token, "another", &talker()), "scored");

    let again = post_with_key(&server, &token, "sk-a-new-one", &talker());
    assert_eq!((again.status, &again.json()["id"]), (200, &json!(1)));
    // It would have passed the third task, on which its key stopped, as well as the fourth.
    assert_eq!(server.wait(1, "scored")["accuracy"], 0.25);
    let published = contents(&desk, &server.download(1));
    assert!(published.contains("no second try") && !published.contains(provider.url()));
    assert_no_key(&server, &desk, &token);
}

#[test]
fn a_key_is_erased_when_its_run_is_cancelled_with_no_server() {
    let (desk, provider) = (desk(), Provider::script([silence()]));
    let server = serve(&desk, &(board_with(&provider) + "own_key = 'required'"));
    let token = server.token("team");
    let keyless = server.post(&token, "main", &[("name", "a")], &talker());
    keyless.refused(400, "you pay for the model");
    post_with_key(&server, &token, "two words", &talker()).refused(400, "copy it again");
    desk.write("agent.wasm", talker());
    let mut submit = desk.command(&["submit", "agent.wasm", "--server", &server.url]);
    submit.envs([("PROCTOR_TOKEN", &*token), ("PROCTOR_MODEL_KEY", OWN_KEY)]);
    crate::support::Ran::of(&mut submit).ok();
    assert_eq!(
        wait_for("a call", || provider.requests().pop()).key,
        OWN_KEY
    );
    drop(server);
    assert_eq!(keys_kept(&desk), 1);
    desk.proctor(&["serve", "cancel", "1"]).ok();
    assert_eq!(keys_kept(&desk), 0);
}

#[test]
fn a_key_is_refused_where_it_would_show_secrets_or_go_astray() {
    let (provider, nats) = (Provider::script([silence()]), Nats::start(&[]));
    let board = board_with(&provider);
    let elsewhere = "vision_base_url = 'http://127.0.0.1:9/v1'\nbase_url";
    for (settings, is_clustered, cause) in [
        (board.clone() + "private = true", false, "read its tasks"),
        (board.clone() + "own_key = 'refused'", false, "takes no key"),
        (board.replace("base_url", elsewhere), false, "takes no key"),
        (board.clone(), true, "takes no key"),
    ] {
        let desk = desk();
        let server = match is_clustered {
            true => Server::on_cluster(&desk, &settings, &nats),
            false => serve(&desk, &settings),
        };
        let token = server.token("team");
        post_with_key(&server, &token, OWN_KEY, &talker()).refused(400, cause);
        assert_eq!(keys_kept(&desk), 0);
    }
}

#[test]
fn a_key_is_not_used_once_its_board_has_become_private() {
    let (desk, silent) = (desk(), Provider::script([silence()]));
    let server = serve(&desk, &board_with(&silent));
    post_with_key(&server, &server.token("team"), OWN_KEY, &talker());
    drop(server);
    let provider = Provider::script([Reply::text("Hello.")]);
    let server = serve(&desk, &(board_with(&provider) + "private = true"));
    let error = server.wait_in_truth(1, "stalled")["error"].to_string();
    assert!(error.contains("no longer takes") && provider.requests().is_empty());
}

#[test]
fn in_an_outage_the_board_stalls_spends_no_quota_and_goes_on_by_itself() {
    let (desk, is_up) = (desk(), Arc::new(AtomicBool::new(false)));
    let (answers, calls) = (is_up.clone(), AtomicU32::new(0));
    let provider = Provider::answering(move |_| {
        match calls.fetch_add(1, SeqCst) == 0 || answers.load(SeqCst) {
            true => Reply::text("Hello."),
            false => Reply::error(503, "overloaded"),
        }
    });
    let mut command = Server::command(&desk, Some(&format!("jobs = 1\n{}", board_with(&provider))));
    let server = Server::spawn(&desk, command.env("PROCTOR_OUTAGE_SECONDS", "2"));
    let token = server.token("team");
    for name in ["first", "second"] {
        server.submit(&token, name, &talker());
    }
    server.wait(1, "stalled");
    let free = [("name", "free"), ("model", "none")];
    server.post(&token, "main", &free, &talker());
    server.wait(3, "scored");
    assert_eq!(server.ranking(), [(1, 3)]);

    is_up.store(true, SeqCst);
    for id in [1, 2] {
        let entry = server.wait_until(id, |entry| entry["status"] == "scored");
        assert_eq!(entry["accuracy"], 0.5);
        assert_eq!(entry["score"]["unfinished"], 0);
    }
    let used = server.used(&token);
    assert_eq!(used["submissions"], 3);
    assert!((used["spend_usd"].as_f64().unwrap() - 8.0 * 0.00045).abs() < 1e-9);
}
