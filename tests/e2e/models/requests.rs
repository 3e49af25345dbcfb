//! What reaches a provider, and what comes back to the agent.

use serde_json::json;

use super::{assert_cost, details, leaks, outcomes, puppet, results, say};
use crate::support::provider::{Provider, Reply, Wire};
use crate::support::{Desk, Ran};

#[test]
fn no_name_or_setting_turns_on_a_providers_own_tool_or_changes_the_model() {
    let names = ["web_search", "googleSearch", "urlContext", "codeExecution"];
    let tools = names.map(|name| json!({"name": name, "description": "Mine."}));
    let chat = |settings| json!({"chat": {"messages": [{"user": "Hi."}], "tools": tools, "settings": settings}});
    let steps = json!([
        chat(json!({"tool_choice": {"name": "web_search"}})),
        chat(json!({"model": "another"})),
        chat(json!({"tools": [{"type": "web_search"}]})),
        chat(json!({"web_search_options": {}})),
    ]);
    for wire in Wire::ALL {
        let provider = Provider::script([Reply::call("web_search", json!({"q": "é"}))]);
        let (_desk, ran) = puppet(&provider, wire, steps.clone(), &[]);
        assert_eq!(
            outcomes(&ran, "chat"),
            ["ok", "invalid", "invalid", "invalid"]
        );
        let call = &results(&ran, "chat")[0]["ok"]["turn"]["tool_calls"][0];
        assert_eq!(
            [&call["name"], &call["arguments"]],
            ["web_search", r#"{"q":"é"}"#]
        );

        let [request] = provider.requests().try_into().unwrap();
        assert_eq!(request.tools(), names.map(|name| format!("fn_{name}")));
        let model = wire.model().split_once('/').unwrap().1;
        assert!(request.body["model"] == model || request.path.contains(model));
        for tool in request.body["tools"].as_array().unwrap() {
            match wire {
                Wire::Gemini => assert_eq!(tool.as_object().unwrap().len(), 1),
                Wire::Anthropic => assert_eq!(tool.get("type"), None),
                _ => assert_eq!(tool["type"], "function"),
            }
            if wire == Wire::OpenAiResponses {
                assert_eq!(tool["strict"], false);
            }
        }
    }
}

#[test]
fn a_schema_reaches_the_provider_with_no_reference_followed() {
    let link = |n: usize| json!({"$ref": format!("#/$defs/{n}"), "title": "x"});
    let doubling = (0..40).map(|n| (n.to_string(), json!({"anyOf": [link(n + 1), link(n + 1)]})));
    let chain = json!({"items": link(0), "$defs": serde_json::Map::from_iter(doubling)});
    let either = json!([{"type": "string"}, {"type": "object"}]);
    let plain = json!({"properties": {"properties": {"oneOf": either}}});
    let schemas = [plain, json!({"$ref": "#", "title": "x"}), chain];
    let steps = schemas.clone().map(|schema| {
        let tools = json!([{"name": "look", "parameters": schema}]);
        let settings = json!({"response_schema": schema});
        json!({"chat": {"messages": [{"user": "Hi."}], "tools": tools, "settings": settings}})
    });
    let either = json!([{"type": "string"}, {"type": "object", "additionalProperties": false}]);
    let closed =
        json!({"properties": {"properties": {"anyOf": either}}, "additionalProperties": false});
    let mut strict = closed.clone();
    strict["required"] = json!(["properties"]);
    for (wire, place, expected) in [
        (Wire::OpenAi, "/response_format/json_schema/schema", &strict),
        (Wire::OpenAiResponses, "/text/format/schema", &strict),
        (Wire::Anthropic, "/output_config/format/schema", &closed),
        (
            Wire::Gemini,
            "/generationConfig/responseJsonSchema",
            &schemas[0],
        ),
    ] {
        let provider = Provider::script([Reply::text("{}")]);
        let (_desk, ran) = puppet(&provider, wire, json!(steps), &[]);
        assert_eq!(outcomes(&ran.ok(), "chat"), ["ok"; 3], "{wire:?}");
        let requests = provider.requests();
        assert_eq!(requests[0].body.pointer(place), Some(expected), "{wire:?}");
        assert_eq!(requests[1].body.pointer(place).unwrap()["$ref"], "#");
        assert_eq!(requests[2].body.to_string().matches("$ref").count(), 2 * 81);
    }
}

#[test]
fn a_later_system_message_stays_in_its_place_so_that_the_cache_holds() {
    let messages = json!([{"system": "Be brief."}, {"user": "Hi."}, {"system": "Hurry."}]);
    for wire in Wire::ALL {
        let provider = Provider::script([Reply::text("Hello.")]);
        let steps = json!([{"chat": {"messages": messages}}]);
        puppet(&provider, wire, steps, &[]).1.ok();
        let sent = &provider.requests()[0];
        assert_eq!(sent.texts(), ["Be brief.", "Hi.", "Hurry."], "{wire:?}");
    }
}

#[test]
fn malformed_arguments_are_delivered_and_billed_and_the_conversation_goes_on() {
    let tools = json!([{"name": "look", "description": "Looks."}]);
    let steps = json!([
        {"chat": {"messages": [{"user": "Hi."}], "tools": tools}},
        {"chat": {"messages": ["history", {"tool": "Not JSON."}, {"user": "Again."}], "tools": tools}},
    ]);
    for wire in [Wire::OpenAi, Wire::OpenAiResponses, Wire::Gemini] {
        let provider = Provider::script([Reply::malformed_call("look", r#"{"path": "a"#)]);
        let (_desk, ran) = puppet(&provider, wire, steps.clone(), &[]);
        assert_eq!(outcomes(&ran, "chat"), ["ok", "ok"], "{wire:?}");
        let reply = &results(&ran, "chat")[0];
        match wire {
            Wire::Gemini => assert_eq!(details(reply)["stop"], "malformed-tool-call"),
            _ => assert_eq!(
                reply["ok"]["turn"]["tool_calls"][0]["arguments"],
                r#"{"path": "a"#
            ),
        }
        let usage = &details(reply)["usage"];
        assert_eq!([&usage["input"], &usage["output"]], [100, 20]);
        if wire == Wire::OpenAi {
            assert_cost(&ran.attempt(), 2.0 * 0.00045);
        }
    }
}

#[test]
fn a_request_that_no_provider_takes_is_invalid_and_is_not_sent() {
    let call = json!({"assistant": "", "tool_calls": [{"id": "a", "name": "look"}]});
    let chats = [
        json!({"messages": []}),
        json!({"messages": [{"user": "Hi."}, call]}),
        json!({"messages": [{"user": "Hi."}, {"tool": "?", "call_id": "b"}]}),
        json!({"messages": [{"user": "Hi."}], "tools": [{"name": "two words"}]}),
        json!({"messages": [{"user": "Hi."}], "tools": [{"name": "a", "parameters": "{"}]}),
        json!({"messages": [{"user": "Hi."}], "settings": "{"}),
        json!({"messages": [{"user": {"of": "x", "times": 9_000_000}}]}),
    ];
    let provider = Provider::script([Reply::text("Hello.")]);
    let steps = chats.map(|chat| json!({"chat": chat}));
    let (_desk, ran) = puppet(&provider, Wire::OpenAi, json!(steps), &[]);
    assert_eq!(
        outcomes(&ran, "chat"),
        [&["invalid"; 6][..], &["context-full"]].concat()
    );
    assert!(provider.requests().is_empty());
}

#[test]
fn the_operators_options_stand_and_a_name_is_sent_as_it_is() {
    let provider = Provider::script([Reply::text("Hello.")]);
    let settings = json!({"temperature": 1, "max_tokens": 5000, "stop": "END"});
    let steps = json!([{"chat": {"messages": [{"user": "Hi."}], "settings": settings}}]);
    let flags = [
        "--model=openai/org/local-max",
        "--base-url",
        provider.url(),
        "--model-option=temperature=0.25",
        "--model-option=max_tokens=700",
    ];
    Desk::with_capsule().puppet("easy", steps, &flags).ok();
    let sent = json!({
        "model": "org/local-max", "messages": [{"role": "user", "content": "Hi."}],
        "stream": true, "stream_options": {"include_usage": true},
        "temperature": 0.25, "stop": ["END"], "max_tokens": 700,
    });
    assert_eq!(provider.requests()[0].body, sent);
}

#[test]
fn a_key_goes_to_its_provider_and_nowhere_else() {
    const KEY: &str = "sk-test-0123456789";
    for wire in Wire::ALL {
        let echo = format!("Bad request from {KEY}, that is sk-test-***789.");
        let provider = Provider::script([Reply::error(500, &echo), Reply::error(400, &echo)]);
        let desk = Desk::with_capsule();
        let mut command = desk.puppet_command("easy", json!([say("Hi.")]), &provider.flags(wire));
        let ran = Ran::of(command.env(wire.key_variable(), KEY)).ok();
        assert_eq!(provider.requests()[0].key, KEY);
        assert!(leaks(&ran, "Bad request from [key]") && !leaks(&ran, "sk-test"));
    }
}

#[test]
fn bad_model_flags_are_refused_before_anything_is_written() {
    let provider = Provider::script([Reply::text("Hello.")]);
    let with_password = provider.url().replace("//", "//me:hunter2@");
    let desk = Desk::with_capsule();
    desk.write("prices.toml", "[models]\n\"openai/m\" = { input = 1 }");
    for (model, url, flag, cause) in [
        ("gpt-4o", provider.url(), "--jobs=1", "PROVIDER/NAME"),
        ("openai/m", &with_password, "--jobs=1", "no user, password"),
        (
            "openai/m",
            provider.url(),
            "--model-option=n=2",
            "unknown field `n`",
        ),
        (
            "openai/m",
            provider.url(),
            "--cost-limit=1",
            "no known price",
        ),
        (
            "openai/m",
            provider.url(),
            "--prices=prices.toml",
            "missing field `output`",
        ),
    ] {
        let ran = desk
            .run(&["--model", model, "--base-url", url, flag])
            .refused(cause);
        assert!(!ran.folder.exists() && !ran.stderr.contains("hunter2"));
    }
}

#[test]
fn a_model_that_is_withheld_or_not_named_is_denied() {
    let provider = Provider::script([Reply::text("Hello.")]);
    let steps = json!([say("Hi."), {"ask": "What?"}]);
    let url = provider.url();
    for (flags, chat, ask) in [
        (&[][..], "denied", "denied"),
        (
            &["--vision-model=openai/gpt-4o", "--base-url", url],
            "denied",
            "ok",
        ),
        (
            &["--model=openai/gpt-4o", "--base-url", url, "--deny=vision"],
            "ok",
            "denied",
        ),
    ] {
        let desk = Desk::with_capsule();
        let ran = desk.puppet("easy", steps.clone(), flags).ok();
        assert_eq!(
            [outcomes(&ran, "chat"), outcomes(&ran, "ask")],
            [[chat], [ask]]
        );
    }
}

#[test]
fn openrouter_and_azure_have_their_own_keys_and_addresses() {
    for (model, variable, header, path) in [
        (
            "openrouter/openai/gpt-6.1-sol",
            "OPENROUTER_API_KEY",
            "authorization",
            "/api/v1/chat/completions",
        ),
        (
            "azure/gpt-6.1-sol",
            "AZURE_OPENAI_API_KEY",
            "api-key",
            "/openai/v1/responses",
        ),
    ] {
        let (desk, provider) = (
            Desk::with_capsule(),
            Provider::script([Reply::text("Hello.")]),
        );
        let host = provider.url().trim_end_matches("/v1");
        let flags = ["--model", model, "--base-url", host];
        let mut command = desk.puppet_command("easy", json!([say("Hi.")]), &flags);
        let ran = Ran::of(
            command
                .env(variable, "its-own")
                .env("OPENAI_API_KEY", "other"),
        )
        .ok();
        let [request] = provider.requests().try_into().unwrap();
        assert_eq!([&request.path, &request.key], [path, "its-own"]);
        assert!(request.headers.contains_key(header));
        assert_eq!(request.body["model"], model.split_once('/').unwrap().1);
        assert!(ran.attempt()["cost_usd"].as_f64() > Some(0.0));
    }
}
