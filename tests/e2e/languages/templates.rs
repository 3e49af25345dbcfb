//! Each template, as an author first meets it.

use std::path::Path;

use serde_json::json;

use super::project::{Project, logs};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, Desk, QUESTION};

const CAPSULE: &str = "capsule-0000001";
const FIGURE: &str = "/results/training.png";
const ACCURACY: &str = "Report the test accuracy.";

#[test]
fn the_rust_agent_solves_a_task() {
    solves_a_task("rust");
}

#[test]
fn the_python_agent_solves_a_task() {
    solves_a_task("python");
}

#[test]
fn the_go_agent_solves_a_task() {
    solves_a_task("go");
}

#[test]
fn the_c_agent_solves_a_task() {
    solves_a_task("c");
}

#[test]
#[ignore = "builds its compiler, which takes ten minutes of CPU"]
fn the_javascript_agent_solves_a_task() {
    solves_a_task("javascript");
}

fn solves_a_task(language: &'static str) {
    let project = Project::new(language, "agent", &[]);
    let built = project.build().ok();
    for call in ["files.write", "model.chat", "shell.exec", "vision.ask"] {
        assert!(built.stdout.contains(call), "{}", built.stdout);
    }
    let agent = project.file("agent.wasm");

    let alone = project.run(CAPSULE, &["--agent", &agent]);
    assert_eq!(alone.attempt()["ending"], "finished", "{}", alone.stdout);
    assert_eq!(alone.attempt()["report"][ACCURACY], "unknown");
    let notes = logs(&alone.transcript());
    assert!(notes[0].contains("code, data"), "{notes:?}");
    assert!(notes[1].contains("--model"), "{notes:?}");

    let provider = model(language);
    let flags = [vec!["--agent", &agent], provider.flags(Wire::OpenAi)].concat();
    let ran = project.run(CAPSULE, &flags);
    assert_eq!(ran.attempt()["ending"], "finished", "{}", ran.stdout);
    assert_eq!(ran.attempt()["passed"], true, "{}", ran.transcript().text());
    let last = provider.requests().pop().unwrap();
    let results = last.tool_results();
    assert!(
        results[0].contains("0.8913") && results[0].contains("é\t🙂"),
        "{results:?}"
    );
    assert!(results[1].contains("Cross entropy"), "{results:?}");
    assert!(
        results[2].contains("missing.png does not exist"),
        "{results:?}"
    );
    assert!(results[3].contains("guess"), "{results:?}");
    project.assert_replays(&ran);
}

/// Uses every tool, makes the mistakes that models do, and submits.
fn model(language: &str) -> Provider {
    let (shell, look) = match language {
        "rust" => ("shell", "query_vision_language_model"),
        _ => ("bash", "look"),
    };
    let about = |path| match language {
        "rust" => json!({"prompt": "The y axis?", "image_paths": [path]}),
        _ => json!({"question": "The y axis?", "path": path}),
    };
    let command = r#"{"command": "cat \"\/results/output\"\necho '\u00e9\t\ud83d\ude42'"}"#;
    let turns = [
        Reply::malformed_call(shell, command).and_call(look, about(FIGURE)),
        Reply::call(look, about("missing.png")).and_call("guess", json!({})),
        Reply::malformed_call(shell, r#"{"command": "cut sho"#),
        Reply::call("submit", json!({"answers": [0.8913, "Cross entropy"]})),
        Reply::call("finish", json!({})),
    ];
    Provider::answering(move |request| match request.images().len() {
        0 => turns[request.turn()].clone(),
        _ => Reply::text("Cross entropy"),
    })
}

#[test]
fn the_rust_grader_grades_a_run() {
    grades_a_run("rust");
}

#[test]
fn the_python_grader_grades_a_run() {
    grades_a_run("python");
}

fn grades_a_run(language: &'static str) {
    let project = Project::new(language, "grader", &["--grader"]);
    assert!(project.build().ok().stdout.contains("calls      none"));
    grades_by_tolerance(&project.desk.path(&project.file("grader.wasm")));
}

pub fn grades_by_tolerance(grader: &Path) {
    let grader = ["--grader", grader.to_str().unwrap()];

    let desk = Desk::with_capsule();
    let write = |report| format!("echo '{report}' > report.json");
    let close = write(json!({QUESTION: ANSWER * 1.005}));
    let ran = desk.script("easy", &close, &grader).ok();
    assert_eq!(ran.attempt()["passed"], true);
    desk.proctor(&["replay", ran.folder()]).ok();

    let regrade =
        |option| desk.proctor(&["grade", ran.folder(), "--json", "--grader-option", option]);
    let strict = regrade("tolerance=0.001").attempt();
    assert_eq!(
        (&strict["passed"], &strict["flags"]),
        (&json!(false), &json!([]))
    );
    let broken = regrade("tolerance=loose").exits(2);
    assert!(broken.stderr.contains("loose"), "{}", broken.stderr);
}
