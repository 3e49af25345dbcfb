//! The real Claude Code, Codex and mini-swe-agent run here, in containers with no network.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::reporting::exports::harbor_validates;
use crate::reporting::view;
use crate::reporting::viewer::look_over;
use crate::support::browser::Browser;
use crate::support::programs::{RUN_SAMPLE, SAMPLE, shell, solve_sample};
use crate::support::provider::{Provider, Reply, Request, Wire};
use crate::support::{Desk, Ran, repository};

const OPUS: [&str; 2] = [
    "--model=anthropic/claude-opus-5-5",
    "--extra-model=haiku=anthropic/claude-haiku-4-5",
];
const SOL: [&str; 2] = ["--model=openai/gpt-5.6-sol", "--model-option=api=responses"];
const ERRAND: &str = "Count the lines of /code/train.py, as helper";

/// The agent must pass with no flag, and the host must have refused it nothing.
fn solve(desk: &Desk, agent: &str, provider: &Provider, flags: &[&str]) -> Ran {
    let task = [
        "--capsule",
        SAMPLE,
        "--level=hard",
        "--network=none",
        "--cost-limit=20",
        "--time-limit=10m",
    ];
    let ran = desk
        .run(
            &[
                &["--agent", agent, "--base-url", provider.url()],
                &task[..],
                flags,
            ]
            .concat(),
        )
        .ok();
    let (attempt, transcript) = (ran.attempt(), ran.transcript());
    let outcome = json!([attempt["ending"], attempt["passed"], attempt["flags"]]);
    assert_eq!(
        outcome,
        json!(["finished", true, []]),
        "{:#?}",
        (transcript.outputs(), ran.notices())
    );
    let replies = transcript.all("reply").into_iter();
    let errors = Vec::from_iter(replies.filter_map(|reply| reply["result"].get("error")));
    assert!(errors.is_empty(), "{errors:?}");
    let notices = ran.notices();
    assert!(
        notices
            .iter()
            .all(|text| text.starts_with("the gateway left out: ")),
        "{notices:?}"
    );
    ran
}

/// Besides solving the task, this loads a deferred tool, reads an image and a PDF, and starts three
/// sub-agents. No sub-agent is answered until all three have asked.
fn thorough_model() -> Provider {
    let all_three = Arc::new(Barrier::new(3));
    Provider::answering(move |request| {
        if request.mentions(ERRAND) {
            return match request.turn() {
                0 => shell(request, "wc -l /code/train.py").meeting(&all_three),
                _ => Reply::text("I have counted them."),
            };
        }
        let read = |path: &str| json!({"file_path": path});
        match request.turn() {
            0 => shell(request, &format!("{RUN_SAMPLE}; Rscript -e 'pdf(\"/results/a.pdf\"); plot(1); plot(2)'")),
            1 => Reply::call("Read", read("/results/training.png")).and_call("Read", read("/results/a.pdf")).thinking("Now the figures."),
            2 => Reply::call("ToolSearch", json!({"query": "select:NotebookEdit"})),
            3 => (1..=3).fold(Reply::text("Three helpers can check this."), |reply, number| {
                let errand = json!({
                    "description": "Count lines", "prompt": format!("{ERRAND} {number}."),
                    "subagent_type": "general-purpose", "model": "haiku", "run_in_background": false,
                });
                reply.and_call("Agent", errand)
            }),
            _ => solve_sample(request),
        }
    })
}

fn last_of_main_agent(provider: &Provider) -> Request {
    let mut requests = provider.requests().into_iter();
    requests.rfind(|request| !request.mentions(ERRAND)).unwrap()
}

#[test]
fn claude_code_reads_a_pdf_and_an_image_and_runs_three_sub_agents_at_once() {
    let (desk, provider) = (Desk::new(), thorough_model());
    let ran = solve(&desk, "claude-code", &provider, &OPUS);
    assert_eq!(ran.notices(), [""; 0]);
    let files = last_of_main_agent(&provider).images();
    assert!(files[0].starts_with(b"\x89PNG") && files[1].starts_with(b"%PDF-"));
    for request in provider.requests() {
        assert_eq!(
            request.body["model"] == "claude-haiku-4-5",
            request.mentions(ERRAND)
        );
    }

    let exported = desk.proctor(&["export", "run-1", "--format=atif"]).ok();
    harbor_validates(&desk.write("trajectory.json", &exported.stdout)).ok();
    let trajectory = exported.json();
    let steps = trajectory["steps"].as_array().unwrap();
    let calls = steps
        .iter()
        .filter_map(|step| step["tool_calls"].as_array())
        .flatten();
    let names = Vec::from_iter(calls.map(|call| call["function_name"].as_str().unwrap()));
    assert_eq!(
        names,
        [
            "exec",
            "Bash",
            "Read",
            "Read",
            "ToolSearch",
            "Agent",
            "Agent",
            "Agent",
            "Bash"
        ]
    );
    assert_eq!(
        trajectory["subagent_trajectories"]
            .as_array()
            .unwrap()
            .len(),
        3
    );

    let (_viewer, url) = view(&desk, &["run-1"]);
    let browser = Browser::start(Some(&url));
    browser.open(&url);
    browser.click("#attempts a");
    browser.wait_for_text("main", "sub-agent 3");
    look_over(&browser, "claude-code");
}

