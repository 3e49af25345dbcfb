//! A program's own request goes to a model of the same wire format, with no translation.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use proctor_core::transcript::chat::Turn;
use serde_json::Value;

use super::json::{items, text};
use super::name::ModelName;
use super::size::{
    FRAME_TOKENS, PREAMBLE_TOKENS, Part, USUAL_FIGURE_TOKENS, figure_tokens, likely_tokens,
};

const LENGTH_KEYS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
const MESSAGE_KEYS: [&str; 2] = ["messages", "input"];

pub struct NativeRequest {
    /// This is an extra model's alias, or None for the main model.
    pub model: Option<String>,
    /// The caller must have refused whatever makes a provider bill more than the body's own tokens.
    pub body: Value,
    pub headers: Vec<(String, String)>,
}

pub struct NativeReply {
    /// This is the whole reply, as the provider gives it when it does not stream.
    pub body: Value,
    pub turn: Turn,
}

pub fn wanted_length(body: &Value) -> Option<u32> {
    let lengths = LENGTH_KEYS.iter().filter_map(|key| body[key].as_u64());
    lengths
        .min()
        .map(|length| length.clamp(1, u32::MAX.into()) as u32)
}

/// This is what one pass over a body, of any format, finds.
#[derive(Default)]
pub struct Survey {
    pub parts: Vec<Part>,
    /// This leaves out the pictures.
    pub bytes: usize,
    pub figures: u64,
    pub has_result: bool,
    pub has_hourly_cache: bool,
}

impl Survey {
    pub fn of(body: &Value, model: &ModelName, keys: &RandomState) -> Self {
        let (mut survey, mut hasher) = (Self::default(), keys.build_hasher());
        let fields = body.as_object().into_iter().flatten();
        let is_opening = |(key, value): &(&String, &Value)| {
            let holds_messages = MESSAGE_KEYS.contains(&key.as_str()) && value.is_array();
            !holds_messages && !LENGTH_KEYS.contains(&key.as_str())
        };
        let opening = fields
            .filter(is_opening)
            .map(|(key, value)| (key.clone(), value.clone()));
        survey.visit_message(&opening.collect(), &mut hasher);
        // Providers lay a schema out afresh, with more white space.
        let schemas = body["tools"].to_string().len() as u64 + PREAMBLE_TOKENS;
        let mut before = 0;
        let mut close_part = |survey: &mut Self, hash, extra: u64| {
            let so_far = survey.bytes as u64 + survey.figures * figure_tokens(model);
            let most_tokens = so_far - std::mem::replace(&mut before, so_far) + extra;
            survey.parts.push(Part { hash, most_tokens });
        };
        close_part(&mut survey, hasher.finish(), schemas);
        for message in MESSAGE_KEYS.iter().flat_map(|key| items(&body[key])) {
            survey.visit_message(message, &mut hasher);
            close_part(&mut survey, hasher.finish(), FRAME_TOKENS);
        }
        survey
    }

    pub fn likely_tokens(&self) -> u64 {
        likely_tokens(self.bytes) + self.figures * USUAL_FIGURE_TOKENS
    }

    /// Only a list of content holds blocks. The same JSON in a tool's arguments is billed as text.
    fn visit_message(&mut self, message: &Value, hasher: &mut impl Hasher) {
        let Value::Object(fields) = message else {
            return self.visit(message, hasher);
        };
        let kind = text(&message["type"]);
        self.has_result |=
            message["role"] == "tool" || kind == "tool_result" || kind.ends_with("call_output");
        let is_picture = matches!(kind, "image" | "image_url" | "input_image");
        self.figures += u64::from(is_picture);
        fields
            .len()
            .saturating_sub(fields.contains_key("cache_control").into())
            .hash(hasher);
        for (key, value) in fields {
            match (key.as_str(), value) {
                // A mark for the cache moves from one request to the next, and is no part of the prompt.
                ("cache_control", _) => self.has_hourly_cache |= value["ttl"] == "1h",
                ("source" | "image_url", _) if is_picture => value.to_string().hash(hasher),
                ("content" | "output" | "system" | "tools", Value::Array(blocks)) => {
                    (key, blocks.len()).hash(hasher);
                    blocks
                        .iter()
                        .for_each(|block| self.visit_message(block, hasher));
                }
                _ => {
                    key.hash(hasher);
                    self.bytes += key.len();
                    self.visit(value, hasher);
                }
            }
        }
    }

    fn visit(&mut self, value: &Value, hasher: &mut impl Hasher) {
        let json = value.to_string();
        self.bytes += json.len();
        json.hash(hasher);
    }
}

#[cfg(test)]
#[test]
fn a_picture_counts_as_one_only_where_a_provider_takes_it_for_one() {
    use serde_json::json;
    let picture = json!({"type": "image", "source": {"data": "x".repeat(90_000)}});
    let (model, keys) = ("anthropic/m".parse().unwrap(), RandomState::new());
    let survey = |block| Survey::of(&json!({"messages": [{"content": [block]}]}), &model, &keys);
    assert!(survey(picture.clone()).parts[1].most_tokens < 7000);
    let call = json!({"type": "tool_use", "input": {"content": [picture]}});
    assert!(survey(call).parts[1].most_tokens > 90_000);

    let marked = survey(json!({"text": "Hi.", "cache_control": {"ttl": "1h"}}));
    assert!(marked.has_hourly_cache);
    assert_eq!(
        marked.parts[1].hash,
        survey(json!({"text": "Hi."})).parts[1].hash
    );
}
