//! Proctor and the schemas agree on task files and board files.

use std::fs;

use serde_json::{Value, json};

use super::departures;
use crate::corebench_v1_1::decrypted;
use crate::support::{CAPSULE, Desk, Ran, corebench_data, repository};

/// Lists a task file whose one entry has these keys changed. Returns its departures too.
fn list_with(keys: &Value) -> (Ran, String) {
    let desk = Desk::new();
    let mut entry = desk.add_capsule(CAPSULE);
    let keys = keys.as_object().unwrap().clone();
    entry.as_object_mut().unwrap().extend(keys);
    desk.write_tasks(&[entry]);
    (
        desk.proctor(&["tasks", "list", "tasks.json"]),
        departures("task-file", &desk.path("tasks.json"), &[]),
    )
}

/// Checks a board's file. Returns its departures too.
pub fn check(settings: &str) -> (Ran, String) {
    let desk = Desk::with_capsule();
    desk.write("prices.toml", "[models]");
    let file = desk.write("boards.toml", settings);
    let mut command = desk.command(&["serve", "--check", "--config", "boards.toml"]);
    command.envs([("OPENAI_API_KEY", "unused"), ("CLIENT_SECRET", "unused")]);
    (Ran::of(&mut command), departures("board-file", &file, &[]))
}

#[test]
fn the_sample_set_and_an_entry_with_every_key_fit() {
    let sample = repository("tasks/sample/tasks.json");
    assert_eq!(departures("task-file", &sample, &[]), "");
    let (listed, departures) = list_with(&json!({
        "results": [{"a": 1.5, "b": "text", "c": true, "d": [1, ["two"], {"three": 3}]}],
        "aliases": {"b": ["words"], "d": [[1]]},
        "variant": {"published": {"a": [1]}},
        "allow_hosts": ["data.example.org:8443"],
        "benchmark_version": 1.1,
        "gpu": false,
        "capsule_title": null,
        "capsule_doi": "is ignored",
    }));
    listed.ok();
    assert_eq!(departures, "");
}

#[test]
#[cfg_attr(without_corebench, ignore = "needs PROCTOR_COREBENCH_DATA")]
fn the_published_sets_fit() {
    let desk = Desk::new();
    let train = corebench_data().join("core_train.json");
    assert_eq!(departures("task-file", &train, &[]), "");
    for name in ["../core_test", "mainline", "extended"] {
        let file = desk.write("tasks.json", decrypted(&format!("{name}.json.gpg")));
        // A departure may quote an answer, and these answers are kept out of the clear.
        assert!(departures("task-file", &file, &[]).is_empty(), "{name}");
    }
}

#[test]
fn a_bad_task_file_is_refused_by_both() {
    for (key, value, cause) in [
        ("capsule_id", json!("../up"), "names a folder"),
        ("task_prompt", json!(null), "expected a string"),
        ("results", json!([]), "at least one reference run"),
        ("results", json!([{}]), "at least one question"),
        ("results", json!([{"q": {"a": 1}}]), "a finite number"),
        ("results", json!([{"q": [1, [null]]}]), "no null or NaN"),
        ("gpu", json!("yes"), "expected a boolean"),
        ("benchmark_version", json!("2"), "benchmark_version is"),
        ("variant", json!({}), "missing field `published`"),
    ] {
        let (listed, departures) = list_with(&json!({key: value}));
        listed.refused(cause);
        let place = format!("$[0].{key}");
        assert!(departures.starts_with(&place), "{key}: {departures}");
    }
}

#[test]
fn the_manuals_board_file_and_one_with_every_key_fit() {
    let (checked, found) = check(include_str!("every_key.toml"));
    checked.ok();
    assert_eq!(found, "");

    let manual = fs::read_to_string(repository("docs/reference/leaderboard.md")).unwrap();
    let example = manual.split("```toml\n").nth(1).unwrap();
    let desk = Desk::new();
    let file = desk.write("boards.toml", example.split_once("```").unwrap().0);
    assert_eq!(departures("board-file", &file, &[]), "");
}

#[test]
fn a_bad_board_file_is_refused_by_both() {
    let board = |line| format!("[boards.a]\ntasks = 'tasks.json'\n{line}");
    for (settings, cause, departure) in [
        ("title = 'Empty'".into(), "there is no board", "'boards'"),
        ("[boards.a]".into(), "missing field `tasks`", "'tasks'"),
        (board("privat = true"), "unknown field", "'privat'"),
        (board("private = 'yes'"), "a boolean", "a.private"),
        (board("levels = ['esy']"), "not one of", "a.levels[0]"),
        (board("repeats = 0"), "nonzero", "a.repeats"),
        (board("audit = 1"), "true, false or", "a.audit"),
        (board("own_key = 'yes'"), "`allowed`", "a.own_key"),
        (board("limits.time = 0"), "above zero", "limits.time"),
        (board("quotas.daily = 1"), "unknown field", "'daily'"),
    ] {
        let (checked, departures) = check(&settings);
        checked.refused(cause);
        assert!(departures.contains(departure), "{settings}: {departures}");
    }
}
