//! Run folders that are damaged, or that someone else made.

use std::fs;
use std::os::unix::fs::symlink;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::{Value, json};

use super::{ATTEMPT, MARKUP, edit_json, get, read_output, run_with_model, view, write_report};
use crate::support::{ANSWER, Desk};

const READERS: [&[&str]; 6] = [
    &["report", "run-1", "run-1"],
    &["report", "run-1", "--markdown", "--plot", "out/plot.svg"],
    &["export", "run-1", "--format", "csv"],
    &["export", "run-1", "--format", "corebench"],
    &["export", "run-1", "--format", "atif"],
    &[
        "view",
        "run-1",
        "run-1",
        "--with-reasons",
        "--out",
        "out/site",
    ],
];

fn desk() -> Desk {
    let desk = Desk::with_capsule();
    desk.puppet("easy", json!([read_output(), write_report(ANSWER)]), &[])
        .ok();
    desk
}

#[track_caller]
fn all_refuse(desk: &Desk, cause: &str) {
    for command in READERS {
        desk.proctor(command).refused(cause);
    }
    for command in ["replay", "grade"] {
        desk.proctor(&[command, "run-1"]).refused(cause);
    }
}

#[test]
fn a_link_or_a_pipe_in_a_run_is_refused() {
    let desk = desk();
    let transcript = desk.path(&format!("run-1/attempts/{ATTEMPT}/events.jsonl"));
    fs::rename(&transcript, desk.path("private.jsonl")).unwrap();
    symlink(desk.path("private.jsonl"), &transcript).unwrap();
    all_refuse(&desk, "events.jsonl is a link or a special file");
    fs::remove_file(&transcript).unwrap();
    mknodat(CWD, &transcript, FileType::Fifo, Mode::RUSR, 0).unwrap();
    all_refuse(&desk, "events.jsonl is a link or a special file");
}

#[test]
fn a_task_file_that_would_never_end_is_not_read() {
    let desk = desk();
    fs::remove_file(desk.path("tasks.json")).unwrap();
    mknodat(CWD, desk.path("tasks.json"), FileType::Fifo, Mode::RUSR, 0).unwrap();
    for command in [&["replay"][..], &["grade"], &["run", "--resume"]] {
        let ran = desk.proctor(&[command, &["run-1"]].concat());
        ran.refused("is not here; name that set with --tasks");
    }
}

#[test]
fn a_fault_that_claims_to_have_passed_regrades_as_failed() {
    let desk = desk();
    let result = desk.path(&format!("run-1/attempts/{ATTEMPT}/result.json"));
    edit_json(&result, |result| result["ending"] = json!("fault"));
    let graded = desk.proctor(&["grade", "run-1", "--json"]);
    let scores: Value = serde_json::from_str(&graded.stdout).unwrap();
    assert_eq!(scores["summary"]["passed"], 0);
    assert_eq!(scores["summary"]["questions_correct"], 0);
}

#[test]
fn a_plan_that_cannot_be_is_refused() {
    let desk = desk();
    let run = desk.read_json("run-1/run.json");
    let mut outside = run["tasks"][0].clone();
    outside["capsule"]["id"] = json!("../../outside");
    for (tasks, repeats, cause) in [
        (vec![outside], 1, "capsule_id"),
        (vec![run["tasks"][0].clone(); 2], 1, "a task twice"),
        (
            vec![run["tasks"][0].clone(); 101],
            10_000,
            "more than 1000000 attempts",
        ),
    ] {
        edit_json(&desk.path("run-1/run.json"), |run| {
            run["tasks"] = json!(tasks);
            run["config"]["repeats"] = json!(repeats);
        });
        all_refuse(&desk, cause);
    }
}

/// Gives every free text markup and controls, and every figure an extreme.
fn distort(value: &mut Value, key: &str, number: f64) {
    const TEXTS: [&str; 16] = [
        "name",
        "title",
        "field",
        "language",
        "source",
        "detail",
        "text",
        "content",
        "path",
        "reason",
        "prompt",
        "question",
        "arguments",
        "proctor",
        "image",
        "printed",
    ];
    const COUNTS: [&str; 8] = [
        "ms",
        "input",
        "output",
        "cached",
        "model_calls",
        "size",
        "first_seen",
        "offset",
    ];
    match value {
        // A model's name is checked when it is read.
        Value::Object(_) if key == "model" => {}
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(key, inner)| distort(inner, key, number)),
        Value::Array(items) => items.iter_mut().for_each(|item| distort(item, key, number)),
        Value::String(text) if TEXTS.contains(&key) => {
            *text = format!("\u{1b}]0;x\u{7}\u{202e}|{MARKUP}")
        }
        Value::Number(_) if COUNTS.contains(&key) => *value = json!(u64::MAX),
        Value::Number(_) if ["seconds", "cost_usd"].contains(&key) && value.is_f64() => {
            *value = json!(number)
        }
        _ => {}
    }
}

#[test]
fn no_text_becomes_markup_and_no_figure_panics() {
    let desk = Desk::with_capsule();
    run_with_model(&desk);
    let attempt = format!("run-1/attempts/{ATTEMPT}");
    for number in [1e308, -1e308] {
        for file in [
            "run-1/run.json",
            &format!("{attempt}/result.json"),
            &format!("run-1/grading/{ATTEMPT}.json"),
        ] {
            edit_json(&desk.path(file), |json| distort(json, "", number));
        }
        let transcript = format!("{attempt}/events.jsonl");
        let events = fs::read_to_string(desk.path(&transcript)).unwrap();
        let lines = events.lines().map(|line| {
            let mut event = serde_json::from_str(line).unwrap();
            distort(&mut event, "", number);
            format!("{event}\n")
        });
        desk.write(&transcript, String::from_iter(lines));

        let _ = fs::remove_dir_all(desk.path("out"));
        for command in READERS {
            let printed = desk.proctor(command).ok().stdout;
            assert!(
                !printed.contains(['\u{1b}', '\u{7}', '\u{202e}']),
                "{command:?}"
            );
            assert!(
                !command.contains(&"--markdown") || !printed.contains("><"),
                "{printed}"
            );
        }
        let files = walkdir::WalkDir::new(desk.path("out")).into_iter();
        let pages = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok());
        let all = String::from_iter(pages);
        assert!(all.contains("&lt;script&gt;") && !all.contains("transcript is damaged"));
        for wrong in ["<script>", "<img src=x", "\u{1b}", "\u{202e}", "NaN"] {
            assert!(!all.contains(wrong), "{wrong:?}");
        }
    }
}

#[test]
fn a_damaged_transcript_is_shown_as_far_as_it_goes() {
    let desk = desk();
    let name = format!("run-1/attempts/{ATTEMPT}/events.jsonl");
    let events = fs::read_to_string(desk.path(&name)).unwrap();
    desk.write(&name, events.replace("\"kind\":\"write\"", "?"));
    fs::remove_dir_all(desk.path("run-1/grading")).unwrap();

    let (_viewer, url) = view(&desk, &[desk.path("run-1").to_str().unwrap()]);
    let (status, page) = get(&format!("{url}/run-1/{ATTEMPT}.html"));
    assert_eq!(status, 200);
    assert!(
        page.contains("results/output") && page.contains("cannot read line 4 of attempts/"),
        "{page}"
    );
    assert!(!page.contains(desk.path("").to_str().unwrap()));
    desk.proctor(READERS[4]).refused("cannot read line 4");
}
