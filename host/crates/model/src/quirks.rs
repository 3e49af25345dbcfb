//! A server's quirks are what it has been found not to take. Most bear on its messages.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::json::{array, items, remove};

const NEEDED_FIELDS: &[&str] = &["role", "content", "tool_calls"];

#[derive(Clone, Debug, Default)]
pub struct Quirks {
    pub dropped: Vec<&'static str>,
    pub longest_output: Option<u32>,
    pub wants_max_completion_tokens: bool,
    /// The server writes these fields in its turns, and refuses to have them back.
    unwanted_fields: BTreeSet<String>,
    /// The server's template wants the model to speak between a tool's result and the user.
    wants_turn_after_result: bool,
}

impl Quirks {
    /// Learns from a complaint about the messages of a Chat Completions request, if it can.
    pub fn learn(&mut self, complaint: &str, body: &Value) -> bool {
        let words =
            BTreeSet::from_iter(complaint.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let turns = items(&body["messages"]).filter(|message| message["role"] == "assistant");
        let fields = turns
            .filter_map(Value::as_object)
            .flat_map(|turn| turn.keys());
        let mut named = fields.filter(|key| !NEEDED_FIELDS.contains(&key.as_str()));
        let is_new = |key: &&String| !self.unwanted_fields.contains(*key);
        if let Some(key) = named.find(|key| words.contains(key.as_str()) && is_new(key)) {
            return self.unwanted_fields.insert(key.clone());
        }
        let mut pairs = items(&body["messages"]).zip(items(&body["messages"]).skip(1));
        let is_about_order = (words.contains("role") || words.contains("roles"))
            && pairs.any(|(first, second)| interrupts(first, second));
        is_about_order && !std::mem::replace(&mut self.wants_turn_after_result, true)
    }

    pub fn mends_messages(&self) -> bool {
        !self.unwanted_fields.is_empty() || self.wants_turn_after_result
    }

    pub fn mend(&self, body: &mut Value) {
        if !self.mends_messages() {
            return;
        }
        let messages = array(&mut body["messages"]);
        for mut message in std::mem::take(messages) {
            for key in &self.unwanted_fields {
                remove(&mut message, key);
            }
            let follows_result = messages
                .last()
                .is_some_and(|last| interrupts(last, &message));
            if self.wants_turn_after_result && follows_result {
                messages.push(json!({"role": "assistant", "content": "Noted."}));
            }
            messages.push(message);
        }
    }
}

fn interrupts(first: &Value, second: &Value) -> bool {
    first["role"] == "tool" && second["role"] == "user"
}
