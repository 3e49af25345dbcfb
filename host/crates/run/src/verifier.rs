//! A verifier turns what an attempt left into its score.

use anyhow::Result;
use async_trait::async_trait;
use proctor_wasm::Grading;

use crate::folder::RunFolder;
use crate::result::AttemptResult;

#[async_trait]
pub trait Verifier: Send + Sync {
    /// Sets a result's verdicts and flags, after each try. What it returns may quote the answers.
    async fn verify(&self, result: &mut AttemptResult, folder: &RunFolder) -> Result<Grading>;
}
