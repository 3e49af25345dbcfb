//! Two graders' verdicts on the same reports, question by question.

use proctor_core::task::Level;
use proctor_run::Scores;
use serde::Serialize;
use serde_json::Value;

use super::format::short_path;

/// Two graders graded the same reports.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct GraderComparison {
    /// This is the run's place in the report, from 0.
    pub run: usize,
    /// These are the baseline grader's totals.
    pub baseline: GraderTotals,
    /// These are the totals of the grader that the rest of the report uses.
    pub other: GraderTotals,
    /// This many attempts were compared.
    pub attempts: usize,
    /// They were asked this many questions.
    pub questions: usize,
    /// The graders differ on these answers.
    pub disagreements: Vec<Disagreement>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct GraderTotals {
    /// This names the grader.
    pub grader: String,
    /// It passed this many attempts.
    pub passed: usize,
    /// It accepted this many answers.
    pub questions_correct: usize,
}

/// One grader accepts this answer, and the other does not.
#[derive(Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Disagreement {
    /// This is the capsule's id.
    pub capsule: String,
    /// This is the task's level.
    pub level: Level,
    /// Repeats count from 1.
    pub repeat: u32,
    /// This is the question's text.
    pub question: String,
    /// This is the agent's answer. It is null where the report has nothing under the question's
    /// exact text.
    pub answer: Value,
    /// The baseline grader accepts it.
    pub baseline_correct: bool,
    /// The other grader accepts it.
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
