//! `report`, `export` and `view`, and the flags of the original harness.

mod consistency;
pub mod exports;
mod hal;
mod original_flags;
mod statistics;
mod strangers;
pub mod viewer;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran, Running, repository, wait_for};

/// The only attempt of a run on `Desk::with_capsule` at the easy level.
const ATTEMPT: &str = "capsule-0000100-easy-1";
const MARKUP: &str = "</pre><script>document.title='ran'</script><img src=x id=planted>";

fn write_report(answer: impl Into<Value>) -> Value {
    json!({"write": "report.json", "text": json!({QUESTION: answer.into()}).to_string()})
}

fn read_output() -> Value {
    json!({"read": format!("{CAPSULE}/results/output")})
}

fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut json);
    fs::write(path, json.to_string()).unwrap();
}

/// `core-agent` with a scripted model, which reads, looks at a figure, errs once, and passes.
fn run_with_model(desk: &Desk) -> Ran {
    let chart = repository("tasks/sample/capsules/capsule-0000001/results/training.png");
    let figure = format!("{CAPSULE}/results/chart.png");
    desk.write(&format!("capsules/{figure}"), fs::read(chart).unwrap());
    let report = json!({QUESTION: ANSWER}).to_string();
    let look = json!({"prompt": "What is drawn?", "image_paths": [figure]});
    let provider = Provider::script([
        Reply::call(
            "read_file",
            json!({"path": format!("{CAPSULE}/results/output")}),
        )
        .thinking("The log first."),
        Reply::call("query_vision_language_model", look),
        Reply::text("Two falling curves."),
        Reply::malformed_call("write_file", "{\"path\": "),
        Reply::call(
            "write_file",
            json!({"path": "report.json", "content": report}),
        ),
        Reply::call("finish", json!({"summary": "Done."})),
    ]);
    let agent = ["--agent", "core-agent", "--level", "easy"];
    desk.run(&[&agent[..], &provider.flags(Wire::OpenAi)].concat())
        .ok()
}

/// Starts `proctor view`, and gives its address with no final slash.
pub fn view(desk: &Desk, runs: &[&str]) -> (Running, String) {
    let mut viewer = Running::start(&mut desk.command(&[&["view", "--port", "0"], runs].concat()));
    let url = wait_for("the viewer", || {
        assert!(!viewer.has_ended(), "{}", viewer.stderr());
        Some(viewer.stdout().strip_suffix("/\n")?.to_owned())
    });
    (viewer, url)
}

fn client() -> reqwest::blocking::Client {
    let builder = reqwest::blocking::Client::builder().no_proxy();
    builder.timeout(None).build().unwrap()
}

fn get(url: &str) -> (u16, String) {
    let response = client().get(url).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}
