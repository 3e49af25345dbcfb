//! The proxy: what it lets through, and what it says. Attacks on it are in `containment`.

mod hosts;
mod packages;

use serde_json::{Value, json};

use crate::support::{Desk, Ran, Transcript};

/// Runs each command in turn, with these variables in the host's environment.
fn run(desk: &Desk, level: &str, commands: &[&str], more: &[&str], host: &[(&str, &str)]) -> Ran {
    let steps = commands.iter().map(|command| json!({"exec": command}));
    let mut command = desk.puppet_command(level, steps.collect(), more);
    Ran::of(command.envs(host.iter().copied())).ok()
}

#[track_caller]
fn assert_all_succeeded(transcript: &Transcript) {
    for output in transcript.outputs() {
        assert_eq!(output["exit_code"], 0, "{output:#}");
    }
}

fn details(transcript: &Transcript) -> Value {
    let details = &transcript.all("start")[0]["assignment"]["details"];
    serde_json::from_str(details.as_str().unwrap()).unwrap()
}
