//! A verifier turns what an attempt left into its score.

use anyhow::Result;
use async_trait::async_trait;
use proctor_attempt::Handover;
use proctor_attempt::bridge::Provisions;
use proctor_core::task::Task;
use proctor_wasm::Grading;

use crate::folder::RunFolder;
use crate::result::AttemptResult;

#[async_trait]
pub trait Verifier: Send + Sync {
    /// Says what a try is given beyond its task.
    fn provisions(&self, _task: &Task) -> Provisions {
        Provisions::default()
    }

    /// Sets a result's verdicts and flags, after each try. What it returns may quote the answers.
    async fn verify(
        &self,
        result: &mut AttemptResult,
        folder: &RunFolder,
        handover: Option<&Handover>,
    ) -> Result<Grading>;
}
