//! A run holds its folder's lock, from the start of its plan to its last attempt.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use proctor_attempt::{AttemptId, Executor};
use proctor_core::task::Task;
use proctor_model::ModelConfig;
use proctor_wasm::Agent;
use tokio_util::sync::CancellationToken;

use crate::folder::RunFolder;
use crate::funds::Funds;
use crate::judge::Judge;
use crate::limits::RETRY_DELAYS;
use crate::machines::Machines;
use crate::manifest::Manifest;
use crate::refusals::Refusals;
use crate::scheduler::{Observer, Scheduler};
use crate::test_verifier::TestVerifier;
use crate::verifier::Verifier;

/// Only this process may write to the run, for as long as this value lives.
pub struct Run {
    folder: RunFolder,
    manifest: Manifest,
    agent: Agent,
    judge: Judge,
    _lock: File,
}

impl Run {
    pub(crate) fn create(
        path: &Path,
        manifest: Manifest,
        agent: Agent,
        agent_files: Option<Vec<u8>>,
        judge: Judge,
    ) -> Result<Self> {
        let folder = RunFolder::create(path)?;
        let lock = folder.lock()?;
        let blobs = folder.blobs();
        blobs.put(&agent.plugin.bytes)?;
        blobs.put(&judge.grader.plugin.bytes)?;
        if let Some(archive) = agent_files {
            blobs.put(&archive)?;
        }
        // The manifest goes last, since it makes the folder a run that can be resumed.
        folder.save_manifest(&manifest)?;
        Ok(Self {
            folder,
            manifest,
            agent,
            judge,
            _lock: lock,
        })
    }

    /// Reads the manifest again, since another process may have written it before the lock was free.
    pub(crate) fn reopen(folder: RunFolder, agent: Agent, judge: Judge) -> Result<Self> {
        let lock = folder.lock()?;
        Ok(Self {
            manifest: folder.manifest()?,
            folder,
            agent,
            judge,
            _lock: lock,
        })
    }

    pub(crate) fn with_cost_limit(mut self, usd: Option<f64>) -> Result<Self> {
        if std::mem::replace(&mut self.manifest.cost_limit_usd, usd) != usd {
            self.folder.save_manifest(&self.manifest)?;
        }
        Ok(self)
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn unfinished(&self) -> Result<Vec<AttemptId>> {
        let unfinished = self.folder.unfinished(&self.manifest)?;
        Ok(unfinished.into_iter().map(|(id, _)| id).collect())
    }

    /// Sets aside, for good, the tasks that need a GPU.
    pub fn skip_gpu_tasks(&mut self) -> Result<()> {
        let set = &self.judge.tasks;
        let needs_gpu = |task: &Task| task.needs_gpu(&set.pristine(&task.capsule));
        let reason = "it needs a GPU, and there is none";
        self.manifest.skip(reason, needs_gpu);
        self.folder.save_manifest(&self.manifest)
    }

    /// On this machine it checks the models first, which in an outage may take an hour.
    ///
    /// `reach_model` sets how the model is reached this time, which the folder does not record.
    pub async fn executor(
        &self,
        machines: &Machines,
        reach_model: impl FnOnce(&mut ModelConfig),
    ) -> Result<Arc<dyn Executor>> {
        let mut manifest = self.manifest.clone();
        if let Some(model) = &mut manifest.config.conditions.model {
            reach_model(model);
        }
        machines
            .executor(&manifest, self.agent.clone(), &self.folder)
            .await
    }

    /// Makes the unfinished attempts, `jobs` at a time. Whenever it returns, nothing is running.
    pub async fn execute(
        self,
        executor: Arc<dyn Executor>,
        jobs: usize,
        observer: Arc<dyn Observer>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let (tasks, config) = (self.judge.tasks.clone(), self.manifest.config.clone());
        let verifier: Arc<dyn Verifier> = match tasks.has_tests() {
            true => Arc::new(TestVerifier::new(tasks.clone(), config)),
            false => Arc::new(self.judge),
        };
        let scheduler = Scheduler {
            funds: Funds::of(&self.folder, &self.manifest)?,
            refusals: Refusals::default(),
            folder: self.folder,
            manifest: Mutex::new(self.manifest),
            tasks,
            executor,
            verifier,
            observer,
            retry_delays: RETRY_DELAYS.to_vec(),
        };
        scheduler.run(jobs, cancel).await
    }
}
