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

use super::calls::Answering;
use super::connection::{Cluster, Lane, Order};
use super::health::{Health, Trouble, check_room};
use super::ledger::{self, Hold, State};
use super::meter::Meter;
use super::silence::Holders;
use super::supplies::{Scratch, Supplies};
use crate::limits::{HEARTBEAT, PULL, REQUEST_TIME, RETRY_DELAY};

pub struct Worker {
    cluster: Cluster,
    name: String,
    /// The GPU lane comes first, since few workers can take from it.
    lanes: Vec<PullConsumer>,
    heartbeat: Duration,
    supplies: Supplies,
    health: Arc<Health>,
    tries: TaskTracker,
    holders: Holders,
    _roll_calls: Vec<Answering>,
}

impl Worker {
    pub async fn join(cluster: Cluster, has_gpu: bool, lease: Option<Duration>) -> Result<Self> {
        let (mut lanes, mut roll_calls) = (Vec::new(), Vec::new());
        let mut heartbeat = HEARTBEAT;
        let health = Arc::new(Health::new(cluster.clone()).await?);
        let tries = TaskTracker::new();
        for lane in [Lane::Gpu, Lane::Any]
            .into_iter()
            .skip(usize::from(!has_gpu))
        {
            let consumer = cluster.consumer(lane, lease).await?;
            heartbeat = heartbeat.min(consumer.cached_info().config.ack_wait / 4);
            lanes.push(consumer);
            // No try should wait for a worker that will not take it.
            let (health, tries) = (health.clone(), tries.clone());
            let is_at_work = move |_| ready(!health.is_troubled() || !tries.is_empty());
            roll_calls.push(cluster.answer(lane.roll_call(), is_at_work).await?);
        }
        cluster.client.flush().await?;
        let host = rustix::system::uname();
        Ok(Self {
            name: format!(
                "{}:{}",
                host.nodename().to_string_lossy(),
                std::process::id()
            ),
            supplies: Supplies::new(cluster.jetstream.clone()),
            holders: Holders::new(cluster.clone()),
            _roll_calls: roll_calls,
            health,
            tries,
            cluster,
            lanes,
            heartbeat,
        })
    }

    /// Works on `jobs` tries at a time until it is cancelled, and then gives back those that it holds.
    pub async fn work(self, jobs: usize, cancel: CancellationToken) {
        let (tries, worker) = (self.tries.clone(), Arc::new(self));
        let places = Arc::new(Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)));
        let pull = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let (message, folder) = worker.next_try().await;
                let (worker, cancel) = (worker.clone(), cancel.clone());
                tries.spawn(async move {
                    if let Err(error) = worker.handle(&message, folder.path(), &cancel).await {
                        tracing::warn!("a try is left to another worker: {error:#}");
                    }
                    drop(place);
                });
            }
        };
        cancel.run_until_cancelled(pull).await;
        tries.close();
        tries.wait().await;
        if let Some(worker) = Arc::into_inner(worker) {
            worker.supplies.close().await;
        }
    }

    /// With a folder to run it in, so that a worker with no room claims nothing.
    async fn next_try(&self) -> (Message, Scratch) {
        loop {
            for lane in &self.lanes {
                self.health.recover().await;
                let Some(message) = pull(lane).await else {
                    continue;
                };
                match self.supplies.scratch() {
                    _ if self.health.is_troubled() => {}
                    Ok(folder) if check_room(folder.path()).is_ok() => return (message, folder),
                    _ => self.health.note(Trouble::Machine),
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
            let _answering = self.holders.answer_for(&hold).await?;
            let claim = |state: Option<&State>| {
                (state == Some(&State::Queued)).then(|| State::Held(hold.clone()))
            };
            match self.cluster.ledger.update(&order.key, claim).await? {
                state if holds(state.as_ref(), &hold) => {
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
                    self.declare_lost(&order, &other).await?;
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

    async fn declare_lost(&self, order: &Order, hold: &Hold) -> Result<()> {
        let lose = |state: Option<&State>| {
            Some(State::Lost {
                spend: state.filter(|_| holds(state, hold))?.spend_if_open()?,
                reason: format!("the worker {} fell silent", hold.worker),
            })
        };
        self.cluster.ledger.update(&order.key, lose).await.map(drop)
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
            ended = self.supplies.run(order, folder, &give_up) => ended,
            never = self.renew_lease(message) => never,
            never = self.watch_ledger(order, hold, &meter, &give_up) => never,
        };
        self.learn_from(order, &ended);
        let last = match ended {
            Ok(Some(outcome)) => State::Ended(outcome),
            Ok(None) => State::Lost {
                reason: format!("the worker {} was stopped", self.name),
                spend: meter.read().await,
            },
            Err(error) => State::Aborted(format!("on the worker {}: {error:#}", self.name)),
        };
        let end = |state: Option<&State>| holds(state, hold).then(|| last.clone());
        match self.cluster.ledger.update(&order.key, end).await? {
            Some(state @ State::Ended(_)) if state == last => tracing::info!("ended {}", order.id),
            _ => tracing::info!("gave up {}", order.id),
        }
        Ok(())
    }

    fn learn_from(&self, order: &Order, ended: &Result<Option<Outcome>>) {
        let fault = match ended {
            Ok(Some(outcome)) => &outcome.fault,
            Ok(None) => return,
            Err(_) => return self.health.note(Trouble::Machine),
        };
        match fault {
            None => self.health.note_success(),
            Some(Fault::EngineDown(_) | Fault::CapsuleUnavailable(_)) => {
                self.health.note(Trouble::Machine);
            }
            Some(Fault::ImageUnavailable(_)) => self.health.note(Trouble::Image {
                run: order.run.clone(),
                names: self.supplies.images(order),
            }),
            Some(Fault::ProviderDown(_) | Fault::WorkerLost(_)) => {}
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
            let note = |state: Option<&State>| {
                holds(state, hold).then(|| {
                    State::Held(Hold {
                        spend,
                        ..hold.clone()
                    })
                })
            };
            let state = self.cluster.ledger.update(&order.key, note).await;
            if !state.is_ok_and(|state| holds(state.as_ref(), hold)) {
                give_up.cancel();
            }
        }
    }
}

fn holds(state: Option<&State>, hold: &Hold) -> bool {
    matches!(state, Some(State::Held(own)) if own.token == hold.token)
}

async fn pull(lane: &PullConsumer) -> Option<Message> {
    let pull = async {
        let mut batch = lane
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
