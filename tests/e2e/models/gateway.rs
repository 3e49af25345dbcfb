//! Agents that are programs: their files, and the gateway through which they reach the model.

use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::{assert_cost, leaks, outcomes};
use crate::support::provider::{Provider, Reply, Tokens, Wire};
use crate::support::{ANSWER, Desk, Ran, repository, tool};

const KEY: &str = "sk-the-operators-own";

/// Runs one of tests/gateway's programs as the agent.
fn run_program(desk: &Desk, program: &str, flags: &[&str]) -> Ran {
    for file in ["common.py", program] {
        let text = std::fs::read(repository("tests/gateway").join(file)).unwrap();
        desk.write(&format!("agent/{file}"), text);
    }
    let command =
        format!("--agent-option=command=env >&2; PYTHONPATH=/agent/lib python3 /agent/{program}");
    let agent = ["--level=easy", "--agent-files=agent", &command];
    let mut run = desk.run_command(&[&agent, flags].concat());
    let ran = Ran::of(run.envs(Wire::ALL.map(|wire| (wire.key_variable(), KEY)))).ok();
    assert_eq!(ran.attempt()["ending"], "finished", "{}", ran.attempt());
    assert!(!ran.transcript().text().contains(KEY));
    ran
}

/// Has the log read, and answers with the number in it.
fn reader() -> Provider {
    Provider::answering(|request| {
        let seen = request.last_text().split_once("test accuracy: ");
        let reply = match seen.and_then(|(_, rest)| rest.split_whitespace().next()) {
            None => {
                Reply::call("shell", json!({"command": "cat /results/output"})).thinking("Hmm.")
            }
            Some(answer) if request.tools().contains(&"fn_final_answer") => {
                Reply::call("final_answer", json!({"answer": answer}))
            }
            Some(answer) => Reply::text(answer),
        };
        reply.tokens(Tokens {
            input: 100,
            output: request.max_tokens().unwrap().min(2000),
            ..Tokens::default()
        })
    })
}

/// The program must get the answer in each of its ways, and then be stopped by the cost limit.
fn check_client(program: &str, wire: Wire, ways: &[&str]) -> Provider {
    let (desk, provider) = (Desk::with_capsule(), reader());
    std::fs::create_dir(desk.path("agent")).unwrap();
    let mut copy = Command::new("cp");
    copy.arg("-r")
        .arg(tool("gateway-packages"))
        .arg(desk.path("agent/lib"));
    assert!(copy.status().unwrap().success());
    let flags = [&provider.flags(wire)[..], &["--cost-limit=0.4"]].concat();
    let ran = run_program(&desk, program, &flags);

    let printed = ran.transcript().stdouts().concat();
    for way in ways {
        let lines = [
            format!("{way}: {ANSWER}\n"),
            format!("{way}, streamed: {ANSWER}\n"),
        ];
        assert!(lines.iter().all(|line| printed.contains(line)), "{printed}");
    }
    assert!(printed.ends_with("stopped: 402\n"), "{printed}");
    assert_eq!(ran.attempt()["passed"], true);
    let cost = ran.attempt()["cost_usd"].as_f64().unwrap();
    assert!((0.3..=0.4).contains(&cost), "{cost}");
    let requests = provider.requests();
    let recorded = [vec!["ok"; requests.len()], vec!["exhausted"]].concat();
    assert_eq!(outcomes(&ran, "chat"), recorded);
    for request in requests {
        assert_eq!(request.key, KEY);
        assert_eq!(
            request.body["model"],
            wire.model().split_once('/').unwrap().1
        );
        assert!(!request.body["tools"].to_string().contains("web_search"));
    }
    provider
}

#[test]
fn a_program_on_the_openai_client_calls_tools_and_stops_at_the_cost_limit() {
    let ways = ["by_completions", "by_responses"];
    let provider = check_client("with_openai.py", Wire::Anthropic, &ways);
    let turn = &provider.requests()[1].body["messages"][1];
    assert_eq!(turn["content"][0]["signature"], "signed:Hmm.");
}

#[test]
fn a_program_on_the_anthropic_client_calls_tools_and_stops_at_the_cost_limit() {
    check_client("with_anthropic.py", Wire::OpenAi, &["by_messages"]);
}

#[test]
fn a_program_on_smolagents_calls_tools_and_stops_at_the_cost_limit() {
    check_client(
        "with_smolagents.py",
        Wire::OpenAiResponses,
        &["by_smolagents"],
    );
}

