//! Pulls tries from the queue, and runs them on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::{AckKind, Message};
use futures::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{Cluster, Lane, Order};
use super::ledger::{self, Hold, State};
use super::supplies::{Scratch, Supplies};
use crate::limits::cluster::{HEARTBEAT, PULL, REQUEST_TIME, RETRY_DELAY};
use crate::transcript;
use crate::transcript::chat::Spend;

pub struct Worker {
    cluster: Cluster,
    name: String,
    /// The GPU lane comes first, since few workers can take from it.
    lanes: Vec<PullConsumer>,
    heartbeat: Duration,
    supplies: Supplies,
}

impl Worker {
    pub async fn join(cluster: Cluster, has_gpu: bool, lease: Option<Duration>) -> Result<Self> {
        let mut lanes = Vec::new();
        let mut heartbeat = HEARTBEAT;
        for lane in [Lane::Gpu, Lane::Any]
            .into_iter()
            .skip(usize::from(!has_gpu))
        {
            let consumer = cluster.consumer(lane, lease).await?;
            heartbeat = heartbeat.min(consumer.cached_info().config.ack_wait / 4);
            lanes.push(consumer);
            answer_roll_calls(&cluster, lane).await?;
        }
        let host = rustix::system::uname();
        Ok(Self {
            name: format!(
                "{}:{}",
                host.nodename().to_string_lossy(),
                std::process::id()
            ),
            supplies: Supplies::new(cluster.jetstream.clone()),
            cluster,
            lanes,
            heartbeat,
        })
    }

    /// Works on `jobs` tries at a time until it is cancelled, and then gives back those that it holds.
    pub async fn work(self, jobs: usize, cancel: CancellationToken) {
        let (worker, tries) = (Arc::new(self), TaskTracker::new());
        let places = Arc::new(Semaphore::new(jobs.min(Semaphore::MAX_PERMITS)));
        let pull = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let message = worker.next_message().await;
                let (worker, cancel) = (worker.clone(), cancel.clone());
                tries.spawn(async move {
                    if let Err(error) = worker.handle(&message, &cancel).await {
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

    async fn next_message(&self) -> Message {
        loop {
            for lane in &self.lanes {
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
                match timeout(PULL + REQUEST_TIME, pull).await {
                    Ok(Ok(Some(message))) => return message,
                    Ok(Ok(None)) => {}
                    _ => sleep(RETRY_DELAY).await,
                }
            }
        }
    }

    /// The message is acknowledged once the ledger says how its try ended, and not before.
    async fn handle(&self, message: &Message, cancel: &CancellationToken) -> Result<()> {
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
            if self.claim(&order, &hold).await? {
                self.hold(message, &order, &hold, cancel).await?;
            }
            self.cluster
                .client
                .publish(ledger::news(&order.key), "".into())
                .await?;
        }
        message.ack().await.map_err(|error| anyhow!(error))
    }

    async fn claim(&self, order: &Order, hold: &Hold) -> Result<bool> {
        let claim = |state: Option<&State>| match state? {
            State::Queued => Some(State::Held(hold.clone())),
            State::Held(other) if other.sequence == hold.sequence && other.token != hold.token => {
                Some(State::Lost {
                    reason: format!("the worker {} fell silent", other.worker),
                    spend: other.spend,
                })
            }
            _ => None,
        };
        Ok(holds(
            self.cluster
                .ledger
                .update(&order.key, claim)
                .await?
                .as_ref(),
            hold,
        ))
    }

    /// Runs the try for as long as the ledger says that it is this worker's.
    async fn hold(
        &self,
        message: &Message,
        order: &Order,
        hold: &Hold,
        cancel: &CancellationToken,
    ) -> Result<()> {
        tracing::info!("started {}", order.id);
        let folder: Scratch = self.supplies.scratch()?;
        let transcript = folder.path().join(transcript::FILE_NAME);
        let give_up = cancel.child_token();
        let ended = tokio::select! {
            ended = self.supplies.run(order, folder.path(), &give_up) => ended,
            never = self.renew_lease(message) => never,
            never = self.watch_ledger(order, hold, &transcript, &give_up) => never,
        };
        let last = match ended {
            Ok(Some(outcome)) => State::Ended(outcome),
            Ok(None) => State::Lost {
                reason: format!("the worker {} was stopped", self.name),
                spend: spend(&transcript).await,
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
        transcript: &Path,
        give_up: &CancellationToken,
    ) -> Never {
        loop {
            sleep(self.heartbeat).await;
            let spend = spend(transcript).await;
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

async fn spend(transcript: &Path) -> Spend {
    let path = PathBuf::from(transcript);
    let read = tokio::task::spawn_blocking(move || transcript::spend(&path));
    read.await.ok().and_then(Result::ok).unwrap_or_default()
}

async fn answer_roll_calls(cluster: &Cluster, lane: Lane) -> Result<()> {
    let client = cluster.client.clone();
    let mut calls = client.subscribe(lane.roll_call()).await?;
    client.flush().await?;
    tokio::spawn(async move {
        while let Some(call) = calls.next().await {
            if let Some(caller) = call.reply {
                let _ = client.publish(caller, "".into()).await;
            }
        }
    });
    Ok(())
}
