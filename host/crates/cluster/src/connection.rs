//! The NATS server, and the queue of tries on it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectOptions};
use proctor_attempt::AttemptId;
use proctor_core::task::Task;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use url::Url;

use super::ledger::Ledger;
use crate::limits::{LEASE, OUTAGE, REQUEST_TIME, RETENTION, RETRY_DELAY};

/// How to reach the server. The URL may hold a user and password, or a token.
pub struct Access {
    pub url: String,
    pub credentials: Option<PathBuf>,
    pub authority: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// A try, as it waits in the queue. Like `Task`, it has no place for an answer.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub run: String,
    /// In the ledger.
    pub key: String,
    pub id: AttemptId,
    pub try_number: u32,
    pub task: Task,
    /// In the run's object store.
    pub capsule: String,
}

/// Which workers can take a try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Any,
    Gpu,
}

impl Lane {
    fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Gpu => "gpu",
        }
    }

    fn queue(self) -> String {
        format!("proctor.v1.queue.{}", self.name())
    }

    pub(super) fn roll_call(self) -> String {
        format!("proctor.v1.workers.{}", self.name())
    }
}

/// Every name on the server carries the protocol's version, so releases that differ do not meet.
#[derive(Clone)]
pub struct Cluster {
    pub(super) client: Client,
    pub(super) jetstream: jetstream::Context,
    pub(super) ledger: Ledger,
    queue: stream::Stream,
}

impl Cluster {
    pub async fn connect(access: &Access) -> Result<Self> {
        let client = connect(access).await?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(REQUEST_TIME);
        let queue = jetstream.get_or_create_stream(stream::Config {
            name: "proctor_v1_queue".into(),
            subjects: vec![Lane::Any.queue(), Lane::Gpu.queue()],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: RETENTION,
            ..Default::default()
        });
        let queue = queue
            .await
            .context("the NATS server has no JetStream; start it with -js")?;
        Ok(Self {
            ledger: Ledger::open(&jetstream).await?,
            client,
            jetstream,
            queue,
        })
    }

    pub async fn has_worker(&self) -> bool {
        self.ask(Lane::Any.roll_call(), "", REQUEST_TIME).await
    }

    pub async fn has_gpu_worker(&self) -> bool {
        self.ask(Lane::Gpu.roll_call(), "", REQUEST_TIME).await
    }

    pub(super) async fn enqueue(&self, lane: Lane, order: &Order) -> Result<()> {
        let json = bytes::Bytes::from(serde_json::to_vec(order)?);
        let publish = || async {
            Ok(self
                .jetstream
                .publish(lane.queue(), json.clone())
                .await?
                .await?)
        };
        persist("queue an attempt", publish).await.map(drop)
    }

    /// All workers share one lease. Giving one replaces it.
    pub(super) async fn consumer(
        &self,
        lane: Lane,
        lease: Option<Duration>,
    ) -> Result<PullConsumer> {
        let config = pull::Config {
            durable_name: Some(lane.name().into()),
            filter_subject: lane.queue(),
            ack_wait: lease.unwrap_or(LEASE),
            max_ack_pending: -1,
            ..Default::default()
        };
        let consumer = match lease {
            Some(_) => self.queue.create_consumer(config).await,
            None => self.queue.get_or_create_consumer(lane.name(), config).await,
        };
        consumer.context("cannot join the queue")
    }
}

async fn connect(access: &Access) -> Result<Client> {
    let scheme = if access.url.contains("://") {
        ""
    } else {
        "nats://"
    };
    let mut url = Url::parse(&format!("{scheme}{}", access.url))
        .context("--cluster takes a URL such as nats://HOST:4222")?;
    let mut options = ConnectOptions::new()
        .name("proctor")
        .request_timeout(Some(REQUEST_TIME));
    options = match (decode(url.username()), url.password().map(decode)) {
        (user, Some(password)) => options.user_and_password(user, password),
        (token, None) if !token.is_empty() => options.token(token),
        _ => options,
    };
    // From here on the URL may be shown.
    let _ = (url.set_username(""), url.set_password(None));

    if let Some(path) = &access.credentials {
        let read = options.credentials_file(path).await;
        options =
            read.with_context(|| format!("cannot read credentials from {}", path.display()))?;
    }
    if let Some(path) = &access.authority {
        options = options
            .add_root_certificates(path.clone())
            .require_tls(true);
    }
    if let Some((certificate, key)) = &access.identity {
        options = options
            .add_client_certificate(certificate.clone(), key.clone())
            .require_tls(true);
    }
    options.connect(url.as_str()).await.map_err(|error| {
        anyhow!("cannot connect to the NATS server at {url}: {error}; check --cluster and its credentials")
    })
}

fn decode(part: &str) -> String {
    percent_encoding::percent_decode_str(part)
        .decode_utf8_lossy()
        .into_owned()
}

/// Repeats a request, which must be safe to repeat, until it succeeds or the outage is too long.
pub async fn persist<T, Request: Future<Output = Result<T>>>(
    what: &str,
    request: impl Fn() -> Request,
) -> Result<T> {
    let deadline = Instant::now() + OUTAGE;
    let mut has_warned = false;
    loop {
        match request().await {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() > deadline => {
                return Err(error.context(format!("cannot {what} on the NATS server")));
            }
            Err(error) if !has_warned => tracing::warn!("cannot {what} yet: {error:#}"),
            Err(_) => {}
        }
        has_warned = true;
        tokio::time::sleep(RETRY_DELAY).await;
    }
}
