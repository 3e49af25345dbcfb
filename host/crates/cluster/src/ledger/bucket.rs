//! The key-value bucket under the ledger.

use anyhow::{Context, Result};
use async_nats::jetstream::{self, kv, stream};
use async_trait::async_trait;
use bytes::Bytes;

use crate::limits::RETENTION;

const BUCKET: &str = "proctor_v1_tries";

#[async_trait]
pub trait Bucket: Send + Sync {
    /// Returns the key's value and its revision.
    async fn read(&self, key: &str) -> Result<Option<(Bytes, u64)>>;

    /// Fails unless the key is still at `revision`, which is 0 for a new key.
    async fn compare_and_swap(&self, key: &str, value: Bytes, revision: u64) -> Result<()>;

    /// Removes every key that starts with `prefix` and a dot.
    async fn remove_under(&self, prefix: &str) -> Result<()>;
}

pub async fn open(jetstream: &jetstream::Context) -> Result<kv::Store> {
    // The client's own way to make a bucket needs a 2.10 server, and Debian's is 2.9.
    let bucket = jetstream.get_or_create_stream(stream::Config {
        name: format!("KV_{BUCKET}"),
        subjects: vec![format!("$KV.{BUCKET}.>")],
        max_messages_per_subject: 1,
        max_age: RETENTION,
        ..Default::default()
    });
    bucket.await.context("cannot make the ledger of tries")?;
    Ok(jetstream.get_key_value(BUCKET).await?)
}

#[async_trait]
impl Bucket for kv::Store {
    async fn read(&self, key: &str) -> Result<Option<(Bytes, u64)>> {
        let entry = self.entry(key).await?;
        Ok(entry.map(|entry| (entry.value, entry.revision)))
    }

    async fn compare_and_swap(&self, key: &str, value: Bytes, revision: u64) -> Result<()> {
        self.update(key, value, revision).await?;
        Ok(())
    }

    async fn remove_under(&self, prefix: &str) -> Result<()> {
        let subjects = format!("$KV.{BUCKET}.{prefix}.>");
        self.stream.purge().filter(subjects).await?;
        Ok(())
    }
}
