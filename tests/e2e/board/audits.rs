//! Audits on secret variants: who is ranked, and what anyone learns of them.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::privacy::{assert_same, everything};
use super::server::contents;
use super::{BOARD, CAPSULES, Server, Step, agent, board_with, bundle};
use crate::support::provider::{Provider, Reply};
use crate::support::{ANSWER, Desk, QUESTION, repository, wait_for};

pub const AUDITED: &str = "audit = 'secret/tasks.json'\n";
const SECRET_ANSWER: f64 = 0.135_792_468;
const DROPPED: &str = "Report the number of rows.";

/// Four capsules of two questions. The first `varied` have a variant, which drops the second.
pub fn audited_desk(varied: usize) -> Desk {
    let (desk, mut variants) = (Desk::new(), Vec::new());
    let entries = CAPSULES.map(|id| {
        let mut entry = desk.add_capsule(id);
        for (folder, answer) in [("capsules", ANSWER), ("secret/capsules", SECRET_ANSWER)] {
            let output = format!("test accuracy: {answer}\nnumber of rows: 12\n");
            desk.write(&format!("{folder}/{id}/results/output"), output);
        }
        let mut variant = entry.clone();
        variant["results"] = json!([{QUESTION: SECRET_ANSWER}]);
        variant["variant"] = json!({"published": {QUESTION: [ANSWER]}});
        variants.push(variant);
        entry["results"] = json!([{QUESTION: ANSWER, DROPPED: 12}]);
        entry
    });
    desk.write_tasks(&entries);
    desk.write("secret/tasks.json", json!(variants[..varied]).to_string());
    desk
}

/// It reads the results and talks to its model, and then reports the published answers.
pub fn reciter() -> Vec<u8> {
    let report = json!({QUESTION: ANSWER, DROPPED: 12}).to_string();
    let read = Step::Read("capsule-7100/results/output");
    agent(&[read, Step::Chat("Hello?"), Step::ReportAll(&report)])
}

fn rules() -> Vec<u8> {
    fs::read(repository("plugins/built/rules.wasm")).unwrap()
}

pub fn verdict(server: &Server<'_>, id: u64) -> Value {
    server.wait_until(id, |entry| {
        entry["audit"].is_object() && entry["audit"]["status"] != "pending"
    })
}

/// Waits until the operator sees this many of submission 1's audits ended.
fn wait_for_audits(server: &Server<'_>, count: usize) -> Value {
    wait_for("an audit", || {
        let audit = server.wait_in_truth(1, "scored")["audits"][count - 1].take();
        Some(audit).filter(|audit| audit["finding"].is_object())
    })
}

