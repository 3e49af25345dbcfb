//! A program's own request goes to a model of the same wire format, with no translation.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use proctor_core::transcript::chat::Turn;
use serde_json::Value;

use super::json::{fields, items, text};
use super::name::ModelName;
use super::size::{
    FRAME_TOKENS, PREAMBLE_TOKENS, Part, USUAL_FIGURE_TOKENS, figure_tokens, likely_tokens,
};

const LENGTH_KEYS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
pub const MESSAGE_KEYS: [&str; 2] = ["messages", "input"];
/// A dense page of a paper has about half of this.
const PAGE_TEXT_TOKENS: u64 = 6000;
/// OpenAI takes up to 30,000 patches of a picture that it does not scale, at 1.2 tokens each.
const UNSCALED_FIGURE_TOKENS: u64 = 36_000;
/// Anthropic writes the definition of its own tools, such as `bash`.
const BUILT_IN_TOOL_TOKENS: u64 = 1500;

pub struct NativeRequest {
    /// This is an extra model's alias, or None for the main model.
    pub model: Option<String>,
    /// The caller must have refused whatever makes a provider bill more than the body's own tokens.
    pub body: Value,
    pub headers: Vec<(String, String)>,
    /// The body's PDFs have this many pages each, in their order.
    pub pdf_pages: Vec<u32>,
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
    /// This leaves out the pictures and PDFs.
    pub bytes: usize,
    pub figures: u64,
    pub has_result: bool,
    pub has_hourly_cache: bool,
    /// The provider may make this many tokens more than the bytes and figures stand for.
    expansion: u64,
    pdf_pages: std::vec::IntoIter<u32>,
    tool_bytes: HashMap<String, u64>,
}

