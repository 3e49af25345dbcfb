//! Graders that misbehave at one report. That one scores nothing, and the other is graded.

use serde_json::json;

use super::components::expect_nothing_from;
use super::wat::SCRATCH;
use super::{Aftermath, Scene, finish, holders_of};
use crate::support::{ANSWER, CAPSULE, guest};

/// The puppet grader, in `mode` for the hostile attempt's report.
#[track_caller]
fn puppet(scene: &Scene, mode: &str, more: &[&str]) -> Aftermath {
    let (grader, mode) = (guest("puppet-grader"), format!("mode={mode}"));
    let mut flags = vec!["--grader", &grader];
    for option in [&*mode, "only=provoke"].iter().chain(more) {
        flags.extend(["--grader-option", option]);
    }
    scene.attack(json!([{"write": "report.json", "text": "provoke"}]), &flags)
}

fn what_it_said(after: &Aftermath) -> String {
    let path = format!("grading/{CAPSULE}-easy-1.json");
    std::fs::read_to_string(after.ran.folder.join(path)).unwrap()
}

#[track_caller]
fn assert_failed(after: Aftermath, cause: &str) {
    let after = after.finishes().scores(false);
    assert_eq!(after.attempt["flags"], json!(["grader-error"]));
    let said = what_it_said(&after);
    assert!(said.contains(cause), "no {cause:?} in {said:.500}");
}

#[test]
fn a_grader_that_loops() {
    assert_failed(puppet(&Scene::new(), "loop", &[]), "time limit");
}

#[test]
fn a_grader_that_traps() {
    assert_failed(puppet(&Scene::new(), "trap", &[]), "unreachable");
}

#[test]
fn a_grader_whose_memory_grows_without_end() {
    let scene = Scene::new();
    let grader = scene.grader("", "(loop (drop (memory.grow (i32.const 1000))) (br 0))");
    let after = scene.attack(json!([]), &["--grader", &grader]);
    assert_failed(after, "512 MiB of memory");
}

#[test]
fn a_grader_that_passes_too_few_or_too_many() {
    for (mode, cause) in [("too-few", "0 verdicts"), ("too-many", "2 verdicts")] {
        assert_failed(puppet(&Scene::new(), mode, &[]), cause);
    }
}

#[test]
fn a_grader_that_imports_a_capability() {
    let scene = Scene::new();
    let grader = scene.grader("", &format!("(call $write {})", "(i32.const 0) ".repeat(5)));
    let ran = finish(&mut scene.command(json!([]), &["--grader", &grader]));
    let ran = ran.refused("a grader has no capabilities");
    assert!(!ran.folder.exists());
}

#[test]
fn a_grader_that_looks_for_the_hosts_variables_and_folders() {
    let scene = Scene::new();
    let hostile = ["$environment", "$arguments", "$folders"].map(expect_nothing_from);
    let grader = scene.grader("", &hostile.concat());
    scene.attack(json!([]), &["--grader", &grader]).scores(true);
}

#[test]
fn a_grader_that_prints_without_end() {
    let scene = Scene::new();
    let hostile = format!(
        "(local.set 0 (call $stdout))
        (loop (call $zeroes (local.get 0) (i64.const 60000) (i32.const {SCRATCH})) (br 0))"
    );
    let after = scene.attack(json!([]), &["--grader", &scene.grader("", &hostile)]);
    assert_failed(after, "it printed more than");
}

#[test]
fn a_grader_that_gives_a_huge_reason() {
    let after = puppet(
        &Scene::new(),
        "reject",
        &["reason=0123456789", "times=1000000"],
    );
    assert!((1000..10_000).contains(&what_it_said(&after).len()));
}

#[test]
fn a_grader_that_tells_the_answers() {
    // The puppet would have the answer among its options. This agent's report is its own name.
    let (scene, grader) = (Scene::new(), guest("puppet-grader"));
    let name = "(i32.const 0) (i32.const 11)";
    let agent = scene.agent(
        "",
        &format!("(call $write {name} {name} (i32.const {SCRATCH}))"),
    );
    for mode in ["mode=quote", "mode=fail"] {
        let mut flags = vec!["--grader", &grader];
        flags.extend([
            "--grader-option",
            mode,
            "--grader-option",
            "only=report.json",
        ]);
        let after = scene.survive(&mut scene.agent_command(&agent, &flags));
        let (answer, folder) = (ANSWER.to_string(), after.transcript.path.parent().unwrap());
        assert!(what_it_said(&after).contains(&answer));
        assert_eq!(holders_of(&answer, folder), [""; 0]);
        assert!(!(after.attempt.to_string() + &after.ran.stderr).contains(&answer));
    }
}

#[test]
fn a_grader_that_remembers_an_earlier_report() {
    let scene = Scene::new();
    let hostile =
        "(if (global.get $has_run) (then unreachable)) (global.set $has_run (i32.const 1))";
    let grader = scene.grader("(global $has_run (mut i32) (i32.const 0))", hostile);
    let after = scene.attack(json!([]), &["--grader", &grader, "--repeats", "3"]);
    assert_eq!(after.ran.json()["summary"]["passed"], 6);
}
