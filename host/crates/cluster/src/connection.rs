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
use url::Url;

use super::ledger::Ledger;
use super::retry::retry;
use crate::limits::{LEASE, REQUEST_TIME, RETENTION};

/// This says how to reach the server. The URL may hold a user and password, or a token.
pub struct Access {
    pub url: String,
    pub credentials: Option<PathBuf>,
    pub authority: Option<PathBuf>,
    /// This is a client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// This is a try, as it waits in the queue. Like `Task`, it has no place for an answer.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub run: String,
    /// The ledger has the try under this key.
    pub key: String,
    pub id: AttemptId,
    pub try_number: u32,
    pub task: Task,
    /// The run's object store has the capsule under this name.
    pub capsule: String,
    #[serde(default)]
    pub funds_usd: Option<f64>,
}

/// This says which workers can take a try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Any,
    Gpu,
}

impl Queue {
    fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Gpu => "gpu",
        }
    }

    fn subject(self) -> String {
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
    stream: stream::Stream,
}

impl Cluster {
    pub async fn connect(access: &Access) -> Result<Self> {
        let client = connect(access).await?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(REQUEST_TIME);
        let stream = jetstream.get_or_create_stream(stream::Config {
            name: "proctor_v1_queue".into(),
            subjects: vec![Queue::Any.subject(), Queue::Gpu.subject()],
            retention: stream::RetentionPolicy::WorkQueue,
            max_age: RETENTION,
            ..Default::default()
        });
        let stream = stream
            .await
            .context("the NATS server has no JetStream; start it with -js")?;
        Ok(Self {
            ledger: Ledger::open(&jetstream).await?,
            client,
            jetstream,
            stream,
        })
    }

    pub async fn has_worker(&self) -> bool {
        self.ask(Queue::Any.roll_call(), "", REQUEST_TIME).await
    }

    pub async fn has_gpu_worker(&self) -> bool {
        self.ask(Queue::Gpu.roll_call(), "", REQUEST_TIME).await
    }

    pub(super) async fn enqueue(&self, queue: Queue, order: &Order) -> Result<()> {
        let json = bytes::Bytes::from(serde_json::to_vec(order)?);
        let publish = || async {
            Ok(self
                .jetstream
                .publish(queue.subject(), json.clone())
                .await?
                .await?)
        };
        retry("queue an attempt", publish).await.map(drop)
    }

    /// All workers share one lease. Giving one replaces it.
    pub(super) async fn consumer(
        &self,
        queue: Queue,
        lease: Option<Duration>,
    ) -> Result<PullConsumer> {
        let config = pull::Config {
            durable_name: Some(queue.name().into()),
            filter_subject: queue.subject(),
            ack_wait: lease.unwrap_or(LEASE),
            max_ack_pending: -1,
            ..Default::default()
        };
        let consumer = match lease {
            Some(_) => self.stream.create_consumer(config).await,
            None => {
                self.stream
                    .get_or_create_consumer(queue.name(), config)
                    .await
            }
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
