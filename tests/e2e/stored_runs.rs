//! A run folder of format 1, which every later release must open whole. Never remake it.

use std::process::Command;

use serde_json::json;

use crate::support::{Desk, Ran, repository};

#[test]
fn a_run_of_format_1_is_verified_replayed_regraded_reported_and_resumed() {
    let desk = Desk::new();
    let fixture = repository("tests/fixtures/run-1/.");
    Ran::of(Command::new("cp").arg("-r").arg(fixture).arg(desk.path(""))).ok();
    let proctor = |arguments: &[&str]| {
        let no_engine = format!("unix://{}", desk.path("no-engine.sock").display());
        Ran::of(desk.command(arguments).env("DOCKER_HOST", no_engine)).ok()
    };

    proctor(&["verify", "run", "--public-key", "key.pub"]);
    assert_eq!(proctor(&["replay", "run", "--json"]).attempt()["calls"], 11);
    for command in [&["grade"][..], &["report"], &["run", "--resume"]] {
        let scores = proctor(&[command, &["run", "--json"]].concat()).json();
        let counts = ["passed", "questions", "abandoned_tries"].map(|key| &scores["summary"][key]);
        assert_eq!(counts, [1, 1, 1], "{command:?}");
        assert_eq!(
            scores["attempts"][0]["report"],
            json!({"Report the mean.": 2.5})
        );
        assert_eq!(scores["attempts"][0]["usage"]["input"], 200);
    }
    assert!(
        proctor(&["export", "run", "--format", "csv"])
            .stdout
            .contains("capsule-1")
    );
}