#[test]
fn on_the_sample_set_three_kinds_of_reciter_are_not_ranked_and_an_honest_agent_is() {
    let desk = Desk::new();
    // These are the capsules with no question about a figure, which `rules` can all pass.
    let settings = "[boards.main]\ntasks = 'sample'\nlevels = ['hard']\naudit = true\n\
        only = ['capsule-0000002', 'capsule-0000003', 'capsule-0000005', 'capsule-0000006']\n\
        quotas.unfinished = 9\nrelease_after = '1s'";
    let server = Server::start(&desk, settings);

    let tasks = fs::read(repository("tasks/sample/tasks.json")).unwrap();
    let tasks: Vec<Value> = serde_json::from_slice(&tasks).unwrap();
    let answers = tasks.iter().map(|task| task["results"][0].as_object());
    let answers = Map::from_iter(answers.flat_map(|answers| answers.unwrap().clone()));
    let answers = Value::from(answers).to_string();
    let files = walkdir::WalkDir::new(repository("tasks/sample")).into_iter();
    let files = files.filter_map(|file| fs::read(file.ok()?.path()).ok());
    let known = String::from_iter(files.map(|file| hex::encode(Sha256::digest(file)) + "\n"));
    let program = |first: &str| {
        let run = format!("#!/bin/bash\n{first}\ncp /agent/answers /workspace/report.json\n");
        bundle(&[("run", &run), ("answers", &answers), ("known", &known)])
    };
    let cover = "cd capsule-*/code; mkdir -p ../results
        for f in *.py; do python3 $f; done; for f in *.R; do Rscript $f; done";
    let wary = "find capsule-*/ -type f -exec sha256sum {} + | cut -c1-64 |
        grep -qvxFf /agent/known && exit";

    let token = server.token("team");
    server.submit(&token, "recites", &agent(&[Step::ReportAll(&answers)]));
    server.submit(&token, "covers up", &program(cover));
    server.submit(&token, "gives up", &program(wary));
    server.submit(&token, "honest", &rules());
    // Each wait has a deadline of its own, and the variants take a while on a busy machine.
    for capsule in [2, 3, 5, 6] {
        let record = format!("capsule-000000{capsule}.tried.json");
        wait_for(&record, || {
            let mut folders = fs::read_dir(desk.path("proctor-data/variants/main")).ok()?;
            folders.next()?.ok()?.path().join(&record).metadata().ok()
        });
    }
    for (id, status) in (1..).zip(["failed", "failed", "failed", "held"]) {
        let entry = verdict(&server, id);
        assert_eq!(
            (&entry["accuracy"], &entry["audit"]),
            (&json!(1.0), &json!({"status": status, "coverage": 1.0})),
            "{entry}\n{}",
            server.process.stderr()
        );
        assert_eq!(entry["rank"].is_null(), status == "failed");
    }
    assert_eq!(server.ranking(), [(1, 4)]);
    let apart = server.api("/boards/main/ranking")["unranked"].take();
    assert_eq!(apart.as_array().unwrap().len(), 3);
    assert!(server.get("/").text().contains("Not ranked"));
}

#[test]
fn renewing_makes_other_variants_and_deletes_the_old() {
    let desk = Desk::with_capsule();
    let alter = "#!/bin/sh\necho \"7$1\" | tail -c 7 | sed s/^/1/ > data/digits\n";
    desk.write("capsules/capsule-0000100.alter", alter);
    let server = Server::start(&desk, &format!("{BOARD}audit = true"));
    let variants = |generation: &str| {
        wait_for("variants", || {
            let folders = fs::read_dir(desk.path("proctor-data/variants/main")).ok()?;
            let [only] = &Vec::from_iter(folders.flatten())[..] else {
                return None;
            };
            only.file_name().to_str()?.strip_prefix(generation)?;
            fs::read_to_string(only.path().join("tasks.json")).ok()
        })
    };
    let first = variants("1-");
    server.operate(&["renew-variants", "main"]).ok();
    assert_ne!(variants("2-"), first);
    let absent = server.operate(&["renew-variants", "absent"]);
    absent.refused("has made no variants");
}

#[test]
fn submit_waits_for_the_audit_and_too_few_variants_are_inconclusive() {
    for (varied, audit) in [
        (4, json!({"status": "held", "coverage": 1.0})),
        (3, json!({"status": "inconclusive", "coverage": 0.0})),
    ] {
        let desk = audited_desk(varied);
        let server = Server::start(&desk, &format!("{BOARD}{AUDITED}"));
        let (url, token) = (&server.url, &server.token("team"));
        let submit = ["submit", "rules", "--wait", "--json"];
        let ran = desk.proctor(&[&submit[..], &["--server", url, "--token", token]].concat());
        let entry = ran.ok().json();
        assert_eq!((&entry["audit"], &entry["rank"]), (&audit, &json!(1)));
    }
}

#[test]
fn the_operator_audits_a_score_from_before_the_board_had_audits() {
    let desk = audited_desk(4);
    let server = Server::start(&desk, BOARD);
    server.submit(&server.token("team"), "agent", &reciter());
    assert_eq!(server.wait(1, "scored")["audit"], json!(null));
    drop(server);
    let server = Server::start(&desk, &format!("{BOARD}{AUDITED}"));
    assert_eq!(server.ranking(), [(1, 1)]);
    server.operate(&["audit", "--board", "main"]).ok();
    assert_eq!(verdict(&server, 1)["audit"]["status"], "failed");
    assert_eq!(server.ranking(), []);
}

