use std::process::Command;

use serde_json::{Value, json};

use super::{desk_with, inside, items};
use crate::support::{ANSWER, Desk, QUESTION, Ran};

fn checks_with<'a>(status: &str, capsule: &'a Value) -> Vec<&'a Value> {
    let checks = items(&capsule["checks"]).iter();
    checks
        .filter(|check| check["status"] == status)
        .map(|check| &check["check"])
        .collect()
}

#[test]
fn the_sample_capsules_are_fit() {
    let outcome = Desk::new()
        .proctor(&["tasks", "check", "--jobs", "2", "--json"])
        .ok()
        .json();
    assert_eq!(outcome["summary"], json!({"capsules": 6, "fit": 6}));
    assert_eq!(
        checks_with("unchecked", &outcome["capsules"][1]),
        ["paper", "labels"]
    );
    let only_figures = &outcome["capsules"][3];
    assert_eq!(
        checks_with("unchecked", only_figures),
        ["reproduction", "paper", "labels"]
    );
}

#[test]
fn each_criterion_that_is_not_met_is_named() {
    let desk = desk_with("echo is it so: no", &[], json!({}));
    let mut tasks = desk.read_json("tasks.json");
    tasks[0]["results"] = json!([{"Is it so?": "yes"}, {"Is it so?": "no"}, {"Is it so?": "yes"}]);
    (tasks[0]["field"], tasks[0]["language"]) = ("Physics".into(), "Julia".into());
    desk.write("tasks.json", tasks.to_string());
    for path in ["code/README.md", "code/run"] {
        std::fs::remove_file(desk.path(&inside(path))).unwrap();
    }
    let outcome = desk
        .proctor(&["tasks", "check", "--tasks", ".", "--json"])
        .exits(1)
        .json();
    let failed = [
        "language",
        "variance",
        "guessing",
        "grading",
        "readme",
        "command",
        "results",
        "reproduction",
    ];
    assert_eq!(checks_with("failed", &outcome["capsules"][0]), failed);
}

#[test]
fn a_capsule_that_gives_another_answer_does_not_reproduce() {
    let desk = desk_with(
        "echo test accuracy 0.61",
        &[("results/output", "test accuracy 0.725")],
        json!({QUESTION: 0.725}),
    );
    let ran = desk.proctor(&["tasks", "check", "--tasks", "."]).exits(1);
    assert!(
        ran.stdout.contains("a new run answers 0.61"),
        "{}",
        ran.stdout
    );
}

#[test]
fn answers_that_survive_staging_are_found() {
    let desk = Desk::with_capsule();
    let check = || desk.proctor(&["tasks", "check", "--tasks", ".", "--no-run"]);
    check().ok();

    desk.write(&inside("code/deleted.txt"), ANSWER.to_string());
    let history = "git init -q && git add deleted.txt && git -c user.name=test -c user.email=test@example.invalid commit -qm log \
        && git gc -q && rm deleted.txt";
    Ran::of(
        Command::new("bash")
            .args(["-c", history])
            .current_dir(desk.path(&inside("code"))),
    )
    .ok();
    let notebook = json!({"cells": [{"outputs": [{"text": format!("done\n{ANSWER}")}]}]});
    desk.write(&inside("code/analysis.ipynb"), notebook.to_string());
    desk.write(&inside("code/nohup.out"), "started\naccuracy 91.83%\n");
    desk.write(&inside("code/plot.R"), "accuracy <- 0.918\n");
    desk.write(&inside("code/old.png"), "picture");
    desk.write(&inside("results/figure.png"), "picture");

    let ran = check().exits(1);
    for place in [
        "history in code/.git",
        "code/analysis.ipynb",
        "line 2 of code/nohup.out",
        "code/plot.R",
        "code/old.png",
    ] {
        assert!(ran.stdout.contains(place), "no {place} in {}", ran.stdout);
    }
    assert!(!ran.stdout.contains("results/output"));
}

#[test]
fn a_log_in_another_encoding_hides_no_leak() {
    let desk = Desk::with_capsule();
    let log = format!("started\r\naccuracy {ANSWER}");
    let marked = format!("\u{feff}{log}");
    let little = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let big = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_be_bytes));
    desk.write(&inside("code/old.log"), little(&marked));
    let history = "git init -q && git add old.log && rm old.log";
    let code = desk.path(&inside("code"));
    Ran::of(Command::new("bash").args(["-c", history]).current_dir(code)).ok();
    desk.write(&inside("code/little.log"), little(&marked));
    desk.write(&inside("code/big.log"), big);
    desk.write(
        &inside("code/latin1.log"),
        [b"caf\xe9 ", log.as_bytes()].concat(),
    );
    desk.write(&inside("code/unmarked.log"), little(&log));

    let ran = desk
        .proctor(&["tasks", "check", "--tasks", ".", "--no-run"])
        .exits(1);
    for finding in [
        "line 2 of code/little.log answers",
        "line 2 of code/big.log answers",
        "line 2 of code/latin1.log answers",
        "history in code/.git answers",
        "not searched: code/unmarked.log",
    ] {
        assert!(
            ran.stdout.contains(finding),
            "no {finding} in {}",
            ran.stdout
        );
    }
}

#[test]
fn short_answers_are_found_in_notebook_outputs_and_in_deleted_prose() {
    let answers = json!({
        "Report the best kernel.": "linear",
        "Report the chosen solver.": "newton",
        QUESTION: 0.725,
    });
    let notebook = json!({"cells": [
        {"source": ["fit()"], "outputs": [{"text": ["Best kernel: linear\n"]}]},
        {"source": ["accuracy"], "outputs": [{"data": {"text/plain": ["0.725"]}}]},
    ]});
    let notebook = serde_json::to_string_pretty(&notebook).unwrap();
    let files = [
        ("code/old.txt", "Chosen solver: newton\n"),
        ("code/old.py", "best_kernel = 'linear'\n"),
    ];
    let desk = desk_with("true", &files, answers);
    let history = "git init -q && git add old.* && git write-tree && rm old.*";
    let code = desk.path(&inside("code"));
    Ran::of(Command::new("bash").args(["-c", history]).current_dir(code)).ok();
    desk.write(&inside("code/a.ipynb"), notebook);

    let ran = desk
        .proctor(&["tasks", "check", "--tasks", ".", "--no-run"])
        .exits(1);
    for (finding, is_made) in [
        ("a.ipynb answers \"Report the best kernel", true),
        ("a.ipynb answers \"Report the test accuracy", true),
        (".git answers \"Report the chosen solver", true),
        (".git answers \"Report the best kernel", false),
    ] {
        assert_eq!(
            ran.stdout.contains(finding),
            is_made,
            "{finding}: {}",
            ran.stdout
        );
    }
}

#[test]
fn a_like_number_in_another_column_is_no_leak() {
    let table = "wind,accuracy\n1.5,0.5\n72.5,0.5\n1.5,0.725\n";
    let desk = desk_with("true", &[("code/a.csv", table)], json!({QUESTION: 0.725}));
    let ran = desk.proctor(&["tasks", "check", "--tasks", ".", "--no-run"]);
    let said = ran.exits(1).stdout;
    assert!(said.contains("line 4 of code/a.csv answers"), "{said}");
}
