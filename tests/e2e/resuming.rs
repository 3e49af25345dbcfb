//! `--resume`, after a run was stopped at any moment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran, Running, Transcript, wait_for};

fn answer() -> Value {
    json!({"write": "report.json", "text": json!({QUESTION: ANSWER}).to_string()})
}

fn resume(desk: &Desk, folder: &Path, more: &[&str]) -> Command {
    desk.command(
        &[
            &["run", "--json", "--resume", folder.to_str().unwrap()],
            more,
        ]
        .concat(),
    )
}

/// Every result so far, byte for byte. Each has its own timing, so a repeated attempt would show.
fn results(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let attempts = fs::read_dir(folder.join("attempts")).into_iter().flatten();
    let paths = attempts.map(|entry| entry.unwrap().path().join("result.json"));
    paths
        .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
        .collect()
}

#[test]
fn a_run_that_is_killed_twenty_times_comes_to_the_same_results() {
    let desk = Desk::new();
    let mut other = desk.add_capsule("capsule-0000200");
    other["results"] = json!([{QUESTION: 0.5}]);
    desk.write_tasks(&[desk.add_capsule(CAPSULE), other]);
    let steps = json!([answer(), {"repeat": 40, "steps": [{"read": "task.txt"}]}]);
    let start = || desk.puppet_command("easy", steps.clone(), &["--repeats", "150", "--jobs", "3"]);
    let undisturbed = Ran::of(&mut start()).ok();

    let mut random = ChaCha8Rng::seed_from_u64(5);
    let mut running = Running::start(&mut start());
    let folder = running.folder.clone();
    let mut finished = BTreeMap::new();
    for _ in 0..20 {
        let target = finished.len() + random.random_range(0..3);
        wait_for("progress", || {
            (folder.join("run.json").exists() && results(&folder).len() >= target).then_some(())
        });
        std::thread::sleep(Duration::from_micros(random.random_range(0..5000)));
        running.signal(Signal::KILL);
        assert_eq!(
            running.wait().status,
            None,
            "the run ended before it could be killed"
        );

        let now = results(&folder);
        assert!(
            finished
                .iter()
                .all(|(path, bytes)| now.get(path) == Some(bytes))
        );
        finished = now;
        running = Running::start(&mut resume(&desk, &folder, &["--jobs", "3"]));
    }

    let resumed = running.wait().ok();
    assert_eq!(resumed.verdicts(), undisturbed.verdicts());
    assert_eq!(resumed.json()["summary"]["passed"], 150);
    assert!(
        resumed.json()["summary"]["abandoned_tries"]
            .as_u64()
            .unwrap()
            > 0
    );
    let now = results(&folder);
    assert!(
        finished
            .iter()
            .all(|(path, bytes)| now.get(path) == Some(bytes))
    );
}

