//! Each family of models has its own way to ask for an effort of reasoning.

use serde_json::{Value, json};

use super::api::Api;
use super::json::{place, remove};
use super::name::{ModelName, Provider};
use super::settings::Effort;
use crate::limits::LEAST_THINKING_TOKENS;

pub fn ask_for(effort: Effort, body: &mut Value, api: Api, model: &ModelName) {
    match api {
        Api::OpenAiChat if model.provider != Provider::OpenRouter => {
            body["reasoning_effort"] = json!(effort);
        }
        Api::OpenAiChat | Api::OpenAiResponses => {
            *place(body, &["reasoning", "effort"]) = json!(effort);
        }
        Api::Anthropic => of_claude(effort, body, model),
        Api::Gemini => {
            *place(body, &["generationConfig", "thinkingConfig"]) = of_gemini(effort, model)
        }
    }
}

/// Claude before 4.6 takes a budget of tokens, as do the servers that imitate it.
pub fn takes_a_budget(model: &ModelName) -> bool {
    !model.name.contains("claude") || model.version().is_some_and(|version| version < (4, 6))
}

fn budget(effort: Effort) -> u32 {
    match effort {
        Effort::None => 0,
        Effort::Minimal | Effort::Low => LEAST_THINKING_TOKENS,
        Effort::Medium => 8000,
        Effort::High | Effort::XHigh | Effort::Max => 24_000,
    }
}

fn of_claude(effort: Effort, body: &mut Value, model: &ModelName) {
    let always_thinks = ["fable", "mythos"]
        .iter()
        .any(|name| model.name.contains(name));
    let level = match effort {
        Effort::None if always_thinks => Effort::Low,
        Effort::None if takes_a_budget(model) => return drop(remove(body, "thinking")),
        Effort::None => return body["thinking"] = json!({"type": "disabled"}),
        _ if takes_a_budget(model) => {
            return body["thinking"] = json!({"type": "enabled", "budget_tokens": budget(effort)});
        }
        Effort::Minimal => Effort::Low,
        Effort::XHigh if model.version() == Some((4, 6)) => Effort::High,
        level => level,
    };
    body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
    *place(body, &["output_config", "effort"]) = json!(level);
}

/// Claude's budget for thinking must be less than the length of the whole reply.
pub fn fit_budget(body: &mut Value, max_tokens: u32, may_drop: bool) {
    let budget = body["thinking"]["budget_tokens"].as_u64();
    if budget.is_none_or(|budget| budget < max_tokens.into()) {
        return;
    }
    if max_tokens <= LEAST_THINKING_TOKENS && may_drop {
        remove(body, "thinking");
    } else {
        body["thinking"]["budget_tokens"] = LEAST_THINKING_TOKENS.max(max_tokens / 4 * 3).into();
    }
}

fn of_gemini(effort: Effort, model: &ModelName) -> Value {
    let generation = model.version().map_or(u32::MAX, |(major, _)| major);
    let shows = effort != Effort::None;
    let level = match effort {
        _ if generation < 3 => {
            return json!({"thinkingBudget": budget(effort), "includeThoughts": shows});
        }
        Effort::None | Effort::Minimal => "MINIMAL",
        Effort::Low => "LOW",
        Effort::Medium => "MEDIUM",
        Effort::XHigh | Effort::Max if generation >= 4 && model.name.contains("gemini") => "XHIGH",
        Effort::High | Effort::XHigh | Effort::Max => "HIGH",
    };
    json!({"thinkingLevel": level, "includeThoughts": shows})
}

#[cfg(test)]
#[test]
fn each_generation_is_asked_in_its_own_terms() {
    let gemini = "/generationConfig/thinkingConfig";
    for (name, api, at, key, expected) in [
        (
            "gemini/gemini-2.5-flash",
            Api::Gemini,
            gemini,
            "thinkingBudget",
            json!(24_000),
        ),
        (
            "gemini/gemini-3.5-flash",
            Api::Gemini,
            gemini,
            "thinkingLevel",
            json!("HIGH"),
        ),
        (
            "gemini/gemini-4-argon",
            Api::Gemini,
            gemini,
            "thinkingLevel",
            json!("XHIGH"),
        ),
        (
            "anthropic/claude-opus-4-20250514",
            Api::Anthropic,
            "/thinking",
            "type",
            json!("enabled"),
        ),
        (
            "anthropic/claude-opus-4-6",
            Api::Anthropic,
            "/output_config",
            "effort",
            json!("high"),
        ),
        (
            "anthropic/claude-opus-5",
            Api::Anthropic,
            "/output_config",
            "effort",
            json!("xhigh"),
        ),
        (
            "openrouter/a/b",
            Api::OpenAiChat,
            "/reasoning",
            "effort",
            json!("xhigh"),
        ),
    ] {
        let mut body = json!({});
        ask_for(Effort::XHigh, &mut body, api, &name.parse().unwrap());
        assert_eq!(body.pointer(at).unwrap()[key], expected, "{name}");
    }
}
