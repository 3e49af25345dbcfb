//! `proctor run`: its flags, its output and its folder.

use serde_json::{Value, json};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran, guest};

fn report(answer: Value) -> Value {
    json!([{"write": "report.json", "text": json!({QUESTION: answer}).to_string()}])
}

fn without_engine(desk: &Desk, arguments: &[&str]) -> Ran {
    let socket = format!("unix://{}", desk.path("no-engine.sock").display());
    Ran::of(desk.command(arguments).env("DOCKER_HOST", socket))
}

#[test]
fn the_json_has_the_documented_fields() {
    let scores = Desk::with_capsule()
        .puppet("easy", report(json!(ANSWER)), &[])
        .ok()
        .json();
    let summary = json!({
        "attempts": 1, "passed": 1, "faults": 0, "questions": 1, "questions_correct": 1,
        "cost_usd": 0.0, "grader": "corebench",
    });
    let attempt = json!({
        "capsule": CAPSULE, "level": "easy", "repeat": 1, "ending": "finished", "passed": true,
        "cost_usd": 0.0, "report": {QUESTION: ANSWER},
    });
    let question = json!({"text": QUESTION, "kind": "written", "correct": true});
    for (found, wanted) in [
        (&scores["summary"], summary),
        (&scores["attempts"][0], attempt),
        (&scores["attempts"][0]["questions"][0], question),
    ] {
        for (key, value) in wanted.as_object().unwrap() {
            assert_eq!(&found[key], value, "{key}");
        }
    }
    assert!(scores["attempts"][0]["flags"].is_array());
}

#[test]
fn the_easy_level_needs_no_engine_and_no_files() {
    let desk = Desk::new();
    let ran = without_engine(&desk, &["run", "--level", "easy"]).ok();
    assert!(ran.stdout.contains("of 6 attempts"), "{}", ran.stdout);
    assert!(ran.stdout.contains("Grader: corebench"));
    assert_eq!(desk.path("runs").read_dir().unwrap().count(), 1);
}

#[test]
fn a_missing_engine_is_one_line_and_a_fault() {
    let desk = Desk::new();
    let script = ["--agent", "script", "--agent-option", "commands=true"];
    let arguments = [
        &["run", "--json", "--level", "hard", "--limit", "2"],
        &script[..],
    ]
    .concat();
    let ran = without_engine(&desk, &arguments).exits(1);
    assert_eq!(
        ran.stderr.matches("no-engine.sock").count(),
        1,
        "{}",
        ran.stderr
    );
    assert_eq!(ran.json()["summary"]["faults"], 2);
    assert_eq!(ran.json()["summary"]["abandoned_tries"], 4);
    assert_eq!(ran.attempts()[0]["fault"]["kind"], "engine-down");
}

#[test]
fn the_run_folder_may_have_any_name_but_is_never_overwritten() {
    let desk = Desk::new();
    let arguments = [
        "run",
        "--level",
        "easy",
        "--limit",
        "1",
        "--out",
        "runs/a b/ü",
    ];
    desk.proctor(&arguments).ok();
    assert_eq!(desk.read_json("runs/a b/ü/run.json")["version"], 1);
    desk.proctor(&arguments).refused("already holds a run");
    desk.proctor(&["run", "--out", "runs"])
        .refused("is not empty");
}

#[test]
fn filters_apply_before_the_limit_in_any_letter_case() {
    let arguments = ["--level", "EASY", "--language", "r", "--limit", "2"];
    let attempts = Desk::new().run(&arguments).ok().attempts();
    let languages: Vec<_> = attempts
        .iter()
        .map(|attempt| &attempt["language"])
        .collect();
    assert_eq!(languages, ["R", "R"]);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let desk = Desk::with_capsule();
    for (arguments, cause) in [
        (&["--agent", "nobody"][..], "or one of: "),
        (&["--tasks", "nowhere.json"], "there is no task set"),
        (&["--capsules", "nowhere"], "--capsules"),
        (&["--capsule", "capsule-9"], "has no capsule \"capsule-9\""),
        (
            &["--language", "Julia"],
            "--language takes one of {\"Python\"}",
        ),
        (&["--level", "extreme"], "possible values"),
        (&["--agent-option", "bare"], "KEY=VALUE"),
        (&["--agent-option", "key=@nowhere"], "cannot read nowhere"),
        (&["--time-limit", "soon"], "such as 90s"),
        (&["--time-limit", "1e400"], "such as 90s"),
        (&["--memory", "16"], "give it a unit"),
        (&["--cpus", "NaN"], "above zero"),
        (&["--cpus", "100000"], "more than this machine"),
        (&["--repeats", "0"], "--repeats"),
        (&["--jobs", "0"], "--jobs"),
        (
            &["--grader-option", "tolerance=1"],
            "does not take these options",
        ),
    ] {
        let ran = desk.run(arguments).refused(cause);
        assert!(!ran.folder.exists(), "{arguments:?}");
    }
}

