//! `proctor grade` and `proctor report` on the files of a run of HAL.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ANSWER, Desk, QUESTION, Ran};

const SUBMISSIONS: &str = "corebench_medium_mine_RAW_SUBMISSIONS.jsonl";

/// The desk's set has `capsule-1` to `capsule-7`.
fn desk() -> Desk {
    let desk = Desk::new();
    let entries = (1..=7).map(|number| desk.add_capsule(&format!("capsule-{number}")));
    desk.write_tasks(&Vec::from_iter(entries));
    desk
}

fn grade(desk: &Desk, file: &str, more: &[&str]) -> Ran {
    desk.proctor(&[&["grade", file, "--tasks=.", "--json"], more].concat())
}

fn column(ran: &Ran, key: &str) -> Value {
    (ran.attempts().iter().map(|attempt| attempt[key].clone())).collect()
}

#[test]
fn every_form_of_submission_is_graded_however_the_file_was_saved() {
    let (desk, right) = (desk(), json!({QUESTION: ANSWER}));
    let lines = [
        json!({"capsule-1": "ERROR: it is tried again below"}).to_string(),
        json!({"capsule-2": right.to_string()}).to_string(),
        json!({"capsule-3": {"answer": right, "metrics": {"step_count": 3}}}).to_string(),
        json!({"capsule-4": "TIMEOUT after 2700 seconds"}).to_string(),
        json!({"capsule-5": "ERROR: \u{1b}[2J no module"}).to_string(),
        format!(r#"{{"capsule-6": {{"{QUESTION}": NaN}}}}"#),
        json!({"capsule-7": null}).to_string(),
        json!({"capsule-99": right}).to_string(),
        String::new(),
        json!({"capsule-1": right}).to_string(),
        r#"{"capsule-2": {"Report the"#.to_owned(),
    ];
    let marked = format!("\u{feff}{}", lines.join("\r\n"));
    let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [
        lines.join("\n").into_bytes(),
        lines.join("\r").into_bytes(),
        marked.into_bytes(),
        utf16,
    ] {
        desk.write(SUBMISSIONS, bytes);
        let graded = grade(&desk, SUBMISSIONS, &[]).ok();
        assert_eq!(
            column(&graded, "passed"),
            json!([true, true, true, false, false, false, false])
        );
        let attempts = graded.attempts();
        assert_eq!(
            [&attempts[3]["ending"], &attempts[4]["ending"]],
            ["time-limit", "agent-error"]
        );
        assert_eq!(attempts[0]["level"], "medium");
        for warning in ["has no capsule \"capsule-99\"", "the first is line 11"] {
            assert!(graded.stderr.contains(warning), "{graded:?}");
        }
    }
}

#[test]
fn a_result_file_gives_way_to_its_submissions_or_else_keeps_its_verdicts() {
    let desk = desk();
    let counts = |correct: u32| {
        json!({"correct_written_answers": correct, "correct_vision_answers": 0,
            "total_written_questions": 1, "total_vision_questions": 0})
    };
    let verdicts = json!({"capsule-1": counts(1), "capsule-2": counts(0)});
    let upload = json!({"config": {"benchmark_name": "corebench_easy"}, "results": {"accuracy": 0.5},
        "raw_eval_results": verdicts, "raw_logging_results": []});
    for (file, json, level) in [
        ("r.json", &verdicts, "hard"),
        ("r_UPLOAD.json", &upload, "easy"),
    ] {
        desk.write(file, serde_json::to_vec_pretty(json).unwrap());
        let kept = grade(&desk, file, &[]).ok();
        assert_eq!(column(&kept, "passed"), json!([true, false]));
        assert_eq!(kept.json()["summary"]["grader"], "HAL");
        assert!(kept.stderr.contains("nothing is graded again"), "{kept:?}");
        grade(&desk, file, &["--grader=tolerant"]).refused("verdicts but no answers");

        let answers = json!({"capsule-1": {QUESTION: 0}, "capsule-2": {QUESTION: ANSWER}});
        let beside = desk.write("r_RAW_SUBMISSIONS.jsonl", answers.to_string());
        let graded = grade(&desk, file, &[]).ok();
        assert_eq!(column(&graded, "passed"), json!([false, true]));
        assert_eq!(column(&graded, "level"), json!([level, level]));
        fs::remove_file(beside).unwrap();
    }
    let mut other = verdicts;
    other["capsule-1"]["total_vision_questions"] = json!(1);
    desk.write("r.json", other.to_string());
    grade(&desk, "r.json", &[]).refused("HAL asked other questions of capsule-1");
}

#[test]
fn a_report_ranks_a_file_with_a_run_and_compares_two_graders() {
    let desk = desk();
    let steps = json!([super::write_report(0.918)]);
    desk.puppet("easy", steps, &["--limit=2"]).ok();
    let answers = json!({"capsule-1": {QUESTION: ANSWER}, "capsule-2": {QUESTION: 0.9183}});
    desk.write("corebench_easy.jsonl", answers.to_string());
    let report = |more: &[&str]| {
        let both = ["report", "run-1", "corebench_easy.jsonl", "--tasks=."];
        desk.proctor(&[&both, more].concat()).ok()
    };

    let plain = report(&["--json"]).json();
    assert_eq!(plain["rankings"][0]["runs"], json!([1, 0]));
    assert_eq!(
        plain["comparisons"][0]["overall"]["difference"]["value"],
        0.5
    );
    assert_eq!(plain["runs"][1]["network"], "unknown");
    assert_eq!(plain["runs"][1]["overall"]["mean_tokens"], Value::Null);
    assert_eq!(plain["grader_comparisons"], json!([]));

    let graders = ["--grader=tolerant", "--baseline-grader=corebench"];
    let compared = &report(&[&graders[..], &["--json"]].concat()).json()["grader_comparisons"][1];
    assert_eq!(
        [
            &compared["baseline"]["passed"],
            &compared["other"]["passed"]
        ],
        [1, 2]
    );
    assert_eq!(
        compared["disagreements"],
        json!([{"capsule": "capsule-2", "level": "easy", "repeat": 1, "question": QUESTION,
            "answer": 0.9183, "baseline_correct": false, "other_correct": true}])
    );
    let shown = report(&["--grader=tolerant", "--markdown"]).stdout;
    let row = format!("| capsule-1-easy-1 | {QUESTION} | 0.918 | no | yes |");
    assert!(shown.contains(&row), "{shown}");
}
