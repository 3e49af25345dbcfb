//! Restarts, and the operator's commands.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::json;

use super::{
    ANSWERS, BOARD, CAPSULES, Server, Step, agent, board_with, desk, silence, write_answers,
};
use crate::support::nats::Nats;
use crate::support::provider::{Provider, Reply};
use crate::support::{Desk, QUESTION, Ran, guest, repository, wait_for};

fn talker() -> Vec<u8> {
    agent(&[Step::Chat("Hello?"), Step::Report(ANSWERS[2])])
}

#[test]
fn accepted_submissions_survive_kill_9_and_spend_their_quota_once() {
    let (desk, calls) = (desk(), AtomicU32::new(0));
    let provider = Provider::answering(move |_| match calls.fetch_add(1, SeqCst) {
        2 => silence(),
        _ => Reply::text("Hello."),
    });
    let settings = format!("jobs = 1\n{}", board_with(&provider));
    let server = Server::start(&desk, &settings);
    let token = server.token("team");
    server.submit(&token, "half done", &talker());
    wait_for("the third attempt", || {
        (provider.requests().len() == 3).then_some(())
    });
    server.submit(&token, "just accepted", &talker());
    let key = server.get("/signing-key.pem").body;
    server.process.signal(Signal::KILL);
    drop(server);

    let server = Server::start(&desk, &settings);
    for id in [1, 2] {
        assert_eq!(server.wait(id, "scored")["accuracy"], 0.5);
    }
    // Only the attempt that was cut short is made twice.
    assert_eq!(provider.requests().len(), 9);
    let used = server.used(&token);
    assert_eq!(used["submissions"], 2);
    assert!((used["spend_usd"].as_f64().unwrap() - 8.0 * 0.00045).abs() < 1e-9);
    assert_eq!(server.get("/signing-key.pem").body, key);
    server.download(1);
    Ran::of(&mut Server::command(&desk, Some(&settings))).refused("another server is using");
}

#[test]
fn a_clusters_worker_does_the_attempts_that_a_killed_server_left() {
    let (desk, nats) = (desk(), Nats::start(&[]));
    let provider = Provider::script([Reply::text("Hello.")]);
    let start = || Server::on_cluster(&desk, &board_with(&provider), &nats);
    let server = start();
    server.submit(&server.token("team"), "agent", &talker());
    wait_for("the run", || {
        server.process.stderr().contains("no worker").then_some(())
    });
    drop(server);

    let (server, _worker) = (start(), nats.worker(&[]));
    assert_eq!(server.wait(1, "scored")["accuracy"], 0.5);
    assert_eq!(provider.requests().len(), 4);
    server.download(1);
}

#[test]
fn a_stalled_or_stopped_run_goes_on_at_the_next_start() {
    let desk = desk();
    let start = |reply| {
        let provider = Provider::script([reply]);
        (Server::start(&desk, &board_with(&provider)), provider)
    };
    let (server, _provider) = start(Reply::error(401, "no such key"));
    server.submit(&server.token("team"), "agent", &talker());
    assert!(
        !server
            .wait(1, "stalled")
            .to_string()
            .contains("no such key")
    );
    assert!(
        server
            .operate(&["list"])
            .ok()
            .stdout
            .contains("no such key")
    );
    drop(server);

    let (server, provider) = start(silence());
    wait_for("a call", || provider.requests().pop());
    server.process.signal(Signal::TERM);
    server.process.wait().ok();

    let (server, _provider) = start(Reply::text("Hello."));
    assert_eq!(server.wait(1, "scored")["accuracy"], 0.5);
}

#[test]
fn a_run_starts_afresh_once_its_model_its_runtime_or_an_image_has_changed() {
    let (desk, provider) = (desk(), Provider::script([silence()]));
    let settings = format!("jobs = 1\n{}", board_with(&provider));
    let server = Server::start(&desk, &settings);
    server.submit(&server.token("team"), "agent", &talker());
    wait_for("a call", || provider.requests().pop());
    drop(server);
    let resumed = |settings: &str, run: &str| {
        let calls = provider.requests().len();
        let server = Server::start(&desk, settings);
        wait_for("a call", || {
            (provider.requests().len() > calls).then_some(())
        });
        let folder = server.wait_in_truth(1, "running")["run"].take();
        assert!(folder.as_str().unwrap().ends_with(run), "{folder}");
        desk.read_json(&format!("proctor-data/runs/{run}/run.json"))
    };
    resumed(&settings, "1.1");

    let settings = settings.replace("gpt-4o", "gpt-4o-mini");
    let model = resumed(&settings, "1.2")["config"]["conditions"]["model"].take();
    assert_eq!(model["chat"]["name"], "openai/gpt-4o-mini");

    let settings = settings + "runtime = 'runsc'";
    let mut manifest = resumed(&settings, "1.3");
    assert_eq!(manifest["config"]["conditions"]["runtime"], "runsc");

    manifest["images"] = json!({"proctor-sandbox": "sha256:0"});
    desk.write("proctor-data/runs/1.3/run.json", manifest.to_string());
    resumed(&settings, "1.4");
}

