//! The scheduler takes a run from whatever its folder holds to a result for every attempt.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use proctor_attempt::bridge::Image;
use proctor_attempt::{AttemptId, Executor, Job, Outcome};
use proctor_core::failure::Fault;
use proctor_core::locking::Locked;
use proctor_core::task::Task;
use proctor_model::Outage;
use proctor_tasks::TaskSet;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::folder::RunFolder;
use crate::funds::{CostLimitReached, Funds};
use crate::manifest::Manifest;
use crate::refusals::Refusals;
use crate::result::AttemptResult;
use crate::verifier::Verifier;

/// An observer hears of a run's progress.
pub trait Observer: Send + Sync {
    fn started(&self, id: &AttemptId);
    /// The scheduler calls this once for an attempt, after its last try.
    fn ended(&self, result: &AttemptResult);
}

pub struct Scheduler {
    pub folder: RunFolder,
    pub manifest: Mutex<Manifest>,
    pub tasks: Arc<TaskSet>,
    pub executor: Arc<dyn Executor>,
    pub verifier: Arc<dyn Verifier>,
    pub observer: Arc<dyn Observer>,
    /// An attempt that meets a fault gets one new try after each of these.
    pub retry_delays: Vec<Duration>,
    pub funds: Option<Funds>,
    pub refusals: Refusals,
}

impl Scheduler {
    /// Makes the unfinished attempts, `jobs` at a time. The first error cancels the others.
    pub async fn run(self, jobs: usize, cancel: &CancellationToken) -> Result<()> {
        let (scheduler, cancel) = (Arc::new(self), cancel.child_token());
        let waiting = scheduler.folder.unfinished(&scheduler.manifest.locked())?;
        let mut waiting = waiting.into_iter();
        let mut running = JoinSet::new();
        let mut first_error = None;
        loop {
            while running.len() < jobs.max(1)
                && !cancel.is_cancelled()
                && first_error.is_none()
                && let Some((id, task)) = waiting.next()
            {
                // Those that are running go on, since to cancel them would give each a second try.
                first_error = scheduler.refusals.reason_to_stop();
                if first_error.is_some() {
                    break;
                }
                running.spawn(scheduler.clone().attempt(id, task, cancel.clone()));
            }
            let Some(ended) = running.join_next().await else {
                break;
            };
            if let Err(error) = ended.unwrap_or_else(|panic| Err(panic.into())) {
                first_error.get_or_insert(error);
                cancel.cancel();
            }
        }
        scheduler.executor.close().await;
        first_error.map_or(Ok(()), Err)
    }

    /// Tries until the attempt ends in something other than a fault, or has no retry left.
    async fn attempt(
        self: Arc<Self>,
        id: AttemptId,
        task: Task,
        cancel: CancellationToken,
    ) -> Result<()> {
        self.observer.started(&id);
        let mut delays = self.retry_delays.iter();
        while let Some(result) = self.try_once(&id, &task, &cancel).await? {
            let stop = result.fault.as_ref().and_then(reason_to_stop);
            if result.is_fault()
                && stop.is_none()
                && let Some(&delay) = delays.next()
                && let Some(()) = cancel.run_until_cancelled(tokio::time::sleep(delay)).await
            {
                continue;
            }
            self.observer.ended(&result);
            self.refusals.note(&result);
            return stop.map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Saves the try's result, and returns it. A try that was cancelled has none.
    async fn try_once(
        &self,
        id: &AttemptId,
        task: &Task,
        cancel: &CancellationToken,
    ) -> Result<Option<AttemptResult>> {
        let funds_usd = match &self.funds {
            Some(funds) => match cancel.run_until_cancelled(funds.grant()).await {
                Some(granted) => Some(granted?),
                None => return Ok(None),
            },
            None => None,
        };
        let job = Job {
            id: id.clone(),
            try_number: self.folder.begin_try(id)?,
            task: task.clone(),
            pristine: self.tasks.pristine(&task.capsule),
            transcript: self.folder.transcript(id),
            blobs: self.folder.blobs(),
            funds_usd,
            provisions: self.verifier.provisions(task),
        };
        let Some(mut outcome) = self.executor.execute(&job, cancel).await? else {
            return Ok(None);
        };
        if let Some((funds, grant)) = self.funds.as_ref().zip(funds_usd) {
            funds.settle(grant, &outcome);
        }
        self.record_check(&outcome)?;
        let handover = outcome.handover.take();
        let mut result = AttemptResult::ungraded(task, id.repeat, outcome);
        let verify = (self.verifier).verify(&mut result, &self.folder, handover.as_deref());
        // A grader takes a moment, but a task's tests may take hours.
        let grading = tokio::select! {
            grading = verify => grading?,
            () = cancel.cancelled(), if handover.is_some() => return Ok(None),
        };
        self.record_images(&result.images)?;
        self.folder.save_result(&result, &grading)?;
        Ok(Some(result))
    }

    /// The manifest's lock covers the file of checks too.
    fn record_check(&self, outcome: &Outcome) -> Result<()> {
        let _lock = self.manifest.locked();
        self.folder.add_check(outcome.check_spend)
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

/// No new try mends these faults: one has had its hour, and the other needs more money.
pub fn reason_to_stop(fault: &Fault) -> Option<anyhow::Error> {
    match fault {
        Fault::ProviderDown(words) => Some(Outage(words.clone()).into()),
        Fault::RunCostLimit(_) => Some(CostLimitReached.into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
