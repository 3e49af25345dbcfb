//! Tells a worker that is gone from one that could not be heard.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_nats::connection::State;
use proctor_core::locking::Locked;
use tokio::time::{Instant, sleep};

use super::connection::{Cluster, Queue};
use super::ledger::Hold;
use super::request_reply::Responder;
use crate::limits::{GPU_WAIT_LEASES, HEARTBEAT, LEASE, POLL, RECONNECT_TIME, RETRY_DELAY};

/// A lease also runs out while the server is away, so its holder is asked before a try is lost.
pub struct Holders {
    cluster: Cluster,
    /// This says how often this process had connected, and when that was first noticed.
    connection: Mutex<(u64, Instant)>,
}

impl Holders {
    pub fn new(cluster: Cluster) -> Self {
        let connection = Mutex::new((connections(&cluster), Instant::now()));
        Self {
            cluster,
            connection,
        }
    }

    pub async fn respond_for(&self, hold: &Hold) -> Result<Responder> {
        self.cluster
            .respond(subject(hold), |_| async { true })
            .await
    }

    pub async fn is_gone(&self, hold: &Hold) -> bool {
        loop {
            let (connection, since) = self.connection();
            // Others may take longer to come back than this process did.
            let all_are_back = since + RECONNECT_TIME <= Instant::now();
            if self.cluster.ask(subject(hold), "", HEARTBEAT).await {
                return false;
            }
            let is_connected = self.cluster.client.connection_state() == State::Connected;
            if all_are_back && is_connected && connection == connections(&self.cluster) {
                return true;
            }
            sleep(RETRY_DELAY).await;
        }
    }

    fn connection(&self) -> (u64, Instant) {
        let (mut known, count) = (self.connection.locked(), connections(&self.cluster));
        if known.0 != count {
            *known = (count, Instant::now());
        }
        *known
    }
}

fn subject(hold: &Hold) -> String {
    format!("proctor.v1.holds.{}", hold.token)
}

fn connections(cluster: &Cluster) -> u64 {
    cluster.client.statistics().connects.load(Ordering::Relaxed)
}

/// This is one roll call of the GPU workers, for all of a run's tries that wait for one.
#[derive(Default)]
pub struct GpuWatch(tokio::sync::Mutex<RollCalls>);

#[derive(Default)]
struct RollCalls {
    last: Option<Instant>,
    /// Missed calls are counted and not timed, so that the server's own outage adds nothing.
    missed: u32,
    is_hopeless: bool,
}

impl GpuWatch {
    /// Says whether no GPU worker has been there for so long that no try should wait for one.
    pub async fn is_hopeless(&self, cluster: &Cluster) -> bool {
        let mut calls = self.0.lock().await;
        if calls.last.is_some_and(|last| last.elapsed() < POLL) {
            return calls.is_hopeless;
        }
        if cluster.has_gpu_worker().await {
            *calls = RollCalls::default();
        } else {
            let consumer = cluster.consumer(Queue::Any, None).await;
            let lease = consumer.map_or(LEASE, |consumer| consumer.cached_info().config.ack_wait);
            if calls.missed == 0 {
                let wait = humantime::format_duration(lease * GPU_WAIT_LEASES);
                tracing::warn!(
                    "no worker with a GPU is connected; tries that need one wait {wait}"
                );
            }
            calls.is_hopeless = POLL * calls.missed >= lease * GPU_WAIT_LEASES;
            calls.missed += 1;
        }
        calls.last = Some(Instant::now());
        calls.is_hopeless
    }
}
