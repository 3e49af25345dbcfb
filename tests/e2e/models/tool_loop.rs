//! The built-in agents' loop, against servers that are strict or that refuse in words of their own.

use serde_json::json;

use crate::support::provider::{Provider, Reply, Request, Wire};
use crate::support::{ANSWER, CAPSULE, Desk, QUESTION, Ran};

fn hand_in() -> Reply {
    let content = json!({QUESTION: ANSWER}).to_string();
    let report = json!({"path": "report.json", "content": content});
    Reply::call("write_file", report).and_call("finish", json!({}))
}

fn read(offset: usize) -> Reply {
    let arguments = json!({"path": "/results/long.log", "offset": offset});
    Reply::call("read_file", arguments)
}

fn passes(model: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (Provider, Ran, Desk) {
    let (desk, provider) = (Desk::with_capsule(), Provider::answering(model));
    let log = String::from_iter((0..9000).map(|step| format!("step {step}: loss 0.5\n")));
    desk.write(&format!("capsules/{CAPSULE}/results/long.log"), log);
    let svg = r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 1"><circle r="1"/></svg>"#;
    desk.write(&format!("capsules/{CAPSULE}/results/plot.svg"), svg);
    let agent = [
        "--agent=core-agent",
        "--level=easy",
        "--agent-option=max_turns=12",
    ];
    let ran = desk.run(&[&agent[..], &provider.flags(Wire::OpenAi)].concat());
    assert_eq!(ran.attempt()["passed"], true, "{}", ran.attempt());
    (provider, ran, desk)
}

#[test]
fn the_request_for_the_report_keeps_to_the_strictest_order_of_roles() {
    passes(|request| {
        let messages = request.body["messages"].as_array().unwrap();
        let is_misplaced = |pair: &[serde_json::Value]| {
            pair[1]["role"] == "user" && (pair[0]["role"] == "tool" || pair[0]["role"] == "user")
        };
        match request.mentions("report.json now") {
            _ if messages.windows(2).any(is_misplaced) => Reply::error(400, "Unexpected role."),
            true => hand_in(),
            false => read(170_000 + messages.len()),
        }
    });
}

#[test]
fn a_context_that_fills_in_unknown_words_loses_no_new_result() {
    let reads = std::sync::atomic::AtomicUsize::new(0);
    let (provider, ..) = passes(move |request| {
        if request.body.to_string().len() > 48_000 {
            return Reply::error(400, "Eingabe zu lang.");
        } else if request.tools().is_empty() {
            return Reply::text("OK");
        }
        match reads.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            8.. => hand_in(),
            done => read(12_000 * done),
        }
    });
    let last = provider.requests().pop().unwrap();
    assert!(last.last_text().contains("goes on at offset 96000"));
    assert!(last.last_text().len() > 12_000);
}

#[test]
fn the_vision_tool_takes_a_region() {
    let (provider, ..) = passes(|request| {
        let paths = ["/results/plot.svg"];
        let look = json!({"prompt": "What?", "image_paths": paths, "region": [0, 0, 0.25, 1]});
        match request.turn() {
            _ if request.tools().is_empty() => Reply::text("A circle."),
            0 => Reply::call("query_vision_language_model", look),
            _ => hand_in(),
        }
    });
    let shown = image::load_from_memory(&provider.requests()[1].images()[0]).unwrap();
    assert_eq!((shown.width(), shown.height()), (1568, 784));
}
