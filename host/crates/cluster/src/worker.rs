//! Pulls tries from the queue, and runs them on this machine.

use std::future::ready;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use futures::StreamExt;
use proctor_attempt::Outcome;
use proctor_core::failure::Fault;
use proctor_core::transcript;
use proctor_core::transcript::chat::Spend;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{Cluster, Order, Queue};
use super::health::{Health, Problem, check_room};
use super::ledger::{self, Hold, State};
use super::liveness::Holders;
use super::meter::Meter;
use super::request_reply::Responder;
use super::worker_cache::{Scratch, WorkerCache};
use crate::limits::{HEARTBEAT, PULL, REQUEST_TIME, RETRY_DELAY};

pub struct Worker {
    cluster: Cluster,
    name: String,
    /// The GPU queue comes first, since few workers can take from it.
    queues: Vec<PullConsumer>,
    heartbeat: Duration,
    cache: WorkerCache,
    health: Arc<Health>,
    tries: TaskTracker,
    holders: Holders,
    _roll_calls: Vec<Responder>,
}

impl Worker {
    pub async fn join(cluster: Cluster, has_gpu: bool, lease: Option<Duration>) -> Result<Self> {
        let (mut queues, mut roll_calls) = (Vec::new(), Vec::new());
        let mut heartbeat = HEARTBEAT;
        let health = Arc::new(Health::new(cluster.clone()).await?);
        let tries = TaskTracker::new();
        for queue in [Queue::Gpu, Queue::Any]
            .into_iter()
            .skip(usize::from(!has_gpu))
        {
            let consumer = cluster.consumer(queue, lease).await?;
            heartbeat = heartbeat.min(consumer.cached_info().config.ack_wait / 4);
            queues.push(consumer);
            // No try should wait for a worker that will not take it.
            let (health, tries) = (health.clone(), tries.clone());
            let is_at_work = move |_| ready(!health.has_problem() || !tries.is_empty());
            roll_calls.push(cluster.respond(queue.roll_call(), is_at_work).await?);
        }
        cluster.client.flush().await?;
        let host = rustix::system::uname();
        Ok(Self {
            name: format!(
                "{}:{}",
                host.nodename().to_string_lossy(),
                std::process::id()
            ),
            cache: WorkerCache::new(cluster.jetstream.clone()),
            holders: Holders::new(cluster.clone()),
            _roll_calls: roll_calls,
            health,
            tries,
            cluster,
            queues,
            heartbeat,
        })
    }

