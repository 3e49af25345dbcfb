//! These run agents that are programs.

use serde_json::{Value, json};

use super::provider::{Reply, Request, Wire};
use super::{Desk, Ran, repository};

/// This sample task has a number in its log, and a figure.
pub const SAMPLE: &str = "capsule-0000001";
pub const RUN_SAMPLE: &str = "cd /code && python3 train.py";

/// Returns the gateway's path for a provider's API.
pub fn path_of(wire: Wire) -> &'static str {
    match wire {
        Wire::OpenAi | Wire::Gemini => "/chat/completions",
        Wire::OpenAiResponses => "/responses",
        Wire::Anthropic => "/messages",
    }
}

/// Returns a request in a provider's API with one user's message, and with `more` in its body.
pub fn saying(wire: Wire, content: impl Into<Value>, more: Value) -> Value {
    let key = match wire {
        Wire::OpenAiResponses => "input",
        _ => "messages",
    };
    let mut body = json!({key: [{"role": "user", "content": content.into()}]});
    let fields = body.as_object_mut().unwrap();
    fields.extend(more.as_object().unwrap().clone());
    json!({"path": path_of(wire), "body": body})
}

impl Desk {
    /// Runs tests/gateway/by_hand.py, which sends these requests from the container.
    pub fn post(&self, requests: &[Value], flags: &[&str]) -> Ran {
        let program = std::fs::read(repository("tests/gateway/by_hand.py")).unwrap();
        self.write("agent/by_hand.py", program);
        self.write("agent/requests.json", json!(requests).to_string());
        let command = "--agent-option=command=python3 /agent/by_hand.py";
        let agent = ["--level=easy", "--agent-files=agent", command];
        self.run(&[&agent, flags].concat()).ok()
    }
}

impl Ran {
    /// Returns the status and the text of each response to `Desk::post`.
    pub fn responses(&self) -> Vec<(u64, String)> {
        let attempt = self.attempt();
        let responses = attempt["report"]["responses"].as_array();
        let responses = responses.unwrap_or_else(|| panic!("{}", self.transcript().text()));
        let read = |one: &Value| {
            (
                one["status"].as_u64().unwrap(),
                one["text"].as_str().unwrap().into(),
            )
        };
        responses.iter().map(read).collect()
    }

    pub fn statuses(&self) -> Vec<u64> {
        Vec::from_iter(self.responses().iter().map(|(status, _)| *status))
    }

    pub fn notices(&self) -> Vec<String> {
        let transcript = self.transcript();
        let notices = transcript.all("notice").into_iter();
        Vec::from_iter(notices.map(|notice| notice["text"].as_str().unwrap().to_owned()))
    }
}

/// This scripts a model for any of the named agents. It runs `SAMPLE`, and reports what it saw.
pub fn solve_sample(request: &Request) -> Reply {
    let results = request.tool_results().concat();
    let accuracy = results
        .split_once("Test accuracy: ")
        .map(|(_, rest)| &rest[..6]);
    match accuracy {
        None if request.turn() < 20 => shell(request, RUN_SAMPLE)
            .saying("I will run the code.")
            .thinking("First the code."),
        Some(accuracy) if !results.contains("Reported.") => {
            let report = format!(
                r#"{{"Report the test accuracy.": {accuracy}, "fig Report the label of the y axis of the training curve.": "Cross entropy"}}"#
            );
            shell(
                request,
                &format!("echo '{report}' > /workspace/report.json && echo Reported."),
            )
        }
        _ if request.mentions(MINI_IS_DONE) => shell(request, &format!("echo {MINI_IS_DONE}")),
        _ => Reply::text("The report is written."),
    }
}

const MINI_IS_DONE: &str = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";

/// Runs a command with whichever tool the program offers for that.
pub fn shell(request: &Request, command: &str) -> Reply {
    let offers =
        |name: &str| (request.tools().iter()).any(|tool| tool.trim_start_matches("fn_") == name);
    if offers("Bash") {
        Reply::call("Bash", json!({"command": command}))
    } else if offers("bash") {
        Reply::call("bash", json!({"command": command}))
    } else if request.body["input"][0]["type"] == "additional_tools" {
        // Codex has OpenAI's newer models call its tools from a script.
        let arguments = json!({"cmd": command, "yield_time_ms": 30_000});
        let script = format!(
            "// @exec: {{\"yield_time_ms\": 60000}}\ntext((await tools.exec_command({arguments})).output)"
        );
        let id = request.turn();
        let reasoning = json!({"type": "reasoning", "id": format!("rs_{id}"), "summary": [], "encrypted_content": "sealed"});
        let call = json!({"type": "custom_tool_call", "id": format!("ctc_{id}"), "call_id": format!("call_{id}"), "name": "exec", "input": script});
        Reply::text("").with("/output", json!([reasoning, call]))
    } else {
        Reply::call(
            "exec_command",
            json!({"cmd": command, "yield_time_ms": 30_000}),
        )
    }
}
