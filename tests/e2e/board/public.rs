//! A public board, from a submission to a score that anyone can check.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::server::contents;
use super::{ANSWERS, BOARD, Server, Step, agent, board_with, bundle, desk, silence};
use crate::support::provider::{Provider, Reply};
use crate::support::{Desk, QUESTION, Ran, guest, wait_for};

#[test]
fn one_command_serves_the_sample_set_and_a_second_gets_a_score() {
    let desk = Desk::new();
    let server = Server::spawn(&desk, &mut Server::command(&desk, None));
    let token = wait_for("the first token", || {
        let stdout = server.process.stdout();
        Some(
            stdout
                .split_once("PROCTOR_TOKEN=")?
                .1
                .split_once(' ')?
                .0
                .to_owned(),
        )
    });
    desk.write("idler/agent.wasm", agent(&[]));
    let arguments = [
        "submit",
        "idler/agent.wasm",
        "--wait",
        "--server",
        &server.url,
    ];
    let ran = Ran::of(desk.command(&arguments).env("PROCTOR_TOKEN", &token)).ok();
    let url = &server.url;
    let said = "Submission 1 is scored: accuracy 0.0%, cost $0.00, rank 1.";
    assert_eq!(ran.stdout, format!("{said}\n{url}/submissions/1\n"));

    let entry = server.api("/submissions/1");
    assert_eq!(
        (&entry["name"], &entry["score"]["tasks"]["total"]),
        (&json!("idler"), &json!(18))
    );
    assert_eq!(server.api("/boards/sample")["public_answers"], true);
    assert!(server.get("/").text().contains("Public answers"));
    assert_eq!(server.get("/health").json(), json!({"status": "ok"}));
    let metrics = server.get("/metrics").text();
    for line in [
        r#"proctor_submissions{board="sample",status="scored"} 1"#,
        r#"proctor_attempts_total{board="sample",ending="finished"} 18"#,
    ] {
        assert!(metrics.lines().any(|own| own == line), "{metrics}");
    }

    let log = server.process.stderr();
    let lines = Vec::from_iter(
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let accepted = lines
        .iter()
        .find(|line| line["message"] == "accepted")
        .unwrap();
    assert_eq!(
        (&accepted["submission"], &accepted["submitter"]),
        (&json!(1), &json!("operator"))
    );
    assert!(!(log + &contents(&desk, "proctor-data")).contains(&token));
    let mode = fs::metadata(desk.path("proctor-data"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn every_submission_is_ranked_by_accuracy_and_then_by_cost() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let server = Server::start(&desk, &(board_with(&provider) + "quotas.unfinished = 9"));
    let token = server.token("team");
    let [one, _, two] = ANSWERS.map(Step::Report);
    let chat = Step::Chat("Hello?");
    for steps in [&[chat, one][..], &[one], &[chat, chat, two], &[Step::Trap]] {
        server.submit(&token, "agent", &agent(steps));
    }
    let entries = [1, 2, 3, 4].map(|id| server.wait(id, "scored"));
    assert_eq!(server.ranking(), [(1, 3), (2, 2), (2, 1), (4, 4)]);
    assert_eq!(
        server.api("/boards/main/ranking")["frontier"],
        json!([3, 2])
    );
    assert_eq!(server.api("/boards/main/submissions")["total"], 4);

    let score = &entries[2]["score"];
    let number = |value: &Value| value.as_f64().unwrap();
    assert_eq!(
        (&score["tasks"]["correct"], &score["tasks"]["total"]),
        (&json!(2), &json!(4))
    );
    assert!(number(&score["tasks"]["low"]) < 0.5 && 0.5 < number(&score["tasks"]["high"]));
    // Eight calls, each of 100 tokens at $2.50 a million and 20 at $10.
    assert!(
        (number(&score["cost_usd"]) - 0.0036).abs() < 1e-9,
        "{score}"
    );
    assert!((number(&server.used(&token)["spend_usd"]) - 0.0054).abs() < 1e-9);
    assert_eq!(score["flags"], json!({"unsupported": 2}));
    let breakdowns = &entries[3]["breakdowns"];
    assert_eq!(
        breakdowns["levels"]["easy"]["endings"],
        json!({"agent-error": 4})
    );
}

#[test]
fn the_queue_shows_places_and_progress_and_goes_on_past_a_straggler() {
    let desk = desk();
    let calls = std::sync::atomic::AtomicU32::new(0);
    let provider = Provider::answering(move |_| {
        match calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            1..=3 => Reply::text("Hello."),
            _ => silence(),
        }
    });
    let settings = format!("jobs = 2\n{}quotas.unfinished = 9", board_with(&provider));
    let server = Server::start(&desk, &settings);
    let (token, talker) = (server.token("team"), agent(&[Step::Chat("Hello?")]));
    server.submit(&token, "straggler", &talker);
    server.wait_until(1, |entry| {
        entry["progress"] == json!({"done": 3, "total": 4})
    });
    server.wait(server.submit(&token, "quick", &agent(&[])), "scored");

    for name in ["fills the other seat", "first", "second"] {
        server.submit(&token, name, &talker);
    }
    wait_for("both seats", || {
        (provider.requests().len() == 5).then_some(())
    });
    server.wait(3, "running");
    let places = [4, 5].map(|id| server.wait(id, "queued")["queue_position"].clone());
    assert_eq!(places, [1, 2]);
    assert_eq!(provider.requests().len(), 5);
}

#[test]
fn a_published_run_verifies_and_replays_and_says_nothing_of_the_operator() {
    let (desk, provider) = (desk(), Provider::script([Reply::text("Hello.")]));
    let grader = guest("puppet-grader");
    let more = format!("grader = '{grader}'\ngrader_options.mode = 'quote'");
    let server = Server::start(&desk, &(board_with(&provider) + &more));
    let steps = [
        Step::Chat("Hello?"),
        Step::Log("a step to read"),
        Step::Report(0.5),
    ];
    server.wait(
        server.submit(&server.token("team"), "agent", &agent(&steps)),
        "scored",
    );

    let folder = server.download(1);
    desk.proctor(&["replay", &folder, "--tasks", "tasks.json"])
        .ok();
    let (kept, mut published) = (
        contents(&desk, "proctor-data/runs"),
        contents(&desk, &folder),
    );
    assert!(published.contains("a step to read") && kept.contains(&ANSWERS[0].to_string()));
    published += &super::privacy::everything(&server, &[None]);
    let desk_path = desk
        .path("")
        .to_str()
        .unwrap()
        .trim_end_matches('/')
        .to_owned();
    for private in [&desk_path, &grader, provider.url(), &ANSWERS[0].to_string()] {
        assert!(!published.contains(private), "{private}");
    }
}

#[test]
fn a_fault_counts_as_failed_and_keeps_its_words_for_the_operator() {
    let desk = desk();
    let server = Server::start(&desk, BOARD);
    let (capsule, aside) = (desk.path("capsules/capsule-7400"), desk.path("aside"));
    fs::rename(&capsule, &aside).unwrap();
    let token = server.token("team");
    server.submit(&token, "agent", &agent(&[Step::Report(ANSWERS[2])]));
    let entry = server.wait(1, "scored");
    assert_eq!(
        (&entry["accuracy"], &entry["score"]["unfinished"]),
        (&json!(0.25), &json!(1))
    );
    let published = contents(&desk, &server.download(1));
    assert!(published.contains("the capsule was not available"));
    assert!(
        !published.contains("cannot stage") && server.process.stderr().contains("cannot stage")
    );

    fs::rename(&aside, &capsule).unwrap();
    let passed = "proctor-data/runs/1.1/attempts/capsule-7300-easy-1/events.jsonl";
    let before = fs::read(desk.path(passed)).unwrap();
    server
        .operate(&["rerun", "--unfinished", "--board", "main"])
        .ok();
    server.wait_until(1, |entry| entry["accuracy"] == 0.5);
    assert_eq!(fs::read(desk.path(passed)).unwrap(), before);
    assert_eq!(server.used(&token)["submissions"], 1);
}

#[test]
fn a_bundle_runs_under_the_agent_command_as_a_folder_or_as_an_archive() {
    let desk = desk();
    let server = Server::start(&desk, &format!("{BOARD}only = ['capsule-7100']"));
    let report = json!({QUESTION: ANSWERS[0]});
    let program = desk.write(
        "my-agent/run",
        "#!/bin/sh\ncp /agent/report /workspace/report.json\n",
    );
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    desk.write("my-agent/report", report.to_string());
    let token = server.token("team");
    let flags = [
        "--server",
        &server.url,
        "--token",
        &token,
        "--wait",
        "--json",
    ];
    let entry = desk
        .proctor(&[&["submit", "my-agent"], &flags[..]].concat())
        .ok()
        .json();
    assert_eq!(
        (&entry["kind"], &entry["accuracy"]),
        (&json!("bundle"), &json!(1.0))
    );
    server.download(1);

    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        Default::default(),
    ));
    // As `git archive` begins.
    let mut header = tar::Header::new_ustar();
    header.set_entry_type(tar::EntryType::XGlobalHeader);
    header.set_size(13);
    archive
        .append_data(&mut header, "pax_global_header", &b"13 comment=0\n"[..])
        .unwrap();
    archive
        .append_dir_all("my-agent", desk.path("my-agent"))
        .unwrap();
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let again = server.wait(server.submit(&token, "packed", &archive), "scored");
    assert_eq!(
        (&again["digest"], &again["accuracy"]),
        (&entry["digest"], &json!(1.0))
    );
}

