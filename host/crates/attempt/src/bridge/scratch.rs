//! A scratch workspace is for a container of the host's own, in which no agent has a shell.

use std::sync::Arc;

use anyhow::{Context, Result};
use proctor_sandbox::Workspace;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The work has a task of its own, which clears its containers away even if this call is dropped.
pub async fn in_scratch_workspace<T: Send + 'static, Work: Future<Output = T> + Send>(
    clearing: &TaskTracker,
    work: impl FnOnce(Arc<Workspace>) -> Work + Send + 'static,
) -> Result<T> {
    let cancel = CancellationToken::new();
    let _cancel_on_drop = cancel.clone().drop_guard();
    let task = clearing.spawn(async move {
        let workspace = Arc::new(Workspace::create()?);
        let done = cancel.run_until_cancelled(work(workspace.clone())).await;
        workspace.remove().await;
        done.context("it was cancelled")
    });
    task.await?
}
