//! Tasks in Harbor's format, and the verifiers that run their tests.

mod board;
mod cheats;
mod format;
mod runs;
mod verifiers;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Desk, Ran};

/// It is in the tests, and nowhere that an agent can look.
const SECRET: &str = "0.5772156649";
pub const PREBUILT: &str = "[environment]\ndocker_image = 'proctor-sandbox'\nworkdir = '/app'\n";
/// The check of most tasks.
pub const COMPARE: &str = "cmp /app/answer /tests/expected";

/// Writes the task `set/NAME`, whose reward says whether the command `check` succeeds.
pub fn write_task(desk: &Desk, name: &str, config: &str, solution: &str, check: &str) {
    let reward = "( CHECK\n); echo $(($? == 0)) >/logs/verifier/reward.txt";
    write_tests(desk, name, config, &reward.replace("CHECK", check));
    let solution = format!("#!/bin/bash\nset -e\n{solution}\n");
    desk.write(&format!("set/{name}/solution/solve.sh"), solution);
}

fn write_tests(desk: &Desk, name: &str, config: &str, script: &str) {
    for (path, text) in [
        ("task.toml", config),
        ("instruction.md", "Write the constant to /app/answer.\n"),
        ("tests/test.sh", &format!("#!/bin/bash\n{script}\n")),
        ("tests/expected", &format!("{SECRET}\n")),
    ] {
        desk.write(&format!("set/{name}/{path}"), text);
    }
}

fn oracle(desk: &Desk, more: &[&str]) -> Ran {
    let flags = ["--tasks", "set", "--agent", "oracle", "--network", "none"];
    desk.run(&[&flags, more].concat())
}

fn by_task(ran: &Ran) -> BTreeMap<String, Value> {
    let named = |attempt: Value| (attempt["capsule"].as_str().unwrap().to_owned(), attempt);
    ran.attempts().into_iter().map(named).collect()
}

/// What the verifier printed, and its error.
fn grading(ran: &Ran, task: &str) -> Value {
    let path = ran.folder.join(format!("grading/{task}-hard-1.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Each is `REASON PATH`.
fn withheld(attempt: &Value) -> Vec<String> {
    let all = attempt["withheld"].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    Vec::from_iter(all.map(|one| text(&one["reason"]) + " " + &text(&one["path"])))
}
