//! Where a leaderboard's attempts run: on this machine, or on many.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use proctor_attempt::Executor;
use proctor_core::limits::Limits;
use proctor_core::transcript::Blobs;
use proctor_model::ModelConfig;
use proctor_run::Manifest;
use proctor_wasm::Agent;

/// What a board will ask of the machines.
pub struct Demand<'a> {
    pub limits: &'a mut Limits,
    pub models: Vec<&'a ModelConfig>,
    pub gpu: bool,
}

#[async_trait]
pub trait Fleet: Send + Sync {
    /// Lowers the limits that cannot be met, or refuses. Returns how many attempts fit at once.
    async fn fit(&self, demand: Demand<'_>) -> Result<usize>;

    /// Whether as many attempts as `fit` returns will really run at once.
    fn knows_its_size(&self) -> bool;

    /// Whether a name under which the run used an image is known to stand for another now.
    async fn has_other_images(&self, manifest: &Manifest) -> bool;

    /// Stops whatever a killed server left under way for a run that will not be resumed.
    async fn abandon(&self, manifest: &Manifest);

    /// This `manifest` has the models' addresses, which the one in the run's folder lacks.
    ///
    /// Several executors may be at work at once. The leaderboard bounds their attempts together.
    async fn executor(
        &self,
        manifest: &Manifest,
        agent: Agent,
        blobs: Blobs,
    ) -> Result<Arc<dyn Executor>>;
}
