//! The executor that hands a run's attempts to workers.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use futures::StreamExt;
use proctor_attempt::{Conditions, Executor, Job, Outcome, Restorer};
use proctor_core::digest::Digest;
use proctor_core::failure::Fault;
use proctor_core::task::Level;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{self, Blobs, Event, Transcript};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::archive::{Archive, CONDITIONS, changes_of};
use super::connection::{Cluster, Order, Queue};
use super::ledger::{self, State};
use super::liveness::GpuWatch;
use super::object_store::ObjectStore;
use super::recent::Recent;
use crate::limits::{POLL, REQUEST_TIME, UPLOADS_AT_ONCE};

const NO_GPU: &str = "the task needs a GPU, and no worker with a GPU came; start one";

pub struct ClusterExecutor {
    cluster: Cluster,
    /// The name is the same after a restart, so that the tries of a killed coordinator are taken up
    /// again.
    run: String,
    store: ObjectStore,
    names_results: bool,
    sent_capsules: Recent<()>,
    uploads: Semaphore,
    gpu_workers: GpuWatch,
    restorer: Restorer,
}

impl ClusterExecutor {
    pub async fn new(
        cluster: Cluster,
        run: String,
        conditions: &Conditions,
        blobs: &Blobs,
    ) -> Result<Self> {
        ensure!(
            !(conditions.model.as_ref()).is_some_and(|model| model.has_own_key()),
            "workers use their own keys, so a run that comes with a key cannot go to a cluster"
        );
        let store = ObjectStore::new(&cluster.jetstream, &run);
        store.open().await?;
        if !store.has(CONDITIONS).await {
            let archive = Archive::of_conditions(conditions, blobs).await?;
            store.send(CONDITIONS, archive).await?;
        }
        if !cluster.has_worker().await {
            tracing::warn!(
                "no worker is connected yet; start one with `proctor worker --cluster URL`"
            );
        }
        Ok(Self {
            cluster,
            run,
            store,
            names_results: conditions.names_results,
            sent_capsules: Recent::new(usize::MAX),
            uploads: Semaphore::new(UPLOADS_AT_ONCE),
            gpu_workers: GpuWatch::default(),
            restorer: Restorer::new(conditions),
        })
    }

    /// Ends the tries that a killed coordinator left, if it left any.
    pub async fn abandon(cluster: &Cluster, run: &str) {
        let _ = clear(cluster, run).await;
    }

    /// Returns the capsule's name in the store.
    async fn send_capsule(&self, job: &Job) -> Result<Result<String, Fault>> {
        // An environment's folder is all the agent's, whatever is in it.
        let level = match job.task.capsule.environment {
            Some(_) => Level::Easy,
            None => job.task.level,
        };
        let part = if level == Level::Easy {
            "whole"
        } else {
            "without-results"
        };
        let name = format!("{}-{part}", job.id.capsule);
        let send = async {
            let _permit = self.uploads.acquire().await?;
            if self.store.has(&name).await {
                return Ok(());
            }
            let archive = Archive::of_capsule(job.pristine.clone(), level, self.names_results);
            let archive = archive.await.map_err(|error| {
                Fault::CapsuleUnavailable(format!(
                    "cannot pack {}: {error:#}",
                    job.pristine.display()
                ))
            })?;
            self.store.send(&name, archive).await
        };
        match self.sent_capsules.get(&name, send).await {
            Ok(_) => Ok(Ok(name)),
            Err(error) => error.downcast().map(Err),
        }
    }

    /// Queues the try, unless a worker has it already, and waits for its last state.
    async fn follow(&self, job: &Job, key: &str) -> Result<State> {
        if let Err(fault) = self.restorer.prepare(job).await {
            return Ok(State::Ended(Box::new(fault.into())));
        }
        let capsule = match self.send_capsule(job).await? {
            Ok(name) => name,
            Err(fault) => return Ok(State::Ended(Box::new(fault.into()))),
        };
        let mut news = self.cluster.client.subscribe(ledger::news(key)).await?;
        let needs_gpu = job.task.needs_gpu(&job.pristine);
        let mut state = self.cluster.ledger.queue(key).await?;
        if state == Some(State::Queued) {
            // The try may be in the queue already. A worker drops the second copy.
            let order = Order {
                run: self.run.clone(),
                key: key.to_owned(),
                id: job.id.clone(),
                try_number: job.try_number,
                task: job.task.clone(),
                capsule,
                funds_usd: job.funds_usd,
            };
            let queue = if needs_gpu { Queue::Gpu } else { Queue::Any };
            self.cluster.enqueue(queue, &order).await?;
        }
        while let Some(State::Queued | State::Held(_)) = state {
            let _ = timeout(POLL, news.next()).await;
            let is_hopeless = needs_gpu && self.gpu_workers.is_hopeless(&self.cluster).await;
            state = match is_hopeless {
                true => self.cluster.ledger.give_up(key, NO_GPU).await?,
                false => self.cluster.ledger.state(key).await?,
            };
        }
        Ok(state.unwrap_or(State::Lost {
            reason: "the NATS server has lost its data".into(),
            spend: Spend::default(),
        }))
    }

