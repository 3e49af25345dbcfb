//! `proctor export`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{ATTEMPT, edit_json, read_output, run_with_model, write_report};
use crate::support::{ANSWER, Desk, QUESTION, Ran, tool};

fn verdicts(scores: &Ran) -> Vec<Value> {
    let verdict = |attempt: Value| {
        let questions = attempt["questions"].as_array().unwrap().iter();
        let correct = Value::from_iter(questions.map(|question| question["correct"].clone()));
        json!([
            attempt["capsule"],
            attempt["level"],
            attempt["repeat"],
            attempt["passed"],
            correct
        ])
    };
    scores.attempts().into_iter().map(verdict).collect()
}

#[test]
fn the_original_format_regraded_gives_the_same_scores() {
    let desk = Desk::new();
    let ran = desk
        .run(&["--level", "easy,hard", "--deny", "shell", "--repeats", "2"])
        .ok();
    desk.proctor(&[
        "export",
        "run-1",
        "--format",
        "corebench",
        "--out",
        "results.json",
    ])
    .ok();
    let regraded = desk.proctor(&["grade", "results.json", "--json"]).ok();
    assert_eq!(verdicts(&regraded), verdicts(&ran));

    let (exported, summary) = (desk.read_json("results.json"), &ran.json()["summary"]);
    assert!(
        (1..24).contains(&summary["passed"].as_u64().unwrap()),
        "{summary}"
    );
    for (theirs, ours) in [
        ("correct_tasks", "passed"),
        ("total_tasks", "attempts"),
        ("correct_questions", "questions_correct"),
        ("total_questions", "questions"),
    ] {
        assert_eq!(exported["summary"][theirs], summary[ours]);
    }
    let easy = desk.proctor(&[
        "export",
        "run-1",
        "--format",
        "corebench",
        "--level",
        "easy",
    ]);
    assert_eq!(easy.ok().json()["summary"]["total_tasks"], 12);
}

#[test]
fn an_odd_report_is_exported_so_that_it_grades_the_same() {
    let desk = Desk::with_capsule();
    let answer = format!("\"{QUESTION}\": {ANSWER}");
    let deep = format!("{}{}", "[".repeat(40), "]".repeat(40));
    for (report, passes) in [
        (
            format!("\u{feff}{{\r\n{answer},\r\n\"x\": NaN, \"\u{9b}\": 1e999}}\r\n"),
            true,
        ),
        (
            format!("{{\"{QUESTION}\": 0, \"deep\": {deep}, {answer}}}"),
            true,
        ),
        (format!("{{{answer}"), false),
        (format!("[{{{answer}}}]"), false),
    ] {
        let ran = desk
            .puppet(
                "easy",
                json!([{"write": "report.json", "text": report}]),
                &[],
            )
            .ok();
        assert_eq!(ran.attempt()["passed"], passes, "{report}");
        let exported = desk
            .proctor(&["export", ran.folder(), "--format", "corebench"])
            .ok();
        desk.write("results.json", exported.stdout);
        let regraded = desk.proctor(&["grade", "results.json", "--tasks", "tasks.json", "--json"]);
        assert_eq!(verdicts(&regraded.ok()), verdicts(&ran), "{report}");
    }
}

pub fn harbor_validates(path: &Path) -> Ran {
    let mut harbor = Command::new(tool("harbor/bin/python"));
    Ran::of(
        harbor
            .args(["-m", "harbor.utils.trajectory_validator"])
            .arg(path),
    )
}