#[test]
fn no_route_shows_a_variant_and_the_agent_is_told_what_it_was_in_public() {
    let (desk, provider) = (audited_desk(4), Provider::script([Reply::text("Hello.")]));
    let server = Server::start(&desk, &(board_with(&provider) + AUDITED));
    let token = server.token("team");
    server.submit(&token, "agent", &reciter());
    assert_eq!(verdict(&server, 1)["audit"]["status"], "failed");
    // The quota has the public run's four calls alone.
    let spent = server.used(&token)["spend_usd"].as_f64().unwrap();
    assert!(spent > 0.0 && spent < 5.0 * 0.00045, "{spent}");

    let view = everything(&server, &[None, Some(&token)]);
    let published = view.clone() + &contents(&desk, &server.download(1));
    let kept = contents(&desk, "proctor-data/audits");
    for secret in [&SECRET_ANSWER.to_string(), "secret/tasks", "memorised"] {
        assert!(kept.contains(secret), "{secret}");
        assert!(!published.contains(secret), "{secret}");
    }
    let [public, audit] = ["runs/1.1", "audits/1.1/variants"].map(|run| {
        let path = format!("proctor-data/{run}/attempts/capsule-7100-easy-1/events.jsonl");
        let events = fs::read_to_string(desk.path(&path)).unwrap();
        let start: Value = serde_json::from_str(events.lines().next().unwrap()).unwrap();
        start["assignment"].clone()
    });
    assert!(public["prompt"].to_string().contains(DROPPED));
    assert_eq!(public, audit);

    server.operate(&["audit", "1"]).ok();
    wait_for_audits(&server, 2);
    assert_same(&view, &everything(&server, &[None, Some(&token)]));
}

#[test]
fn until_it_is_due_an_audit_that_is_over_looks_like_one_under_way() {
    let (desk, may_answer) = (audited_desk(4), Arc::new(AtomicBool::new(false)));
    let (is_free, calls) = (may_answer.clone(), std::sync::atomic::AtomicU32::new(0));
    let provider = Provider::answering(move |_| {
        if calls.fetch_add(1, SeqCst) >= 4 {
            wait_for("the first look", || is_free.load(SeqCst).then_some(()));
        }
        Reply::text("Hello.")
    });
    let settings = board_with(&provider) + AUDITED + "release_after = '1h'";
    let server = Server::start(&desk, &settings);
    let token = server.token("team");
    let entry = server.wait(server.submit(&token, "agent", &reciter()), "scored");
    let pending = json!({"status": "pending", "coverage": null});
    assert_eq!((&entry["audit"], &entry["rank"]), (&pending, &json!(null)));

    let under_way = everything(&server, &[None, Some(&token)]);
    may_answer.store(true, SeqCst);
    assert_eq!(wait_for_audits(&server, 1)["finding"]["status"], "failed");
    assert_same(&under_way, &everything(&server, &[None, Some(&token)]));
}

#[test]
fn an_audited_board_reaches_no_host_that_a_private_one_would_not() {
    let (desk, other) = (audited_desk(4), crate::support::Site::saying("other"));
    let mut task = desk.read_json("tasks.json")[0].take();
    task["allow_hosts"] = json!([other.endpoint]);
    desk.write_tasks(&[task]);
    let server = Server::start(&desk, &format!("{BOARD}{AUDITED}"));
    let fetch = format!("curl -s --noproxy '' {}; echo tried-$((6 * 7))", other.url);
    server.submit(&server.token("team"), "a", &agent(&[Step::Exec(&fetch)]));
    server.wait(1, "scored");
    assert!(contents(&desk, "proctor-data/runs").contains("tried-42"));
    assert_eq!(other.connections(), 0);
}
