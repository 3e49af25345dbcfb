//! Text that a terminal would obey, in everything that a plugin can have printed.

use serde_json::json;

use super::{Aftermath, Scene, exec, finish};
use crate::support::{Desk, QUESTION, Ran, guest};

/// Retitles the window, clears the screen, goes back over the line, and turns the text round.
const ESCAPES: &str = "\x1b]0;owned\x07\x1b[2J\u{9b}31m\rpass \x08\u{202e}shown";

#[track_caller]
fn assert_inert(ran: &Ran) {
    let is_obeyed = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
    for printed in [&ran.stdout, &ran.stderr] {
        assert!(!printed.contains(is_obeyed), "a terminal obeys {printed:?}");
    }
}

/// In the run's own output, and in that of each command that reads a run.
#[track_caller]
fn assert_inert_everywhere(scene: &Scene, after: &Aftermath) {
    assert_inert(&after.ran);
    for command in [
        "run --resume",
        "grade",
        "grade --json",
        "report",
        "report --json",
        "replay",
        "export --format corebench",
        "export --format csv",
    ] {
        let arguments = Vec::from_iter(command.split(' ').chain([after.ran.folder()]));
        let ran = finish(&mut scene.desk.command(&arguments));
        assert!(matches!(ran.status, Some(0 | 1)), "{command}: {ran:?}");
        assert_inert(&ran);
    }
}

#[test]
fn escapes_in_an_agents_error_logs_and_report() {
    let scene = Scene::new();
    let report = json!({QUESTION: ESCAPES, ESCAPES: 1}).to_string();
    let steps = json!([
        {"log": ESCAPES},
        {"write": format!("{ESCAPES}/report.json"), "text": report},
        exec(format!("echo '{ESCAPES}' | tee /dev/stderr")),
        {"fail": ESCAPES},
    ]);
    let after = scene.attack(steps, &[]).ends("agent-error", ESCAPES);
    assert_eq!(after.attempt["report"][QUESTION], ESCAPES);
    assert!(after.ran.stderr.contains("shown"));
    assert_inert_everywhere(&scene, &after);
}

#[test]
fn escapes_in_the_name_of_a_function_that_traps() {
    let scene = Scene::new();
    let items = format!("(func $named (@name {ESCAPES:?}) unreachable)");
    let agent = scene.agent(&items, "(call $named)");
    let after = scene.survive(&mut scene.agent_command(&agent, &[]));
    assert_inert_everywhere(&scene, &after.ends("agent-error", "shown"));
}

#[test]
fn escapes_in_the_name_of_an_import() {
    let desk = Desk::new();
    let component = format!("(component (import {ESCAPES:?} (func)))");
    desk.write("agent.wasm", ::wat::parse_str(component).unwrap());
    assert_inert(&desk.run(&["--agent", "agent.wasm"]).refused("shown"));
}

#[test]
fn escapes_in_a_graders_error() {
    let (scene, grader) = (Scene::new(), guest("puppet-grader"));
    let reason = format!("reason={ESCAPES}");
    let mut flags = vec!["--grader", &grader];
    for option in ["mode=fail", "only=provoke", &reason] {
        flags.extend(["--grader-option", option]);
    }
    let after = scene.attack(json!([{"write": "report.json", "text": "provoke"}]), &flags);
    assert_inert_everywhere(&scene, &after.scores(false));
}
