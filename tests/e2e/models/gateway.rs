//! Agents that are programs: their files, and the gateway through which they reach the model.

use std::process::Command;
use std::time::Duration;

use base64::prelude::*;
use serde_json::json;

use super::vision::pdf;
use super::{assert_cost, leaks, outcomes};
use crate::support::programs::saying;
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
            Some(answer)
                if request
                    .tools()
                    .iter()
                    .any(|tool| tool.ends_with("final_answer")) =>
            {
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
fn the_makers_clients_read_replies_that_are_passed_through() {
    check_client("with_anthropic.py", Wire::Anthropic, &["by_messages"]);
    for wire in [Wire::OpenAi, Wire::OpenAiResponses] {
        check_client("with_openai.py", wire, &["by_completions", "by_responses"]);
    }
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
fn a_request_in_the_providers_own_api_keeps_its_form_and_so_does_the_reply() {
    let schema = json!({"type": "object", "properties": {"url": {"type": "string"}}});
    let marked = |text: &str| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral", "ttl": "1h"}});
    let (pdf, pdf_url) = (BASE64_STANDARD.encode(pdf()), pdf_url());
    let document = json!({"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": pdf}});
    let requests = [
        (
            Wire::Anthropic,
            json!([document, marked("Hi.")]),
            json!({
                "system": [marked("One."), marked("Two.")], "top_k": 5, "max_tokens": 500,
                "tools": [{"name": "web_search", "input_schema": schema}],
            }),
        ),
        (
            Wire::OpenAi,
            json!([{"type": "file", "file": {"filename": "a.pdf", "file_data": pdf_url}}]),
            json!({
                "response_format": {"type": "json_object"}, "frequency_penalty": 0.5,
                "tools": [{"type": "function", "function": {"name": "web_search", "parameters": schema, "strict": true}}],
            }),
        ),
        (
            Wire::OpenAiResponses,
            json!([{"type": "input_file", "filename": "a.pdf", "file_data": pdf_url}]),
            json!({
                "instructions": "One.", "text": {"verbosity": "low", "format": {"type": "json_object"}},
                "tools": [{"type": "function", "name": "web_search", "parameters": schema}],
            }),
        ),
    ];
    for (wire, content, more) in requests {
        let reply = Reply::call("web_search", json!({}))
            .thinking("Hmm.")
            .with("/id", "theirs".into());
        let (desk, provider) = (Desk::with_capsule(), Provider::script([reply]));
        let request = saying(wire, content, more);
        let ran = desk.post(std::slice::from_ref(&request), &provider.flags(wire));
        let [(200, text)] = &ran.responses()[..] else {
            panic!("{:?}", ran.responses());
        };
        assert!(
            text.contains("\"theirs\"") && text.contains("Hmm."),
            "{text}"
        );
        for (key, value) in request["body"].as_object().unwrap() {
            assert_eq!(provider.requests()[0].body[key], *value, "{wire:?}");
        }
        assert_eq!(outcomes(&ran, "load"), ["ok"; 2]);
        assert_eq!(ran.notices(), [""; 0]);
    }
}

fn pdf_url() -> String {
    format!(
        "data:application/pdf;base64,{}",
        BASE64_STANDARD.encode(pdf())
    )
}

#[test]
fn a_translation_has_a_pdfs_pages_and_json_mode_and_notes_what_it_loses() {
    let (desk, provider) = (Desk::with_capsule(), Provider::script([Reply::text("{}")]));
    let file = json!([{"type": "input_file", "file_data": pdf_url()}]);
    let more = json!({"text": {"format": {"type": "json_object"}}, "truncation": "auto"});
    let ran = desk.post(
        &[saying(Wire::OpenAiResponses, file, more)],
        &provider.flags(Wire::OpenAi),
    );
    let request = &provider.requests()[0];
    assert_eq!(request.images().len(), 2);
    assert_eq!(request.body["response_format"]["type"], "json_object");
    assert_eq!(ran.notices(), ["the gateway left out: truncation"]);
}

#[test]
fn a_pdf_is_reserved_for_by_its_pages_and_not_by_its_size() {
    let document = |file: Vec<u8>| {
        let source = json!({"type": "base64", "media_type": "application/pdf", "data": BASE64_STANDARD.encode(file)});
        json!({"type": "document", "source": source})
    };
    let large = document([pdf(), vec![b' '; 300_000]].concat());
    let requests = [json!([large]), json!(vec![document(pdf()); 5])];
    let requests = requests.map(|content| saying(Wire::Anthropic, content, json!({})));
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([Reply::text("Read.")]),
    );
    let flags = [
        &provider.flags(Wire::Anthropic)[..],
        &["--token-limit=100000"],
    ]
    .concat();
    assert_eq!(desk.post(&requests, &flags).statuses(), [200, 402]);
}

