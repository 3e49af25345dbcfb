//! The submissions of one queue share its permits, and each try holds one while it runs.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use proctor_attempt::{AttemptId, Executor, Job, Outcome};
use proctor_core::locking::Locked;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::publish::redact_fault;

/// The queue goes on once each of this submission's attempts has had a permit, or this is dropped.
#[derive(Clone)]
pub struct Permits {
    queue: Arc<Semaphore>,
    all_started: Arc<DropGuard>,
}

struct PermittedExecutor {
    permits: Permits,
    executor: Arc<dyn Executor>,
    waiting: Mutex<HashSet<AttemptId>>,
    is_published: bool,
}

impl Permits {
    pub fn new(queue: Arc<Semaphore>, all_started: CancellationToken) -> Self {
        let all_started = Arc::new(all_started.drop_guard());
        Self { queue, all_started }
    }

    pub fn around(
        self,
        executor: Arc<dyn Executor>,
        attempts: Vec<AttemptId>,
        is_published: bool,
    ) -> Arc<dyn Executor> {
        Arc::new(PermittedExecutor {
            permits: self,
            executor,
            waiting: Mutex::new(attempts.into_iter().collect()),
            is_published,
        })
    }
}

#[async_trait]
impl Executor for PermittedExecutor {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        let Some(permit) = cancel
            .run_until_cancelled(self.permits.queue.acquire())
            .await
        else {
            return Ok(None);
        };
        let _permit = permit?;
        {
            let mut waiting = self.waiting.locked();
            waiting.remove(&job.id);
            if waiting.is_empty() {
                self.permits.all_started.token().cancel();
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
