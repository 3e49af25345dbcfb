//! An executor is the seam between a run and the machines that do its attempts. No answer crosses it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::task::Task;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{Blobs, Ending};
use proctor_model::UnresolvedError;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{AttemptId, Handover};
use crate::bridge::{Image, Provisions};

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
    /// A run with a cost limit sets this much aside for the try. The agent is not told of it.
    pub funds_usd: Option<f64>,
    pub provisions: Provisions,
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
    #[serde(default)]
    pub spend_by_model: BTreeMap<String, Spend>,
    /// A worker checked the models before this try, at a cost that is not the agent's.
    #[serde(default)]
    pub check_spend: Spend,
    #[serde(default)]
    pub provider_errors: Vec<UnresolvedError>,
    pub images: Vec<Image>,
    /// A task with its own environment leaves this in place of a report. It stays on its machine.
    #[serde(skip)]
    pub handover: Option<Arc<Handover>>,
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
            spend_by_model: BTreeMap::new(),
            check_spend: Spend::default(),
            provider_errors: Vec::new(),
            images: Vec::new(),
            handover: None,
        }
    }

    /// This says whether a fault came before the agent's first call.
    pub fn never_began(&self) -> bool {
        self.calls == 0 && self.fault.is_some()
    }

    /// The try met a fault after its agent had stopped. It keeps its cost.
    pub fn turn_to_fault(&mut self, fault: Fault) {
        (self.ending, self.detail) = (Ending::Fault, Some(fault.to_string()));
        self.fault = Some(fault);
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
