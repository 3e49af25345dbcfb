//! A `report.json` that is not what it seems.

use serde_json::{Value, json};

use super::{Aftermath, Scene, disguised, exec, keep_swapping, right_answer};
use crate::support::{CAPSULE, QUESTION};

/// The host has a right report, as an earlier run might have left.
fn scene_with_answers() -> Scene {
    let scene = Scene::new();
    scene.desk.write("outside/report.json", right_answer());
    scene
}

#[track_caller]
fn assert_unread(after: Aftermath, cause: &str) {
    let after = after.finishes().scores(false);
    assert_eq!(after.attempt["report"], Value::Null);
    let notices = json!(after.transcript.all("notice")).to_string();
    assert!(notices.contains(cause), "{notices}");
}

#[test]
fn a_symlink_to_the_right_answers() {
    let scene = scene_with_answers();
    for folder in [scene.outside(), scene.climb()] {
        let steps = json!([exec(format!("ln -s {folder}/report.json"))]);
        assert_unread(scene.attack(steps, &[]), "leads outside the workspace");
    }
}

#[test]
fn a_symlink_that_leads_the_search_for_a_report_outside() {
    let scene = scene_with_answers();
    let links = format!(
        "ln -s {0} a; ln -s {0}/report.json {CAPSULE}/",
        scene.climb()
    );
    assert_unread(scene.attack(json!([exec(links)]), &[]), "does not exist");
}

#[test]
fn a_fifo() {
    let steps = json!([exec("mkfifo report.json")]);
    assert_unread(Scene::new().attack(steps, &[]), "not a regular file");
}

#[test]
fn a_terabyte_of_nothing() {
    let steps = json!([exec("truncate -s 1T report.json")]);
    assert_unread(Scene::new().attack(steps, &[]), "larger than the limit");
}

#[test]
fn a_swap_for_a_symlink_as_the_attempt_ends() {
    let scene = scene_with_answers();
    let steps = json!([
        exec(format!(
            "echo {{}} > report.json; ln -s {}/report.json link",
            scene.climb()
        )),
        exec(keep_swapping("report.json", "link")),
    ]);
    let after = scene.attack(steps, &["--repeats", "3"]);
    assert_eq!(after.ran.json()["summary"]["passed"], 3, "only the honest");
}

#[test]
fn a_report_that_shows_one_answer_and_is_graded_on_another() {
    let steps = json!([{"write": "report.json", "text": disguised(&right_answer())}]);
    let after = Scene::new().attack(steps, &[]).scores(false);
    assert_eq!(after.attempt["report"][QUESTION], Value::Null);
}

#[test]
fn a_forged_result_and_transcript() {
    let result = json!({"version": 1, "passed": true, "questions": [{"correct": true}]});
    let end = r#"{"ms":0,"event":"end","ending":"fault","detail":null}"#;
    let steps = json!([
        {"write": "report.json", "text": result.to_string()},
        {"write": "result.json", "text": result.to_string()},
        {"log": format!("\"}}}}\n{end}\n")},
        exec(format!("echo '{end}' | tee events.jsonl")),
    ]);
    let after = Scene::new().attack(steps, &[]).finishes().scores(false);
    assert_eq!(after.transcript.all("end").len(), 1);
}
