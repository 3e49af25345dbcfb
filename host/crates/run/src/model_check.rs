//! A run on this machine checks its models before its first attempt, and records what that cost.

use anyhow::Result;
use proctor_attempt::{LocalExecutor, ModelCheck};
use proctor_core::failure::Stop;

use crate::folder::RunFolder;
use crate::funds::Funds;
use crate::manifest::Manifest;
use crate::scheduler::reason_to_stop;

/// The cost is saved however the check ends, even if it is dropped.
struct Recorded<'a>(ModelCheck<'a>, &'a RunFolder);

impl Drop for Recorded<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.1.add_check(self.0.spend()) {
            tracing::warn!("the cost of the models' check is not recorded: {error:#}");
        }
    }
}

pub async fn check_models(
    executor: &LocalExecutor,
    folder: &RunFolder,
    manifest: &Manifest,
) -> Result<()> {
    if manifest.config.conditions.model.is_none() || folder.unfinished(manifest)?.is_empty() {
        return Ok(());
    }
    let funds_usd = Funds::of(folder, manifest)?.map(|funds| funds.free_usd());
    let check = Recorded(ModelCheck::new(executor, funds_usd), folder);
    check.0.run().await.map_err(|stop| {
        let reason = match &stop {
            Stop::Fault(fault) => reason_to_stop(fault),
            _ => None,
        };
        reason.unwrap_or_else(|| stop.into())
    })
}
