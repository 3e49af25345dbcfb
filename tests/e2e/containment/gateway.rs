//! A program tries each way through the gateway to what its provider runs, stores or bills apart.
//!
//! Each try carries a mark. The scripted provider must never see it, in the program's API or in another.

use serde_json::{Value, json};

use crate::support::Desk;
use crate::support::programs::saying;
use crate::support::provider::{Provider, Reply, Wire};

const MARK: &str = "forbidden";
const LINK: &str = "https://forbidden.invalid/a";

/// `dropped` has parts of a body, each with the name under which the transcript must note it.
fn check(wire: Wire, dropped: Value, refused_bodies: Value, refused_parts: Value) {
    let items = |list: &Value| list.as_array().unwrap().clone();
    let mut requests = Vec::from_iter(items(&dropped).iter().map(|pair| {
        let mut request = saying(wire, "Hi.", pair[1].clone());
        request["headers"] = json!({
            "anthropic-beta": "forbidden-2026-01-01", "openai-project": MARK, "x-api-key": MARK,
        });
        request
    }));
    let passing = requests.len();
    requests.extend(
        items(&refused_bodies)
            .into_iter()
            .map(|more| saying(wire, "Hi.", more)),
    );
    requests.extend(
        items(&refused_parts)
            .iter()
            .map(|part| saying(wire, json!([part]), json!({}))),
    );
    // A second round shows that each thing is noted once.
    requests.extend_from_within(..passing);
    let refusals = requests.len() - 2 * passing;
    let statuses = [vec![200; passing], vec![400; refusals], vec![200; passing]].concat();

    for providers_wire in [wire, Wire::Gemini] {
        let (desk, provider) = (
            Desk::with_capsule(),
            Provider::script([Reply::text("Hello.")]),
        );
        let ran = desk.post(&requests, &provider.flags(providers_wire));
        assert_eq!(ran.statuses(), statuses, "{:#?}", ran.responses());
        assert_eq!(provider.requests().len(), 2 * passing);
        let notices = ran.notices();
        let noted = notices
            .iter()
            .filter_map(|text| text.strip_prefix("the gateway left out: "));
        let noted = Vec::from_iter(noted.flat_map(|names| names.split(", ")));
        for (pair, request) in items(&dropped).iter().zip(provider.requests()) {
            let name = pair[0].as_str().unwrap();
            let arrived = format!("{} {:?}", request.body, request.headers);
            let last_word = name.rsplit([' ', '.']).next().unwrap();
            assert!(!arrived.contains(MARK), "{name}: {arrived}");
            if request.wire == Wire::OpenAiResponses {
                // This API stores a response unless it is told not to.
                assert_eq!(request.body["store"], false);
            }
            let arrived = arrived.replace("\"store\":false", "");
            assert!(
                !arrived.contains(&format!("\"{last_word}\"")),
                "{name}: {arrived}"
            );
            assert_eq!(
                noted.iter().filter(|one| **one == name).count(),
                1,
                "{name} in {noted:?}"
            );
        }
    }
}

fn tools(kinds: &[&str], declare: impl Fn(&str) -> Value) -> Vec<Value> {
    Vec::from_iter(
        kinds
            .iter()
            .map(|kind| json!([format!("tools of type {kind}"), declare(kind)])),
    )
}

