//! An attempt's container starts at first need, so an agent that only reads needs no engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use proctor_core::failure::{Failure, Stop};
use proctor_core::task::{Level, Task};
use proctor_core::transcript::{Capability, Output};
use proctor_sandbox::task_image::TaskImage;
use proctor_sandbox::{Sandbox, Spec, Workspace};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;

use super::clock::Freezer;
use super::containers::{Containers, Image};
use super::docker::Broker;
use super::gate::Gate;
use super::live_output::LiveOutput;
use super::network::{Admission, Proxy, Reach, Registries, Rules};
use super::warnings::Warnings;
use crate::allowance::Wait;

pub struct Container {
    containers: Arc<Containers>,
    gate: Arc<Gate>,
    workspace: Arc<Workspace>,
    task: Task,
    pristine: PathBuf,
    network: Rules,
    warnings: Arc<Warnings>,
    running: Mutex<Option<Running>>,
    /// This stays set if the attempt ends during a command.
    is_in_command: AtomicBool,
}

/// The host makes these ready before any command runs, so that an agent cannot time a fault.
struct Prepared {
    image: Image,
    task_image: Option<TaskImage>,
    registries: Registries,
    package: Option<(PathBuf, String)>,
}

struct Running {
    sandbox: Arc<Sandbox>,
    output: LiveOutput,
    proxy: Proxy,
    /// These tasks serve `docker`, guard the disk and freeze the containers for the clock.
    services: JoinSet<()>,
    images: Vec<Image>,
}

impl Container {
    pub fn new(
        containers: Arc<Containers>,
        gate: Arc<Gate>,
        workspace: Arc<Workspace>,
        task: Task,
        pristine: PathBuf,
        network: Rules,
    ) -> Self {
        Self {
            containers,
            gate,
            workspace,
            task,
            pristine,
            network,
            warnings: Arc::default(),
            running: Mutex::default(),
            is_in_command: AtomicBool::new(false),
        }
    }

    pub async fn exec(
        &self,
        command: &str,
        timeout_seconds: Option<u32>,
    ) -> Result<Output, Failure> {
        let sandbox = self.sandbox().await?;
        let timeout = timeout_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        // A command that has no limit of its own ends with its attempt.
        let timeout = timeout.unwrap_or(self.gate.limits().time());
        self.is_in_command.store(true, Ordering::Relaxed);
        let (command, live) = (sandbox.exec(command, timeout), self.live_output().await);
        let output = match live {
            Some(live) => live.follow(command).await,
            None => command.await,
        };
        self.is_in_command.store(false, Ordering::Relaxed);
        let mut output = output?;
        output.stderr.push_str(&self.warnings.take());
        Ok(output)
    }

    async fn live_output(&self) -> Option<LiveOutput> {
        let running = self.running.lock().await;
        let output = running.as_ref().map(|running| running.output.clone());
        output.filter(|_| self.containers.has_live_output)
    }

    async fn sandbox(&self) -> Result<Arc<Sandbox>, Failure> {
        let mut running = self.running.lock().await;
        if let Some(running) = &*running {
            return Ok(running.sandbox.clone());
        }
        // The futures are boxed, or every call of every agent would carry room for them.
        let clock = &self.gate.clock;
        let prepared = clock
            .stop_for(Wait::Image, Box::pin(self.prepare()))
            .await?;
        let started = clock.stop_for(Wait::ContainerStart, Box::pin(self.start(prepared)));
        let started = started.await?;
        Ok(running.insert(started).sandbox.clone())
    }

    fn has_docker(&self) -> bool {
        self.task.level == Level::Medium
    }

    async fn prepare(&self) -> Result<Prepared, Failure> {
        let (shared, capsule) = (&self.containers, &self.task.capsule);
        let (image, engine) = (shared.image().await?.clone(), shared.engine().await?);
        let mut task_image = None;
        if self.has_docker() && self.gate.grants(Capability::Docker) {
            task_image = (shared.task_images.get(engine, capsule, &self.pristine)).await?;
        }
        let mut registries = Registries::default();
        if self.network.reach != Reach::None {
            let spec = Spec {
                image: image.id.clone(),
                runtime: shared.runtime.clone(),
                ..Spec::default()
            };
            let is_in_r = capsule.language.eq_ignore_ascii_case("r");
            registries = shared.registries.get(engine, &spec, is_in_r).await?;
        }
        Ok(Prepared {
            package: shared.package(&image).await?,
            image,
            task_image,
            registries,
        })
    }

