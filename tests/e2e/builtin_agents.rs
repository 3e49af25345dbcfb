//! The built-in agents that use no model.

use serde_json::{Value, json};

use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran};

fn ending(ran: &Ran) -> (String, String) {
    let attempt = ran.attempt();
    let text = |key: &str| attempt[key].as_str().unwrap_or_default().to_owned();
    (text("ending"), text("detail"))
}

/// Every written question was answered rightly, and no vision question was.
fn assert_reads_only_text(attempts: &[Value]) {
    assert_eq!(attempts.len(), 6);
    for attempt in attempts {
        assert_eq!(attempt["ending"], "finished", "{attempt}");
        for question in attempt["questions"].as_array().unwrap() {
            assert_eq!(
                question["correct"],
                question["kind"] == "written",
                "{attempt}"
            );
        }
    }
}

#[test]
fn rules_answers_the_written_sample_questions_at_easy_with_no_shell() {
    assert_reads_only_text(
        &Desk::new()
            .run(&["--level", "easy", "--deny", "shell"])
            .ok()
            .attempts(),
    );
}

#[test]
fn rules_runs_the_script_that_the_task_names_at_hard() {
    let ran = Desk::with_capsule()
        .run(&["--level", "hard", "--network", "none"])
        .ok();
    assert_eq!(ran.attempt()["report"], json!({QUESTION: ANSWER}));
}

#[test]
fn oracle_runs_the_docker_command_and_makes_a_failure_plain() {
    let desk = Desk::with_capsule();
    let oracle = |level| desk.run(&["--agent", "oracle", "--level", level]).ok();
    assert_eq!(oracle("medium").attempt()["passed"], true);
    let (how, why) = ending(&oracle("hard"));
    assert!(
        how == "agent-error" && why.contains("--level medium"),
        "{how} {why}"
    );

    desk.write(
        &format!("capsules/{CAPSULE}/code/run"),
        "bash main.sh; echo no licence >&2; exit 7",
    );
    let failed = oracle("medium");
    let why = "the command in REPRODUCING.md exited with status 7: no licence";
    assert_eq!(ending(&failed).0, "agent-error");
    assert!(ending(&failed).1.contains(why), "{failed:?}");
    assert_eq!(failed.attempt()["report"], json!({QUESTION: ANSWER}));
}

#[test]
fn script_finishes_whatever_its_command_does_and_refuses_a_misspelt_option() {
    let desk = Desk::with_capsule();
    let ran = desk
        .script("easy", "sleep 600", &["--agent-option", "timeout=1"])
        .ok();
    assert_eq!(ending(&ran).0, "finished");
    assert_eq!(ran.transcript().outputs()[0]["exit_code"], Value::Null);

    let (how, why) = ending(
        &desk
            .script("easy", "true", &["--agent-option", "timout=1"])
            .ok(),
    );
    assert!(
        how == "agent-error" && why.contains("unknown option `timout`"),
        "{how} {why}"
    );
}

#[test]
fn command_runs_in_the_workspace_and_says_when_there_is_no_program() {
    let desk = Desk::with_capsule();
    let run = |more: &[&str]| {
        desk.run(&[&["--agent", "command", "--level", "easy"], more].concat())
            .ok()
    };
    assert_eq!(
        run(&["--agent-option", "command=pwd"])
            .transcript()
            .stdouts(),
        ["/workspace\n"]
    );
    let (how, why) = ending(&run(&[]));
    assert!(
        how == "agent-error" && why.contains("--agent-files"),
        "{how} {why}"
    );
}

#[test]
fn a_model_agent_with_no_model_says_how_to_give_it_one() {
    let (how, why) = ending(
        &Desk::with_capsule()
            .run(&["--agent", "core-agent", "--level", "easy"])
            .ok(),
    );
    assert!(
        how == "agent-error" && why.contains("--model"),
        "{how} {why}"
    );
}

#[test]
fn the_sdk_puts_a_panic_in_the_transcript() {
    let desk = Desk::with_capsule();
    let ran = desk
        .puppet("easy", json!([{"panic": {"of": "oh", "times": 3}}]), &[])
        .ok();
    assert_eq!(ending(&ran).0, "agent-error");
    let transcript = ran.transcript().text();
    assert!(
        transcript.contains("panicked at") && transcript.contains("ohohoh"),
        "{transcript}"
    );
}
