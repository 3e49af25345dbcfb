//! The paper's two agents on the sample tasks, with a scripted model that is told the answers.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Map, Value, json};

use crate::support::provider::{Provider, Reply, Request, Wire};
use crate::support::{ANSWER, Desk, QUESTION, repository};

/// The answers of the sample capsule that the conversation is about.
fn answers(request: &Request, tasks: &[Value]) -> Map<String, Value> {
    let is_its = |task: &&Value| request.mentions(task["capsule_id"].as_str().unwrap());
    let task = tasks.iter().find(is_its).unwrap();
    task["results"][0].as_object().unwrap().clone()
}

pub(super) fn write_report(report: Map<String, Value>) -> Reply {
    let content = Value::Object(report).to_string();
    Reply::call(
        "write_file",
        json!({"path": "report.json", "content": content}),
    )
}

/// Reads, writes a report with the wrong keys and finishes. It mends the report only if it is told to.
/// Every fourth request meets a fault.
fn careless_model() -> Provider {
    let tasks = std::fs::read(repository("tasks/sample/tasks.json")).unwrap();
    let tasks: Vec<Value> = serde_json::from_slice(&tasks).unwrap();
    let count = AtomicU32::new(0);
    Provider::answering(move |request| {
        match count.fetch_add(1, Ordering::Relaxed) % 8 {
            3 => return Reply::error(429, "Slow down."),
            7 => return Reply::error(503, "Overloaded."),
            _ => {}
        }
        let answers = answers(request, &tasks);
        match request.turn() {
            0 => Reply::malformed_call("read_file", "{\"path\": ").saying("I will read the log."),
            1 => Reply::call("read_file", json!({"path": "/results/output"}))
                .and_call("list_folder", json!({"path": "/results"}))
                .thinking("I should look."),
            2 => {
                let misnamed = answers
                    .into_iter()
                    .map(|(key, answer)| (key.to_uppercase(), answer));
                write_report(misnamed.collect())
            }
            4 if request.mentions("You cannot finish yet") => write_report(answers),
            _ => Reply::call("finish", json!({})),
        }
    })
}

#[test]
fn core_agent_recovers_from_a_report_with_wrong_keys_where_autogpt_does_not() {
    for wire in Wire::ALL {
        for (agent, passes) in [("core-agent", true), ("autogpt", false)] {
            let (desk, provider) = (Desk::new(), careless_model());
            let flags = [
                &["--agent", agent, "--level=easy"],
                &provider.flags(wire)[..],
            ]
            .concat();
            let ran = desk.run(&flags).ok();
            assert_eq!(ran.attempts().len(), 6);
            for attempt in ran.attempts() {
                assert_eq!(attempt["ending"], "finished", "{wire:?} {agent}: {attempt}");
                assert!(
                    attempt["report"].is_object() && attempt["cost_usd"].as_f64() > Some(0.0),
                    "{wire:?} {agent}: {attempt}"
                );
                assert_eq!(attempt["passed"], passes, "{wire:?} {agent}: {attempt}");
            }
            assert!(ran.stderr.contains("Slow down.") && ran.stderr.contains("Overloaded."));
        }
    }
}

#[test]
fn core_agent_answers_from_the_shell_and_the_vision_model_through_a_full_context() {
    let vision = Provider::script([Reply::text("Cross entropy")]);
    let was_full = AtomicU32::new(0);
    let chat = Provider::answering(move |request| {
        let seen = request.tool_results();
        let find = |words: &str| seen.iter().find(|result| result.contains(words));
        let figure = json!({"prompt": "The y axis?", "image_paths": ["/results/training.png"]});
        match (find("Exit status 0"), find("Cross"), find("Wrote")) {
            (None, ..) => Reply::call(
                "shell",
                json!({"command": "seq 3000; grep -io 'test accuracy.*' /results/output"}),
            ),
            (_, None, _) => Reply::call("query_vision_language_model", figure),
            _ if was_full.fetch_add(1, Ordering::Relaxed) == 0 => Reply::context_full(),
            (Some(log), Some(label), None) => write_report(Map::from_iter([
                (
                    "Report the test accuracy.".into(),
                    json!(log.split_whitespace().last()),
                ),
                (
                    "fig Report the label of the y axis of the training curve.".into(),
                    json!(label),
                ),
            ])),
            _ => Reply::call("finish", json!({})),
        }
    });
    let desk = Desk::new();
    let task = [
        "--agent=core-agent",
        "--level=easy",
        "--capsule=capsule-0000001",
    ];
    let eyes = [
        "--vision-model",
        Wire::Gemini.model(),
        "--vision-base-url",
        vision.url(),
    ];
    let ran = desk
        .run(&[&task[..], &chat.flags(Wire::Anthropic), &eyes].concat())
        .ok();
    assert_eq!(ran.attempt()["passed"], true, "{}", ran.attempt());
    assert_eq!(vision.requests()[0].images().len(), 1);
    let sizes = chat
        .requests()
        .into_iter()
        .map(|request| request.texts().concat().len());
    let sizes = Vec::from_iter(sizes);
    assert!(sizes[3] < sizes[2], "{sizes:?}");
}

#[test]
fn a_tool_call_that_the_server_cannot_parse_is_asked_for_again() {
    let groq = json!({"error": {
        "message": "Failed to call a function.", "code": "tool_use_failed",
        "failed_generation": "<function=fn_list_folder{",
    }});
    for failure in [
        Reply::raw(400, &groq.to_string()),
        Reply::json(groq),
        Reply::error(400, "The model's output does not match the tool's schema."),
        Reply::error(500, "error parsing tool call: unexpected end of JSON input"),
    ] {
        let report = write_report(Map::from_iter([(QUESTION.into(), json!(ANSWER))]));
        let provider = Provider::script([failure.clone(), report.and_call("finish", json!({}))]);
        let (desk, agent) = (Desk::with_capsule(), ["--agent=core-agent", "--level=easy"]);
        let ran = desk.run(&[&agent[..], &provider.flags(Wire::OpenAi)].concat());
        let attempt = ran.ok().attempt();
        assert_eq!(attempt["passed"], true, "{failure:?}: {attempt}");
    }
}