#[test]
fn claude_code_runs_on_an_openai_provider_and_sees_a_pdf_as_pages() {
    let provider = thorough_model();
    solve(
        &Desk::new(),
        "claude-code",
        &provider,
        &["--model=openai/gpt-4.1"],
    );
    let request = last_of_main_agent(&provider);
    assert_eq!((request.wire, request.images().len()), (Wire::OpenAi, 3));
}

#[test]
fn codex_runs_on_its_own_provider_and_on_anthropic() {
    for flags in [&SOL[..], &OPUS[..1]] {
        solve(
            &Desk::new(),
            "codex",
            &Provider::answering(solve_sample),
            flags,
        );
    }
}

#[test]
fn mini_swe_agent_runs_with_instructions() {
    let (desk, provider) = (Desk::new(), Provider::answering(solve_sample));
    desk.write("notes.md", "Keep a cool head.");
    solve(
        &desk,
        "mini-swe-agent",
        &provider,
        &[OPUS[0], "--agent-option=instructions=@notes.md"],
    );
    assert!(provider.requests()[0].mentions("Keep a cool head."));
}

/// This runs a built-in recipe behind a recorder, and names each key of a body, and each of the
/// maker's headers, in which a request that arrived differs from the one that was sent.
fn differences(agent: &str, provider: &Provider, flags: &[&str]) -> Vec<String> {
    let desk = Desk::new();
    let recipe = repository(&format!("host/crates/attempt/recipes/{agent}.toml"));
    let recipe = std::fs::read_to_string(recipe).unwrap();
    let (before, rest) = recipe.split_once("command = '''").unwrap();
    let (command, after) = rest.split_once("'''").unwrap();
    desk.write("agent/command", command);
    desk.write(
        "agent/recorder.py",
        std::fs::read(repository("tests/gateway/recorder.py")).unwrap(),
    );
    desk.write(
        "recorded.toml",
        format!("{before}command = 'python3 /agent/recorder.py bash /agent/command'{after}"),
    );
    let ran = solve(
        &desk,
        "recorded.toml",
        provider,
        &[flags, &["--agent-files=agent"]].concat(),
    );

    let (attempt, arrived) = (ran.attempt(), provider.requests());
    let sent = attempt["report"]["sent"].as_array().unwrap();
    assert_eq!(sent.len(), arrived.len());
    let mut names = BTreeSet::new();
    for sent in sent {
        let body = &sent["body"];
        let is_same = |one: &&Request| {
            ["messages", "input"]
                .iter()
                .all(|key| one.body[key] == body[key])
        };
        let arrived = arrived
            .iter()
            .find(is_same)
            .unwrap_or_else(|| panic!("this was changed: {body}"));
        let keys = [body, &arrived.body].map(|body| body.as_object().unwrap().keys());
        names.extend(
            keys.into_iter()
                .flatten()
                .filter(|key| body[key] != arrived.body[key])
                .cloned(),
        );
        for (name, value) in sent["headers"].as_object().unwrap() {
            let own = arrived
                .headers
                .get(name)
                .map(|own| Value::from(own.to_str().unwrap()));
            if (name.starts_with("anthropic-") || name.starts_with("x-openai-"))
                && own.as_ref() != Some(value)
            {
                names.insert(name.clone());
            }
        }
    }
    let docs = std::fs::read_to_string(repository("docs/reference/gateway.md")).unwrap();
    assert!(
        names.iter().all(|name| docs.contains(&format!("`{name}`"))),
        "{names:?}"
    );
    Vec::from_iter(names)
}

#[test]
fn claude_codes_requests_arrive_with_only_the_listed_differences() {
    let names = differences("claude-code", &thorough_model(), &OPUS);
    assert_eq!(names, ["anthropic-dangerous-direct-browser-access"]);
}

#[test]
fn codexs_requests_arrive_with_only_the_listed_differences() {
    let names = differences("codex", &Provider::answering(solve_sample), &SOL);
    assert_eq!(names, ["client_metadata", "max_output_tokens"]);
}
