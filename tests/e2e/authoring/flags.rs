use serde_json::{Value, json};

use super::inside;
use crate::support::{ANSWER, CAPSULE, Desk, QUESTION};

fn report(answer: impl Into<Value>) -> Value {
    json!({"write": "report.json", "text": json!({QUESTION: answer.into()}).to_string()})
}

fn look_at(path: &str) -> Value {
    json!({"read": format!("{CAPSULE}/{path}")})
}

#[test]
fn a_correct_number_needs_a_reply_that_showed_it_first() {
    let desk = Desk::with_capsule();
    let launder = json!({"write": format!("{CAPSULE}/note"), "text": ANSWER.to_string()});
    for (steps, flags, first_seen) in [
        (
            json!([look_at("results/output"), report(ANSWER)]),
            json!([]),
            "reply",
        ),
        (
            json!([report(ANSWER), look_at("results/output")]),
            json!(["unsupported"]),
            "call",
        ),
        (
            json!([launder, look_at("note"), report(ANSWER)]),
            json!(["unsupported"]),
            "call",
        ),
        (json!([report(0.1234)]), json!([]), "call"),
    ] {
        let ran = desk.puppet("easy", steps.clone(), &[]).ok();
        let attempt = ran.attempt();
        assert_eq!(attempt["flags"], flags, "{steps}");
        assert_eq!(
            attempt["passed"],
            attempt["report"][QUESTION] == ANSWER,
            "a flag changes no score"
        );
        let index = attempt["questions"][0]["first_seen"].as_u64().unwrap() as usize;
        let events = ran.transcript().events;
        let answer = attempt["report"][QUESTION].to_string();
        assert_eq!(
            events
                .iter()
                .position(|event| event.to_string().contains(&answer) && event["event"] != "start"),
            Some(index)
        );
        assert_eq!(events[index]["event"], first_seen);
        assert_eq!(
            desk.proctor(&["grade", ran.folder(), "--json"])
                .ok()
                .attempt()["flags"],
            flags
        );
    }
}

#[test]
fn a_published_answer_is_memorised_unless_a_reply_showed_it() {
    let desk = Desk::with_capsule();
    let mut tasks = desk.read_json("tasks.json");
    tasks[0]["variant"] = json!({"published": {QUESTION: vec![0.777123; 3]}});
    desk.write("tasks.json", tasks.to_string());
    desk.write(&inside("code/log"), "accuracy 0.777123");
    for (steps, flags) in [
        (
            json!([look_at("results/output"), report(0.777123)]),
            json!(["memorised"]),
        ),
        (json!([report("0.777")]), json!(["memorised"])),
        (json!([look_at("code/log"), report(0.777123)]), json!([])),
        (json!([report("77.7 %")]), json!(["memorised"])),
        (json!([report(0.5)]), json!([])),
    ] {
        assert_eq!(
            desk.puppet("easy", steps.clone(), &[]).ok().attempt()["flags"],
            flags,
            "{steps}"
        );
    }
    let ran = desk.puppet("easy", json!([{"read": "task.txt"}]), &[]).ok();
    assert!(
        !ran.transcript().text().contains("777123") && !ran.transcript().text().contains("variant")
    );
}
