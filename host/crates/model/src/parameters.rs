//! A request's parameters, and how they give way when a model rejects one.

use genai::chat::{self as wire, ChatOptions, JsonSpec, ReasoningEffort};
use serde_json::{Value, json};

use super::api::Api;
use super::client::ModelClient;
use super::provider_error::{Kind, ProviderError};
use super::request::TOOL_PREFIX;
use super::settings::{Effort, Options, Settings, ToolChoice, ToolMode};
use crate::limits::{
    LEAST_ROOM_TOKENS, LEAST_THINKING_TOKENS, THINKING_REPLY_TOKENS, TRIAL_OUTPUT_TOKENS,
};

/// Parameters that a request can do without, with the words by which a provider names each.
const DISPENSABLE: [(&str, &[&str]); 8] = [
    ("temperature", &["temperature"]),
    ("top_p", &["top_p", "topp"]),
    ("seed", &["seed"]),
    ("stop", &["stop"]),
    ("tool_choice", &["tool_choice"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("include", &["encrypted content"]),
    ("reasoning_effort", &["reasoning", "thinking", "effort"]),
];

const LENGTH_WORDS: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "in the completion",
    "output tokens",
];

/// How a provider says that its model never takes a parameter, rather than not in this request.
const NEVER_WORDS: &[&str] = &[
    "support",
    "deprecated",
    "unknown",
    "unrecognized",
    "not permitted",
];

/// What a model has been found not to take.
#[derive(Clone, Debug, Default)]
pub struct Quirks {
    dropped: Vec<&'static str>,
    longest_output: Option<u32>,
    wants_max_completion_tokens: bool,
}

pub struct Parameters<'a> {
    client: &'a ModelClient,
    settings: Settings,
    /// The operator's. An agent can provoke a complaint about them, so they give way only to a `trial`.
    fixed: Settings,
    cache_key: Option<&'a str>,
    max_tokens: u32,
    /// Whether the effort's budget for thinking is more than `max_tokens`, and so is cut to fit.
    is_thinking_cut: bool,
    /// These hold for later calls too, once this one has succeeded with them.
    pub quirks: Quirks,
    /// Dropped only because of something else in this request.
    dropped_now: Vec<&'static str>,
}

impl<'a> Parameters<'a> {
    pub fn new(
        client: &'a ModelClient,
        settings: Settings,
        max_tokens: u32,
        cache_key: Option<&'a str>,
        quirks: Quirks,
    ) -> Self {
        // Other servers may refuse a field that only OpenAI's models have.
        let is_openais = client.choice.name.name.starts_with("gpt-");
        let has_cache_key = match client.api {
            Api::OpenAiChat => is_openais,
            api => api == Api::OpenAiResponses,
        };
        Self {
            client,
            settings,
            fixed: Settings::default(),
            is_thinking_cut: false,
            cache_key: cache_key.filter(|_| has_cache_key),
            max_tokens: max_tokens.min(quirks.longest_output.unwrap_or(u32::MAX)),
            quirks,
            dropped_now: Vec::new(),
        }
    }

    pub fn fixing(self, options: &Options) -> Self {
        let fixed = Settings::default().under(options);
        Self { fixed, ..self }
    }

    pub fn max_tokens(&self) -> u32 {
        self.max_tokens
    }

    pub fn cap(&mut self, max_tokens: u32) {
        self.max_tokens = self.max_tokens.min(max_tokens);
    }

