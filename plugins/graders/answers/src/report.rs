//! From a submission to its verdicts.

use proctor_sdk::{Question, Result, Submission, Verdict};

use crate::json::{self, Nested, Value};

/// A report that is a JSON object.
pub struct Report<'a>(Nested<'a>);

impl<'a> Report<'a> {
    fn read(text: Option<&'a str>) -> Result<Self, String> {
        match json::parse(text.ok_or("there is no report")?) {
            Ok(Value::Object(members)) => Ok(Self(members)),
            Ok(_) => Err("the report is not a JSON object".into()),
            Err(error) => Err(format!("the report is {error}")),
        }
    }

    /// Of repeated keys the last counts, as in Python.
    pub fn answer(&self, question: &str) -> Option<Value<'a>> {
        let (_, answer) = self.members().filter(|(key, _)| key == question).last()?;
        Some(answer)
    }

    pub fn members(&self) -> impl Iterator<Item = (String, Value<'a>)> + use<'a> {
        self.0.members()
    }
}

/// Gives `judge` each question with its references, and then with each alias that its task file gives.
pub fn grade(
    submission: &Submission,
    judge: impl Fn(&Report, &str, &[Value]) -> Verdict,
) -> Result<Vec<Verdict>> {
    grade_each(submission, |report, question, references| {
        with_aliases(references, &listed(question, "aliases"), |references| {
            judge(report, &question.text, references)
        })
    })
}

/// Returns the items of the list that a question's details have under `key`, if they have one.
pub fn listed<'a>(question: &'a Question, key: &str) -> Vec<Value<'a>> {
    let Ok(Value::Object(details)) = json::parse(&question.details) else {
        return Vec::new();
    };
    match details.members().find(|(name, _)| name == key) {
        Some((_, Value::List(list))) => list.items().collect(),
        _ => Vec::new(),
    }
}

/// An answer that misses the references is tried against each alias, as if that were the only one.
pub fn with_aliases(
    references: &[Value],
    aliases: &[Value],
    judge: impl Fn(&[Value]) -> Verdict,
) -> Verdict {
    let verdict = judge(references);
    if verdict.correct {
        return verdict;
    }
    let accepted = aliases.chunks(1).map(judge).find(|other| other.correct);
    accepted.map_or(verdict, |other| {
        Verdict::new(true, format!("{}, an alias", other.reason))
    })
}

/// Gives `judge` each question with its references, of which there is at least one.
/// With no readable report every question is wrong. A task that cannot be judged is an error, never a pass.
pub fn grade_each(
    submission: &Submission,
    judge: impl Fn(&Report, &Question, &[Value]) -> Verdict,
) -> Result<Vec<Verdict>> {
    submission.options.allow_only(&[])?;
    if submission.questions.is_empty() {
        return Err("the task has no questions".into());
    }
    let report = Report::read(submission.report.as_deref());
    let mut verdicts = Vec::new();
    for question in &submission.questions {
        let text = &question.text;
        let references = question.references.iter().map(|answer| json::parse(answer));
        let references = references
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| format!("a reference answer to \"{text}\" is {error}"))?;
        if references.is_empty() {
            return Err(format!("\"{text}\" has no reference answer").into());
        }
        verdicts.push(match &report {
            Ok(report) => judge(report, question, &references),
            Err(reason) => Verdict::new(false, reason),
        });
    }
    Ok(verdicts)
}