    /// Works on `jobs` tries at a time until it is cancelled, and then gives back those that it holds.
    pub async fn work(self, jobs: usize, cancel: CancellationToken) {
        let (tries, worker) = (self.tries.clone(), Arc::new(self));
        let permits = Arc::new(Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)));
        let pull = async {
            while let Ok(permit) = permits.clone().acquire_owned().await {
                let (message, folder) = worker.next_try().await;
                let (worker, cancel) = (worker.clone(), cancel.clone());
                tries.spawn(async move {
                    if let Err(error) = worker.handle(&message, folder.path(), &cancel).await {
                        tracing::warn!("a try is left to another worker: {error:#}");
                    }
                    drop(permit);
                });
            }
        };
        cancel.run_until_cancelled(pull).await;
        tries.close();
        tries.wait().await;
        if let Some(worker) = Arc::into_inner(worker) {
            worker.cache.close().await;
        }
    }

    /// Returns a try with a folder to run it in, so that a worker with no room claims nothing.
    async fn next_try(&self) -> (Message, Scratch) {
        loop {
            for queue in &self.queues {
                self.health.recover().await;
                let Some(message) = pull(queue).await else {
                    continue;
                };
                match self.cache.scratch() {
                    _ if self.health.has_problem() => {}
                    Ok(folder) if check_room(folder.path()).is_ok() => return (message, folder),
                    _ => self.health.note(Problem::Machine),
                }
                let _ = message.ack_with(AckKind::Nak(None)).await;
            }
        }
    }

    /// The message is acknowledged once the ledger says how its try ended, and not before.
    async fn handle(
        &self,
        message: &Message,
        folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<()> {
        if let Ok(order) = serde_json::from_slice::<Order>(&message.payload) {
            let hold = Hold {
                worker: self.name.clone(),
                token: rand::random(),
                sequence: message
                    .info()
                    .map_err(|error| anyhow!(error))?
                    .stream_sequence,
                spend: Spend::default(),
            };
            let _responder = self.holders.respond_for(&hold).await?;
            match self.cluster.ledger.claim(&order.key, &hold).await? {
                state if hold.owns(state.as_ref()) => {
                    self.hold(message, &order, &hold, folder, cancel).await?;
                }
                Some(State::Held(other)) if other.sequence == hold.sequence => {
                    tracing::info!(
                        "the lease of {} has run out; asking {}",
                        order.id,
                        other.worker
                    );
                    let is_gone = cancel.run_until_cancelled(self.holders.is_gone(&other));
                    if is_gone.await != Some(true) {
                        // The message stays its holder's to acknowledge.
                        return Ok(());
                    }
                    self.cluster.ledger.declare_lost(&order.key, &other).await?;
                }
                _ => {}
            }
            self.cluster
                .client
                .publish(ledger::news(&order.key), "".into())
                .await?;
        }
        message.ack().await.map_err(|error| anyhow!(error))
    }

    /// Runs the try for as long as the ledger says that it is this worker's.
    async fn hold(
        &self,
        message: &Message,
        order: &Order,
        hold: &Hold,
        folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<()> {
        tracing::info!("started {}", order.id);
        let meter = Meter::new(folder.join(transcript::FILE_NAME));
        let give_up = cancel.child_token();
        let ended = tokio::select! {
            ended = self.cache.run(order, folder, &give_up) => ended,
            never = self.renew_lease(message) => never,
            never = self.watch_ledger(order, hold, &meter, &give_up) => never,
        };
        self.learn_from(order, &ended);
        let last = match ended {
            Ok(Some(outcome)) => State::Ended(outcome.into()),
            Ok(None) => State::Lost {
                reason: format!("the worker {} was stopped", self.name),
                spend: meter.read().await,
            },
            Err(error) => {
                let reason = format!("on the worker {}: {error:#}", self.name);
                match meter.read().await {
                    spend if spend.model_calls > 0 => State::AbortedAtCost { reason, spend },
                    _ => State::Aborted(reason),
                }
            }
        };
        match self.cluster.ledger.report(&order.key, hold, &last).await? {
            Some(state @ State::Ended(_)) if state == last => tracing::info!("ended {}", order.id),
            _ => tracing::info!("gave up {}", order.id),
        }
        Ok(())
    }

    fn learn_from(&self, order: &Order, ended: &Result<Option<Outcome>>) {
        let fault = match ended {
            Ok(Some(outcome)) => &outcome.fault,
            Ok(None) => return,
            Err(_) => return self.health.note(Problem::Machine),
        };
        match fault {
            None => self.health.note_success(),
            Some(Fault::EngineDown(_) | Fault::CapsuleUnavailable(_) | Fault::RuntimeDown(_)) => {
                self.health.note(Problem::Machine);
            }
            Some(Fault::ImageUnavailable(_)) => self.health.note(Problem::Image {
                run: order.run.clone(),
                names: self.cache.images(order),
            }),
            Some(Fault::ProviderDown(_) | Fault::WorkerLost(_) | Fault::RunCostLimit(_)) => {}
        }
    }

    async fn renew_lease<Never>(&self, message: &Message) -> Never {
        loop {
            sleep(self.heartbeat).await;
            let _ = message.ack_with(AckKind::Progress).await;
        }
    }

    /// Notes the cost so far, and gives up a try that was cancelled or has gone to another worker.
    async fn watch_ledger<Never>(
        &self,
        order: &Order,
        hold: &Hold,
        meter: &Meter,
        give_up: &CancellationToken,
    ) -> Never {
        loop {
            sleep(self.heartbeat).await;
            let spend = meter.read().await;
            let next = State::Held(Hold {
                spend,
                ..hold.clone()
            });
            let state = self.cluster.ledger.report(&order.key, hold, &next).await;
            if !state.is_ok_and(|state| hold.owns(state.as_ref())) {
                give_up.cancel();
            }
        }
    }
}

async fn pull(queue: &PullConsumer) -> Option<Message> {
    let pull = async {
        let mut batch = queue
            .batch()
            .max_messages(1)
            .expires(PULL)
            .messages()
            .await?;
        batch
            .next()
            .await
            .transpose()
            .map_err(|error| anyhow!(error))
    };
    if let Ok(Ok(message)) = timeout(PULL + REQUEST_TIME, pull).await {
        return message;
    }
    sleep(RETRY_DELAY).await;
    None
}
