//! The grading rule of CORE-Bench v1.1.

use answers::json::{Nested, Value};
use answers::{interval, official, report};
use proctor_sdk::{Grader, Result, Submission, Verdict};

/// These are the tolerances of NumPy's `isclose`, which the authors apply at each end.
const ABSOLUTE_TOLERANCE: f64 = 1e-8;
const RELATIVE_TOLERANCE: f64 = 1e-5;

struct CoreBench;
proctor_sdk::export_grader!(CoreBench);

impl Grader for CoreBench {
    fn grade(submission: Submission) -> Result<Vec<Verdict>> {
        report::grade_each(&submission, |report, question, references| {
            let mut aliases = report::listed(question, "aliases");
            aliases.extend(report::listed(question, "published_aliases"));
            let answer = report.answer(&question.text);
            let is_unordered = !aliases.is_empty();
            report::with_aliases(references, &aliases, |references| {
                judge(answer.clone(), references, is_unordered)
            })
        })
    }
}

/// It accepts all that v1's rule does.
fn judge(answer: Option<Value>, references: &[Value], is_unordered: bool) -> Verdict {
    let mut verdict = official::judge(answer.clone(), references);
    let Some(answer) = answer.filter(|_| !verdict.correct) else {
        return verdict;
    };
    verdict.correct = match (&references[0], &answer) {
        (Value::Number(_), _) => {
            let runs: Vec<f64> = references.iter().filter_map(official::numeric).collect();
            let (low, high) = widened_interval(&runs);
            verdict.reason = format!("reported {}, expected {low:?} to {high:?}", answer.show());
            official::numeric(&answer).is_some_and(|value| {
                (low..=high).contains(&value) || is_close(value, low) || is_close(value, high)
            })
        }
        (Value::Text(text), _) => {
            let truth = text.to_lowercase().parse();
            truth.is_ok_and(|truth| official::same_truth(&answer, truth))
        }
        (Value::List(reference), Value::List(answer)) => {
            is_unordered && is_within(*answer, *reference) && is_within(*reference, *answer)
        }
        _ => false,
    };
    verdict
}

/// Each end moves out by half a unit in the last decimal place of the most precise reference.
fn widened_interval(runs: &[f64]) -> (f64, f64) {
    let (low, high) = interval::prediction(runs);
    let places = runs.iter().map(|&run| decimal_places(run)).max();
    let margin = 0.5 * 10f64.powi(-places.unwrap_or(0));
    (low - margin, high + margin)
}

/// Rust writes the shortest digits, with no exponent and no trailing zero.
fn decimal_places(number: f64) -> i32 {
    let digits = number.to_string();
    let decimals = digits.split_once('.').map_or("", |(_, decimals)| decimals);
    decimals.len() as i32
}

fn is_close(value: f64, end: f64) -> bool {
    end.is_finite() && (value - end).abs() <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * end.abs()
}

/// Says whether every item of `part` is in `whole`, ignoring case.
fn is_within(part: Nested, whole: Nested) -> bool {
    let same = |one: &Value, other: &Value| match (one, other) {
        (Value::Text(one), Value::Text(other)) => one.to_lowercase() == other.to_lowercase(),
        _ => one.equals(other),
    };
    (part.items()).all(|item| whole.items().any(|other| same(&item, &other)))
}