    /// The settings that were asked for and are not sent.
    pub fn dropped(&self) -> Vec<&'static str> {
        let dropped = self.quirks.dropped.iter().chain(&self.dropped_now);
        dropped.copied().filter(|name| self.is_set(name)).collect()
    }

    fn is_set(&self, name: &str) -> bool {
        match name {
            "prompt_cache_key" => self.cache_key.is_some(),
            "include" => self.client.api == Api::OpenAiResponses,
            _ => has(&self.settings, name),
        }
    }

    fn sends(&self, name: &str) -> bool {
        self.is_set(name)
            && !self.quirks.dropped.contains(&name)
            && !self.dropped_now.contains(&name)
    }

    /// Changes what the provider complained of, if anything can be. Each call leaves less to change.
    pub fn give_way(&mut self, error: &ProviderError) -> bool {
        let complaint = error.complaint();
        let says = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        if error.kind == Kind::ContextFull {
            return says(LENGTH_WORDS) && self.shorten();
        }
        if error.kind != Kind::Rejected {
            return false;
        }
        let could_rename =
            self.client.api == Api::OpenAiChat && !self.quirks.wants_max_completion_tokens;
        if could_rename && says(&["use 'max_completion_tokens'"]) {
            self.quirks.wants_max_completion_tokens = true;
            return true;
        }
        let could_cut = self.client.api == Api::Anthropic
            && !self.is_thinking_cut
            && self.max_tokens > LEAST_THINKING_TOKENS
            && self.max_tokens <= thinking_tokens(self.settings.reasoning_effort);
        if could_cut && says(&["budget_tokens"]) && says(LENGTH_WORDS) {
            self.is_thinking_cut = true;
            return true;
        }
        let mut named = self.named_in(&complaint).into_iter();
        if let Some(name) = named.find(|name| !has(&self.fixed, name)) {
            let is_for_good = name != "tool_choice" && says(NEVER_WORDS);
            match is_for_good {
                true => self.quirks.dropped.push(name),
                false => self.dropped_now.push(name),
            }
            return true;
        }
        let is_shorter = says(LENGTH_WORDS) && self.shorten();
        if is_shorter {
            self.quirks.longest_output = Some(self.max_tokens);
        }
        is_shorter
    }

    /// Lengthens, once, a reply that is too short for the thinking that the operator asked for.
    pub fn make_room_to_think(&mut self, error: &ProviderError) -> bool {
        let must = self.client.api == Api::Anthropic
            && error.kind == Kind::Rejected
            && error.complaint().contains("budget_tokens")
            && self.sends("reasoning_effort")
            && thinking_tokens(self.fixed.reasoning_effort) > 0
            && self
                .fixed
                .max_tokens
                .is_none_or(|fixed| fixed >= THINKING_REPLY_TOKENS)
            && self.max_tokens <= LEAST_THINKING_TOKENS
            && !self.is_thinking_cut;
        if must {
            (self.max_tokens, self.is_thinking_cut) = (THINKING_REPLY_TOKENS, true);
        }
        must
    }

    /// Some models take a temperature only without reasoning, and complain only of the temperature.
    pub fn drop_own_effort(&mut self) -> bool {
        let can = self.sends("reasoning_effort") && self.fixed.reasoning_effort.is_none();
        if can {
            self.dropped_now.push("reasoning_effort");
        }
        can
    }

    /// The settings that are sent, and that the complaint may be about.
    fn named_in(&self, complaint: &str) -> Vec<&'static str> {
        let named = DISPENSABLE.into_iter().filter(|(name, words)| {
            self.sends(name) && words.iter().any(|word| complaint.contains(word))
        });
        named.map(|(name, _)| name).collect()
    }

    /// The operator's settings alone, free to give way, if the provider complained of one of them.
    pub fn trial(&self, error: &ProviderError) -> Option<Self> {
        let named = self.named_in(&error.complaint());
        let is_about_fixed = named.iter().any(|name| has(&self.fixed, name));
        let max_tokens = TRIAL_OUTPUT_TOKENS.min(self.fixed.max_tokens.unwrap_or(u32::MAX));
        let (settings, quirks) = (self.fixed.clone(), Quirks::default());
        (error.kind == Kind::Rejected && is_about_fixed)
            .then(|| Self::new(self.client, settings, max_tokens, None, quirks))
    }

    /// Drops the operator's settings that the model rejected in the trial too. False if that is no change.
    pub fn learn_from(&mut self, trial: &Self) -> bool {
        let mut rejected = trial.dropped();
        rejected.retain(|name| has(&self.fixed, name) && self.sends(name));
        self.quirks.dropped.extend_from_slice(&rejected);
        !rejected.is_empty()
    }

    /// Models' limits are mostly powers of two.
    fn shorten(&mut self) -> bool {
        let can = self.max_tokens > LEAST_ROOM_TOKENS;
        if can {
            self.max_tokens = 1 << (self.max_tokens - 1).ilog2();
        }
        can
    }

    pub fn options(&self) -> ChatOptions {
        let (settings, api) = (&self.settings, self.client.api);
        let effort = settings.reasoning_effort;
        let effort = effort.filter(|_| self.sends("reasoning_effort"));
        let is_openai = api.is_openai();
        let mut extra = json!({});
        if api != Api::Gemini {
            // genai takes an ending such as `-max` off a name, as an effort.
            extra["model"] = json!(self.client.choice.name.name);
        }
        if self.sends("include") {
            extra["include"] = json!(["reasoning.encrypted_content"]);
        }
        let is_renamed = self.quirks.wants_max_completion_tokens;
        if is_renamed {
            extra["max_completion_tokens"] = json!(self.max_tokens);
        }
        let stop = settings.stop.as_ref().filter(|_| self.sends("stop"));
        let choice = settings.tool_choice.as_ref();
        let cache_key = self.cache_key.filter(|_| self.sends("prompt_cache_key"));
        let mut schema = settings.response_schema.clone().map(Value::Object);
        // For OpenAI it goes round genai, which would follow its references.
        if let Some(schema) = schema.take_if(|_| is_openai) {
            let mut format = json!({"name": "response", "strict": true, "schema": schema});
            if api == Api::OpenAiChat {
                extra["response_format"] = json!({"type": "json_schema", "json_schema": format});
            } else {
                format["type"] = "json_schema".into();
                extra["text"] = json!({"format": format});
            }
        }
        ChatOptions {
            max_tokens: Some(self.max_tokens).filter(|_| !is_renamed),
            temperature: settings.temperature.filter(|_| self.sends("temperature")),
            top_p: settings.top_p.filter(|_| self.sends("top_p")),
            seed: settings.seed.filter(|_| self.sends("seed")),
            stop_sequences: stop.map_or_else(Vec::new, |stop| stop.sequences().to_vec()),
            tool_choice: choice
                .filter(|_| self.sends("tool_choice"))
                .map(tool_choice),
            response_format: schema.map(|schema| JsonSpec::new("response", schema).into()),
            reasoning_effort: match effort {
                Some(_) if self.is_thinking_cut => Some(ReasoningEffort::Budget(
                    LEAST_THINKING_TOKENS.max(self.max_tokens / 4 * 3),
                )),
                Some(effort) => Some(reasoning_effort(effort, api)),
                // OpenAI has no budgets, so this sends nothing, and the name is not read for an effort.
                None => is_openai.then_some(ReasoningEffort::Budget(0)),
            },
            // OpenAI shows its reasoning only to verified organisations, and refuses the others.
            capture_reasoning_content: Some(
                !is_openai && effort.is_some_and(|e| e != Effort::None),
            ),
            prompt_cache_key: cache_key.map(str::to_owned),
            extra_body: Some(extra),
            ..ChatOptions::default()
        }
    }
}

