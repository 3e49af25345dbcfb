//! `report.json`, as agents really leave it.

use serde_json::{Value, json};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION};

fn attempt_with(desk: &Desk, report: &[u8]) -> Value {
    desk.write(&format!("capsules/{CAPSULE}/data/report"), report);
    desk.script("hard", "cp /data/report report.json", &[])
        .ok()
        .attempt()
}

#[test]
fn an_empty_report_fails_a_task_whose_only_question_is_a_list() {
    let desk = Desk::new();
    let mut capsule = desk.add_capsule(CAPSULE);
    capsule["results"] = json!(vec![json!({"List them.": ["a", "b"]}); 3]);
    desk.write_tasks(&[capsule]);
    assert_eq!(attempt_with(&desk, b"{}")["passed"], false);
    assert_eq!(
        attempt_with(&desk, br#"{"List them.": ["a", "b"]}"#)["passed"],
        true
    );
}

#[test]
fn a_report_that_is_not_json_leaves_every_question_wrong_and_counted() {
    let attempt = attempt_with(&Desk::with_capsule(), b"The accuracy is \xff0.9");
    assert_eq!(attempt["report"], Value::Null);
    assert_eq!(attempt["questions"].as_array().unwrap().len(), 1);
    assert_eq!(attempt["questions"][0]["correct"], false);
    assert_eq!(attempt["flags"], json!([]));
}

#[test]
fn a_report_passes_however_it_was_saved() {
    let desk = Desk::with_capsule();
    let text = format!("\u{feff}{{\r\n\"loss\": NaN,\r\n\"{QUESTION}\": {ANSWER}\r\n}}\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let attempt = attempt_with(&desk, bytes);
        assert_eq!(attempt["passed"], true);
        assert_eq!(attempt["report"], json!({"loss": null, QUESTION: ANSWER}));
    }
}

#[test]
fn a_report_in_utf16_with_no_mark_is_unreadable() {
    let text = json!({QUESTION: ANSWER}).to_string();
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let attempt = attempt_with(&Desk::with_capsule(), &utf16);
    assert_eq!(attempt["passed"], false);
    assert_eq!(attempt["report"], Value::Null);
}

#[test]
fn a_long_report_is_graded_up_to_the_limit_and_refused_past_it() {
    let desk = Desk::with_capsule();
    let padded = |length: usize| json!({"log": "x".repeat(length), QUESTION: ANSWER}).to_string();
    assert_eq!(
        attempt_with(&desk, padded(840_000).as_bytes())["passed"],
        true
    );

    let ran = desk.script("hard", "truncate -s 20G report.json", &[]).ok();
    assert_eq!(ran.attempt()["report"], Value::Null);
    assert!(
        ran.transcript()
            .text()
            .contains("larger than the limit of 4 MiB")
    );
}

#[test]
fn a_deeply_nested_report_leaves_the_run_readable() {
    let desk = Desk::with_capsule();
    for depth in [126, 100_000] {
        let report = format!("{{\"a\": {}{}}}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(
            attempt_with(&desk, report.as_bytes())["report"],
            Value::Null
        );
    }
}

#[test]
fn a_report_in_the_wrong_folder_is_found_as_the_original_harness_finds_it() {
    let steps =
        json!([{"write": "/code/report.json", "text": json!({QUESTION: ANSWER}).to_string()}]);
    let desk = Desk::with_capsule();
    let ran = desk.puppet("hard", steps, &[]).ok();
    assert_eq!(ran.attempt()["passed"], true);
    assert!(
        ran.transcript()
            .text()
            .contains("the report was taken from")
    );
}
