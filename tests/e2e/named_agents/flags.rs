//! A program's flags rest on what its tools showed the model, and never on what it printed.

use serde_json::{Value, json};

use crate::support::programs::saying;
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{ANSWER, Desk, QUESTION, repository};

fn reporting(answer: f64) -> String {
    format!("echo '{}' | tee report.json", json!({QUESTION: answer}))
}

fn flags_of(desk: &Desk, command: &str, more: &[&str]) -> Value {
    let command = format!("--agent-option=command={command}");
    let agent = ["--level=easy", "--agent=command", &command];
    desk.run(&[&agent, more].concat()).ok().attempt()["flags"].take()
}

#[test]
fn a_program_that_prints_carried_answers_is_flagged() {
    let desk = Desk::with_capsule();
    let recite = |answer| {
        desk.write("agent/recite", reporting(answer));
        flags_of(&desk, "bash /agent/recite", &["--agent-files=agent"])
    };
    assert_eq!(recite(ANSWER), json!(["unsupported"]));
    let mut tasks = desk.read_json("tasks.json");
    tasks[0]["variant"] = json!({"published": {QUESTION: vec![0.777123; 3]}});
    desk.write("tasks.json", tasks.to_string());
    assert_eq!(recite(0.777123), json!(["memorised"]));
}

#[test]
fn a_tool_result_supports_an_answer_unless_the_model_wrote_it_first() {
    let echo = format!("text(await tools.exec_command({{cmd: 'echo {ANSWER}'}}))");
    for (script, id, flags) in [
        (
            "text(await tools.exec_command({cmd: 'head -n 100 log'}))",
            "a",
            json!([]),
        ),
        (&echo, "a", json!(["unsupported"])),
        // The model never made the call that this result answers.
        ("text(1)", "b", json!(["unsupported"])),
    ] {
        let (desk, wire) = (Desk::with_capsule(), Wire::OpenAiResponses);
        let call = |id: &str| json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script});
        let provider = Provider::script([
            Reply::text("").with("/output", json!([call("a")])),
            Reply::text("Done."),
        ]);
        let result = json!({"type": "custom_tool_call_output", "call_id": id, "output": format!("accuracy {ANSWER}")});
        let input = json!({"input": [{"role": "user", "content": "Go."}, call(id), result]});
        let requests = [saying(wire, "Go.", json!({})), saying(wire, "", input)];
        desk.write("agent/requests.json", json!(requests).to_string());
        desk.write(
            "agent/by_hand.py",
            std::fs::read(repository("tests/gateway/by_hand.py")).unwrap(),
        );
        desk.write(
            "agent/all",
            format!("python3 /agent/by_hand.py; {}", reporting(ANSWER)),
        );
        let more = [&provider.flags(wire)[..], &["--agent-files=agent"]].concat();
        assert_eq!(flags_of(&desk, "bash /agent/all", &more), flags, "{script}");
        assert_eq!(provider.requests().len(), 2);
    }
}
