//! What a worker fetches to run a try, since it shares no disk with the coordinator.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_nats::jetstream;
use proctor_attempt::{Conditions, Executor, Job, LocalExecutor, ModelCheck, Outcome};
use proctor_core::failure::{Fault, Stop};
use proctor_core::limits::BLOB_BYTES;
use proctor_core::storage;
use proctor_core::transcript::{self, Blobs};
use proctor_sandbox::Workspace;
use proctor_wasm::{Agent, Plugin};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::archive::{Archive, CONDITIONS, changes_of, spool};
use super::connection::Order;
use super::object_store::ObjectStore;
use super::recent::Recent;
use crate::limits::{RECENT_CAPSULES, RECENT_RUNS};

pub struct WorkerCache {
    jetstream: jetstream::Context,
    runs: Recent<RunContext>,
    capsules: Recent<Scratch>,
    clearing: TaskTracker,
}

/// All of a run's tries share one context.
struct RunContext {
    executor: Arc<LocalExecutor>,
    image: String,
    files: Scratch,
    checked: OnceCell<()>,
}

impl RunContext {
    /// A worker has keys and a network of its own, so its first try of a run checks the models.
    async fn execute(&self, mut job: Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        let check = ModelCheck::new(&self.executor, job.funds_usd);
        let checked = self.checked.get_or_try_init(|| check.run());
        let Some(checked) = cancel.run_until_cancelled(checked).await else {
            return Ok(None);
        };
        let check_spend = check.spend();
        job.funds_usd = (job.funds_usd).map(|usd| usd - check_spend.cost_usd.unwrap_or(0.0));
        let outcome = match checked {
            Ok(()) => self.executor.execute(&job, cancel).await?,
            Err(Stop::Fault(fault)) => Some(fault.into()),
            Err(stop) => return Err(stop.into()),
        };
        Ok(outcome.map(|outcome| Outcome {
            check_spend,
            ..outcome
        }))
    }
}

impl Drop for RunContext {
    fn drop(&mut self) {
        let executor = self.executor.clone();
        self.files
            .clearing
            .spawn(async move { executor.close().await });
    }
}

/// This is a private folder. Like any workspace, it goes at the next start if this process is
/// killed.
pub struct Scratch {
    workspace: Arc<Workspace>,
    clearing: TaskTracker,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.workspace.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let workspace = self.workspace.clone();
        self.clearing.spawn(async move { workspace.remove().await });
    }
}

impl WorkerCache {
    pub fn new(jetstream: jetstream::Context) -> Self {
        Self {
            jetstream,
            runs: Recent::new(RECENT_RUNS),
            capsules: Recent::new(RECENT_CAPSULES),
            clearing: TaskTracker::new(),
        }
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Ok(Scratch {
            workspace: Arc::new(Workspace::create()?),
            clearing: self.clearing.clone(),
        })
    }

    /// Runs a try in `folder`, and sends back what it leaves there. Returns None if it is cancelled.
    pub async fn run(
        &self,
        order: &Order,
        folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<Option<Outcome>> {
        let store = ObjectStore::new(&self.jetstream, &order.run);
        let capsule_key = format!("{}/{}", order.run, order.capsule);
        let fetch = async {
            let context = self.runs.get(&order.run, self.fetch_context(&store)).await;
            (
                context,
                self.capsules
                    .get(&capsule_key, self.fetch_capsule(&store, order))
                    .await,
            )
        };
        let (context, capsule) = match cancel.run_until_cancelled(fetch).await {
            None => return Ok(None),
            Some((context, Ok(capsule))) => (context?, capsule),
            Some((_, Err(error))) => {
                let reason = format!("a worker could not fetch the capsule: {error:#}");
                return Ok(Some(Fault::CapsuleUnavailable(reason).into()));
            }
        };
        let job = Job {
            id: order.id.clone(),
            try_number: order.try_number,
            task: order.task.clone(),
            pristine: capsule.path().to_owned(),
            transcript: folder.join(transcript::FILE_NAME),
            blobs: Blobs::at(folder.to_owned()),
            funds_usd: order.funds_usd,
            provisions: Default::default(),
        };
        let mut outcome = match context.execute(job, cancel).await {
            // The coordinator asks for no files of a try that never began.
            Ok(Some(outcome)) if outcome.never_began() => return Ok(Some(outcome)),
            Ok(Some(outcome)) => outcome,
            // Another worker may have room.
            Err(error) if is_full_disk(&error) => {
                let reason = format!("on a worker: {error:#}");
                return Ok(Some(Fault::CapsuleUnavailable(reason).into()));
            }
            other => return other,
        };
        if let Some(handover) = outcome.handover.take() {
            let save = async {
                let file = spool()?;
                let saved = handover.save(file.try_clone()?).await?;
                store.send(&changes_of(&order.key), Archive(file)).await?;
                anyhow::Ok(saved)
            };
            match cancel.run_until_cancelled(save).await.transpose()? {
                Some(Ok(())) => {}
                Some(Err(fault)) => outcome.turn_to_fault(fault),
                None => return Ok(None),
            }
        }
        let send = store.send(&order.key, Archive::of_try(folder.to_owned()).await?);
        let sent = cancel.run_until_cancelled(send).await.transpose()?;
        Ok(sent.map(|()| outcome))
    }

    /// Returns the images that a try which has just run is known to need.
    pub fn images(&self, order: &Order) -> Vec<String> {
        let of_run = self
            .runs
            .peek(&order.run)
            .map(|context| context.image.clone());
        Vec::from_iter(of_run.into_iter().chain(order.task.capsule.image.clone()))
    }

    async fn fetch_context(&self, store: &ObjectStore) -> Result<RunContext> {
        let files = self.scratch()?;
        let (blobs, path) = (
            Blobs::at(files.path().to_owned()),
            files.path().join(CONDITIONS),
        );
        store
            .receive(CONDITIONS)
            .await?
            .unpack_among(blobs.clone(), CONDITIONS, path.clone())
            .await?;
        let conditions: Conditions = serde_json::from_slice(&storage::read(&path, BLOB_BYTES)?)?;
        let component = blobs.get(conditions.agent.digest)?;
        let agent = Agent::new(Plugin::compile(&conditions.agent.name, component.into()).await?)?;
        let image = conditions.image.clone();
        let executor = Arc::new(LocalExecutor::new(conditions, agent, blobs)?);
        Ok(RunContext {
            executor,
            image,
            files,
            checked: OnceCell::new(),
        })
    }

    async fn fetch_capsule(&self, store: &ObjectStore, order: &Order) -> Result<Scratch> {
        let folder = self.scratch()?;
        store
            .receive(&order.capsule)
            .await?
            .unpack(folder.path().to_owned())
            .await?;
        Ok(folder)
    }

    pub async fn close(self) {
        drop((self.runs, self.capsules));
        self.clearing.close();
        self.clearing.wait().await;
    }
}

fn is_full_disk(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::StorageFull)
}