#[test]
fn workers_drop_the_tries_of_a_run_that_was_started_afresh_or_cancelled_with_no_server() {
    for is_cancelled in [false, true] {
        let (desk, nats, provider) = (desk(), Nats::start(&[]), Provider::script([silence()]));
        let worker = nats.worker(&["--lease", "4s"]);
        let mut settings = format!("jobs = 1\n{}", board_with(&provider));
        let server = Server::on_cluster(&desk, &settings, &nats);
        server.submit(&server.token("team"), "agent", &talker());
        wait_for("a call", || provider.requests().pop());
        drop(server);
        match is_cancelled {
            true => drop(desk.proctor(&["serve", "cancel", "1"]).ok()),
            false => settings += "runtime = 'runsc'",
        }
        let _server = Server::on_cluster(&desk, &settings, &nats);
        wait_for("the old try to stop", || {
            worker.stderr().contains("gave up").then_some(())
        });
    }
}

#[test]
fn with_no_gpu_worker_a_gpu_task_is_a_fault_and_the_queue_goes_on() {
    let (desk, nats) = (Desk::new(), Nats::start(&[]));
    let mut on_gpu = desk.add_capsule(CAPSULES[0]);
    on_gpu["gpu"] = true.into();
    desk.write_tasks(&[on_gpu, desk.add_capsule(CAPSULES[1])]);
    let _worker = nats.worker(&["--lease", "1s"]);
    let server = Server::on_cluster(&desk, &BOARD.replace("easy", "hard"), &nats);
    assert!(server.process.stderr().contains("`no_gpu = true`"));
    server.submit(&server.token("team"), "agent", &agent(&[]));
    assert_eq!(server.wait(1, "scored")["score"]["unfinished"], 1);
    assert!(
        server
            .process
            .stderr()
            .contains("no worker with a GPU came")
    );
}

#[test]
fn cancelling_a_rerun_does_not_refund_the_result_that_was_shown() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let server = Server::start(&desk, &board_with(&provider));
    let token = server.token("team");
    server.wait(server.submit(&token, "agent", &talker()), "scored");
    let used = server.used(&token);
    drop(server);
    for order in ["rerun", "cancel"] {
        desk.proctor(&["serve", order, "1"]).ok();
    }
    let server = Server::start(&desk, &board_with(&provider));
    server.wait(1, "cancelled");
    assert_eq!(server.used(&token), used);
}

#[test]
fn a_task_with_another_image_hosts_gpu_or_variant_must_be_rerun() {
    let (desk, nats) = (Desk::new(), Nats::start(&[]));
    let mut task = desk.add_capsule(CAPSULES[0]);
    task["variant"] = json!({"published": {QUESTION: [0.5]}});
    desk.write_tasks(&[task.clone()]);
    let settings = BOARD.replace("easy", "hard") + "release_after = '0.2s'";
    let server = Server::start(&desk, &settings);
    server.wait(
        server.submit(&server.token("team"), "agent", &agent(&[])),
        "scored",
    );
    drop(server);

    for (key, value, needs_rerun) in [
        ("image", json!("another"), true),
        ("allow_hosts", json!(["mirror.invalid"]), true),
        ("gpu", json!(true), true),
        ("results", json!([{QUESTION: 0.25}]), true),
        ("capsule_title", json!("Another"), false),
    ] {
        let mut changed = task.clone();
        changed[key] = value;
        desk.write_tasks(&[changed]);
        // On a cluster, a board may have tasks that need a GPU.
        let server = Server::on_cluster(&desk, &settings, &nats);
        server.operate(&["regrade", "1"]).ok();
        let regraded = wait_for("the regrading", || {
            Some(server.wait_in_truth(1, "scored")).filter(|one| one["regrade"] == false)
        });
        let error = regraded["error"].to_string();
        assert_eq!(
            error.contains("must be rerun"),
            needs_rerun,
            "{key}: {error}"
        );
    }
}