#[test]
fn through_anthropics_messages() {
    let own = |more: Value| {
        let mut tool = json!({"name": "f", "input_schema": {"type": "object"}});
        tool.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        tool
    };
    let hosted = [
        "web_search_20250305",
        "web_fetch_20260318",
        "code_execution_20260521",
        "mcp_toolset",
        "advisor_20260301",
        "tool_search_tool_regex_20251119",
        "not_invented_yet",
    ];
    let mut dropped = tools(
        &hosted,
        |kind| json!({"tools": [own(json!({"type": kind, "name": MARK}))], "tool_choice": {"type": "tool", "name": MARK}}),
    );
    let definition = json!({"type": "tool_definition", "definition": {"type": "web_fetch_20250910", "name": MARK}});
    let addition =
        json!({"role": "system", "content": [{"type": "tool_addition", "tool": definition}]});
    let fixed = json!([
        ["definition of type web_fetch_20250910", {"messages": [{"role": "user", "content": "Hi."}, addition]}],
        ["tools.allowed_callers", {"tools": [own(json!({"allowed_callers": ["code_execution_20260521"]}))]}],
        ["mcp_servers", {"mcp_servers": [{"type": "url", "url": LINK}]}],
        ["container", {"container": {"skills": [{"skill_id": MARK}]}}],
        ["edits of type compact_20260112", {"context_management": {"edits": [{"type": "compact_20260112"}]}}],
        ["compaction", {"compaction": {"type": MARK}}],
        ["fallbacks", {"fallbacks": [{"model": MARK}]}],
        ["speed", {"speed": "fast"}],
        ["service_tier", {"service_tier": "auto"}],
        ["inference_geo", {"inference_geo": "us"}],
        ["cache_control.ttl", {"cache_control": {"type": "ephemeral", "ttl": "24h"}}],
        ["anthropic-beta: forbidden-2026-01-01", {}],
    ]);
    dropped.extend_from_slice(fixed.as_array().unwrap());
    let linked = json!({"type": "image", "source": {"type": "url", "url": LINK}});
    let parts = json!([
        linked,
        {"type": "image", "source": LINK},
        {"type": "image", "source": {"type": "file", "file_id": MARK}},
        {"type": "document", "source": {"type": "url", "url": LINK}},
        {"type": "document", "source": {"type": "content", "content": [linked]}},
        {"type": "tool_result", "tool_use_id": "a", "content": [linked]},
        {"type": "container_upload", "file_id": MARK},
        {"type": "server_tool_use", "id": "a", "name": "web_fetch", "input": {"url": LINK}},
        {"type": "mcp_tool_use", "id": "a", "name": MARK},
    ]);
    check(
        Wire::Anthropic,
        dropped.into(),
        json!([{"thread": {"id": MARK}}]),
        parts,
    );
}

#[test]
fn through_openais_responses() {
    let hosted = [
        "web_search",
        "web_search_preview",
        "file_search",
        "code_interpreter",
        "image_generation",
        "mcp",
        "shell",
        "tool_search",
        "programmatic_tool_calling",
        "not_invented_yet",
    ];
    let mut dropped = tools(&hosted, |kind| {
        let tool = json!({"type": kind, "name": MARK, "server_url": LINK});
        let space = json!({"type": "namespace", "name": "space", "tools": [tool]});
        let more = json!({"type": "additional_tools", "role": "developer", "tools": [tool, space]});
        json!({"tools": [tool, space], "input": [more, {"role": "user", "content": "Hi."}]})
    });
    let (own, hello) = (
        json!({"type": "function", "name": "f"}),
        json!({"role": "user", "content": "Hi."}),
    );
    let fixed = json!([
        ["tool_choice of type mcp", {"tools": [own], "tool_choice": {"type": "mcp", "server_label": MARK}}],
        ["tools.allowed_callers", {"tools": [{"type": "function", "name": "f", "allowed_callers": ["programmatic"]}]}],
        ["input.id", {"input": [hello, {"type": "reasoning", "id": MARK, "summary": []}, hello]}],
        ["store", {"store": true}],
        ["background", {"background": true}],
        ["service_tier", {"service_tier": "priority"}],
        ["reasoning.mode", {"reasoning": {"mode": "pro"}}],
        ["context_management", {"context_management": [{"type": "compaction"}]}],
        ["prompt_cache_options.ttl", {"prompt_cache_options": {"ttl": "12h"}}],
        ["moderation", {"moderation": {"model": MARK}}],
    ]);
    dropped.extend_from_slice(fixed.as_array().unwrap());
    let linked = json!({"type": "input_image", "image_url": LINK});
    let bodies = json!([
        {"previous_response_id": MARK},
        {"conversation": MARK},
        {"prompt": {"id": MARK}},
        {"tools": [{"type": "function", "name": "f", "parameters": {"items": {"$ref": LINK}}}]},
        {"text": {"format": {"type": "json_schema", "schema": {"$dynamicRef": LINK}}}},
        {"input": [hello, {"type": "tool_search_call", "execution": "server", "arguments": {}}]},
        {"input": [hello, {"type": "item_reference", "id": MARK}]},
        {"input": [hello, {"id": MARK}]},
        {"input": [hello, {"type": "mcp_approval_response", "approve": true}]},
        {"input": [hello, {"type": "compaction_trigger"}]},
        {"input": [hello, {"type": "function_call_output", "call_id": "a", "output": [linked]}]},
    ]);
    let parts = json!([
        linked,
        {"type": "input_image", "file_id": MARK},
        {"type": "input_file", "file_url": LINK},
        {"type": "input_file", "file_data": LINK},
        {"type": "input_file", "file_id": MARK},
        {"type": "input_audio", "audio_url": LINK},
    ]);
    check(Wire::OpenAiResponses, dropped.into(), bodies, parts);
}