fn has(settings: &Settings, name: &str) -> bool {
    match name {
        "temperature" => settings.temperature.is_some(),
        "top_p" => settings.top_p.is_some(),
        "seed" => settings.seed.is_some(),
        "stop" => settings.stop.is_some(),
        "tool_choice" => settings.tool_choice.is_some(),
        "reasoning_effort" => settings.reasoning_effort.is_some(),
        _ => false,
    }
}

/// The budget that genai gives an effort, for the Claude models that take one. A cut must never raise it.
fn thinking_tokens(effort: Option<Effort>) -> u32 {
    match effort {
        None | Some(Effort::None) => 0,
        Some(Effort::Minimal | Effort::Low) => LEAST_THINKING_TOKENS,
        Some(Effort::Medium) => 8000,
        Some(Effort::High | Effort::XHigh | Effort::Max) => 24_000,
    }
}

fn tool_choice(choice: &ToolChoice) -> wire::ToolChoice {
    match choice {
        ToolChoice::Mode(ToolMode::Auto) => wire::ToolChoice::Auto,
        ToolChoice::Mode(ToolMode::None) => wire::ToolChoice::None,
        ToolChoice::Mode(ToolMode::Required) => wire::ToolChoice::Required,
        ToolChoice::Tool { name } => wire::ToolChoice::tool(format!("{TOOL_PREFIX}{name}")),
    }
}

fn reasoning_effort(effort: Effort, api: Api) -> ReasoningEffort {
    match effort {
        Effort::None if api == Api::Gemini => ReasoningEffort::Budget(0),
        Effort::None => ReasoningEffort::Zero,
        Effort::Minimal => ReasoningEffort::Minimal,
        Effort::Low => ReasoningEffort::Low,
        Effort::Medium => ReasoningEffort::Medium,
        Effort::High => ReasoningEffort::High,
        Effort::XHigh => ReasoningEffort::XHigh,
        Effort::Max => ReasoningEffort::Max,
    }
}
