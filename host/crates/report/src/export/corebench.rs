//! The result file of the original harness.

use anyhow::{Result, ensure};
use proctor_core::task::{Level, QuestionKind};
use proctor_core::text;
use proctor_core::transcript::{Blobs, Ending};
use proctor_run::AttemptResult;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::RunRecord;

#[derive(Serialize)]
pub struct ResultFile<'a> {
    capsule_results: Vec<Entry<'a>>,
    summary: Summary,
    /// The original ignores the keys from here on, and those of an entry from `level` on.
    grader: String,
    network: String,
}

#[derive(Serialize)]
struct Entry<'a> {
    field: &'a str,
    language: &'a str,
    capsule_title: &'a str,
    capsule_id: &'a str,
    result_report: Box<RawValue>,
    /// Both are null: a run does not record which result files an attempt left.
    result_paths: (),
    result_paths_success: (),
    correct_written_answers: usize,
    correct_vision_answers: usize,
    total_written_questions: usize,
    total_vision_questions: usize,
    level: Level,
    ending: Ending,
}

#[derive(Default, Serialize)]
struct Summary {
    correct_tasks: usize,
    total_tasks: usize,
    correct_questions: usize,
    total_questions: usize,
    correct_written_tasks: usize,
    total_written_tasks: usize,
    correct_vision_tasks: usize,
    total_vision_tasks: usize,
    correct_written_questions: usize,
    total_written_questions: usize,
    correct_vision_questions: usize,
    total_vision_questions: usize,
}

/// The file has an entry for each attempt that has ended.
pub fn result_file(record: &RunRecord) -> Result<ResultFile<'_>> {
    ensure!(
        record.manifest.config.verifier.is_none(),
        "the original harness's file has no place for rewards; export this run as CSV or ATIF"
    );
    let (mut entries, mut summary) = (Vec::new(), Summary::default());
    for (task, attempt) in record.ended() {
        let [written, vision] = [QuestionKind::Written, QuestionKind::Vision].map(|kind| {
            let asked = || {
                attempt
                    .questions
                    .iter()
                    .filter(move |asked| asked.kind == kind)
            };
            (
                asked().filter(|asked| asked.correct).count(),
                asked().count(),
            )
        });
        summary.add(attempt.passed, written, vision);
        entries.push(Entry {
            field: &attempt.field,
            language: &attempt.language,
            capsule_title: &task.capsule.title,
            capsule_id: &attempt.id.capsule,
            result_report: report(attempt, &record.folder.blobs())?,
            result_paths: (),
            result_paths_success: (),
            correct_written_answers: written.0,
            correct_vision_answers: vision.0,
            total_written_questions: written.1,
            total_vision_questions: vision.1,
            level: attempt.id.level,
            ending: attempt.ending,
        });
    }
    Ok(ResultFile {
        capsule_results: entries,
        summary,
        grader: record.scores.summary.grader_in_words(),
        network: record.manifest.network(),
    })
}

/// The report keeps the agent's own digits, which a grader may count. What is not an object answers
/// nothing.
fn report(attempt: &AttemptResult, blobs: &Blobs) -> Result<Box<RawValue>> {
    let bytes = attempt.report_digest.map(|digest| blobs.get(digest));
    let written = text::decode_lossy(&bytes.transpose()?.unwrap_or_default());
    let json = text::readable_json(&written);
    let object = serde_json::from_str::<&RawValue>(&json).map(RawValue::get);
    let object = object.ok().filter(|json| json.starts_with('{'));
    // In valid JSON, a carriage return is only ever space.
    Ok(RawValue::from_string(
        object.unwrap_or("{}").replace('\r', ""),
    )?)
}

impl Summary {
    /// Each pair is the correct answers, and the questions.
    fn add(&mut self, passed: bool, written: (usize, usize), vision: (usize, usize)) {
        let all_correct = |(correct, total)| usize::from(total > 0 && correct == total);
        self.correct_tasks += usize::from(passed);
        self.total_tasks += 1;
        self.correct_questions += written.0 + vision.0;
        self.total_questions += written.1 + vision.1;
        self.correct_written_tasks += all_correct(written);
        self.total_written_tasks += usize::from(written.1 > 0);
        self.correct_vision_tasks += all_correct(vision);
        self.total_vision_tasks += usize::from(vision.1 > 0);
        self.correct_written_questions += written.0;
        self.total_written_questions += written.1;
        self.correct_vision_questions += vision.0;
        self.total_vision_questions += vision.1;
    }
}
