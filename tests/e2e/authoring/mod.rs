//! `proctor shell`, the `proctor tasks` commands for authors, and the flags on an attempt.

mod check;
mod clean;
mod flags;
mod new;
mod record;
mod sample;
mod shell;
mod terminal;
mod vary;

use serde_json::{Value, json};

use crate::support::{CAPSULE, Desk};

/// A set of one capsule with these files, whose `run` is a bash script, and these answers.
fn desk_with(run: &str, files: &[(&str, &str)], answers: Value) -> Desk {
    let desk = Desk::new();
    let mut entry = desk.add_capsule(CAPSULE);
    entry["results"] = json!([answers, answers, answers]);
    desk.write_tasks(&[entry]);
    std::fs::remove_file(desk.path(&inside("results/output"))).unwrap();
    desk.write(&inside("code/run"), run);
    for (path, text) in files {
        desk.write(&inside(path), text);
    }
    desk
}

fn inside(path: &str) -> String {
    format!("capsules/{CAPSULE}/{path}")
}

fn read(desk: &Desk, path: &str) -> String {
    std::fs::read_to_string(desk.path(path)).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