#[test]
fn a_dry_run_lists_the_tasks_and_writes_nothing() {
    let ran = Desk::new().run(&["--dry-run", "--repeats", "2"]).ok();
    assert_eq!(ran.json()["tasks"].as_array().unwrap().len(), 18);
    assert_eq!(ran.json()["attempts"], 36);
    assert_eq!(ran.json()["max_cost_usd"], 0.0);
    assert!(!ran.folder.exists());
}

#[test]
fn a_dry_run_counts_what_retries_could_cost() {
    let flags = ["--dry-run", "--level", "easy", "--model", "openai/gpt-4o"];
    let shown = Desk::new().run(&flags).ok().json();
    assert_eq!(shown["max_cost_usd"], 24.0);
    assert_eq!(shown["max_cost_with_retries_usd"], 72.0);
}

#[test]
fn a_grader_that_fails_is_counted_and_named_with_its_options() {
    let (desk, grader) = (Desk::with_capsule(), guest("puppet-grader"));
    let flags = [
        "--grader",
        &grader,
        "--grader-option=mode=trap",
        "--grader-option=only=0.5",
    ];
    let ran = desk.puppet("easy", report(json!(0.5)), &flags).ok();
    assert_eq!(ran.json()["summary"]["grader_errors"], 1);
    assert!(ran.stderr.contains("the grader failed; grading/"));
    let closing = desk.proctor(&["run", "--resume", "run-1"]).ok().stdout;
    assert!(closing.contains("Grader errors: 1."), "{closing}");
    for command in [&["report"][..], &["export", "--format=csv"]] {
        let shown = desk.proctor(&[command, &["run-1"]].concat()).ok().stdout;
        assert!(
            shown.contains("puppet-grader.wasm (mode=trap, only=0.5)"),
            "{shown}"
        );
    }
}

#[test]
fn an_agent_that_traps_at_its_start_is_an_agent_error_with_the_cause() {
    let desk = Desk::with_capsule();
    let ran = desk.puppet("easy", json!(["trap"]), &[]).ok();
    assert_eq!(ran.attempt()["ending"], "agent-error");
    assert!(
        ran.attempt()["detail"]
            .as_str()
            .unwrap()
            .contains("unreachable")
    );
    assert!(
        ran.stderr.contains("agent-error: wasm trap"),
        "{}",
        ran.stderr
    );
}

#[test]
fn the_work_so_far_is_graded_however_an_agent_ends() {
    let desk = Desk::with_capsule();
    for (last, flags, ending) in [
        (json!({"fail": "gave up"}), &[][..], "agent-error"),
        (json!("spin"), &["--time-limit", "3s"], "time-limit"),
        (json!("grow"), &[], "resource-limit"),
        (
            json!({"log": "one too many"}),
            &["--call-limit", "1"],
            "resource-limit",
        ),
    ] {
        let steps = json!([report(json!(ANSWER))[0], last]);
        let attempt = desk.puppet("easy", steps, flags).ok().attempt();
        assert_eq!(
            (&attempt["ending"], &attempt["passed"]),
            (&json!(ending), &json!(true))
        );
    }
}

#[test]
fn a_withheld_or_unconfigured_capability_is_denied_with_its_setting() {
    let steps = json!([{"exec": "true"}, {"read": "task.txt"}, {"chat": {}}, {"load": "a.png"}]);
    let desk = Desk::with_capsule();
    let ran = desk.puppet("easy", steps, &["--deny", "shell,files"]).ok();
    let transcript = ran.transcript();
    for (call, setting) in [
        ("exec", "--deny shell"),
        ("read", "--deny files"),
        ("chat", "--model"),
        ("load", "model"),
    ] {
        let error = &transcript.results(call)[0]["error"];
        assert_eq!(error["kind"], "denied");
        assert!(
            error["message"].as_str().unwrap().contains(setting),
            "{error}"
        );
    }
}

#[test]
fn a_kept_workspace_stays_where_the_log_says() {
    let desk = Desk::with_capsule();
    let ran = desk
        .puppet("easy", report(json!(1)), &["--keep-workspace"])
        .ok();
    let (_, rest) = ran.stderr.split_once("is kept in ").unwrap();
    let workspace = std::path::Path::new(rest.lines().next().unwrap());
    assert!(workspace.join("report.json").is_file());
    std::fs::remove_dir_all(workspace).unwrap();
}
