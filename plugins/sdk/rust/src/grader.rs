use crate::bindings::grader as world;
use crate::{Options, Result};

/// Judges one report. It can reach nothing but its argument.
pub trait Grader {
    /// Returns one verdict for each question, in order.
    fn grade(submission: Submission) -> Result<Vec<Verdict>>;
}

/// JSON comes as text here, since how to read it (`NaN`, repeated keys, huge numbers) is part of a grading rule.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub questions: Vec<Question>,
    /// The agent's `report.json`, untrusted and possibly malformed. None if it wrote none.
    pub report: Option<String>,
    pub options: Options,
    /// A JSON object that may gain keys, such as `capsule` and `level`.
    pub details: String,
}

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub text: String,
    /// The answer in each reference run, as JSON.
    pub references: Vec<String>,
    /// A JSON object that may gain keys.
    pub details: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub correct: bool,
    /// For the operator: it may quote the reference answers.
    pub reason: String,
    /// A JSON object.
    pub details: String,
}

impl Verdict {
    pub fn new(correct: bool, reason: impl Into<String>) -> Self {
        Self {
            correct,
            reason: reason.into(),
            details: "{}".into(),
        }
    }
}

/// Makes a [`Grader`] the component's export.
#[macro_export]
macro_rules! export_grader {
    ($grader:ty) => {
        const _: () = {
            use $crate::bindings::grader as world;

            struct Export;

            impl world::Guest for Export {
                fn grade(
                    submission: world::Submission,
                ) -> ::std::result::Result<Vec<world::Verdict>, String> {
                    world::grade::<$grader>(submission)
                }
            }

    world::export_grader_world!(Export with_types_in world);
        };
    };
}

pub fn grade<G: Grader>(submission: world::Submission) -> Result<Vec<world::Verdict>, String> {
    let questions = submission.questions.into_iter().map(|question| Question {
        text: question.text,
        references: question.references,
        details: question.details,
    });
    let submission = Submission {
        questions: questions.collect(),
        report: submission.report,
        options: Options(submission.options),
        details: submission.details,
    };
    let verdicts = G::grade(submission).map_err(|error| error.to_string())?;
    let verdicts = verdicts.into_iter().map(|verdict| world::Verdict {
        correct: verdict.correct,
        reason: verdict.reason,
        details: verdict.details,
    });
    Ok(verdicts.collect())
}