#[test]
fn an_interrupted_try_is_kept_with_its_cost() {
    let desk = Desk::with_capsule();
    let steps = json!([answer(), "spin"]);
    let running = Running::start(&mut desk.puppet_command("easy", steps, &["--time-limit", "8s"]));
    let transcript = running
        .folder
        .join(format!("attempts/{CAPSULE}-easy-1/events.jsonl"));
    wait_for("the write", || {
        Transcript::read(&transcript).all("reply").pop().map(drop)
    });
    Ran::of(&mut resume(&desk, &running.folder, &[])).refused("another process is working");
    running.signal(Signal::INT);
    let interrupted = running.wait().exits(130);
    assert_eq!(interrupted.json()["summary"]["missing"], 1);

    // As a model call would have left it, followed by a line that was cut short.
    let usage = json!({"input": 9, "cached": 0, "cache_write": 0, "output": 1, "reasoning": 0, "estimated": false});
    let spend =
        json!({"ms": 9, "event": "spend", "model_calls": 1, "usage": usage, "cost_usd": 0.25});
    let text = fs::read_to_string(&transcript).unwrap();
    fs::write(&transcript, format!("{text}{spend}\n{{\"ms\": 10, \"ev")).unwrap();

    let summary = &Ran::of(&mut resume(&desk, &interrupted.folder, &[]))
        .ok()
        .json()["summary"];
    assert_eq!(
        (&summary["passed"], &summary["abandoned_tries"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(
        (&summary["cost_usd"], &summary["abandoned_cost_usd"]),
        (&json!(0.0), &json!(0.25))
    );
}

#[test]
fn faults_are_tried_again() {
    let desk = Desk::with_capsule();
    let mut command = desk.puppet_command("hard", json!([{"exec": "true"}, answer()]), &[]);
    command.env(
        "DOCKER_HOST",
        format!("unix://{}", desk.path("no-engine.sock").display()),
    );
    let faulted = Ran::of(&mut command).exits(1);
    let summary = &Ran::of(&mut resume(&desk, &faulted.folder, &[]))
        .ok()
        .json()["summary"];
    assert_eq!(
        (&summary["passed"], &summary["faults"]),
        (&json!(1), &json!(0))
    );
    assert_eq!(summary["abandoned_tries"], 3);
}

#[test]
fn a_changed_configuration_is_refused_and_the_same_one_accepted() {
    let desk = Desk::with_capsule();
    let folder = desk
        .puppet(
            "easy",
            json!([]),
            &["--time-limit", "1h", "--language=Python"],
        )
        .ok()
        .folder;
    let again = |more: &[&str]| Ran::of(&mut resume(&desk, &folder, more));
    again(&[
        "--time-limit",
        "60m",
        "--language=python",
        "--level",
        "easy",
        "--tasks",
        "tasks.json",
    ])
    .ok();
    again(&["--time-limit", "2h"]).refused("limits.seconds was 3600.0 and is now 7200.0");
    again(&["--agent", "script"]).refused("agent.digest");
    again(&["--repeats", "2"]).refused("repeats was 1 and is now 2");
    again(&["--level", "hard"]).refused("selection.levels");

    let mut changed = desk.add_capsule(CAPSULE);
    changed["results"] = json!([{QUESTION: 0.5}]);
    desk.write_tasks(&[changed]);
    again(&[]).refused("tasks.digest");
}

#[test]
fn a_changed_image_is_refused() {
    let desk = Desk::with_capsule();
    let folder = desk.script("hard", "true", &[]).ok().folder;
    Ran::of(&mut resume(&desk, &folder, &[])).ok();
    let path = folder.join("run.json");
    let mut manifest = desk.read_json(path.to_str().unwrap());
    let image = &mut manifest["images"]["proctor-sandbox"];
    assert!(image.as_str().unwrap().starts_with("sha256:"));
    *image = format!("sha256:{}", "0".repeat(64)).into();
    fs::write(path, manifest.to_string()).unwrap();
    Ran::of(&mut resume(&desk, &folder, &[])).refused("proctor-sandbox has changed");
}

#[test]
fn what_only_finished_tasks_needed_may_be_gone() {
    let desk = Desk::new();
    desk.write_tasks(&[CAPSULE, "capsule-0000200"].map(|id| desk.add_capsule(id)));
    let folder = desk.puppet("easy", json!([answer()]), &[]).ok().folder;
    let mut manifest = desk.read_json("run-1/run.json");
    manifest["images"]["proctor-test-removed"] = format!("sha256:{}", "0".repeat(64)).into();
    desk.write("run-1/run.json", manifest.to_string());
    fs::remove_dir_all(desk.path("capsules/capsule-0000200")).unwrap();
    // As a loss of power leaves it.
    let attempt = format!("run-1/attempts/{CAPSULE}-easy-1");
    desk.write(&format!("{attempt}/result.json"), "");
    desk.write(&format!("{attempt}/events.jsonl"), "\0\0\0\n");

    let planned = Ran::of(&mut resume(&desk, &folder, &["--dry-run"])).ok();
    assert_eq!(planned.json()["attempts"], 1);
    let summary = &Ran::of(&mut resume(&desk, &folder, &[])).ok().json()["summary"];
    assert_eq!(summary["passed"], 2);
    assert_eq!(summary["abandoned_cost_usd"], Value::Null);
}

#[test]
fn a_gpu_task_is_skipped_once_there_is_an_engine_to_ask() {
    let desk = Desk::new();
    let mut on_gpu = desk.add_capsule("capsule-0000050");
    on_gpu["gpu"] = true.into();
    desk.write_tasks(&[on_gpu, desk.add_capsule(CAPSULE)]);
    let steps = json!([{"exec": "true"}]);
    let skipped = desk.puppet("hard", steps.clone(), &[]).ok().json()["skipped"].take();

    let no_engine = format!("unix://{}", desk.path("no-engine.sock").display());
    let mut command = desk.puppet_command("hard", steps, &[]);
    let faulted = Ran::of(command.env("DOCKER_HOST", no_engine)).exits(1);
    assert_eq!(faulted.json()["summary"]["faults"], 2);
    let resumed = Ran::of(&mut resume(&desk, &faulted.folder, &[])).ok();
    assert_eq!(resumed.json()["skipped"], skipped);
}

#[test]
fn a_run_that_is_stopped_midway_shows_its_scores_and_how_to_go_on() {
    let is_revoked = AtomicBool::new(false);
    let provider = Provider::answering(move |_| match is_revoked.swap(true, Ordering::Relaxed) {
        false => Reply::text("Hello."),
        true => Reply::error(401, "Incorrect API key provided."),
    });
    let steps = json!([{"chat": {"messages": [{"user": "Hi."}]}}, answer()]);
    let flags = [
        &provider.flags(Wire::OpenAi)[..],
        &["--repeats=3", "--jobs=1"],
    ]
    .concat();
    let ran = Desk::with_capsule().puppet("easy", steps, &flags).exits(1);
    let summary = &ran.json()["summary"];
    assert_eq!([&summary["passed"], &summary["missing"]], [1, 2]);
    assert!(ran.stderr.contains("error: ") && ran.stderr.contains("--resume run-1"));
}

#[test]
fn a_run_from_a_later_release_is_refused() {
    let desk = Desk::new();
    desk.write("later/run.json", r#"{"version": 2}"#);
    Ran::of(&mut resume(&desk, &desk.path("later"), &[])).refused("upgrade Proctor");
}