    /// No worker has a task's tests, so the agent's work comes here to be verified.
    async fn restore(&self, job: &Job, key: &str, mut outcome: Outcome) -> Result<Outcome> {
        let Archive(changes) = self.store.receive(&changes_of(key)).await?;
        match self.restorer.restore(job, changes).await? {
            Ok(handover) => outcome.handover = Some(Arc::new(handover)),
            Err(fault) => outcome.turn_to_fault(fault),
        }
        Ok(outcome)
    }

    /// A try that has just ended stays ended. With no server there is nobody to tell.
    async fn withdraw(&self, key: &str) -> Option<State> {
        timeout(REQUEST_TIME, self.cluster.ledger.cancel(key))
            .await
            .ok()?
            .ok()?
    }
}

#[async_trait]
impl Executor for ClusterExecutor {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        let key = format!(
            "{}.{}.{}",
            self.run,
            Digest::of(job.id.to_string()),
            job.try_number
        );
        let state = match cancel.run_until_cancelled(self.follow(job, &key)).await {
            Some(state) => Some(state?),
            None => self.withdraw(&key).await,
        };
        match state {
            Some(State::Ended(outcome)) if outcome.never_began() => {
                write_summary(
                    job,
                    outcome.detail.clone().unwrap_or_default(),
                    outcome.spend,
                )?;
                Ok(Some(*outcome))
            }
            Some(State::Ended(outcome)) => {
                let archive = self.store.receive(&key).await?;
                archive
                    .unpack_among(
                        job.blobs.clone(),
                        transcript::FILE_NAME,
                        job.transcript.clone(),
                    )
                    .await?;
                // A try with no image had no container.
                let has_changes = job.task.capsule.environment.is_some()
                    && outcome.fault.is_none()
                    && !outcome.images.is_empty();
                if !has_changes {
                    return Ok(Some(*outcome));
                }
                let restore = self.restore(job, &key, *outcome);
                cancel.run_until_cancelled(restore).await.transpose()
            }
            Some(State::Lost { reason, spend }) => {
                write_summary(job, reason.clone(), spend)?;
                Ok(Some(Outcome {
                    spend,
                    ..Fault::WorkerLost(reason).into()
                }))
            }
            Some(State::Cancelled(spend)) if spend.model_calls > 0 => {
                write_summary(job, "the try was cancelled".into(), spend).map(|()| None)
            }
            Some(State::Aborted(reason)) => bail!(reason),
            Some(State::AbortedAtCost { reason, spend }) => {
                write_summary(job, "the run was stopped".into(), spend)?;
                bail!(reason)
            }
            _ => Ok(None),
        }
    }

    async fn close(&self) {
        self.restorer.close().await;
        if clear(&self.cluster, &self.run).await.is_err() {
            tracing::warn!("the run's files are still on the NATS server, until they expire");
        }
    }
}

/// Takes a run off the server. A worker drops a try that the ledger does not have.
async fn clear(cluster: &Cluster, run: &str) -> Result<()> {
    let clear = async {
        cluster.ledger.forget_run(run).await?;
        ObjectStore::new(&cluster.jetstream, run).close().await
    };
    timeout(REQUEST_TIME, clear).await?
}

/// Stands for a transcript that did not come back, so that the try keeps its reason and its cost.
fn write_summary(job: &Job, text: String, spend: Spend) -> Result<()> {
    let transcript = Transcript::create(&job.transcript, job.blobs.clone(), u64::MAX)?;
    transcript.record(Event::Notice { text })?;
    Ok(transcript.record(Event::Spend(spend))?)
}
