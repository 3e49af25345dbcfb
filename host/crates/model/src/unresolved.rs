//! An attempt's result tells of each refusal or provider's error that it never got past.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use proctor_core::locking::Locked;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct UnresolvedError {
    /// This names the model.
    pub model: String,
    /// This says what went wrong.
    pub kind: UnresolvedKind,
    /// These are the provider's words, or its category for a refusal.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum UnresolvedKind {
    /// The model, or its filter, declined to answer.
    Refusal,
    /// The provider rejected the request.
    Rejected,
    /// The model had no room for the request.
    ContextFull,
    /// The provider was overloaded, out of reach or silent.
    Unavailable,
}

impl fmt::Display for UnresolvedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            UnresolvedKind::Refusal => "refused",
            UnresolvedKind::Rejected => "rejected the request",
            UnresolvedKind::ContextFull => "had no room for the request",
            UnresolvedKind::Unavailable => "did not answer",
        };
        write!(f, "{} {what}: {}", self.model, self.message)
    }
}

impl UnresolvedError {
    /// Two refusals are the same if they differ only in the words that hold a count or an id.
    pub fn is_same_refusal(&self, other: &Self) -> bool {
        fn words(error: &UnresolvedError) -> impl Iterator<Item = &str> {
            let words = error.message.split_whitespace();
            words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        }
        self.kind != UnresolvedKind::Unavailable
            && (&self.model, self.kind) == (&other.model, other.kind)
            && words(self).eq(words(other))
    }
}

/// Only a reply on the same topic gets past an error, so a side question hides nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// The number is the model's among those that an agent may chat with.
    Chat {
        model: usize,
        has_tools: bool,
    },
    Vision,
    /// Lost replies took money that the agent then lacked, and no reply gives that back.
    Budget,
}

#[derive(Default)]
pub struct Unresolved(Mutex<BTreeMap<Topic, UnresolvedError>>);

impl Unresolved {
    pub fn note(&self, topic: Topic, error: UnresolvedError) {
        self.0.locked().insert(topic, error);
    }

    pub fn clear(&self, topic: Topic) {
        self.0.locked().remove(&topic);
    }

    pub fn all(&self) -> Vec<UnresolvedError> {
        self.0.locked().values().cloned().collect()
    }
}
