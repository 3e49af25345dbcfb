//! A sweep removes the folders and containers that dead runs left.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use proctor_core::storage;

use super::attempt_folder::{AttemptFolder, LABEL};
use super::engine::Engine;

#[derive(Debug, Default)]
pub struct Swept {
    pub removed: usize,
    /// This counts the attempts of runs that are still going.
    pub live: usize,
    pub errors: Vec<anyhow::Error>,
}

/// This removes what dead runs left, and never what a live one has.
pub async fn sweep() {
    for error in sweep_folder("attempts").await.errors {
        tracing::debug!("{error:#}");
    }
}

/// This removes every attempt that nobody holds from a folder of the cache.
pub async fn sweep_folder(name: &str) -> Swept {
    let mut swept = Swept::default();
    let entries = match storage::cache(name).and_then(|folder| Ok(fs::read_dir(folder)?)) {
        Ok(entries) => entries.flatten().filter(|entry| entry.path().is_dir()),
        Err(error) => {
            swept.errors.push(error);
            return swept;
        }
    };
    let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    let remove = |path| async move {
        match AttemptFolder::take(path)? {
            Some(folder) => Arc::new(folder).remove().await.map(|()| true),
            None => Ok(false),
        }
    };
    let mut removals = futures::stream::iter(paths).map(remove).buffer_unordered(8);
    while let Some(removal) = removals.next().await {
        match removal {
            Ok(true) => swept.removed += 1,
            Ok(false) => swept.live += 1,
            Err(error) => swept.errors.push(error),
        }
    }
    swept
}

/// This removes the containers of attempts whose folders were deleted from the cache, and counts
/// the attempts.
pub async fn sweep_orphans(engine: &Engine) -> Result<usize> {
    let attempts = storage::cache("attempts")?;
    let mut names = BTreeSet::new();
    for container in engine.labelled(LABEL).await? {
        let labels = container.labels.unwrap_or_default();
        let name = labels.get(LABEL).cloned().unwrap_or_default();
        let folder = attempts.join(&name);
        // The mount shows that it is this cache's, and not another user's.
        let mut sources = container
            .mounts
            .into_iter()
            .flatten()
            .filter_map(|mount| mount.source);
        if sources.any(|source| source.starts_with(&folder)) && !folder.exists() {
            names.insert(name);
        }
    }
    for name in &names {
        engine.remove_labelled(&format!("{LABEL}={name}")).await?;
    }
    Ok(names.len())
}
