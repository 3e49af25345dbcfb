//! Takes a run from whatever its folder holds to a result for every attempt.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use proctor_attempt::bridge::Image;
use proctor_attempt::{AttemptId, Executor, Job};
use proctor_core::locking::Locked;
use proctor_core::task::Task;
use proctor_wasm::Plugin;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{AttemptResult, Judge, Manifest, RunFolder};
use crate::limits::RETRY_DELAYS;

/// Hears of a run's progress.
pub trait Observer: Send + Sync {
    fn started(&self, id: &AttemptId);
    /// Called once for an attempt, after its last try.
    fn ended(&self, result: &AttemptResult);
}

/// A run that this process alone may write to.
pub struct Run {
    pub folder: RunFolder,
    manifest: Mutex<Manifest>,
    judge: Judge,
    _lock: File,
}

impl Run {
    pub fn create(path: &Path, manifest: Manifest, agent: &Plugin, judge: Judge) -> Result<Self> {
        let folder = RunFolder::create(path)?;
        let lock = folder.lock()?;
        folder.blobs().put(&agent.bytes)?;
        folder.blobs().put(&judge.grader.plugin.bytes)?;
        // Last, since it makes the folder a run that can be resumed.
        folder.save_manifest(&manifest)?;
        Ok(Self {
            folder,
            manifest: Mutex::new(manifest),
            judge,
            _lock: lock,
        })
    }

    /// The caller has checked that `judge` is the run's own.
    pub fn resume(folder: RunFolder, judge: Judge) -> Result<Self> {
        let lock = folder.lock()?;
        Ok(Self {
            manifest: Mutex::new(folder.manifest()?),
            folder,
            judge,
            _lock: lock,
        })
    }

    pub fn manifest(&self) -> Manifest {
        self.manifest.locked().clone()
    }

    pub fn unfinished(&self) -> Result<Vec<(AttemptId, Task)>> {
        self.folder.unfinished(&self.manifest.locked())
    }

    /// Sets aside, for good, the tasks that cannot run here.
    pub fn skip(&self, reason: &str, cannot_run: impl Fn(&Task) -> bool) -> Result<()> {
        let mut manifest = self.manifest.locked();
        manifest.skip(reason, cannot_run);
        self.folder.save_manifest(&manifest)
    }

    /// Does the unfinished attempts, `jobs` at a time. Whenever it returns, nothing is still running.
    pub async fn execute(
        self: &Arc<Self>,
        executor: Arc<dyn Executor>,
        jobs: usize,
        observer: Arc<dyn Observer>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let cancel = cancel.child_token();
        let mut waiting = self.unfinished()?.into_iter();
        let mut running = JoinSet::new();
        let mut first_error = None;
        loop {
            while running.len() < jobs.max(1)
                && !cancel.is_cancelled()
                && let Some((id, task)) = waiting.next()
            {
                let (run, executor) = (self.clone(), executor.clone());
                let (observer, cancel) = (observer.clone(), cancel.clone());
                running.spawn(async move {
                    observer.started(&id);
                    let result = run.attempt(id, task, &*executor, &cancel).await?;
                    result.inspect(|result| observer.ended(result));
                    anyhow::Ok(())
                });
            }
            let Some(ended) = running.join_next().await else {
                break;
            };
            if let Err(error) = ended.unwrap_or_else(|panic| Err(panic.into())) {
                first_error.get_or_insert(error);
                cancel.cancel();
            }
        }
        executor.close().await;
        first_error.map_or(Ok(()), Err)
    }

    /// Tries until the attempt ends in something other than a fault, or has no retry left.
    async fn attempt(
        &self,
        id: AttemptId,
        task: Task,
        executor: &dyn Executor,
        cancel: &CancellationToken,
    ) -> Result<Option<AttemptResult>> {
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            let job = Job {
                id: id.clone(),
                try_number: self.folder.begin_try(&id)?,
                task: task.clone(),
                pristine: self.judge.tasks.pristine(&task.capsule),
                transcript: self.folder.transcript(&id),
                blobs: self.folder.blobs(),
            };
            let Some(outcome) = executor.execute(&job, cancel).await? else {
                return Ok(None);
            };
            self.record_images(&outcome.images)?;
            let mut result = AttemptResult::ungraded(&task, id.repeat, outcome);
            let grading = self
                .judge
                .grade_stored(&mut result, &self.folder.blobs())
                .await?;
            self.judge.flag(&mut result, &self.folder).await?;
            self.folder.save_result(&result, &grading)?;

            let Some(delay) = delays.next().filter(|_| result.is_fault()) else {
                return Ok(Some(result));
            };
            let wait = cancel.run_until_cancelled(tokio::time::sleep(delay));
            if wait.await.is_none() {
                return Ok(Some(result));
            }
        }
    }

    fn record_images(&self, images: &[Image]) -> Result<()> {
        let mut manifest = self.manifest.locked();
        for Image { name, id } in images {
            if !manifest.images.contains_key(name) {
                manifest.images.insert(name.clone(), id.clone());
                self.folder.save_manifest(&manifest)?;
            }
        }
        Ok(())
    }
}