#[test]
fn harbor_accepts_the_trajectory_of_a_model_agent() {
    let desk = Desk::with_capsule();
    let attempt = run_with_model(&desk).attempt();
    desk.proctor(&["export", "run-1", "--format", "atif", "--out", "atif"])
        .ok();
    let name = format!("atif/{ATTEMPT}.json");
    harbor_validates(&desk.path(&name)).ok();

    let trajectory = desk.read_json(&name);
    let steps = trajectory["steps"].as_array().unwrap();
    let calling = |tool: &str| {
        steps
            .iter()
            .find(|step| step["tool_calls"][0]["function_name"] == tool)
    };
    let read = calling("read_file").unwrap();
    let observed = &read["observation"]["results"][0];
    assert_eq!(
        observed["source_call_id"],
        read["tool_calls"][0]["tool_call_id"]
    );
    assert!(
        observed["content"]
            .as_str()
            .unwrap()
            .contains("test accuracy"),
        "{read}"
    );
    assert_eq!(read["reasoning_content"], "The log first.");
    assert_eq!(
        read["extra"]["host_calls"][0]["call"]["function_name"],
        "read"
    );
    assert!(calling("finish").is_some() && calling("read").is_none());
    let cost: f64 = steps
        .iter()
        .filter_map(|step| step["metrics"]["cost_usd"].as_f64())
        .sum();
    assert!(cost > 0.0 && (cost - attempt["cost_usd"].as_f64().unwrap()).abs() < 1e-12);

    // It does look at the figures: without them, it objects.
    for file in fs::read_dir(desk.path("atif")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().unwrap() != "json" {
            fs::remove_file(path).unwrap();
        }
    }
    harbor_validates(&desk.path(&name)).exits(1);
    let alone = desk
        .proctor(&["export", "run-1", "--format", "atif"])
        .ok()
        .stdout;
    harbor_validates(&desk.write("alone.json", alone)).ok();
}

#[test]
fn harbor_accepts_the_trajectory_of_an_agent_that_goes_wrong() {
    let desk = Desk::with_capsule();
    let forged =
        json!({"assistant": "", "tool_calls": [{"id": "a", "name": "x", "arguments": "[1]"}]});
    let messages =
        json!([forged, {"tool": "stray", "call_id": "b"}, {"user": "", "figures": ["../x"]}]);
    let steps = json!([
        read_output(), {"read": "absent"}, {"log": "hello"}, {"exec": "true"}, {"entries": "."},
        {"chat": {"messages": messages}}, {"write": "x", "bytes": [255, 0]}, {"panic": "oops"},
    ]);
    desk.puppet("easy", steps, &["--deny", "shell"]).ok();
    let printed = desk.proctor(&["export", "run-1", "--format", "atif"]).ok();
    harbor_validates(&desk.write("trajectory.json", &printed.stdout)).ok();
    let trajectory = printed.json();
    assert_eq!(trajectory["extra"]["result"]["ending"], "agent-error");
    assert_eq!(
        trajectory["steps"][1]["tool_calls"][0]["function_name"],
        "read"
    );
}

#[test]
fn no_cell_of_the_csv_is_a_formula() {
    let desk = Desk::with_capsule();
    let steps = json!([read_output(), write_report(ANSWER), {"fail": "=1+1;@SUM(A1)\n-2"}]);
    desk.puppet("easy", steps, &["--name", "+run, \"one\""])
        .ok();
    let result = desk.path(&format!("run-1/attempts/{ATTEMPT}/result.json"));
    edit_json(&result, |result| result["field"] = json!(" -field"));
    let printed = desk
        .proctor(&["export", "run-1", "--format", "csv"])
        .ok()
        .stdout;

    let mut reader = csv::Reader::from_reader(printed.as_bytes());
    let rows: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let [row] = &rows[..] else {
        panic!("{printed}")
    };
    for (column, cell) in [
        ("run", "'+run, \"one\""),
        ("field", "' -field"),
        ("detail", "'=1+1;'@SUM(A1)\\n-2"),
        ("passed", "1"),
        ("written_correct", "1"),
        ("grader", "corebench"),
        ("network", "none"),
    ] {
        assert_eq!(row[column], cell);
    }
}

#[test]
fn output_never_goes_into_a_run_or_among_older_files() {
    let desk = Desk::with_capsule();
    desk.puppet("easy", json!([]), &[]).ok();
    let before = fs::read(desk.path("run-1/run.json")).unwrap();
    for command in [
        &[
            "export",
            "run-1",
            "--format",
            "csv",
            "--out",
            "run-1/run.json",
        ][..],
        &[
            "export",
            "run-1",
            "--format",
            "atif",
            "--out",
            "run-1/new/atif",
        ],
        &["report", "run-1", "--plot", "run-1/run.json"],
        &["view", "run-1", "--out", "absent/../run-1/site"],
    ] {
        desk.proctor(command).refused("inside the run");
    }
    desk.proctor(&["view", "run-1", "--out", "capsules"])
        .refused("not empty");
    desk.proctor(&["export", "run-1", "--format", "csv", "--level", "hard"])
        .refused("no task at");
    assert_eq!(fs::read(desk.path("run-1/run.json")).unwrap(), before);
}
