//! A machine that has a task's tests restores the files of a container that ran on another.

use std::fs::File;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, bail};
use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::limits::processors;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::bridge::Containers;
use crate::conditions::Conditions;
use crate::executor::Job;
use crate::handover::Handover;
use crate::mirror::Journal;
use crate::task_containers::TaskContainers;

/// No process starts from the restored files. A verifier only reads them.
pub struct Restorer {
    conditions: Conditions,
    containers: Arc<Containers>,
    /// Many workers can end more tries at once than one machine can verify.
    permits: Arc<Semaphore>,
    clearing: TaskTracker,
}

impl Restorer {
    pub fn new(conditions: &Conditions) -> Self {
        let clearing = TaskTracker::new();
        Self {
            containers: Arc::new(conditions.containers(&clearing)),
            conditions: conditions.clone(),
            permits: Arc::new(Semaphore::new(processors().max(2))),
            clearing,
        }
    }

    /// This gets the images that verifying the job will need, so that no agent works in vain.
    pub async fn prepare(&self, job: &Job) -> Result<(), Fault> {
        let Some(own) = &job.task.capsule.environment else {
            return Ok(());
        };
        let _permit = self.permits.acquire().await;
        let images = &self.containers;
        images.environment_image(own, &job.pristine).await?;
        if let Some((environment, folder)) = &job.provisions.later_image {
            images.environment_image(environment, folder).await?;
        }
        Ok(())
    }

    /// `file` is from [`Handover::save`].
    pub async fn restore(&self, job: &Job, file: File) -> Result<Result<Handover, Fault>> {
        let permit = self.permits.clone().acquire_owned().await?;
        let containers = TaskContainers::new(
            &job.task,
            &job.pristine,
            &self.conditions,
            &self.containers,
            &self.clearing,
        );
        let created = SystemTime::now();
        let sandbox = match containers.start_pristine().await {
            Ok(sandbox) => sandbox,
            Err(Failure::Stop(Stop::Fault(fault))) => return Ok(Err(fault)),
            Err(failure) => bail!(failure),
        };
        let replayed = Journal::new(file).replay(sandbox.files_as_root()).await;
        Ok(Ok(Handover {
            sandbox,
            created,
            containers,
            damage: replayed.err().map(|error| format!("{error:#}")),
            _permit: Some(permit),
        }))
    }

    /// This waits until the containers of every dropped handover have gone.
    pub async fn close(&self) {
        self.clearing.close();
        self.clearing.wait().await;
    }
}
