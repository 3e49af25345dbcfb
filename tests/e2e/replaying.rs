//! `proctor replay`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran};

fn replay(desk: &Desk, ran: &Ran) -> Ran {
    let mut command = desk.command(&["replay", ran.folder(), "--json"]);
    Ran::of(command.env(
        "DOCKER_HOST",
        format!("unix://{}", desk.path("no-engine.sock").display()),
    ))
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "no {from} in {text}");
    fs::write(path, text.replace(from, to)).unwrap();
}

fn difference(desk: &Desk, ran: &Ran) -> String {
    replay(desk, ran).exits(1).attempt()["difference"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn the_default_agent_replays_at_every_level_with_no_engine() {
    let desk = Desk::new();
    let ran = desk.run(&["--limit", "2"]).ok();
    let replayed = replay(&desk, &ran).ok();
    assert_eq!(replayed.json()["summary"]["same"], 6);
    assert!(
        replayed
            .attempts()
            .iter()
            .all(|attempt| attempt["calls"].as_u64().unwrap() > 0)
    );
}

#[test]
fn every_ending_replays() {
    let desk = Desk::with_capsule();
    let flood = json!({"repeat": 1000, "steps": [{"read": "task.txt"}]});
    for (last, flags, ending) in [
        (json!("trap"), &[][..], "agent-error"),
        (json!("recurse"), &[], "agent-error"),
        (json!("grow"), &[], "resource-limit"),
        (json!("spin"), &["--time-limit", "2s"], "time-limit"),
        (
            json!({"exec": "sleep 1000"}),
            &["--time-limit", "2s"],
            "time-limit",
        ),
        (flood.clone(), &["--call-limit", "20"], "resource-limit"),
        (flood, &["--transcript-limit", "20k"], "resource-limit"),
    ] {
        let binary = json!({"write": "bytes", "bytes": [255, 0]});
        let steps =
            json!([binary, {"read": "bytes"}, {"read": "absent"}, {"remaining": true}, last]);
        let ran = desk.puppet("hard", steps, flags).ok();
        assert_eq!(ran.attempt()["ending"], ending);
        assert_eq!(replay(&desk, &ran).ok().attempt()["same"], true);
    }
}

#[test]
fn a_changed_reply_shows_at_the_first_call_that_differs() {
    let desk = Desk::with_capsule();
    let ran = desk.run(&["--level", "easy"]).ok();
    edit(
        &ran.transcript().path,
        &format!("accuracy: {ANSWER}"),
        "accuracy: 0.555555555",
    );
    let difference = difference(&desk, &ran);
    assert!(
        difference.contains("0.555555555") && difference.contains("where the transcript has"),
        "{difference}"
    );
}

#[test]
fn a_changed_result_is_found() {
    let desk = Desk::with_capsule();
    let wrong: Value =
        json!([{"write": "report.json", "text": json!({QUESTION: 1}).to_string()}, "trap"]);
    for (from, to, cause) in [
        (
            "\"correct\": false",
            "\"correct\": true",
            "recorded as right, and regrades as wrong",
        ),
        (
            "\"passed\": false",
            "\"passed\": true",
            "does not agree with the stored report",
        ),
        (
            "\"agent-error\"",
            "\"finished\"",
            "the result has the ending `finished`",
        ),
    ] {
        let ran = desk.puppet("easy", wrong.clone(), &[]).ok();
        edit(
            &ran.folder
                .join(format!("attempts/{CAPSULE}-easy-1/result.json")),
            from,
            to,
        );
        assert!(difference(&desk, &ran).contains(cause), "{cause}");
    }
}

#[test]
fn the_watchdog_ends_an_agent_that_does_not_return_as_recorded() {
    let desk = Desk::with_capsule();
    let ran = desk.puppet("easy", json!(["trap"]), &[]).ok();
    edit(&ran.transcript().path, "[\\\"trap\\\"]", "[\\\"spin\\\"]");
    assert!(difference(&desk, &ran).contains("still computing"));
}

#[test]
fn a_run_cannot_buy_its_replay_more_time() {
    let desk = Desk::with_capsule();
    let ran = desk.puppet("easy", json!(["trap"]), &[]).ok();
    edit(&ran.transcript().path, "[\\\"trap\\\"]", "[\\\"spin\\\"]");
    let path = format!("{}/attempts/{CAPSULE}-easy-1/result.json", ran.folder());
    let mut result = desk.read_json(&path);
    result["seconds"] = json!(1e6);
    desk.write(&path, result.to_string());
    let replayed = desk
        .proctor(&["replay", ran.folder(), "--time-limit", "1s"])
        .exits(1);
    assert!(replayed.stdout.contains("--time-limit"), "{replayed:?}");
}

#[test]
fn a_difference_is_shown_however_late_in_a_call_it_comes() {
    let desk = Desk::with_capsule();
    // The file is long enough to be stored by its digest.
    let text = "x".repeat(5000) + "before";
    for step in [
        json!({"write": "note", "text": text}),
        json!({"exec": format!(": {text}")}),
    ] {
        let ran = desk.puppet("easy", json!([step]), &[]).ok();
        // Only in the agent's steps, where the quote is escaped.
        edit(&ran.transcript().path, "xbefore\\\"", "xafter\\\"");
        let difference = difference(&desk, &ran);
        assert!(
            difference.contains("xafter")
                && difference.contains("xbefore")
                && difference.len() < 1000,
            "{difference}"
        );
    }
}
