//! A grader that does as its `mode` option says.
//!
//! | Mode | What it does |
//! |---|---|
//! | `pass` (the default), `reject` | Calls every answer right; wrong. |
//! | `loop`, `trap`, `grow` | Never returns; traps; uses up its memory. |
//! | `fail` | Returns an error that quotes the references. |
//! | `too-few`, `too-many` | Returns one verdict too few; too many. |
//! | `quote` | Calls every answer wrong, and quotes its references in the reason and the details. |
//! | `echo` | Calls every answer wrong, and gives all of its argument, as JSON, for the reason. |
//!
//! The `reason` option replaces the text of each reason or error, `times` repeats it, and `details` replaces the details.
//! With `only`, the mode applies just to a report that contains that text, and any other passes.

use std::hint::black_box;

use proctor_sdk::{Grader, Result, Submission, Verdict, json};

struct Puppet;
proctor_sdk::export_grader!(Puppet);

impl Grader for Puppet {
    fn grade(submission: Submission) -> Result<Vec<Verdict>> {
        let Submission {
            questions,
            report,
            options,
            details,
        } = &submission;
        let applies = options
            .get("only")
            .is_none_or(|text| report.as_ref().is_some_and(|report| report.contains(text)));
        let mode = options.get("mode").filter(|_| applies).unwrap_or("pass");
        let times = options.parse("times")?.unwrap_or(1);
        let reason = |default: &str| options.get("reason").unwrap_or(default).repeat(times);
        let all = |correct, text: &str, count| vec![Verdict::new(correct, reason(text)); count];
        let references: Vec<_> = questions
            .iter()
            .map(|question| question.references.join(", "))
            .collect();

        let mut verdicts = match mode {
            "pass" => all(true, "passed", questions.len()),
            "reject" => all(false, "rejected", questions.len()),
            "too-few" => all(true, "passed", questions.len().saturating_sub(1)),
            "too-many" => all(true, "passed", questions.len() + 1),
            "quote" => {
                let quote = |runs| Verdict {
                    correct: false,
                    reason: reason(&format!("expected {runs}")),
                    details: json!({ "references": runs }).to_string(),
                };
                references.iter().map(quote).collect()
            }
            "echo" => {
                let asked: Vec<_> = questions
                    .iter()
                    .map(|question| json!({"text": question.text, "references": question.references, "details": question.details}))
                    .collect();
                let argument = json!({"questions": asked, "report": report, "options": options.0, "details": details});
                all(false, &argument.to_string(), questions.len())
            }
            "fail" => {
                return Err(
                    reason(&format!("cannot compare with {}", references.join("; "))).into(),
                );
            }
            "trap" => std::process::abort(),
            "loop" => loop {
                black_box(());
            },
            "grow" => loop {
                black_box(vec![1_u8; 16 << 20].leak());
            },
            other => return Err(format!("unknown mode `{other}`").into()),
        };
        if let Some(details) = options.get("details") {
            verdicts
                .iter_mut()
                .for_each(|verdict| verdict.details = details.into());
        }
        Ok(verdicts)
    }
}
