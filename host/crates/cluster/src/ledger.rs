//! The state of each try. Every change is a compare-and-swap, so a try ends exactly once.

use anyhow::{Context, Result};
use async_nats::jetstream::{self, kv, stream};
use proctor_attempt::Outcome;
use proctor_core::transcript::chat::Spend;
use serde::{Deserialize, Serialize};

use super::connection::persist;
use crate::limits::RETENTION;

const BUCKET: &str = "proctor_v1_tries";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Queued,
    Held(Hold),
    /// The transcript and blobs are in the run's object store, under the try's key.
    Ended(Outcome),
    Lost {
        reason: String,
        spend: Spend,
    },
    /// No attempt can go on, as with a wrong API key.
    Aborted(String),
    Cancelled(Spend),
}

impl State {
    /// None once the try is over.
    pub fn spend_if_open(&self) -> Option<Spend> {
        match self {
            Self::Queued => Some(Spend::default()),
            Self::Held(hold) => Some(hold.spend),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub worker: String,
    /// Tells this hold from any other.
    pub token: u64,
    /// The queue's message. If the same one is delivered again, the lease has run out.
    pub sequence: u64,
    /// As of the last heartbeat, so that a lost try keeps its cost.
    pub spend: Spend,
}

#[derive(Clone)]
pub struct Ledger(kv::Store);

impl Ledger {
    pub async fn open(jetstream: &jetstream::Context) -> Result<Self> {
        // The client's own way to make a bucket needs a 2.10 server, and Debian's is 2.9.
        let bucket = jetstream.get_or_create_stream(stream::Config {
            name: format!("KV_{BUCKET}"),
            subjects: vec![format!("$KV.{BUCKET}.>")],
            max_messages_per_subject: 1,
            max_age: RETENTION,
            ..Default::default()
        });
        bucket.await.context("cannot make the ledger of tries")?;
        Ok(Self(jetstream.get_key_value(BUCKET).await?))
    }

    /// Applies `change` to the current state, unless that gives None. Returns the state after it.
    ///
    /// A write whose acknowledgement is lost is seen by `change` again, so it must leave its own be.
    pub async fn update(
        &self,
        key: &str,
        change: impl Fn(Option<&State>) -> Option<State>,
    ) -> Result<Option<State>> {
        let attempt = || async {
            let entry = self.0.entry(key).await?;
            let state = entry
                .as_ref()
                .map(|entry| serde_json::from_slice(&entry.value));
            let state: Option<State> = state.transpose()?;
            let Some(next) = change(state.as_ref()).filter(|next| Some(next) != state.as_ref())
            else {
                return Ok(state);
            };
            let revision = entry.map_or(0, |entry| entry.revision);
            self.0
                .update(key, serde_json::to_vec(&next)?.into(), revision)
                .await?;
            Ok(Some(next))
        };
        persist("follow an attempt", attempt).await
    }

    pub async fn forget_run(&self, run: &str) -> Result<()> {
        self.0
            .stream
            .purge()
            .filter(format!("$KV.{BUCKET}.{run}.>"))
            .await?;
        Ok(())
    }
}

/// Where word goes that a try's state has changed.
pub fn news(key: &str) -> String {
    format!("proctor.v1.news.{key}")
}
