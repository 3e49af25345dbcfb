//! A grader for Proctor: numbers within a relative tolerance, and text in any case.

use proctor_sdk::{Grader, Question, Result, Submission, Value, Verdict};

struct Close;
proctor_sdk::export_grader!(Close);

impl Grader for Close {
    fn grade(submission: Submission) -> Result<Vec<Verdict>> {
        let tolerance = submission.options.parse("tolerance")?.unwrap_or(0.01);
        // A report that is missing or malformed answers nothing.
        let report = submission.report.unwrap_or_default();
        let answers: Value = report.parse().unwrap_or_default();

        let judge = |question: &Question| {
            let answer = &answers[&question.text];
            let mut correct = false;
            for reference in &question.references {
                correct |= matches(answer, &reference.parse()?, tolerance);
            }
            let reason = format!("the references are {}", question.references.join(", "));
            Ok(Verdict::new(correct, reason))
        };
        submission.questions.iter().map(judge).collect()
    }
}

/// The answer is an agent's, so it may be anything at all.
fn matches(answer: &Value, reference: &Value, tolerance: f64) -> bool {
    match (answer, reference) {
        (Value::String(a), Value::String(r)) => a.trim().to_lowercase() == r.trim().to_lowercase(),
        (Value::Array(a), Value::Array(r)) => {
            a.len() == r.len() && a.iter().zip(r).all(|(a, r)| matches(a, r, tolerance))
        }
        _ => match (answer.as_f64(), reference.as_f64()) {
            (Some(a), Some(r)) => (a - r).abs() <= tolerance * a.abs().max(r.abs()),
            _ => false,
        },
    }
}
