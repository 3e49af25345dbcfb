//! The reference answers. No crate that runs an attempt depends on this one.

use serde::Serialize;
use serde_json::Value;

/// These are a capsule's answers. They go to the grader and nowhere else.
#[derive(Clone, Default, Serialize)]
pub struct References {
    /// Each question, in order, has its answer in each reference run.
    pub answers: Vec<Vec<Value>>,
    /// A variant also has the answers of the capsule that it was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<Vec<Vec<Value>>>,
    /// Each question, in order, has its other accepted answers. This is empty if none has any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Vec<Value>>,
}
