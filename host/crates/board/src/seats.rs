//! An executor that shares its lane's seats with other submissions.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use proctor_attempt::{AttemptId, Executor, Job, Outcome};
use proctor_core::locking::Locked;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::publish::redact_fault;

/// A submission's claim on its lane. The lane goes on once this is dropped, if not before.
pub struct Seats {
    lane: Arc<Semaphore>,
    all_seated: DropGuard,
}

struct Seated {
    seats: Seats,
    executor: Arc<dyn Executor>,
    unseated: Mutex<HashSet<AttemptId>>,
    is_published: bool,
}

impl Seats {
    pub fn new(lane: Arc<Semaphore>, all_seated: CancellationToken) -> Self {
        let all_seated = all_seated.drop_guard();
        Self { lane, all_seated }
    }

    pub fn around(
        self,
        executor: Arc<dyn Executor>,
        attempts: HashSet<AttemptId>,
        is_published: bool,
    ) -> Arc<dyn Executor> {
        Arc::new(Seated {
            seats: self,
            executor,
            unseated: Mutex::new(attempts),
            is_published,
        })
    }
}

#[async_trait]
impl Executor for Seated {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        let Some(seat) = cancel.run_until_cancelled(self.seats.lane.acquire()).await else {
            return Ok(None);
        };
        let _seat = seat?;
        {
            let mut unseated = self.unseated.locked();
            unseated.remove(&job.id);
            if unseated.is_empty() {
                self.seats.all_seated.token().cancel();
            }
        }
        let mut outcome = self.executor.execute(job, cancel).await?;
        if let Some(outcome) = &mut outcome
            && let Some(fault) = &outcome.fault
        {
            let (transcript, error) = (job.transcript.display(), fault.to_string());
            tracing::warn!(%transcript, error, "fault");
            if self.is_published {
                redact_fault(outcome, &job.transcript)?;
            }
        }
        Ok(outcome)
    }

    async fn close(&self) {
        self.executor.close().await;
    }
}
