//! Whether a worker should take tries. One that fails them at once would take nearly all of them.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use proctor_core::locking::Locked;
use proctor_core::text;
use proctor_sandbox::{Engine, Space, Workspace};

use super::archive::CONDITIONS;
use super::connection::Cluster;
use super::object_store::ObjectStore;
use super::request_reply::Responder;
use crate::limits::{FIRST_REST, IMAGE_CALL, LONGEST_REST};

/// A worker asks on this subject whether another has an image.
const IMAGES: &str = "proctor.v1.images";

#[derive(Clone)]
pub enum Problem {
    /// The problem is with the engine, the disk or anything else of this machine's.
    Machine,
    /// A try of this run lacked an image, perhaps one of these.
    Image { run: String, names: Vec<String> },
}

pub struct Health {
    cluster: Cluster,
    problem: Arc<Mutex<Option<Problem>>>,
    /// The rest grows until a try goes well, since a probe cannot find every flaw.
    next_rest: Mutex<Duration>,
    _responder: Responder,
}

impl Health {
    pub async fn new(cluster: Cluster) -> Result<Self> {
        let problem = Arc::new(Mutex::new(None));
        let own = problem.clone();
        // Two workers that each lack the other's image would otherwise both stand back for ever.
        let offers = move |image| {
            let is_well = own.locked().is_none();
            async move { is_well && has_image(image).await }
        };
        Ok(Self {
            _responder: cluster.respond(IMAGES.into(), offers).await?,
            cluster,
            problem,
            next_rest: Mutex::new(FIRST_REST),
        })
    }

    pub fn note(&self, problem: Problem) {
        *self.problem.locked() = Some(problem);
    }

    pub fn note_success(&self) {
        *self.next_rest.locked() = FIRST_REST;
    }

    pub fn has_problem(&self) -> bool {
        self.problem.locked().is_some()
    }

    /// Returns once there is no reason to leave the queue to others.
    pub async fn recover(&self) {
        let Some(problem) = self.problem.locked().clone() else {
            return;
        };
        let mut missing = None;
        if let Problem::Image { run, names } = problem {
            for name in names {
                if missing.is_none() && !has_image(name.clone()).await {
                    missing = Some((run.clone(), name));
                }
            }
        }
        if missing.is_none() {
            self.rest().await;
        }
        while let Err(error) = self.probe(missing.as_ref()).await {
            tracing::warn!("this worker takes no tries for now: {error:#}");
            self.rest().await;
        }
        *self.problem.locked() = None;
    }

    async fn probe(&self, missing: Option<&(String, String)>) -> Result<()> {
        check_room(Workspace::create()?.path())?;
        Engine::connect().await?;
        let Some((run, image)) = missing else {
            return Ok(());
        };
        // An image that nobody has is the run's own mistake, which only its faults will show.
        let is_better_left = !has_image(image.clone()).await
            && ObjectStore::new(&self.cluster.jetstream, run)
                .has(CONDITIONS)
                .await
            && self.cluster.ask(IMAGES.into(), image, IMAGE_CALL).await;
        ensure!(
            !is_better_left,
            "a run needs the image {image}, which only other workers have; load it here too"
        );
        Ok(())
    }

    async fn rest(&self) {
        let rest = *self.next_rest.locked();
        *self.next_rest.locked() = LONGEST_REST.min(2 * rest);
        tokio::time::sleep(rest).await;
    }
}

/// Within the reserve, containers are frozen or their run is stopped.
pub fn check_room(folder: &Path) -> Result<()> {
    if let Some(Space { free, reserve }) = Space::of(folder) {
        ensure!(
            free >= reserve,
            "less than {} is free for workspaces; make room, or set PROCTOR_CACHE to a folder on another disk",
            text::size(reserve)
        );
    }
    Ok(())
}

async fn has_image(name: String) -> bool {
    let id = async { Engine::connect().await?.image_id(&name).await };
    matches!(id.await, Ok(Some(_)))
}