#[test]
fn the_operator_cancels_reruns_and_withdraws() {
    let (desk, answers) = (desk(), Arc::new(AtomicBool::new(false)));
    let is_answering = answers.clone();
    let provider = Provider::answering(move |_| match is_answering.load(SeqCst) {
        true => Reply::text("Hello."),
        false => silence(),
    });
    let server = Server::start(&desk, &format!("jobs = 1\n{}", board_with(&provider)));
    let token = server.token("team");
    server.submit(&token, "a rude name", &talker());
    wait_for("a call", || provider.requests().pop());
    server.submit(&token, "behind it", &agent(&[]));
    server
        .operate(&["rerun", "1"])
        .refused("submission 1 is running");
    server
        .operate(&["cancel", "1", "3"])
        .refused("there is no submission 3");
    server.wait_in_truth(1, "running");

    server.operate(&["cancel", "1"]).ok();
    server.wait(1, "cancelled");
    server.wait(2, "scored");
    assert_eq!(server.used(&token)["submissions"], 1);

    answers.store(true, SeqCst);
    server.operate(&["rerun", "1"]).ok();
    server.wait(1, "scored");
    let used = server.used(&token);
    server.operate(&["rerun", "1"]).ok();
    wait_for("the second run", || {
        (provider.requests().len() == 9).then_some(())
    });
    server.wait_in_truth(1, "scored");
    server.wait(1, "scored");
    assert_eq!(server.used(&token), used);
    assert_eq!(server.ranking(), [(1, 1), (2, 2)]);

    server
        .operate(&["withdraw", "1", "--reason", "it recites"])
        .ok();
    assert_eq!(server.wait(1, "withdrawn")["reason"], "it recites");
    assert_eq!(server.ranking(), [(1, 2)]);
    let view = super::privacy::everything(&server, &[None]);
    assert!(view.contains("it recites") && !view.contains("rude") && !view.contains("Hello?"));
    assert_eq!(server.get("/submissions/1/run.tar.gz").status, 404);
}

#[test]
fn a_score_under_other_rules_is_not_ranked_until_it_is_regraded_or_rerun() {
    let desk = desk();
    let server = Server::start(&desk, BOARD);
    server.submit(
        &server.token("team"),
        "agent",
        &agent(&[Step::Report(ANSWERS[0])]),
    );
    assert_eq!(server.wait(1, "scored")["accuracy"], 0.25);
    drop(server);
    let retitled = Server::start(
        &desk,
        &format!("{BOARD}title = 'New'\nquotas.unfinished = 1"),
    );
    assert_eq!(retitled.ranking(), [(1, 1)]);
    drop(retitled);

    write_answers(&desk, [0, 0, 0, 1].map(|index| ANSWERS[index]));
    let regraded = |settings: &str| {
        let server = Server::start(&desk, settings);
        server.wait(1, "outdated");
        assert_eq!(server.ranking(), []);
        server.operate(&["regrade", "--board", "main"]).ok();
        let accuracy = server.wait(1, "scored")["accuracy"].take();
        desk.proctor(&["replay", &server.download(1), "--tasks", "tasks.json"])
            .ok();
        accuracy
    };
    assert_eq!(regraded(BOARD), 0.75);
    assert_eq!(
        regraded(&format!("{BOARD}grader = '{}'", guest("puppet-grader"))),
        1.0
    );

    let server = Server::start(&desk, &format!("{BOARD}repeats = 2"));
    server.operate(&["regrade", "1"]).ok();
    let refusal = || {
        server
            .operate(&["list"])
            .stdout
            .contains("must be rerun")
            .then_some(())
    };
    wait_for("the refusal", refusal);
    server.operate(&["rerun", "--unfinished", "1"]).ok();
    let tasks = server.wait(1, "scored")["score"]["tasks"].take();
    assert_eq!((&tasks["correct"], &tasks["total"]), (&json!(6), &json!(8)));
}

#[test]
fn a_new_token_keeps_the_submitters_quota() {
    let desk = desk();
    desk.proctor(&["serve", "list"])
        .refused("holds no leaderboard");
    let server = Server::start(&desk, &format!("{BOARD}quotas.submissions = 1"));
    let (old, file) = (server.token("Team"), agent(&[]));
    server.submit(&old, "first", &file);
    server.operate(&["token", "revoke", "team"]).ok();
    server
        .operate(&["token", "revoke", "team"])
        .refused("holds no token");
    server
        .post(&old, "main", &[("name", "second")], &file)
        .refused(401, "revoked");
    let new = server.token(" team ");
    server
        .post(&new, "main", &[("name", "second")], &file)
        .refused(429, "is 1, and it is spent");
    let holding = json!({"submitter": "Team", "tokens": 1, "revoked": 1, "submissions": 1});
    assert_eq!(
        server.operate(&["token", "list", "--json"]).json()["submitters"],
        json!([holding])
    );
}

#[test]
fn a_database_of_version_1_is_served_whole_and_its_tokens_work() {
    let desk = desk();
    let database = desk.write("proctor-data/board.db", "");
    let load =
        "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(open(sys.argv[2]).read())";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", load]).arg(database);
    Ran::of(python.arg(repository("tests/fixtures/board-1.sql"))).ok();
    let server = Server::start(&desk, &format!("{BOARD}quotas.unfinished = 9"));
    assert_eq!(server.api("/boards/main/submissions")["total"], 6);
    assert_eq!(server.wait(6, "withdrawn")["reason"], "it recites");
    assert_eq!(server.wait_in_truth(1, "scored")["score"]["cost_usd"], 1.5);
    assert_eq!(server.used("valid")["submissions"], 5);
    let post = server.post("revoked", "main", &[("name", "a")], &agent(&[]));
    post.refused(401, "revoked");
    server.wait(server.submit("valid", "new", &agent(&[])), "scored");
}
