//! These functions bring a run's capsules to this machine.

use std::sync::Arc;

use anyhow::{Result, ensure};
use indicatif::MultiProgress;
use proctor_core::task::Capsule;
use proctor_tasks::{Selection, TaskSet};

use crate::input_error::InputError;

/// Fetches the selected capsules. One may then prove to need a GPU, and give its place to the next.
pub async fn fetch_selected(
    set: &TaskSet,
    selection: &Selection,
    bars: &MultiProgress,
) -> Result<Vec<Arc<Capsule>>> {
    let mut capsules = selection.capsules(set)?;
    loop {
        fetch(set, capsules.iter().map(Arc::as_ref), bars).await?;
        let fetched = std::mem::replace(&mut capsules, selection.capsules(set)?);
        if fetched == capsules {
            return Ok(capsules);
        }
    }
}

/// Fetches those that are missing, and fails unless all are then on this machine.
pub async fn fetch<'a>(
    set: &TaskSet,
    capsules: impl Iterator<Item = &'a Capsule> + Clone,
    bars: &MultiProgress,
) -> Result<()> {
    set.fetch(capsules.clone(), bars).await?;
    let is_variant = set.is_variant();
    for folder in capsules.map(|capsule| set.pristine(capsule)) {
        ensure!(
            folder.is_dir(),
            InputError::NoCapsule { folder, is_variant }
        );
    }
    Ok(())
}
