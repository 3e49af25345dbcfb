//! An attempt's container. It starts at first need, so an agent that only reads needs no engine.

use std::path::PathBuf;
use std::sync::Arc;

use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::task::Capsule;
use proctor_core::transcript::Capability;
use proctor_sandbox::task_image::TaskImages;
use proctor_sandbox::{Engine, Sandbox, Spec, Workspace, recipe};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OnceCell};
use tokio::task::JoinSet;

use super::Gate;
use super::docker::Broker;
use super::network::{Admission, Proxy, Registries, Rules};
use crate::limits::FREEZE_CREDIT;

/// An image's name, and what it stood for when it was first used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub name: String,
    pub id: String,
}

/// What all the containers of a run have in common.
pub struct Containers {
    image_name: String,
    runtime: Option<String>,
    pub environment: Vec<(String, String)>,
    pub mounts: Vec<(PathBuf, String)>,
    engine: OnceCell<Engine>,
    image: OnceCell<Image>,
    registries: Arc<Registries>,
    task_images: TaskImages,
}

impl Containers {
    pub fn new(image_name: String, runtime: Option<String>) -> Self {
        Self {
            image_name,
            runtime,
            environment: Vec::new(),
            mounts: Vec::new(),
            engine: OnceCell::new(),
            image: OnceCell::new(),
            registries: Arc::default(),
            task_images: TaskImages::default(),
        }
    }

    pub async fn engine(&self) -> Result<&Engine, Fault> {
        self.engine.get_or_try_init(Engine::connect).await
    }

    /// Looked up once, so that a tag that moves during a run changes nothing.
    pub async fn image(&self) -> Result<&Image, Fault> {
        let look_up = || async {
            let (engine, name) = (self.engine().await?, self.image_name.clone());
            if name == recipe::DEFAULT_IMAGE {
                recipe::ensure(engine).await?;
            }
            let id = engine.image_id(&name).await?.ok_or_else(|| {
                Fault::ImageUnavailable(format!(
                    "the engine has no image {name}; pull or build it, or name another with --image"
                ))
            })?;
            Ok(Image { name, id })
        };
        self.image.get_or_try_init(look_up).await
    }
}

pub struct Container {
    containers: Arc<Containers>,
    gate: Arc<Gate>,
    workspace: Arc<Workspace>,
    gpu: bool,
    network: Rules,
    proxy: Mutex<Option<Proxy>>,
    sandbox: Mutex<Option<Arc<Sandbox>>>,
    /// The capsule and its pristine folder, at the level whose container has `docker`.
    pub brokered: Option<(Arc<Capsule>, PathBuf)>,
    task_image: OnceCell<Image>,
    /// The broker and the disk's guard.
    helpers: Mutex<JoinSet<()>>,
}

impl Container {
    pub fn new(
        containers: Arc<Containers>,
        gate: Arc<Gate>,
        workspace: Arc<Workspace>,
        gpu: bool,
        network: Rules,
    ) -> Self {
        Self {
            containers,
            gate,
            workspace,
            gpu,
            network,
            proxy: Mutex::default(),
            sandbox: Mutex::default(),
            brokered: None,
            task_image: OnceCell::new(),
            helpers: Mutex::default(),
        }
    }

    pub async fn sandbox(&self) -> Result<Arc<Sandbox>, Failure> {
        let mut slot = self.sandbox.lock().await;
        if let Some(sandbox) = &*slot {
            return Ok(sandbox.clone());
        }
        let _off_the_clock = self.gate.clock.pause();
        let mut spec = Spec {
            image: self.containers.image().await?.id.clone(),
            runtime: self.containers.runtime.clone(),
            limits: self.gate.limits().clone(),
            gpu: self.gpu,
            environment: self.containers.environment.clone(),
            mounts: self.containers.mounts.clone(),
            sockets: None,
        };
        let admission = Admission::Agent(self.network.clone(), self.containers.registries.clone());
        let proxy = Proxy::start(self.gate.clone(), admission, &self.workspace, &mut spec)?;
        let sandbox = self.start(spec).await?;
        proxy.serve(&sandbox);
        *self.proxy.lock().await = Some(proxy);
        Ok(slot.insert(sandbox).clone())
    }

    /// The sandbox, if there is one already.
    pub async fn started(&self) -> Option<Arc<Sandbox>> {
        self.sandbox.lock().await.clone()
    }

    async fn start(&self, mut spec: Spec) -> Result<Arc<Sandbox>, Failure> {
        let engine = self.containers.engine().await?;
        let mut docker = None;
        if let Some((capsule, pristine)) = &self.brokered {
            // Before any command runs, so that an agent cannot choose its moment for a fault.
            let image = match self.gate.grants(Capability::Docker) {
                true => {
                    self.containers
                        .task_images
                        .get(engine, capsule, pristine)
                        .await?
                }
                false => None,
            };
            if let Some(image) = &image {
                let (name, id) = (image.local_name.clone(), image.id.clone());
                let _ = self.task_image.set(Image { name, id });
            }
            let (listener, mount) = (self.workspace.listen_for_docker()).map_err(|error| {
                Stop::Abort(format!("cannot make the broker's socket: {error}"))
            })?;
            spec.mounts.push(mount);
            docker = Some((listener, capsule.id.clone(), image));
        }
        let sandbox = Arc::new(Sandbox::start(engine, &self.workspace, spec).await?);

        let mut helpers = self.helpers.lock().await;
        let (gate, watched) = (self.gate.clone(), sandbox.clone());
        helpers.spawn(async move { _ = gate.stop(watched.watch_disk().await) });
        let (gate, freezes) = (self.gate.clone(), sandbox.disk_freezes());
        helpers.spawn(async move { gate.clock.stand_during(freezes, FREEZE_CREDIT).await });
        if let Some((listener, capsule, image)) = docker {
            let broker = Broker {
                gate: self.gate.clone(),
                sandbox: sandbox.clone(),
                capsule,
                gpu: self.gpu,
                image,
                tags: Default::default(),
            };
            helpers.spawn(broker.serve(listener));
        }
        Ok(sandbox)
    }

    /// Ends every process of the attempt. Returns the images that it could use, if it had a container.
    pub async fn stop(&self) -> Vec<Image> {
        let images = self.stop_sandbox().await;
        // Second, as it may have clearing up to wait for, and the agent's time is over.
        if let Some(proxy) = self.proxy.lock().await.take() {
            proxy.stop().await;
        }
        images
    }

    async fn stop_sandbox(&self) -> Vec<Image> {
        let Some(sandbox) = self.sandbox.lock().await.take() else {
            return Vec::new();
        };
        self.helpers.lock().await.shutdown().await;
        sandbox.stop().await;
        let images = [self.containers.image.get(), self.task_image.get()];
        let mut images: Vec<_> = images.into_iter().flatten().cloned().collect();
        images.dedup();
        images
    }
}
