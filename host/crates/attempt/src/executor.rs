//! An executor is the seam between a run and the machines that do its attempts. No answer crosses it.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::task::Task;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{Blobs, Ending};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::AttemptId;
use crate::bridge::Image;

/// A job is one try of one attempt.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: AttemptId,
    /// This counts the attempt's tries from 1, over every start of the run.
    pub try_number: u32,
    pub task: Task,
    /// This is the capsule's folder.
    pub pristine: PathBuf,
    /// The transcript goes here.
    pub transcript: PathBuf,
    /// The transcript's blobs and the report go here.
    pub blobs: Blobs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    pub detail: Option<String>,
    pub fault: Option<Fault>,
    /// `report.json` is among the run's blobs.
    pub report: Option<Digest>,
    pub seconds: f64,
    pub calls: u64,
    pub spend: Spend,
    pub images: Vec<Image>,
}

impl Outcome {
    /// The outcome has nothing done and nothing spent.
    pub fn new(ending: Ending, detail: Option<String>) -> Self {
        Self {
            ending,
            detail,
            fault: None,
            report: None,
            seconds: 0.0,
            calls: 0,
            spend: Spend::default(),
            images: Vec::new(),
        }
    }
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        let detail = Some(fault.to_string());
        Self {
            fault: Some(fault),
            ..Self::new(Ending::Fault, detail)
        }
    }
}

#[async_trait]
pub trait Executor: Send + Sync {
    /// This returns None if it was cancelled, and an error if no attempt can go on.
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>>;

    /// This waits for whatever is still being cleared away.
    async fn close(&self);
}
