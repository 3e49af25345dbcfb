//! `report.json`, which holds the agent's answers.

use crate::{Error, Value, files};

pub const PATH: &str = "report.json";

/// Replaces the report with these pairs of a question and its answer.
pub fn write(
    answers: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>,
) -> Result<(), Error> {
    files::write(PATH, format!("{:#}\n", Value::from_iter(answers)))
}
