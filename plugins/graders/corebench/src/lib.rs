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
