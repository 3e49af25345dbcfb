//! The local executor runs attempts on this machine.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use proctor_core::transcript::Blobs;
use proctor_model::Models;
use proctor_sandbox::Workspace;
use proctor_wasm::Agent;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Conditions, Executor, Job, Outcome};
use crate::bridge::{Containers, agent_files, gateway};
use crate::named_agent::prompt;

/// A run's attempts share this. None of it can carry anything from one agent to the next.
pub struct LocalExecutor {
    pub(super) conditions: Conditions,
    pub(super) agent: Agent,
    pub(super) containers: Arc<Containers>,
    pub(super) models: Option<Arc<Models>>,
    agent_files: Option<Workspace>,
    pub keep_workspaces: bool,
    pub(super) clearing: TaskTracker,
}

impl LocalExecutor {
    pub fn new(conditions: Conditions, agent: Agent, blobs: Blobs) -> Result<Self> {
        let models = conditions.model.as_ref().map(Models::new).transpose()?;
        let clearing = TaskTracker::new();
        let mut containers = conditions.containers(&clearing);
        if conditions.agent_is_program() {
            containers.environment = gateway::environment(conditions.model.as_ref());
            containers.environment.push(prompt::variable());
        }
        containers.has_live_output = conditions.runs_only_a_program();
        let files = conditions
            .agent_files
            .map(|archive| agent_files::lay_out(&blobs, archive));
        let files = files.transpose()?;
        containers
            .mounts
            .extend(files.as_ref().map(agent_files::mount));
        clearing.spawn(proctor_sandbox::sweep());
        Ok(Self {
            conditions,
            agent,
            containers: Arc::new(containers),
            models: models.map(Arc::new),
            agent_files: files,
            keep_workspaces: false,
            clearing,
        })
    }

    /// This refuses an image that a named agent cannot run in.
    pub async fn check_image(conditions: &Conditions) -> Result<()> {
        if conditions.recipe.is_some() {
            let containers = conditions.containers(&TaskTracker::new());
            containers.package(containers.image().await?).await?;
        }
        Ok(())
    }

    /// Shows a folder of the host's, read-only, in every container.
    pub fn mount(&mut self, folder: std::path::PathBuf, target: &str) -> Result<()> {
        let Some(containers) = Arc::get_mut(&mut self.containers) else {
            anyhow::bail!("a folder cannot be mounted while an attempt runs");
        };
        containers.mounts.push((folder, target.into()));
        Ok(())
    }

    /// This works in the background, since a large workspace takes seconds to remove.
    pub(super) fn clear(&self, job: &Job, workspace: Arc<Workspace>) {
        if self.keep_workspaces {
            let path = workspace.keep();
            tracing::info!("the workspace of {} is kept in {}", job.id, path.display());
        } else {
            self.clearing.spawn(async move { workspace.remove().await });
        }
    }
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        if let Some(models) = &self.models
            && cancel
                .run_until_cancelled(models.until_up())
                .await
                .is_none()
        {
            return Ok(None);
        }
        let mut workspace = Workspace::create()?;
        if job.task.capsule.environment.is_none() {
            workspace.set_capsule(&job.task.capsule.id);
        }
        let workspace = Arc::new(workspace);
        let outcome = self.attempt(job, &workspace, cancel).await;
        // A handover clears the workspace when the verifier has done with it.
        if !matches!(&outcome, Ok(Some(outcome)) if outcome.handover.is_some()) {
            self.clear(job, workspace);
        }
        outcome
    }

    async fn close(&self) {
        if let Some(files) = &self.agent_files {
            files.remove().await;
        }
        self.clearing.close();
        self.clearing.wait().await;
    }
}
