//! Two graders' verdicts on the same reports, question by question.

use proctor_core::task::Level;
use proctor_run::Scores;
use serde::Serialize;
use serde_json::Value;

use super::format::short_path;

#[derive(Serialize)]
pub struct GraderComparison {
    /// This is the run's place in the report, from 0.
    pub run: usize,
    pub baseline: GraderTotals,
    pub other: GraderTotals,
    pub attempts: usize,
    pub questions: usize,
    pub disagreements: Vec<Disagreement>,
}

#[derive(Serialize)]
pub struct GraderTotals {
    pub grader: String,
    pub passed: usize,
    pub questions_correct: usize,
}

/// One grader accepts this answer, and the other does not.
#[derive(Serialize)]
pub struct Disagreement {
    pub capsule: String,
    pub level: Level,
    pub repeat: u32,
    pub question: String,
    /// This is null where the report has nothing under the question's exact text.
    pub answer: Value,
    pub baseline_correct: bool,
    pub other_correct: bool,
}

impl GraderComparison {
    /// Both scores are of the same attempts, in the same order.
    pub fn of(run: usize, baseline: &Scores, other: &Scores) -> Self {
        let mut disagreements = Vec::new();
        for (before, after) in baseline.attempts.iter().zip(&other.attempts) {
            let verdicts = before.questions.iter().zip(&after.questions);
            let differing = verdicts.filter(|(was, now)| was.correct != now.correct);
            disagreements.extend(differing.map(|(was, now)| Disagreement {
                capsule: after.id.capsule.clone(),
                level: after.id.level,
                repeat: after.id.repeat,
                question: now.text.clone(),
                answer: after.report[&now.text].clone(),
                baseline_correct: was.correct,
                other_correct: now.correct,
            }));
        }
        Self {
            run,
            baseline: baseline.into(),
            other: other.into(),
            attempts: other.summary.attempts,
            questions: other.summary.questions,
            disagreements,
        }
    }
}

impl From<&Scores> for GraderTotals {
    fn from(Scores { summary, .. }: &Scores) -> Self {
        Self {
            grader: summary.with_grader_options(&short_path(&summary.grader)),
            passed: summary.passed,
            questions_correct: summary.questions_correct,
        }
    }
}
