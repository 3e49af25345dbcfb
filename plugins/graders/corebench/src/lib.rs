//! CORE-Bench's official grading rule.

use answers::{official, report};
use proctor_sdk::{Grader, Result, Submission, Verdict};

struct CoreBench;
proctor_sdk::export_grader!(CoreBench);

impl Grader for CoreBench {
    fn grade(submission: Submission) -> Result<Vec<Verdict>> {
        report::grade(&submission, |report, question, references| {
            official::judge(report.answer(question), references)
        })
    }
}

#[cfg(test)]
mod tests {
    use proctor_sdk::Question;

    use super::*;

    fn grade(references: &[&[&str]], report: Option<&str>) -> Result<Vec<bool>> {
        let questions = references.iter().zip('a'..).map(|(runs, name)| Question {
            text: name.into(),
            references: runs.iter().map(|&run| run.into()).collect(),
            ..Question::default()
        });
        let submission = Submission {
            questions: questions.collect(),
            report: report.map(Into::into),
            ..Submission::default()
        };
        Ok(CoreBench::grade(submission)?
            .iter()
            .map(|verdict| verdict.correct)
            .collect())
    }

    #[test]
    fn judges_each_type_of_answer() {
        let huge = "9".repeat(5000);
        let cases: [(&[&str], &[&str], &[&str]); 10] = [
            (
                &["1", "2", "3"],
                &["-2.968", "6.968", r#"" 2% ""#, "true"],
                &[
                    "-2.969", "6.969", "NaN", "Infinity", &huge, "[2]", "null", r#""nan""#,
                ],
            ),
            (
                &["0.1", "0.1", "0.1"],
                &["0.1", r#""1e-1""#],
                &["0.10000001"],
            ),
            (&["1", "3"], &["24"], &["24.1"]),
            (&["7.5"], &["7.5"], &["7.51"]),
            (
                &["1.7e308", "1.7e308", "1.7e308"],
                &["1.7e308"],
                &["0", "Infinity"],
            ),
            (
                &[r#""Blue""#, r#""red""#],
                &[r#""BLUE""#, r#""blue%""#],
                &[r#""red""#, r#""blue ""#, r#"["Blue"]"#],
            ),
            (
                &[r#""5%""#],
                &[r#""5%""#, r#""5""#, "5", "5.0"],
                &["6", r#""five""#],
            ),
            (&[r#""NaN""#], &[r#""nan""#], &["0"]),
            (&[r#""True""#], &["true"], &["false", "1"]),
            (
                &["[1, 2]"],
                &["[1.0, 2]"],
                &["[2, 1]", "[1]", r#""[1, 2]""#],
            ),
        ];
        for (runs, right, wrong) in cases {
            for answer in right.iter().chain(wrong) {
                let verdicts = grade(&[runs], Some(&format!(r#"{{"a": {answer}}}"#))).unwrap();
                assert_eq!(verdicts, [right.contains(answer)], "{answer} for {runs:?}");
            }
        }
    }

    #[test]
    fn one_bad_answer_hides_no_other_and_the_last_of_a_repeated_key_counts() {
        let report = r#"{"a": "n/a", "extra": NaN, "b": 0, "b": 2}"#;
        assert_eq!(
            grade(&[&["1"], &["2"]], Some(report)).unwrap(),
            [false, true]
        );
    }

    #[test]
    fn with_no_answers_every_question_is_wrong_and_still_counted() {
        for report in [
            None,
            Some(""),
            Some("{}"),
            Some("[[1]]"),
            Some(r#"{"a": [1], "b": 2"#),
        ] {
            assert_eq!(grade(&[&["[1]"], &["2"]], report).unwrap(), [false, false]);
        }
    }

    #[test]
    fn a_task_that_cannot_be_judged_does_not_pass() {
        assert!(grade(&[], Some("{}")).is_err());
        assert!(grade(&[&[]], Some("{}")).is_err());
    }
}
