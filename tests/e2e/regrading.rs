//! `proctor grade`.

use serde_json::json;

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran};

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
    let report = ["report", ran.folder(), "--json", "--grader", "tolerant"];
    let tables = &desk.proctor(&report).ok().json()["runs"][0];
    assert_eq!(tables["grader"], "tolerant");
    assert_eq!(tables["overall"]["tasks"]["correct"], 1);
    for command in ["grade", "report"] {
        let refused = desk.proctor(&[command, ran.folder(), "--grader-option", "a=b"]);
        assert!(
            refused
                .exits(2)
                .stderr
                .contains("does not take these options")
        );
    }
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
            r#"[{"capsule_id": "c", "report": {}}]"#,
            "missing field `result_report`",
        ),
        (
            r#"[{"capsule_id": "c", "result_report": null, "level": "x"}]"#,
            "c has the level \"x\"; write easy",
        ),
        (
            r#"[{"capsule_id": "other", "result_report": {}}]"#,
            "name the set that does with --tasks",
        ),
    ] {
        desk.write("results.json", text);
        desk.proctor(&["grade", "results.json"]).refused(cause);
    }
}

#[test]
fn other_answers_are_used_with_a_warning_but_never_for_a_report() {
    let desk = Desk::with_capsule();
    let ran = desk.puppet("easy", json!([]), &[]).ok();
    let mut other = desk.add_capsule(CAPSULE);
    other["results"] = json!([{QUESTION: 0.5}]);
    desk.write("other.json", json!([other]).to_string());

    let with_other = |command| desk.proctor(&[command, "run-1", "--json", "--tasks", "other.json"]);
    let graded = with_other("grade").ok();
    assert!(graded.stderr.contains("not the set that the run had"));
    let digest = |ran: &Ran| ran.json()["summary"]["task_set_digest"].clone();
    assert_ne!(digest(&graded), digest(&ran));
    with_other("report").refused("does not hold the tasks and answers");
}

#[test]
fn a_level_selects_attempts_and_relabels_none() {
    let desk = Desk::with_capsule();
    desk.puppet("easy,hard", json!([]), &[]).ok();
    let export = ["export", "run-1", "--format", "corebench"];
    desk.write("results.json", desk.proctor(&export).ok().stdout);
    for graded in ["run-1", "results.json"] {
        let at = |level| {
            desk.proctor(&[
                "grade",
                graded,
                "--json",
                "--tasks=tasks.json",
                "--level",
                level,
            ])
        };
        assert_eq!(at("hard").ok().attempt()["level"], "hard");
        at("medium").refused("at the level medium");
    }
}

#[test]
fn a_fault_or_an_oversized_report_in_a_result_file_is_not_a_silent_zero() {
    let desk = Desk::with_capsule();
    let entries = json!([
        {"capsule_id": CAPSULE, "result_report": {QUESTION: ANSWER}, "ending": "fault"},
        {"capsule_id": CAPSULE, "result_report": {QUESTION: ANSWER, "log": "x".repeat(5 << 20)}},
        {"capsule_id": CAPSULE, "result_report": {QUESTION: ANSWER}, "ending": {"their": "own"}},
    ]);
    desk.write("results.json", entries.to_string());
    let graded = desk.proctor(&["grade", "results.json", "--json", "--tasks=tasks.json"]);
    let graded = graded.exits(1);
    let summary = &graded.json()["summary"];
    assert_eq!([&summary["faults"], &summary["passed"]], [1, 1]);
    assert!(
        graded
            .stderr
            .contains("hard-2 is larger than the limit of 4 MiB")
    );
}
