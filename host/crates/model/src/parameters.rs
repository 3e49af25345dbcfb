//! A request's parameters, and how they give way when a model rejects one.

use serde::Serializer;
use serde_json::{Value, json};

use super::api::Api;
use super::client::ModelClient;
use super::json::{fields, place, remove, rough_bytes};
use super::name::Provider;
use super::native::MESSAGE_KEYS;
use super::provider_error::{Kind, ProviderError};
use super::quirks::Quirks;
use super::settings::{Effort, Options, Settings};
use super::{effort, encode};
use crate::limits::{
    LEAST_OUTPUT_TOKENS, LEAST_ROOM_TOKENS, THINKING_REPLY_TOKENS, TRIAL_OUTPUT_TOKENS,
};

/// Parameters that a request can do without, with the words by which a provider names each.
const DISPENSABLE: [(&str, &[&str]); 10] = [
    ("temperature", &["temperature"]),
    ("top_p", &["top_p", "topp"]),
    ("seed", &["seed"]),
    ("stop", &["stop"]),
    ("tool_choice", &["tool_choice"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("cache_control", &["cache_control"]),
    ("include", &["encrypted content"]),
    ("reasoning_effort", &["reasoning", "thinking", "effort"]),
    // A stream that cannot be asked for its counts would hide what the model's reasoning cost.
    (
        "stream",
        &[
            "stream_options",
            "include_usage",
            " stream",
            "(stream",
            "'stream",
            "\"stream",
            "`stream",
        ],
    ),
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
    "verified",
];

pub struct Parameters<'a> {
    client: &'a ModelClient,
    settings: Settings,
    /// The operator's. An agent can provoke a complaint about them, so they give way only to a `trial`.
    fixed: Settings,
    cache_key: Option<&'a str>,
    max_tokens: u32,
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
        quirks: Quirks,
    ) -> Self {
        Self {
            client,
            settings,
            fixed: Settings::default(),
            cache_key: None,
            max_tokens: max_tokens.min(quirks.longest_output.unwrap_or(u32::MAX)),
            quirks,
            dropped_now: Vec::new(),
        }
    }

    pub fn fixing(mut self, options: &Options) -> Self {
        self.fixed = Settings::default().under(options);
        if self.must_think() {
            self.max_tokens = self.max_tokens.max(THINKING_REPLY_TOKENS);
        }
        self
    }

    pub fn caching(self, cache_key: Option<&'a str>) -> Self {
        Self { cache_key, ..self }
    }

    /// Says whether a reply must be long enough for the thinking that the operator asked for.
    fn must_think(&self) -> bool {
        self.client.api == Api::Anthropic
            && effort::takes_a_budget(&self.client.choice.name)
            && self.sends("reasoning_effort")
            && self
                .fixed
                .reasoning_effort
                .is_some_and(|effort| effort != Effort::None)
            && self
                .fixed
                .max_tokens
                .is_none_or(|most| most >= THINKING_REPLY_TOKENS)
    }

    pub fn max_tokens(&self) -> u32 {
        self.max_tokens
    }

    /// A budget that buys a shorter reply than this is spent.
    pub fn least_tokens(&self) -> u32 {
        self.max_tokens.min(match self.must_think() {
            true => THINKING_REPLY_TOKENS,
            false => LEAST_OUTPUT_TOKENS,
        })
    }

    pub fn cap(&mut self, max_tokens: u32) {
        self.max_tokens = self.max_tokens.min(max_tokens);
    }

    /// The settings that were asked for and are not sent.
    pub fn dropped(&self) -> Vec<&'static str> {
        let dropped = self.quirks.dropped.iter().chain(&self.dropped_now);
        dropped
            .copied()
            .filter(|name| has(&self.settings, name))
            .collect()
    }

    fn is_set(&self, name: &str) -> bool {
        let (api, model) = (self.client.api, &self.client.choice.name);
        let caches = self.cache_key.is_some();
        match name {
            // Other servers may refuse a field that only OpenAI's models have.
            "prompt_cache_key" if api == Api::OpenAiChat => {
                caches && model.name.starts_with("gpt-")
            }
            "prompt_cache_key" => caches && api == Api::OpenAiResponses,
            "cache_control" => {
                caches
                    && model.provider == Provider::OpenRouter
                    && model.name.starts_with("anthropic/")
            }
            "include" => api == Api::OpenAiResponses,
            "stream" => true,
            "stream_options" => api == Api::OpenAiChat && self.sends("stream"),
            _ => has(&self.settings, name),
        }
    }

    pub fn sends(&self, name: &str) -> bool {
        self.is_set(name)
            && !self.quirks.dropped.contains(&name)
            && !self.dropped_now.contains(&name)
    }

    /// Changes what the provider complained of, if anything can be. Each call leaves less to change.
    pub fn give_way(&mut self, error: &ProviderError, body: &Value) -> bool {
        let complaint = error.complaint();
        let says = |words: &[&str]| words.iter().any(|word| complaint.contains(word));
        if error.kind == Kind::ContextFull {
            return says(LENGTH_WORDS) && self.shorten();
        }
        if error.kind != Kind::Rejected {
            return false;
        }
        if self.client.api == Api::OpenAiChat {
            if !self.quirks.wants_max_completion_tokens && says(&["use 'max_completion_tokens'"]) {
                self.quirks.wants_max_completion_tokens = true;
                return true;
            }
            if self.quirks.learn(&complaint, body) {
                return true;
            }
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
        says(LENGTH_WORDS) && self.shorten_for_good()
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
            .then(|| Self::new(self.client, settings, max_tokens, quirks))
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
        let least = LEAST_ROOM_TOKENS.max(self.least_tokens());
        let can = self.max_tokens > least;
        if can {
            self.max_tokens = least.max(1 << (self.max_tokens - 1).ilog2());
        }
        can
    }

    pub fn shorten_for_good(&mut self) -> bool {
        let is_shorter = self.shorten();
        if is_shorter {
            self.quirks.longest_output = Some(self.max_tokens);
        }
        is_shorter
    }

    /// Completes a request, which must be an object, and returns its JSON.
    pub fn encode(&self, request: &Value) -> Vec<u8> {
        // The messages are nearly all of a request, so they are copied only to be mended.
        let is_lent = |key: &str| MESSAGE_KEYS.contains(&key) && !self.quirks.mends_messages();
        let mut rest = Value::from_iter(fields(request).map(|(key, value)| match is_lent(key) {
            true => (key, Value::Null),
            false => (key, value.clone()),
        }));
        self.write(&mut rest);
        let whole = fields(&rest)
            .map(|(key, value)| (key, if is_lent(key) { &request[key] } else { value }));
        let mut json = Vec::with_capacity(rough_bytes(request) / 4 * 5);
        let written = serde_json::Serializer::new(&mut json).collect_map(whole);
        written.expect("plain data");
        json
    }

    /// What is set here replaces what a client sent.
    fn write(&self, body: &mut Value) {
        let (api, model) = (self.client.api, &self.client.choice.name);
        if api != Api::Gemini {
            body["model"] = model.name.as_str().into();
            body["stream"] = self.sends("stream").into();
        }
        remove(body, "stream_options");
        if api == Api::OpenAiResponses {
            body["store"] = false.into();
        }
        for (name, value) in [
            ("stream_options", json!({"include_usage": true})),
            ("include", json!(["reasoning.encrypted_content"])),
            ("prompt_cache_key", json!(self.cache_key)),
            ("cache_control", json!({"type": "ephemeral"})),
        ] {
            if self.sends(name) {
                body[name] = value;
            }
        }
        self.write_length(body);
        encode::write_settings(body, api, &self.settings, |name| self.sends(name));
        let wanted = self.settings.reasoning_effort;
        if let Some(wanted) = wanted.filter(|_| self.sends("reasoning_effort")) {
            effort::ask_for(wanted, body, api, model);
        }
        match api {
            Api::Anthropic => {
                effort::fit_budget(body, self.max_tokens, self.fixed.reasoning_effort.is_none());
            }
            Api::OpenAiChat => self.quirks.mend(body),
            Api::OpenAiResponses | Api::Gemini => {}
        }
    }

    fn write_length(&self, body: &mut Value) {
        remove(body, "max_tokens");
        // A client does not choose the name, since a server may ignore the one that it does not know.
        remove(body, "max_completion_tokens");
        let is_renamed =
            self.quirks.wants_max_completion_tokens || self.client.choice.name.is_openai_reasoner();
        let path: &[&str] = match self.client.api {
            Api::OpenAiChat if is_renamed => &["max_completion_tokens"],
            Api::OpenAiChat | Api::Anthropic => &["max_tokens"],
            Api::OpenAiResponses => &["max_output_tokens"],
            Api::Gemini => &["generationConfig", "maxOutputTokens"],
        };
        *place(body, path) = self.max_tokens.into();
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