#[test]
fn a_bundle_from_a_mac_is_the_same_bundle() {
    let desk = desk();
    let server = Server::start(&desk, &format!("{BOARD}only = ['capsule-7100']"));
    let (token, attributes) = (server.token("team"), "\0\x05\x16\x07\0\x02\0\0Mac OS X");
    let (run, own) = ("#!/bin/sh\n", "a file of the agent's own");
    let mac = bundle(&[
        ("._mine", attributes),
        (".DS_Store", "Bud1"),
        ("__MACOSX/mine/._run", attributes),
        ("mine/", ""),
        ("mine/._run", attributes),
        ("mine/run", run),
        ("mine/._own", own),
    ]);
    let digest = |name, file: &[u8]| {
        let id = server.submit(&token, name, file);
        server.api(&format!("/submissions/{id}"))["digest"].take()
    };
    let plain = digest("plain", &bundle(&[("run", run), ("._own", own)]));
    assert_eq!(digest("mac", &mac), plain);
    let scratch = fs::read_dir(desk.path("proctor-data/scratch")).unwrap();
    assert!(scratch.flatten().all(|entry| !entry.path().is_dir()));
}

#[test]
fn a_large_bundle_is_never_held_in_memory() {
    let (desk, provider) = (desk(), Provider::script([silence()]));
    // It waits for approval, so that the test need not wait for its run.
    let server = Server::start(
        &desk,
        &(board_with(&provider) + "budget.approve_above_usd = 0"),
    );
    let program = desk.write("large/run", "#!/bin/sh\n");
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    let weights = fs::File::create(desk.path("large/weights")).unwrap();
    weights.set_len(160 << 20).unwrap();
    let peak_kib = || -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
        let peak = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        peak.unwrap().parse().unwrap()
    };
    let (before, token) = (peak_kib(), server.token("team"));
    let submit = [
        "submit",
        "large",
        "--server",
        &server.url,
        "--token",
        &token,
    ];
    assert!(desk.proctor(&submit).ok().stdout.contains("unapproved"));
    assert!(peak_kib() < before + (64 << 10));
}
