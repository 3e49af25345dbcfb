//! Components, figures and files, stored once for a whole run.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::limits::{BLOB_BYTES, INLINE_BYTES};
use crate::storage;

/// This is a folder of files that are named by their digests.
#[derive(Clone, Debug)]
pub struct Blobs(PathBuf);

impl Blobs {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.0.join(digest.to_string())
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        let path = self.path(digest);
        // A loss of power can leave a blob short.
        if !(path.metadata()).is_ok_and(|file| file.len() == bytes.len() as u64) {
            fs::create_dir_all(&self.0)
                .with_context(|| format!("cannot make {}", self.0.display()))?;
            storage::write_atomically(&path, bytes)?;
        }
        Ok(digest)
    }

    pub fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        let path = self.path(digest);
        let bytes = storage::read(&path, BLOB_BYTES)?;
        ensure!(
            Digest::of(&bytes) == digest,
            "{} is damaged: it does not have the digest in its name",
            path.display()
        );
        Ok(bytes)
    }
}

/// These are bytes as a transcript holds them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Blob { blob: Digest, size: u64 },
}

impl Content {
    pub fn of(bytes: &[u8]) -> Self {
        let short = Some(bytes).filter(|bytes| bytes.len() <= INLINE_BYTES);
        match short.and_then(|bytes| str::from_utf8(bytes).ok()) {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Blob {
                blob: Digest::of(bytes),
                size: bytes.len() as u64,
            },
        }
    }

    pub fn bytes(&self, blobs: &Blobs) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Blob { blob, .. } => blobs.get(*blob),
        }
    }
}
