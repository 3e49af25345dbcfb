//! Where attempts run: on this machine, or on a cluster's workers.

use std::sync::Arc;

use anyhow::Result;
use proctor_attempt::{Executor, LocalExecutor};
use proctor_cluster::{Cluster, ClusterExecutor};
use proctor_core::limits::Limits;
use proctor_core::transcript::Blobs;
use proctor_run::Manifest;
use proctor_sandbox::Engine;
use proctor_wasm::Agent;

use super::cluster_args::ClusterArgs;
use super::run_args::default_jobs;
use crate::limits::QUEUED_ATTEMPTS;

#[derive(Clone)]
pub enum Machines {
    Local { keep_workspaces: bool },
    Cluster(Box<Cluster>),
}

impl Machines {
    pub async fn new(flags: &ClusterArgs, keep_workspaces: bool) -> Result<Self> {
        Ok(match flags.connect().await? {
            Some(cluster) => Self::Cluster(Box::new(cluster)),
            None => Self::Local { keep_workspaces },
        })
    }

    /// False where there is no engine to ask: that is a fault, which a resumed run recovers from.
    pub async fn lack_a_gpu(&self) -> bool {
        match self {
            Self::Local { .. } => {
                matches!(Engine::connect().await, Ok(engine) if !engine.has_gpu().await)
            }
            Self::Cluster(cluster) => !cluster.has_gpu_worker().await,
        }
    }

    pub fn default_jobs(&self, limits: &Limits) -> usize {
        match self {
            Self::Local { .. } => default_jobs(limits),
            Self::Cluster(_) => QUEUED_ATTEMPTS,
        }
    }

    pub async fn executor(
        &self,
        manifest: &Manifest,
        agent: Agent,
        blobs: Blobs,
    ) -> Result<Arc<dyn Executor>> {
        Ok(match self {
            Self::Local { keep_workspaces } => {
                let mut local =
                    LocalExecutor::new(manifest.config.conditions.clone(), agent, blobs)?;
                local.keep_workspaces = *keep_workspaces;
                Arc::new(local)
            }
            Self::Cluster(cluster) => Arc::new(
                ClusterExecutor::new(
                    *cluster.clone(),
                    manifest.id(),
                    &manifest.config.conditions,
                    &blobs,
                )
                .await?,
            ),
        })
    }
}
