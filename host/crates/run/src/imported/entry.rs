//! One attempt, as another harness recorded it.

use proctor_core::transcript::Ending;
use serde::Deserialize;

pub struct Entry {
    pub capsule_id: String,
    pub level: Option<String>,
    pub ending: Ending,
    pub detail: Option<String>,
    pub report: Option<String>,
    /// HAL's result files have these in place of a report.
    pub counts: Option<Counts>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Counts {
    pub correct_written_answers: usize,
    pub correct_vision_answers: usize,
    pub total_written_questions: usize,
    pub total_vision_questions: usize,
}

impl Entry {
    /// The attempt finished, and left nothing.
    pub fn empty(capsule_id: String) -> Self {
        Self {
            capsule_id,
            level: None,
            ending: Ending::Finished,
            detail: None,
            report: None,
            counts: None,
        }
    }
}