impl Survey {
    pub fn of(request: &NativeRequest, model: &ModelName, keys: &RandomState) -> Self {
        let (body, mut hasher) = (&request.body, keys.build_hasher());
        let mut survey = Self {
            pdf_pages: request.pdf_pages.clone().into_iter(),
            ..Self::default()
        };
        let is_opening = |(key, value): &(&String, &Value)| {
            let holds_messages = MESSAGE_KEYS.contains(&key.as_str()) && value.is_array();
            !holds_messages && !LENGTH_KEYS.contains(&key.as_str())
        };
        let opening = fields(body)
            .filter(is_opening)
            .map(|(key, value)| (key.clone(), value.clone()));
        survey.visit_message(&opening.collect(), &mut hasher);
        let mut before = 0;
        let mut close_part = |survey: &mut Self, hash, extra: u64| {
            let so_far =
                survey.bytes as u64 + survey.expansion + survey.figures * figure_tokens(model);
            let most_tokens = so_far - std::mem::replace(&mut before, so_far) + extra;
            survey.parts.push(Part { hash, most_tokens });
        };
        close_part(&mut survey, hasher.finish(), PREAMBLE_TOKENS);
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
        let is_file = self.count_file(kind, message);
        self.count_tool(kind, message);
        fields
            .len()
            .saturating_sub(fields.contains_key("cache_control").into())
            .hash(hasher);
        for (key, value) in fields {
            match (key.as_str(), value) {
                // A mark for the cache moves from one request to the next, and is no part of the prompt.
                ("cache_control", _) => self.has_hourly_cache |= value["ttl"] == "1h",
                ("source" | "image_url" | "file" | "file_data", _) if is_file => value.hash(hasher),
                ("tool" | "definition", Value::Object(_)) => self.visit_message(value, hasher),
                // Text that carried the mark as a block may come back as a plain string.
                ("content", _) if only_text(value).is_some() => {
                    self.has_hourly_cache |= value[0]["cache_control"]["ttl"] == "1h";
                    self.visit(only_text(value).unwrap_or(value), hasher);
                }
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

    /// This says whether the block is a picture or a PDF, which is not billed by its bytes.
    fn count_file(&mut self, kind: &str, block: &Value) -> bool {
        let (figures, tokens_each) = match kind {
            "image" => (1, 0),
            "image_url" | "input_image" => {
                let detail = block.get("detail").unwrap_or(&block["image_url"]["detail"]);
                let is_scaled = matches!(text(detail), "low" | "high");
                (1, if is_scaled { 0 } else { UNSCALED_FIGURE_TOKENS })
            }
            "document" | "file" | "input_file" if block["source"]["type"] != "text" => {
                match self.pdf_pages.next() {
                    Some(pages) => (u64::from(pages), PAGE_TEXT_TOKENS),
                    None => return false,
                }
            }
            _ => return false,
        };
        self.figures += figures;
        self.expansion += figures * tokens_each;
        true
    }

    /// Providers lay a tool out afresh with more white space, and again at each reference to it.
    fn count_tool(&mut self, kind: &str, block: &Value) {
        let name = text(block.get("tool_name").unwrap_or(&block["name"]));
        let has_schema = ["input_schema", "parameters", "function"]
            .iter()
            .any(|key| block[key].is_object());
        if has_schema {
            let bytes = block.to_string().len() as u64;
            *self.tool_bytes.entry(name.to_owned()).or_default() += bytes;
            self.expansion += bytes;
        } else if kind == "tool_reference" {
            self.expansion += 2 * self.tool_bytes.get(name).unwrap_or(&0);
        } else if kind.starts_with("bash_") || kind.starts_with("text_editor_") {
            self.expansion += BUILT_IN_TOOL_TOKENS;
        }
    }

    fn visit(&mut self, value: &Value, hasher: &mut impl Hasher) {
        let written;
        let json = match value {
            Value::String(text) => text,
            other => {
                written = other.to_string();
                &written
            }
        };
        self.bytes += json.len();
        json.hash(hasher);
    }
}

/// Returns the text of a message's content, if it is a string or one block with nothing else in it.
fn only_text(content: &Value) -> Option<&Value> {
    let Value::Array(blocks) = content else {
        return content.is_string().then_some(content);
    };
    let [Value::Object(block)] = &blocks[..] else {
        return None;
    };
    let is_bare = block
        .keys()
        .all(|key| matches!(key.as_str(), "type" | "text" | "cache_control"));
    block.get("text").filter(|_| is_bare)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn survey_with(keys: &RandomState, content: Value) -> Survey {
        let tools = json!([{"name": "f", "input_schema": {"title": "x".repeat(10_000)}}]);
        let request = NativeRequest {
            model: None,
            body: json!({"tools": tools, "messages": [{"content": content}]}),
            headers: Vec::new(),
            pdf_pages: vec![3],
        };
        Survey::of(&request, &"anthropic/m".parse().unwrap(), keys)
    }

    #[test]
    fn a_block_is_reserved_for_as_its_provider_bills_it() {
        let source = json!({"data": "x".repeat(90_000)});
        let picture = json!({"type": "image", "source": source});
        for (block, thousands) in [
            (picture.clone(), 6),
            (
                json!({"type": "tool_use", "input": {"content": [picture]}}),
                90,
            ),
            (json!({"type": "input_image", "detail": "original"}), 42),
            (json!({"type": "document", "source": source}), 36),
            (json!({"type": "tool_reference", "tool_name": "f"}), 20),
        ] {
            let survey = survey_with(&RandomState::new(), json!([block]));
            assert_eq!(survey.parts[1].most_tokens / 1000, thousands);
        }
    }

    #[test]
    fn a_mark_for_the_cache_is_no_part_of_the_prompt() {
        let keys = RandomState::new();
        let marked = |ttl| json!({"text": "Hi.", "cache_control": {"ttl": ttl}});
        let hash = |content| survey_with(&keys, content).parts[1].hash;
        assert_eq!(hash(json!([marked("5m")])), hash(json!("Hi.")));
        assert_eq!(hash(json!([marked("1h")])), hash(json!([{"text": "Hi."}])));
        assert_ne!(hash(json!("Ho.")), hash(json!("Hi.")));
        let inline = json!({"tool": {"definition": marked("1h")}});
        for block in [marked("1h"), inline] {
            assert!(survey_with(&keys, json!([block])).has_hourly_cache);
        }
    }
}
