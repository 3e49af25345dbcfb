//! An attempt's container starts at first need, so an agent that only reads needs no engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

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
use super::environments::{EnvironmentImage, Furnisher, Provisions};
use super::files::Files;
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
    provisions: Provisions,
    warnings: Arc<Warnings>,
    running: Mutex<Option<Running>>,
    /// This stays set if the attempt ends during a command.
    is_in_command: AtomicBool,
}

/// The host makes these ready before any command runs, so that an agent cannot time a fault.
struct Prepared {
    image: Image,
    own_image: Option<Arc<EnvironmentImage>>,
    task_image: Option<TaskImage>,
    registries: Registries,
    package: Option<(PathBuf, String)>,
}

/// A task's own container is left for its verifier, with a time before it was made.
pub type LeftRunning = (Arc<Sandbox>, SystemTime);

struct Running {
    sandbox: Arc<Sandbox>,
    created: SystemTime,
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
        provisions: Provisions,
    ) -> Self {
        Self {
            containers,
            gate,
            workspace,
            task,
            pristine,
            network,
            provisions,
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

    /// A task with its own environment has its files in the container, so that starts at once.
    pub async fn start_if_own(&self) -> Result<(), Stop> {
        // No component runs yet, so the clock may stand.
        let _blocked = self.gate.clock.block_component();
        match self.files().await {
            Ok(_) => Ok(()),
            Err(Failure::Stop(stop)) => Err(stop),
            Err(Failure::Call(error)) => Err(Stop::Abort(error.to_string())),
        }
    }

    pub async fn files(&self) -> Result<Files, Failure> {
        Ok(match self.task.capsule.environment {
            Some(_) => Files::Container(self.sandbox().await?),
            None => Files::Workspace(self.workspace.clone()),
        })
    }

    async fn own_image(&self) -> Result<Option<Arc<EnvironmentImage>>, Failure> {
        let (shared, Some(environment)) = (&self.containers, &self.task.capsule.environment) else {
            return Ok(None);
        };
        if let Some((environment, folder)) = &self.provisions.later_image {
            shared.environment_image(environment, folder).await?;
        }
        let image = shared.environment_image(environment, &self.pristine);
        Ok(Some(image.await?))
    }

    async fn furnish(&self, sandbox: &Sandbox, image: &EnvironmentImage) -> Result<(), Failure> {
        let Some(environment) = &self.task.capsule.environment else {
            return Ok(());
        };
        let variables = environment.variables.with(&self.provisions.variables);
        let furnisher = Furnisher {
            environment,
            folder: &self.pristine,
            image,
            variables: self.containers.resolve(&variables)?,
        };
        (furnisher.furnish(sandbox, &self.provisions.folders, true)).await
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
        let (own_image, engine) = (self.own_image().await?, shared.engine().await?);
        let (image, known) = match &own_image {
            Some(own) => (Image::from(&own.local), &own.registries),
            None => (shared.image().await?.clone(), &shared.registries),
        };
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
            registries = known.get(engine, &spec, is_in_r).await?;
        }
        Ok(Prepared {
            package: shared.package(&image).await?,
            image,
            own_image,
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
            hides_workspace: prepared.own_image.is_some(),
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
        let created = SystemTime::now();
        let sandbox = Sandbox::start(shared.engine().await?, &self.workspace, spec).await?;
        if let Some(image) = &prepared.own_image {
            self.furnish(&sandbox, image).await?;
        }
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
            created,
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
    /// container. A task's own container is only cut off, and is returned for its verifier.
    pub async fn stop(&self) -> (Vec<Image>, Option<LeftRunning>) {
        let Some(mut running) = self.running.lock().await.take() else {
            return (Vec::new(), None);
        };
        if self.is_in_command.load(Ordering::Relaxed) {
            running.output.record_last().await;
        }
        running.services.shutdown().await;
        let is_own = self.task.capsule.environment.is_some();
        match is_own {
            true => running.sandbox.resume_fully().await,
            false => running.sandbox.stop().await,
        }
        running.proxy.stop().await;
        let left = is_own.then_some((running.sandbox, running.created));
        (running.images, left)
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
