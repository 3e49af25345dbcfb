//! An attempt's `result.json` holds nothing that a grader said, so it can be published.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;

use proctor_attempt::bridge::Image;
use proctor_attempt::mirror::Withheld;
use proctor_attempt::{AttemptId, Outcome};
use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::storage::Versioned;
use proctor_core::task::{QuestionKind, Task};
use proctor_core::transcript::Ending;
use proctor_core::transcript::chat::{Spend, Usage};
use proctor_model::UnresolvedError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rewards::Rewards;
use crate::verifier_mode::VerifierMode;

/// This is the outcome of one attempt at one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct AttemptResult {
    #[serde(flatten)]
    pub id: AttemptId,
    /// This is the capsule's field of research.
    pub field: String,
    /// This is the capsule's programming language.
    pub language: String,
    /// This says how the attempt ended.
    pub ending: Ending,
    /// This says why it ended, unless it finished. It may be the agent's own text.
    pub detail: Option<String>,
    /// This says what failed, if it ended in a fault.
    pub fault: Option<Fault>,
    /// It answered every question correctly, or passed the task's own tests.
    pub passed: bool,
    /// Its model calls cost this. It is unknown where a model has no known price.
    pub cost_usd: Option<f64>,
    /// These are hints for a reader.
    pub flags: Vec<Flag>,
    /// This is the agent's `report.json`. It is null where none could be read.
    pub report: Value,
    /// This names the report as the agent wrote it, among the run's blobs.
    pub report_digest: Option<Digest>,
    /// Each of the task's questions has its verdict here.
    pub questions: Vec<QuestionResult>,
    /// It took this long on the agent's clock.
    pub seconds: f64,
    /// It made this many calls to the host.
    pub calls: u64,
    /// It made this many calls to a model.
    pub model_calls: u64,
    /// Its model calls used these tokens.
    pub usage: Usage,
    /// This says what it used of each model.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub spend_by_model: BTreeMap<String, Spend>,
    /// The attempt met these refusals and errors, and never got past them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provider_errors: Vec<UnresolvedError>,
    /// Its containers used these images.
    pub images: Vec<Image>,
    /// The task's own tests ran in this way. A task with tests has no questions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verifier: Option<VerifierMode>,
    /// The task's own tests gave these, if they could run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewards: Option<Rewards>,
    /// The tests did not get these changes of the agent's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<Withheld>,
    /// This counts the withheld changes for which the list has no room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_withheld: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct QuestionResult {
    /// This is the question, as the task file has it.
    pub text: String,
    /// This says whether the answer is in a figure.
    pub kind: QuestionKind,
    /// The grader accepted the answer.
    pub correct: bool,
    /// The reported answer first appeared on this line of the transcript, counted from 0.
    #[serde(default)]
    pub first_seen: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    /// The grader failed, so the attempt scores nothing.
    GraderError,
    /// It left a start-up hook, which the sealed verifier withheld.
    Hook,
    /// On a variant, it gave the published answer, which no reply had shown.
    Memorised,
    /// The transcript cannot show whether an answer was earned.
    Unchecked,
    /// It gave a correct number that no reply had shown.
    Unsupported,
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Versioned for AttemptResult {
    const VERSION: u32 = 1;
}

impl AttemptResult {
    /// Every question is wrong, until a `Verifier` says otherwise.
    pub fn ungraded(task: &Task, repeat: u32, outcome: Outcome) -> Self {
        let question = |text: &String| QuestionResult {
            text: text.clone(),
            kind: QuestionKind::of(text),
            correct: false,
            first_seen: None,
        };
        Self {
            id: AttemptId::new(task, repeat),
            field: task.capsule.field.clone(),
            language: task.capsule.language.clone(),
            ending: outcome.ending,
            detail: outcome.detail,
            fault: outcome.fault,
            passed: false,
            cost_usd: outcome.spend.cost_usd,
            flags: Vec::new(),
            report: Value::Null,
            report_digest: outcome.report,
            questions: task.capsule.questions.iter().map(question).collect(),
            seconds: outcome.seconds,
            calls: outcome.calls,
            model_calls: outcome.spend.model_calls,
            usage: outcome.spend.usage,
            spend_by_model: outcome.spend_by_model,
            provider_errors: outcome.provider_errors,
            images: outcome.images,
            verifier: None,
            rewards: None,
            withheld: Vec::new(),
            more_withheld: None,
        }
    }

    pub fn spend(&self) -> Spend {
        Spend {
            model_calls: self.model_calls,
            usage: self.usage,
            cost_usd: self.cost_usd,
        }
    }

    pub fn is_fault(&self) -> bool {
        self.ending == Ending::Fault
    }

    /// Shows the rewards where the task has tests, and else the questions that were right.
    pub fn marks(&self) -> String {
        match (&self.rewards, self.verifier) {
            (Some(rewards), _) => rewards.to_string(),
            (None, Some(_)) => "–".into(),
            (None, None) => format!("{}/{}", self.questions_correct(), self.questions.len()),
        }
    }

    pub fn questions_correct(&self) -> usize {
        self.questions
            .iter()
            .filter(|question| question.correct)
            .count()
    }
}
