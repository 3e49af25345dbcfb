//! The APIs' responses have these parts in common.

use proctor_core::transcript::chat::Turn;
use proctor_model::Details;
use serde_json::{Value, json};

pub struct GatewayResponse<'a> {
    pub turn: Turn,
    pub details: Details,
    pub model: &'a str,
}

impl GatewayResponse<'_> {
    pub fn id(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.turn.id.as_deref().unwrap_or_default())
    }

    /// OpenAI's two APIs differ only in what they call the two sides.
    pub fn openai_usage(&self, input: &str, output: &str) -> Value {
        let usage = self.details.usage;
        let completion = usage.output.saturating_add(usage.reasoning);
        json!({
            format!("{input}_tokens"): usage.total() - completion,
            format!("{input}_tokens_details"):
                {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
            format!("{output}_tokens"): completion,
            format!("{output}_tokens_details"): {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.total(),
        })
    }
}

/// Each server-sent event is named by its `type`, if it has one.
pub fn event_stream(events: impl IntoIterator<Item = Value>) -> String {
    let lines = events
        .into_iter()
        .map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
    lines.collect()
}

/// This returns a copy of an object, with some of its keys set.
pub fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    if let (Some(object), Value::Object(changes)) = (object.as_object_mut(), changes) {
        object.extend(changes);
    }
    object
}
