//! An attempt's container. It starts at first need, so an agent that only reads needs no engine.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OnceCell};

use super::Gate;
use super::network::{Admission, Proxy, Registries, Rules};
use crate::failure::{Failure, Fault};
use crate::sandbox::{Engine, Sandbox, Spec, Workspace, recipe};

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
        *self.proxy.lock().await = Some(proxy);
        let engine = self.containers.engine().await?;
        let sandbox = Sandbox::start(engine, &self.workspace, spec).await?;
        Ok(slot.insert(Arc::new(sandbox)).clone())
    }

    /// The sandbox, if there is one already.
    pub async fn started(&self) -> Option<Arc<Sandbox>> {
        self.sandbox.lock().await.clone()
    }

    /// Ends every process of the attempt. Returns the image, if a container was started.
    pub async fn stop(&self) -> Option<Image> {
        if let Some(proxy) = self.proxy.lock().await.take() {
            proxy.stop().await;
        }
        self.sandbox.lock().await.take()?.stop().await;
        self.containers.image.get().cloned()
    }
}
