//! The object store that carries one run's files.

use anyhow::Result;
use async_nats::jetstream::{self, object_store};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::archive::{Archive, spool};
use super::retry::retry;
use crate::limits::{REQUEST_TIME, RETENTION};

pub struct ObjectStore {
    jetstream: jetstream::Context,
    bucket: String,
}

impl ObjectStore {
    pub fn new(jetstream: &jetstream::Context, run: &str) -> Self {
        Self {
            jetstream: jetstream.clone(),
            bucket: format!("proctor_v1_run_{run}"),
        }
    }

    pub async fn open(&self) -> Result<()> {
        let config = || object_store::Config {
            bucket: self.bucket.clone(),
            max_age: RETENTION,
            ..Default::default()
        };
        let create = || async { Ok(self.jetstream.create_object_store(config()).await?) };
        retry("make the run's store", create).await.map(drop)
    }

    pub async fn close(&self) -> Result<()> {
        Ok(self.jetstream.delete_object_store(&self.bucket).await?)
    }

    pub async fn has(&self, name: &str) -> bool {
        let store = self.jetstream.get_object_store(&self.bucket).await;
        matches!(store, Ok(store) if store.info(name).await.is_ok())
    }

    pub async fn send(&self, name: &str, Archive(file): Archive) -> Result<()> {
        let upload = || async {
            let mut file = tokio::fs::File::from_std(file.try_clone()?);
            file.rewind().await?;
            let store = self.jetstream.get_object_store(&self.bucket).await?;
            Ok(store.put(name, &mut file).await?)
        };
        retry("send a file", upload).await.map(drop)
    }

    pub async fn receive(&self, name: &str) -> Result<Archive> {
        let download = || async {
            let store = self.jetstream.get_object_store(&self.bucket).await?;
            let mut object = store.get(name).await?;
            let mut file = tokio::fs::File::from_std(spool()?);
            let mut piece = vec![0; 128 << 10];
            loop {
                match tokio::time::timeout(REQUEST_TIME, object.read(&mut piece)).await?? {
                    0 => break,
                    count => file.write_all(&piece[..count]).await?,
                }
            }
            file.flush().await?;
            Ok(Archive(file.into_std().await))
        };
        retry("receive a file", download).await
    }
}
