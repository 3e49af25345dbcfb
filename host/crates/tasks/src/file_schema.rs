//! These types give the task file's schema the shape of the values that are read as plain JSON.

#![expect(dead_code, reason = "only their schemas are used")]

use std::collections::HashMap;

use schemars::JsonSchema;
use serde_json::{Map, Value};

/// This maps each question to its answer. Every run of a capsule has the same questions.
#[derive(JsonSchema)]
#[schemars(extend("minProperties" = 1))]
pub struct ReferenceRun(HashMap<String, Answer>);

/// An answer is a number, a string, a boolean or a list, with no null or `NaN` in it.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Answer {
    Number(f64),
    Text(String),
    Boolean(bool),
    List(Vec<ListItem>),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum ListItem {
    Answer(Answer),
    Object(Map<String, Value>),
}