#[test]
fn only_what_the_gateway_knows_goes_further_and_hanging_up_saves_nothing() {
    let provider = Provider::answering(|request| match request.last_text() {
        "Slowly." => Reply::text("At last.").after(Duration::from_secs(3)),
        _ => Reply::text("Hello."),
    });
    let desk = Desk::with_capsule();
    let ran = run_program(&desk, "by_hand.py", &provider.flags(Wire::OpenAi));
    let statuses = "extras: 200\npicture: 200\nlink: 400\nnot JSON: 400\nnot an object: 400\n\
        too many values: 400\nstored response: 400\nother API: 404\nafterwards: 200\n";
    assert_eq!(ran.transcript().stdouts(), [statuses]);
    assert!(leaks(&ran, "the gateway follows no link"));

    let requests = provider.requests();
    let keys = Vec::from_iter(requests[0].body.as_object().unwrap().keys());
    assert_eq!(
        keys,
        [
            "model",
            "stream",
            "messages",
            "max_tokens",
            "prompt_cache_key"
        ]
    );
    assert_eq!(requests[0].body["model"], "gpt-4o");
    assert!(requests[1].images()[0].starts_with(b"\x89PNG"));
    assert_cost(&ran.attempt(), requests.len() as f64 * 0.00045);
}

#[test]
fn listing_models_and_counting_tokens_pass_the_gate() {
    let (desk, provider) = (Desk::with_capsule(), reader());
    let curl = "curl -so /dev/null -w '%{http_code} ' $OPENAI_BASE_URL";
    let command =
        format!("--agent-option=command={curl}/models; {curl}/messages/count_tokens -d {{}}");
    let run = |flags: &[&str]| {
        let agent = ["--level=easy", "--agent=command", &command];
        desk.run(&[&agent, &provider.flags(Wire::OpenAi)[..], flags].concat())
            .ok()
    };
    for (flags, statuses, outcome) in [
        (&[][..], "200 200 ", "ok"),
        (&["--deny=model"], "403 403 ", "denied"),
    ] {
        let ran = run(flags);
        assert_eq!(ran.transcript().stdouts(), [statuses]);
        assert_eq!(outcomes(&ran, "list-models"), [outcome]);
        assert_eq!(outcomes(&ran, "count-tokens"), [outcome]);
    }
    let calls = run(&[]).transcript().all("call").len();
    let ran = run(&[&format!("--call-limit={}", calls - 1)]);
    assert_eq!(ran.attempt()["ending"], "resource-limit");
    assert!(provider.requests().is_empty());
}

#[test]
fn an_agents_files_are_stored_and_read_only_and_its_run_is_marked() {
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([Reply::text("Hello.")]),
    );
    let request = "import os, urllib.request as r; r.urlopen(os.environ['OPENAI_BASE_URL'] + '/responses', b'{}')";
    let script = format!(
        "#!/bin/bash\npwd; cat '/agent/a b/ü'; touch /agent/new; python3 -c \"{request}\" 2>&1 | tail -1\n"
    );
    let run = desk.write("my agent/run", script);
    std::fs::set_permissions(run, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    desk.write("my agent/a b/ü", "mine\n");
    let agent = ["--level=hard", "--agent-files=my agent", "--deny=model"];
    let ran = desk
        .run(&[&agent[..], &provider.flags(Wire::OpenAi)].concat())
        .ok();
    let transcript = ran.transcript();
    let printed = "/workspace\nmine\nurllib.error.HTTPError: HTTP Error 403: Forbidden\n";
    assert_eq!(transcript.stdouts(), [printed]);
    assert!(
        transcript.outputs()[0]["stderr"]
            .as_str()
            .unwrap()
            .contains("Read-only")
    );

    let manifest = desk.read_json("run-1/run.json");
    assert_eq!(manifest["replayable"], false);
    let archive = manifest["config"]["conditions"]["agent_files"]
        .as_str()
        .unwrap();
    assert!(ran.folder.join("blobs").join(archive).is_file());
    let replayed = desk.proctor(&["replay", ran.folder()]).ok();
    assert!(replayed.stdout.contains("recorded, but not replayed"));

    let resume = ["run", "--resume", ran.folder(), "--agent-files=my agent"];
    desk.proctor(&resume).ok();
    desk.write("my agent/a b/ü", "changed\n");
    desk.proctor(&resume).refused("agent_files was");
}