    async fn start(&self, prepared: Prepared) -> Result<Running, Failure> {
        let (shared, gpu) = (&self.containers, self.task.needs_gpu(&self.pristine));
        let mut spec = Spec {
            image: prepared.image.id.clone(),
            runtime: shared.runtime.clone(),
            limits: self.gate.limits().clone(),
            gpu,
            environment: shared.environment.clone(),
            mounts: shared.mounts.clone(),
            ..Spec::default()
        };
        spec.mounts.extend(prepared.package);
        let admission = Admission::Agent(self.network.clone(), Box::new(prepared.registries));
        let (gate, warnings) = (self.gate.clone(), self.warnings.clone());
        let proxy = Proxy::start(gate, warnings, admission, &self.workspace, &mut spec)?;
        let docker = self
            .has_docker()
            .then(|| self.workspace.listen_for_docker());
        let docker = (docker.transpose())
            .map_err(|error| Stop::Abort(format!("cannot make the broker's socket: {error}")))?;
        (spec.mounts).extend(docker.iter().map(|(_, mount)| mount.clone()));
        let sandbox = Sandbox::start(shared.engine().await?, &self.workspace, spec).await?;
        let sandbox = Arc::new(sandbox);

        let mut images = vec![prepared.image];
        images.extend(prepared.task_image.iter().map(|image| Image {
            name: image.local_name.clone(),
            id: image.id.clone(),
        }));
        images.dedup();
        let mut services = self.watch(&sandbox);
        if let Some((listener, _)) = docker {
            let broker = Broker {
                gate: self.gate.clone(),
                sandbox: sandbox.clone(),
                capsule: self.task.capsule.id.clone(),
                gpu,
                image: prepared.task_image,
                tags: Default::default(),
            };
            services.spawn(broker.serve(listener));
        }
        Ok(Running {
            output: LiveOutput::new(self.gate.clone(), sandbox.clone()),
            sandbox,
            proxy,
            services,
            images,
        })
    }

    fn watch(&self, sandbox: &Arc<Sandbox>) -> JoinSet<()> {
        let mut services = JoinSet::new();
        services.spawn(self.gate.clock.govern(sandbox.clone()));
        services.spawn(stop_clock_for_disk(
            self.gate.clone(),
            sandbox.disk_freezes(),
        ));
        let (stop, sandbox) = (self.gate.stop.clone(), sandbox.clone());
        services.spawn(async move { _ = stop.raise(sandbox.watch_disk().await) });
        services
    }

    /// This ends every process of the attempt. It returns the images that it could use, if it had a
    /// container.
    pub async fn stop(&self) -> Vec<Image> {
        let Some(mut running) = self.running.lock().await.take() else {
            return Vec::new();
        };
        if self.is_in_command.load(Ordering::Relaxed) {
            running.output.record_last().await;
        }
        running.services.shutdown().await;
        running.sandbox.stop().await;
        running.proxy.stop().await;
        running.images
    }
}

async fn stop_clock_for_disk(gate: Arc<Gate>, mut freezes: watch::Receiver<u32>) {
    while freezes.wait_for(|&count| count > 0).await.is_ok() {
        let thawed = async { drop(freezes.wait_for(|&count| count == 0).await) };
        gate.clock.stop_for(Wait::Disk, thawed).await;
    }
}

#[async_trait]
impl Freezer for Arc<Sandbox> {
    async fn freeze(&self) -> bool {
        self.pause().await
    }

    async fn thaw(&self) {
        // The task outlives an attempt that ends now, so no container is left half thawed.
        let sandbox = self.clone();
        let _ = tokio::spawn(async move { sandbox.resume().await }).await;
    }
}