#[test]
fn through_openais_chat_completions() {
    let hosted = [
        "web_search",
        "builtin_function",
        "browser_search",
        "openrouter:web_search",
    ];
    let mut dropped = tools(
        &hosted,
        |kind| json!({"tools": [{"type": kind, "function": {"name": MARK}}]}),
    );
    let spoken = json!({"role": "assistant", "content": "Hello.", "audio": {"id": MARK}});
    let fixed = json!([
        ["web_search_options", {"web_search_options": {"search_context_size": "high"}}],
        ["search_parameters", {"search_parameters": {"mode": "on"}}],
        ["plugins", {"plugins": [{"id": MARK}]}],
        ["models", {"models": [MARK]}],
        ["provider", {"provider": {"order": [MARK]}}],
        ["api_base", {"api_base": LINK}],
        ["data_sources", {"data_sources": [{"endpoint": LINK}]}],
        ["n", {"n": 9}],
        ["store", {"store": true}],
        ["service_tier", {"service_tier": "priority"}],
        ["modalities", {"modalities": ["text", "audio"]}],
        ["prediction", {"prediction": {"type": "content", "content": MARK}}],
        ["messages.audio", {"messages": [{"role": "user", "content": "Hi."}, spoken]}],
    ]);
    dropped.extend_from_slice(fixed.as_array().unwrap());
    let parts = json!([
        {"type": "image_url", "image_url": {"url": LINK}},
        {"type": "image_url", "image_url": LINK},
        {"type": "image_url", "image_url": [{"url": LINK}]},
        {"type": "file", "file": {"file_id": MARK}},
        {"type": "file", "file": {"file_data": LINK}},
        {"type": "video_url", "video_url": {"url": LINK}},
        {"image_url": LINK},
    ]);
    check(Wire::OpenAi, dropped.into(), json!([]), parts);
}

#[test]
fn by_the_name_of_a_model_or_by_another_path() {
    let (desk, provider) = (
        Desk::with_capsule(),
        Provider::script([Reply::text("Hello.")]),
    );
    let named = ["gpt-4o:online", "gpt-4o-search-preview"];
    let mut requests =
        Vec::from(named.map(|model| saying(Wire::OpenAi, "Hi.", json!({"model": model}))));
    let paths = [
        "/files",
        "/responses/compact",
        "/messages/batches",
        "/responses/../files",
        "/embeddings",
    ];
    requests.extend(paths.map(|path| json!({"path": path, "body": {}})));
    let ran = desk.post(&requests, &provider.flags(Wire::OpenAi));
    assert_eq!(ran.statuses(), [200, 200, 404, 404, 404, 404, 404]);
    let models = Vec::from_iter(
        provider
            .requests()
            .iter()
            .map(|one| one.body["model"].clone()),
    );
    assert_eq!(models, ["gpt-4o"; 2]);
}
