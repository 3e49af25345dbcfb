//! Attempts run on this machine, or on a cluster's workers.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use proctor_attempt::bridge::Image;
use proctor_attempt::{Executor, LocalExecutor};
use proctor_cluster::{Cluster, ClusterExecutor};
use proctor_core::limits::{Limits, processors};
use proctor_sandbox::Engine;
use proctor_tasks::TaskSet;
use proctor_wasm::Agent;

use crate::config::Config;
use crate::folder::RunFolder;
use crate::limits::QUEUED_ATTEMPTS;
use crate::manifest::Manifest;
use crate::model_check::check_models;
use crate::verifier_mode::VerifierMode;

pub enum Machines {
    Local { keep_workspaces: bool },
    Cluster(Box<Cluster>),
}

/// A run used this image, under a name that no longer stands for it.
pub struct LostImage {
    pub was: Image,
    /// The name now stands for another image, rather than for none.
    pub is_replaced: bool,
}

/// Attempts may use this much of the machine.
pub struct Capacity {
    pub cpus: f64,
    pub memory_bytes: u64,
}

impl Capacity {
    /// Leaves a tenth of the memory for the host.
    pub fn of_this_machine() -> Self {
        let system = rustix::system::sysinfo();
        Self {
            cpus: processors() as f64,
            memory_bytes: system.totalram * u64::from(system.mem_unit) / 10 * 9,
        }
    }

    /// Counts the attempts that fit at their limits. Few reach them, so the count is at least two.
    pub fn jobs(&self, limits: &Limits) -> usize {
        let by_memory = self.memory_bytes as f64 / limits.memory_bytes as f64;
        ((self.cpus / limits.cpus).min(by_memory) as usize).max(2)
    }
}

impl Machines {
    /// A cluster's workers have keys, images and sizes of their own, which are not known here.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local { .. })
    }

    /// A worker is sent no solution and no test, and sends back only the agent's files.
    pub async fn check_can_verify(&self, config: &Config, set: &TaskSet) -> Result<()> {
        if self.is_local() || !set.has_tests() {
            return Ok(());
        }
        ensure!(
            config.verifier != Some(VerifierMode::Shared) && !config.gives_solution,
            "the shared verifier and the oracle cannot run on a cluster, since no worker may hold \
             a task's tests or its solution"
        );
        for capsule in config.selection.capsules(set)? {
            ensure!(
                set.tests(&capsule.id)
                    .is_none_or(|it| it.collect.is_empty()),
                "{} cannot run on a cluster, since its verifier collects from the agent's live \
                 container; leave it out, or run it on one machine",
                capsule.id
            );
        }
        let engine = Engine::connect().await.map(drop);
        engine.context("the tests run on this machine, so it needs an engine too")
    }

    /// Returns false if there is no engine to ask: that is a fault, which a resumed run outlives.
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
            Self::Local { .. } => Capacity::of_this_machine().jobs(limits),
            Self::Cluster(_) => QUEUED_ATTEMPTS,
        }
    }

    /// Finds none on a cluster, or with no engine, since there is then nothing to compare.
    pub async fn lost_images(&self, manifest: &Manifest) -> Vec<LostImage> {
        let mut lost = Vec::new();
        if self.is_local()
            && !manifest.images.is_empty()
            && let Ok(engine) = Engine::connect().await
        {
            for (name, id) in manifest.images.clone() {
                if let Ok(now) = engine.image_id(&name).await
                    && now.as_ref() != Some(&id)
                {
                    let (was, is_replaced) = (Image { name, id }, now.is_some());
                    lost.push(LostImage { was, is_replaced });
                }
            }
        }
        lost
    }

    /// Stops whatever a killed process left under way for a run that will not be resumed.
    pub async fn abandon(&self, manifest: &Manifest) {
        if let Self::Cluster(cluster) = self {
            ClusterExecutor::abandon(cluster, &manifest.id()).await;
        }
    }

    pub(crate) async fn executor(
        &self,
        manifest: &Manifest,
        agent: Agent,
        folder: &RunFolder,
    ) -> Result<Arc<dyn Executor>> {
        let (conditions, blobs) = (&manifest.config.conditions, folder.blobs());
        Ok(match self {
            Self::Local { keep_workspaces } => {
                let mut local = LocalExecutor::new(conditions.clone(), agent, blobs)?;
                local.keep_workspaces = *keep_workspaces;
                if let Err(error) = check_models(&local, folder, manifest).await {
                    local.close().await;
                    return Err(error);
                }
                Arc::new(local)
            }
            Self::Cluster(cluster) => Arc::new(
                ClusterExecutor::new(*cluster.clone(), manifest.id(), conditions, &blobs).await?,
            ),
        })
    }
}
