//! A result shows the agent's report, however deep, busy or malformed that is.

use std::collections::BTreeMap;
use std::fmt;

use proctor_core::text;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::limits::{REPORT_DEPTH, REPORT_VALUES};

/// Converts a report for its result. Of one that would make the result unreadable, only the answers
/// are kept, so that an extra key cannot hide them. With none it is null, like a malformed one.
pub fn to_value(report: &str, questions: &[String]) -> Value {
    let json = text::readable_json(report);
    showable(&json, REPORT_DEPTH, REPORT_VALUES).unwrap_or_else(|| {
        let members = serde_json::Deserializer::from_str(&json).deserialize_map(Members(questions));
        let is_json = serde_json::from_str::<&RawValue>(&json).is_ok();
        let share = REPORT_VALUES / questions.len().max(1);
        let shown = |(question, answer): (String, &RawValue)| {
            Some((question, showable(answer.get(), REPORT_DEPTH - 1, share)?))
        };
        let answers = Map::from_iter(members.into_iter().flatten().filter_map(shown));
        match is_json && !answers.is_empty() {
            true => answers.into(),
            false => Value::Null,
        }
    })
}

fn showable(json: &str, depth: usize, values: usize) -> Option<Value> {
    let value = serde_json::from_str(json).ok()?;
    (count_values(&value, depth)? <= values).then_some(value)
}

/// Picks the last member under each of these keys, and interprets nothing else.
struct Members<'a>(&'a [String]);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = BTreeMap<String, &'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut members = BTreeMap::new();
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            let key = serde_json::from_str::<String>(key.get()).ok();
            members.extend(
                key.filter(|key| self.0.contains(key))
                    .map(|key| (key, value)),
            );
        }
        Ok(members)
    }
}

fn count_values(value: &Value, depth_left: usize) -> Option<usize> {
    let depth_left = depth_left.checked_sub(1)?;
    let count = |inner| count_values(inner, depth_left);
    let inner: Option<usize> = match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(entries) => entries.values().map(count).sum(),
        _ => Some(0),
    };
    Some(inner? + 1)
}

#[cfg(test)]
#[test]
fn no_extra_key_hides_an_answer() {
    let shown = |report: &str| to_value(report, &["q".to_owned()]);
    let deep = format!(r#""x": {}{}"#, "[".repeat(900), "]".repeat(900));
    let busy = format!(r#""x": [{}0]"#, "0,".repeat(REPORT_VALUES));
    for extra in [
        r#""x": 1e999"#,
        r#""x": "\ud800""#,
        r#""\ud800": 1"#,
        r#""x": {"$serde_json::private::RawValue": 1e999}"#,
        &deep,
        &busy,
    ] {
        let report = format!(r#"{{"q": 0, {extra}, "q": 0.5}}"#);
        assert_eq!(shown(&report), serde_json::json!({"q": 0.5}), "{extra:.40}");
    }
    let disguised = shown(r#"{"q": {"\u0024serde_json::private::RawValue": "0.5"}}"#);
    assert_eq!(disguised, serde_json::json!({"q": {"(reserved)": "0.5"}}));
    assert_eq!(shown(r#"{"q": 0.5} and more"#), Value::Null);
}