#[test]
fn what_is_ill_formed_is_repaired_and_what_is_no_request_is_refused() {
    let picture = |file: &[u8]| {
        let url = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file));
        saying(
            Wire::OpenAi,
            json!([{"type": "image_url", "image_url": {"url": url}}]),
            json!({}),
        )
    };
    let raw = |body: &str| json!({"path": "/chat/completions", "body": body});
    let requests = [
        raw(r#"{"messages": [{"role": "user", "content": "Half \ud83d"}]}"#),
        picture(b"P6 1 1 255 abc"),
        picture(b"no picture"),
        raw("{"),
        raw("[1]"),
        saying(Wire::OpenAi, "Hi.", json!({"padding": vec![0; 300_000]})),
    ];
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([Reply::text("Hello.")]),
    );
    let ran = desk.post(&requests, &provider.flags(Wire::OpenAi));
    assert_eq!(ran.statuses(), [200, 200, 200, 400, 400, 400]);
    let requests = provider.requests();
    assert_eq!(requests[0].last_text(), "Half \u{fffd}");
    assert!(requests[1].images()[0].starts_with(b"\x89PNG"));
    assert!(requests[2].mentions("A file was left out"));
    assert!(leaks(&ran, "the request is not JSON"));
}

#[test]
fn a_request_gets_the_model_that_it_names_or_else_the_main_one() {
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([Reply::text("Hello.")]),
    );
    let names = [
        "cheap",
        "claude-haiku-4-5",
        "anthropic/claude-haiku-4-5",
        "gpt-4o",
        "dear",
        "dear",
    ];
    let requests = names.map(|model| saying(Wire::OpenAi, "Hi.", json!({"model": model})));
    let extra = ["--extra-model=cheap=anthropic/claude-haiku-4-5"];
    let ran = desk.post(
        &requests,
        &[&provider.flags(Wire::OpenAi)[..], &extra].concat(),
    );
    let models = Vec::from_iter(
        provider
            .requests()
            .iter()
            .map(|one| one.body["model"].clone()),
    );
    assert_eq!(models, [["claude-haiku-4-5"; 3], ["gpt-4o"; 3]].concat());
    let [notice] = ran.notices().try_into().unwrap();
    assert!(
        notice.contains("the model dear and got openai/gpt-4o"),
        "{notice}"
    );
}

#[test]
fn a_client_that_hangs_up_and_asks_again_hears_pings_and_pays_once() {
    let slow = Reply::text("At last.").after(Duration::from_secs(25));
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([slow, Reply::text("Again.")]),
    );
    let request = saying(Wire::Anthropic, "Slowly.", json!({"stream": true}));
    let mut impatient = request.clone();
    impatient["timeout"] = 2.into();
    let ran = desk.post(
        &[impatient, request.clone(), request],
        &provider.flags(Wire::Anthropic),
    );
    let [(0, _), (200, repeat), (200, sample)] = &ran.responses()[..] else {
        panic!("{:?}", ran.responses());
    };
    assert!(
        repeat.starts_with("event: ping") && repeat.contains("At last."),
        "{repeat}"
    );
    assert!(sample.contains("Again."), "{sample}");
    assert_eq!(provider.requests().len(), 2);
    assert_cost(&ran.attempt(), 2.0 * 0.0006);
}

#[test]
fn requests_that_a_program_abandons_are_bounded_and_paid_for() {
    let (desk, provider) = (Desk::with_capsule(), Provider::script([Reply::hung()]));
    let requests = Vec::from_iter((0..24).map(|number| {
        let mut request = saying(
            Wire::OpenAi,
            format!("Number {number}."),
            json!({"max_tokens": 10}),
        );
        request["timeout"] = 0.3.into();
        request
    }));
    let ran = desk.post(&requests, &provider.flags(Wire::OpenAi));
    let sent = provider.requests().len();
    assert!((1..=16).contains(&sent), "{sent}");
    assert!(ran.transcript().all("spend").len() >= sent);
    assert!(ran.attempt()["cost_usd"].as_f64().unwrap() > 0.0);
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
