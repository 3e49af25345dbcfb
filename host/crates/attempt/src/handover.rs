//! An attempt at a task with its own environment ends by handing its container to the verifier.

use std::fmt;
use std::fs::File;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_sandbox::Sandbox;
use tokio::sync::OwnedSemaphorePermit;

use crate::limits::COPYING_TIME;
use crate::mirror::{Everything, Journal, Mirror};
use crate::task_containers::TaskContainers;

/// The agent has stopped, and has lost its model and its network. Its background jobs still run.
///
/// Every container goes when this is dropped.
pub struct Handover {
    pub sandbox: Arc<Sandbox>,
    /// The agent's container was made after this.
    pub created: SystemTime,
    pub containers: TaskContainers,
    /// This says why a container that was restored from a worker's lacks the agent's work.
    pub damage: Option<String>,
    pub(crate) _permit: Option<OwnedSemaphorePermit>,
}

impl Handover {
    /// This ends the agent's processes, and writes all its changes to `file` for a [`Restorer`].
    ///
    /// [`Restorer`]: crate::Restorer
    pub async fn save(&self, file: File) -> Result<Result<(), Fault>> {
        let mut journal = Journal::new(file);
        let saved = tokio::time::timeout(COPYING_TIME, self.save_to(&mut journal)).await;
        let damage = saved.context("it took too long").flatten().err();
        if let Some(error) = &damage
            && let Some(fault) = self.fault_behind(error).await?
        {
            return Ok(Err(fault));
        }
        journal.end(damage).await.map(Ok)
    }

    async fn save_to(&self, journal: &mut Journal) -> Result<()> {
        self.sandbox.end_processes().await?;
        let (pristine, mut none) = (self.containers.start_pristine().await?, Vec::new());
        let mut mirror = Mirror::new(&self.sandbox, &pristine, &mut none).keeping(journal);
        mirror.copy_changes(&mut Everything, self.created).await
    }

    /// An agent can break its container at will, so only a failure that it had no part in earns a
    /// retry. The result is an error if no attempt can go on.
    pub async fn fault_behind(&self, error: &anyhow::Error) -> Result<Option<Fault>> {
        match error.downcast_ref() {
            Some(Failure::Stop(Stop::Fault(fault))) => Ok(Some(fault.clone())),
            Some(Failure::Stop(Stop::Abort(reason))) => anyhow::bail!(reason.clone()),
            _ => Ok(self.containers.probe_engine().await.err()),
        }
    }
}

impl fmt::Debug for Handover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handover").finish_non_exhaustive()
    }
}

impl PartialEq for Handover {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sandbox, &other.sandbox)
    }
}
