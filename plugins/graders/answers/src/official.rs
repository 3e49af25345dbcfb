//! CORE-Bench's rule. A question's type is that of its first reference answer.

use proctor_sdk::Verdict;

use crate::json::Value;
use crate::{interval, number};

/// `references` is not empty.
pub fn judge(answer: Option<Value>, references: &[Value]) -> Verdict {
    let Some(answer) = answer else {
        return Verdict::new(false, "the report has no such key");
    };
    let first = &references[0];
    let (correct, expected) = match first {
        Value::Bool(truth) => (same_truth(&answer, *truth), first.show()),
        Value::Number(_) => {
            let runs: Vec<_> = references.iter().filter_map(numeric).collect();
            let (low, high) = interval::prediction(&runs);
            // The sums can overflow, or be infinite from the start, and a run's own value is never wrong for that.
            let repeats = |value| runs.iter().all(|&run| run == value);
            let correct = numeric(&answer)
                .is_some_and(|value| (low..=high).contains(&value) || repeats(value));
            let expected = if repeats(runs[0]) {
                first.show()
            } else {
                format!("{low:?} to {high:?}")
            };
            (correct, expected)
        }
        Value::Text(reference) => (same_text(&answer, reference), first.show()),
        Value::Null | Value::List(_) | Value::Object(_) => (answer.equals(first), first.show()),
    };
    Verdict::new(
        correct,
        format!("reported {}, expected {expected}", answer.show()),
    )
}

/// A string loses every `%`, and is a number if Python can parse it.
pub fn numeric(value: &Value) -> Option<f64> {
    match value {
        Value::Text(text) => number::parse(&text.replace('%', "")),
        other => other.as_number(),
    }
}

/// A boolean is also written as its name, in any case, or as 1 or 0.
pub fn same_truth(answer: &Value, truth: bool) -> bool {
    same_text(answer, &truth.to_string()) || numeric(answer) == Some(u8::from(truth).into())
}

/// The reference is read just as the answer is. The original does not, and so can never match `"5"` or `"5%"`.
fn same_text(answer: &Value, reference: &str) -> bool {
    let fold = |text: &str| text.replace('%', "").to_lowercase();
    let reference = fold(reference);
    let same_number =
        || number::parse(&reference).is_some_and(|number| numeric(answer) == Some(number));
    match answer {
        Value::Text(text) => fold(text) == reference || same_number(),
        Value::Number(_) => same_number(),
        // As Python spells them.
        Value::Bool(_) => answer.show() == reference,
        Value::Null => reference == "none",
        Value::List(_) | Value::Object(_) => false,
    }
}
