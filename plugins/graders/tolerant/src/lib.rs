//! The official rule, with allowances for rounding and for the form of an answer or a key.

mod rounding;

use answers::json::{self, Value};
use answers::official;
use answers::report::{self, Report};
use proctor_sdk::{Grader, Question, Result, Submission, Verdict};

struct Tolerant;
proctor_sdk::export_grader!(Tolerant);

impl Grader for Tolerant {
    fn grade(submission: Submission) -> Result<Vec<Verdict>> {
        report::grade(&submission, |report, question, references| {
            let answer = report
                .answer(question)
                .or_else(|| under_a_near_key(report, question, &submission.questions));
            let verdict = official::judge(answer.clone(), references);
            match answer
                .filter(|_| !verdict.correct)
                .and_then(|answer| allowance(&answer, references))
            {
                Some(allowance) => Verdict::new(true, format!("{}: {allowance}", verdict.reason)),
                None => verdict,
            }
        })
    }
}

/// Only where one question and one key fit each other, so that a report cannot hedge with several spellings.
fn under_a_near_key<'a>(
    report: &Report<'a>,
    question: &str,
    questions: &[Question],
) -> Option<Value<'a>> {
    let wanted = tidy(question);
    if questions
        .iter()
        .filter(|other| tidy(&other.text) == wanted)
        .count()
        > 1
    {
        return None;
    }
    let mut keys = report
        .members()
        .map(|(key, _)| key)
        .filter(|key| tidy(key) == wanted);
    let key = keys.next()?;
    keys.all(|other| other == key)
        .then(|| report.answer(&key))?
}

/// Why an answer that the official rule rejects is right after all.
fn allowance(answer: &Value, references: &[Value]) -> Option<&'static str> {
    let text = match answer {
        Value::Text(text) => Some(tidy(text)),
        _ => None,
    };
    match &references[0] {
        Value::Number(_) => {
            let plain = text.map_or(answer.clone(), |text| Value::Text(without_separators(text)));
            let number = official::numeric(&plain)?;
            if official::judge(Some(plain), references).correct {
                return Some("the same number, written another way");
            }
            let mut runs = references.iter().filter_map(official::numeric);
            runs.any(|run| rounding::agree(number, run))
                .then_some("the same but for rounding")
        }
        Value::Text(reference) => {
            let verdict = official::judge(
                Some(Value::Text(text?.into())),
                &[Value::Text(tidy(reference).into())],
            );
            verdict
                .correct
                .then_some("the same but for outer space or a final full stop")
        }
        list @ Value::List(_) => {
            // Python prints a list of strings with single quotes.
            let spellings = [text?.to_owned(), text?.replace('\'', "\"")];
            let same = spellings
                .iter()
                .any(|text| json::parse(text).is_ok_and(|parsed| parsed.equals(list)));
            same.then_some("the same list, written as a string")
        }
        _ => None,
    }
}

/// Without outer space and a final full stop.
fn tidy(text: &str) -> &str {
    let text = text.trim();
    text.strip_suffix('.').unwrap_or(text).trim_end()
}

/// Drops commas only where they group thousands: `1,5` and `0,125` have a decimal comma.
fn without_separators(text: &str) -> String {
    let unsigned = text.trim_start_matches(['+', '-']);
    let (whole, rest) = unsigned.split_at(
        unsigned
            .find(|c: char| c != ',' && !c.is_ascii_digit())
            .unwrap_or(unsigned.len()),
    );
    let mut groups = whole.split(',');
    let leads = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    if leads && groups.all(|group| group.len() == 3) && !rest.contains(',') {
        text.replace(',', "")
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(questions: &[(&str, &str)], report: &str) -> Vec<bool> {
        let question = |&(text, reference): &(&str, &str)| Question {
            text: text.into(),
            references: vec![reference.into(); 3],
            ..Question::default()
        };
        let submission = Submission {
            questions: questions.iter().map(question).collect(),
            report: Some(report.into()),
            ..Submission::default()
        };
        Tolerant::grade(submission)
            .unwrap()
            .iter()
            .map(|verdict| verdict.correct)
            .collect()
    }

    #[test]
    fn allows_for_rounding_and_form_and_no_more() {
        let cases: [(&str, &[&str], &[&str]); 14] = [
            (
                "96.12499135323452",
                &["96.12", "96.1", "96.125", r#""96.1%""#],
                &["96", "96.13", "96.2", "-96.12", "NaN", "1e999"],
            ),
            ("459.778", &["460", "459.8"], &["459", "500"]),
            (
                "0.59375",
                &["0.5937", "0.5938", "0.594"],
                &["0.59", "0.593"],
            ),
            ("0.9996", &["1"], &["0.999"]),
            ("-97.22", &["-97.2222", "-97.215"], &["-97.226", "97.22"]),
            ("0.5", &[], &["0.51"]),
            ("1.0", &[r#""1.0.""#], &["1.4", "1.001"]),
            (
                "12345",
                &[r#""12,345""#],
                &["12345.4", "12300", r#""1,2345""#],
            ),
            ("1e-05", &[], &["0.4", "0", "1.2e-5"]),
            (
                "4.44e-16",
                &["4.44e-16", "4.440892e-16"],
                &["0", "4.44e300"],
            ),
            ("125", &[], &[r#""0,125""#, r#""12,5""#]),
            (
                r#""C.""#,
                &[r#"" c ""#, r#""C . ""#],
                &[r#""C++""#, r#""""#, r#"["C"]"#],
            ),
            (
                "[0.1, 0.05]",
                &[r#""[0.1, 0.05]""#],
                &[r#""[0.05, 0.1]""#, r#""0.1, 0.05""#, "[0.1]"],
            ),
            (r#"["a", "b"]"#, &[r#""['a', 'b']""#], &[r#""['a']""#]),
        ];
        for (reference, right, wrong) in cases {
            for answer in right.iter().chain(wrong) {
                let verdicts = verdicts(&[("q", reference)], &format!(r#"{{"q": {answer}}}"#));
                assert_eq!(
                    verdicts,
                    [right.contains(answer)],
                    "{answer} for {reference}"
                );
            }
        }
    }

    #[test]
    fn a_near_key_counts_only_where_nothing_else_fits() {
        assert_eq!(verdicts(&[("a.", "1")], r#"{" a": 1}"#), [true]);
        assert_eq!(verdicts(&[("a.", "1")], r#"{" a": 1, "a.": 2}"#), [false]);
        assert_eq!(verdicts(&[("a.", "1")], r#"{" a": 1, "a ": 2}"#), [false]);
        assert_eq!(
            verdicts(&[("a.", "1"), ("a", "1")], r#"{"a": 1}"#),
            [false, true]
        );
    }
}
