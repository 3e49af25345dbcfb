//! Where attempts run: on this machine, or on a cluster's workers.

use std::sync::Arc;

use anyhow::Result;

use super::cluster_flags::ClusterFlags;
use super::run_flags::default_jobs;
use crate::cluster::{Cluster, ClusterExecutor};
use crate::limits::Limits;
use crate::limits::cluster::QUEUED_ATTEMPTS;
use crate::plugin::Agent;
use crate::run::{Executor, LocalExecutor, Manifest};
use crate::sandbox::Engine;
use crate::transcript::Blobs;

#[derive(Clone)]
pub enum Machines {
    Local { keep_workspaces: bool },
    Cluster(Box<Cluster>),
}

impl Machines {
    pub async fn new(flags: &ClusterFlags, keep_workspaces: bool) -> Result<Self> {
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
            Self::Cluster(cluster) => {
                Arc::new(ClusterExecutor::new(*cluster.clone(), manifest, &blobs).await?)
            }
        })
    }
}
