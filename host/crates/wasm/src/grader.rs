//! Runs a grader, which can reach nothing but its argument.

use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use proctor_core::failure::{Fault, Stop};
use proctor_core::locking::Locked;
use proctor_core::storage::Versioned;
use proctor_core::text;
use proctor_core::transcript::chat::ChatRequest;
use proctor_core::transcript::{Call, CallResult, Stream};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::bindings::grader::proctor::eval::grading::Submission;
use crate::builtin;
use crate::host::{Exit, Host};
use crate::instance;
use crate::limits::{ERROR_CHARACTERS, GRADER_PRINT_BYTES, GRADER_TIME};
use crate::plugin::Plugin;
use crate::process::Process;
use crate::protocol::HostMessage;
use crate::world::World;

#[derive(Clone)]
pub struct Grader {
    pub plugin: Plugin,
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
        plugin.check(World::Grader)?;
        Ok(Self { plugin })
    }

    pub fn is_built_in(name: &str) -> bool {
        builtin::names(World::Grader).iter().any(|own| own == name)
    }

    pub async fn load(name: &str) -> Result<Self> {
        Self::new(Plugin::load(name, World::Grader).await?)
    }

    /// The error is the host's own failure, which must not become a score.
    pub async fn grade(&self, submission: &Submission) -> Result<Grading, Fault> {
        let process = instance::live_process(&self.plugin).await?;
        let graded = self.grade_in(&process, submission).await;
        if process.is_alive() {
            return graded;
        }
        // Another report may have crashed the process, and grading twice changes nothing.
        let process = instance::live_process(&self.plugin).await?;
        self.grade_in(&process, submission).await
    }

    async fn grade_in(&self, process: &Process, submission: &Submission) -> Result<Grading, Fault> {
        let host = Nothing::default();
        let judged = timeout(GRADER_TIME, self.judge(process, submission, &host)).await;
        let (verdicts, error) = match judged.unwrap_or(Err(Stop::TimeLimit.into())) {
            Ok(verdicts) => (verdicts, None),
            Err(Exit::Stopped(Stop::Fault(fault))) => return Err(fault),
            Err(exit) => (Vec::new(), Some(exit.to_string())),
        };
        let printed = host.printed.locked().clone();
        Ok(Grading {
            verdicts,
            error,
            printed,
        })
    }

    async fn judge(
        &self,
        process: &Process,
        submission: &Submission,
        host: &Nothing,
    ) -> Result<Vec<Verdict>, Exit> {
        let work = HostMessage::Grade(submission.clone());
        let verdicts = instance::run(process, work, host).await?;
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
        Err(no_capabilities())
    }

    async fn chat_batch(&self, _: Vec<ChatRequest>) -> Result<Vec<CallResult>, Stop> {
        Err(no_capabilities())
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

fn no_capabilities() -> Stop {
    Stop::ResourceLimit("a grader has no capabilities".into())
}
