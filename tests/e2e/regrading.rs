//! `proctor grade`.

use serde_json::json;

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION};

#[test]
fn a_run_is_regraded_without_its_capsules_and_without_a_change() {
    let desk = Desk::with_capsule();
    let steps = json!([{"write": "report.json", "text": json!({QUESTION: 0.918}).to_string()}]);
    let ran = desk.puppet("easy", steps, &[]).ok();
    std::fs::remove_dir_all(desk.path("capsules")).unwrap();
    desk.proctor(&["sign", ran.folder(), "--key", "key", "--new-key"])
        .ok();

    let grade = |more: &[&str]| desk.proctor(&[&["grade", ran.folder(), "--json"], more].concat());
    assert_eq!(grade(&[]).ok().json(), ran.json());
    let tolerant = grade(&["--grader", "tolerant"]).ok().json();
    assert_eq!(
        (
            &ran.json()["summary"]["passed"],
            &tolerant["summary"]["passed"]
        ),
        (&json!(0), &json!(1))
    );
    assert_eq!(tolerant["summary"]["grader"], "tolerant");
    desk.proctor(&["verify", ran.folder(), "--public-key", "key.pub"])
        .ok();
}

#[test]
fn a_result_file_needs_only_ids_and_reports_however_it_was_saved() {
    let desk = Desk::with_capsule();
    let entry = |answer: &str| {
        format!(r#"{{"capsule_id": "{CAPSULE}", "result_report": {{"{QUESTION}": {answer}}}}}"#)
    };
    let entries = format!("[{},\r\n{}]", entry(&ANSWER.to_string()), entry("NaN"));
    let whole = format!("\u{feff}{{\"capsule_results\": {entries}, \"summary\": {{}}}}");
    let utf16: Vec<u8> = whole.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [entries.as_bytes(), whole.as_bytes(), &utf16] {
        let name = "20240101_codeocean_medium.json";
        desk.write(name, bytes);
        let attempts = desk
            .proctor(&["grade", name, "--tasks", "tasks.json", "--json"])
            .ok()
            .attempts();
        let found: Vec<_> = attempts
            .iter()
            .map(|a| json!([a["level"], a["repeat"], a["passed"]]))
            .collect();
        assert_eq!(
            found,
            [json!(["medium", 1, true]), json!(["medium", 2, false])]
        );
    }
}

#[test]
fn a_bad_result_file_is_refused_with_the_file_the_place_and_the_cause() {
    let desk = Desk::new();
    for (text, cause) in [
        (
            "[\n{\"capsule\": 1}]",
            "bad result file results.json: [0]: missing field `capsule_id` at line 2",
        ),
        ("[]", "holds no result"),
        (
            r#"[{"capsule_id": "c", "level": "x"}]"#,
            "c has the level \"x\"; write easy",
        ),
        (
            r#"[{"capsule_id": "other"}]"#,
            "name the set that does with --tasks",
        ),
    ] {
        desk.write("results.json", text);
        desk.proctor(&["grade", "results.json"]).refused(cause);
    }
}
