//! Runs a grader, which can reach nothing but its argument.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use chrono::DateTime;
use serde::{Deserialize, Serialize};

use super::bindings::grader::GraderPre;
pub use super::bindings::grader::proctor::eval::grading::{Question, Submission};
use super::guest::Guest;
use super::link::link;
use super::{Exit, Host, Plugin, World};
use crate::limits::{ERROR_CHARACTERS, GRADER_PRINT_BYTES, GRADER_TIME};
use proctor_core::digest::Digest;
use proctor_core::failure::Stop;
use proctor_core::locking::Locked;
use proctor_core::storage::Versioned;
use proctor_core::text;
use proctor_core::transcript::{Call, CallResult, Stream};

#[derive(Clone)]
pub struct Grader {
    pub plugin: Plugin,
    linked: GraderPre<Guest>,
}

/// All that a grader said. Any text in it may quote a reference answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grading {
    /// One for each question, or none if the grader failed.
    pub verdicts: Vec<Verdict>,
    pub error: Option<String>,
    pub printed: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub correct: bool,
    pub reason: String,
    /// JSON text.
    pub details: String,
}

impl Versioned for Grading {
    const VERSION: u32 = 1;
}

impl Grader {
    pub fn new(plugin: Plugin) -> Result<Self> {
        let linked = link(&plugin, World::Grader, GraderPre::new)?;
        Ok(Self { plugin, linked })
    }

    pub async fn load(name: &str) -> Result<Self> {
        Self::new(Plugin::load(name, World::Grader).await?)
    }

    pub async fn grade(&self, submission: &Submission) -> Grading {
        let host = Arc::new(Nothing::default());
        let judged = tokio::time::timeout(GRADER_TIME, self.judge(submission, host.clone())).await;
        let (verdicts, error) = match judged.unwrap_or(Err(Stop::TimeLimit.into())) {
            Ok(verdicts) => (verdicts, None),
            Err(exit) => (Vec::new(), Some(exit.to_string())),
        };
        let printed = host.printed.locked();
        Grading {
            verdicts,
            error,
            printed: printed.clone(),
        }
    }

    async fn judge(
        &self,
        submission: &Submission,
        host: Arc<Nothing>,
    ) -> Result<Vec<Verdict>, Exit> {
        // A fixed time and seed, so that a report always gets the same verdicts.
        let time = DateTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        let mut store = Guest::store(host, time, Digest::of("grader"));
        let instance = self.linked.instantiate_async(&mut store).await?;
        let returned = instance.call_grade(&mut store, submission).await;
        store.data().drain_printers()?;
        let verdicts = returned?.map_err(|message| Exit::failed(&message))?;
        let (found, wanted) = (verdicts.len(), submission.questions.len());
        if found != wanted {
            return Err(Exit::Failed(format!(
                "it returned {found} verdicts for {wanted} questions"
            )));
        }
        let verdicts = verdicts.into_iter().map(|verdict| Verdict {
            correct: verdict.correct,
            reason: text::clip(&verdict.reason, ERROR_CHARACTERS).into_owned(),
            details: text::clip(&verdict.details, ERROR_CHARACTERS).into_owned(),
        });
        Ok(verdicts.collect())
    }
}

/// A grader's host.
#[derive(Default)]
struct Nothing {
    printed: Mutex<String>,
}

#[async_trait]
impl Host for Nothing {
    async fn call(&self, _: Call) -> Result<CallResult, Stop> {
        Err(Stop::ResourceLimit("a grader has no capabilities".into()))
    }

    fn print(&self, _: Stream, text: String) -> Result<(), Stop> {
        let mut printed = self.printed.locked();
        printed.push_str(&text);
        if printed.len() > GRADER_PRINT_BYTES {
            let limit = text::size(GRADER_PRINT_BYTES as u64);
            return Err(Stop::ResourceLimit(format!("it printed more than {limit}")));
        }
        Ok(())
    }

    async fn sleep(&self, _: Duration) {}
}
