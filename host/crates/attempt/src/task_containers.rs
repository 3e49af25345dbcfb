//! A verifier gets containers of a task's environments, which have nothing of the agent's.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use proctor_core::failure::{CallError, Failure, Fault, Stop};
use proctor_core::locking::Locked;
use proctor_core::task::{Environment, Task};
use proctor_sandbox::protocol::Session;
use proctor_sandbox::{LocalImage, Sandbox, Spec, Workspace};
use tokio_util::task::TaskTracker;

use crate::bridge::{Containers, EnvironmentImage, Furnisher, OwnNetwork, seconds};
use crate::conditions::Conditions;

/// This starts the containers of one try's verifier. They all go when it is dropped.
pub struct TaskContainers {
    task: Task,
    pristine: PathBuf,
    conditions: Conditions,
    shared: Arc<Containers>,
    workspaces: Mutex<Vec<Arc<Workspace>>>,
    clearing: TaskTracker,
}

/// This container is ready for a verifier's commands.
pub struct VerifierContainer {
    pub sandbox: Arc<Sandbox>,
    pub session: Session,
    pub image: LocalImage,
    pub time_limit: Duration,
    network: OwnNetwork,
}

impl VerifierContainer {
    /// This lists each `HOST:PORT` that was asked for and never reached, with the reason.
    pub fn unreached(&self) -> Result<Vec<(String, CallError)>> {
        self.network.unreached()
    }
}

impl TaskContainers {
    pub(crate) fn new(
        task: &Task,
        pristine: &Path,
        conditions: &Conditions,
        shared: &Arc<Containers>,
        clearing: &TaskTracker,
    ) -> Self {
        Self {
            task: task.clone(),
            pristine: pristine.to_owned(),
            conditions: conditions.clone(),
            shared: shared.clone(),
            workspaces: Mutex::default(),
            clearing: clearing.clone(),
        }
    }

    /// The workspace and its containers then go with the others.
    pub(crate) fn adopt(&self, workspace: Arc<Workspace>) -> Arc<Workspace> {
        self.workspaces.locked().push(workspace.clone());
        workspace
    }

    fn agents_environment(&self) -> Environment {
        self.task.capsule.environment.clone().unwrap_or_default()
    }

    /// This returns the session of the agent's container for `user`, or else for the image's own.
    pub async fn agents_session(&self, user: Option<String>) -> Result<Session, Failure> {
        let environment = &Environment {
            user,
            ..self.agents_environment()
        };
        let folder = &self.pristine;
        let image = self.shared.environment_image(environment, folder).await?;
        Ok(self.furnisher(environment, folder, &image)?.session())
    }

    /// This returns the folder in which the agent started.
    pub async fn agents_folder(&self) -> Result<String, Fault> {
        let (environment, folder) = (&self.agents_environment(), &self.pristine);
        let image = self.shared.environment_image(environment, folder).await?;
        Ok(image.workdir(environment))
    }

    /// This starts a container with the files that the agent's had at first, and no network.
    pub(crate) async fn start_pristine(&self) -> Result<Arc<Sandbox>, Failure> {
        let environment = Environment {
            variables: Default::default(),
            gpu: false,
            only_hosts: Some(Vec::new()),
            ..self.agents_environment()
        };
        let container = self.start(&environment, &self.pristine, false).await?;
        Ok(container.sandbox)
    }

    /// This starts a container within the run's limits.
    pub async fn start(
        &self,
        environment: &Environment,
        folder: &Path,
        starts_services: bool,
    ) -> Result<VerifierContainer, Failure> {
        let image = self.shared.environment_image(environment, folder).await?;
        let workspace = Workspace::create().map_err(|error| Stop::Abort(format!("{error:#}")))?;
        let workspace = self.adopt(Arc::new(workspace));
        let mut spec = Spec {
            image: image.local.id.clone(),
            runtime: self.conditions.runtime.clone(),
            limits: environment.limits(&self.conditions.limits),
            gpu: environment.gpu,
            hides_workspace: true,
            ..Spec::default()
        };
        let network = self.network(environment, &image, &workspace, &mut spec);
        let network = network.await?;
        let sandbox = Sandbox::start(self.shared.engine().await?, &workspace, spec).await?;
        let furnisher = self.furnisher(environment, folder, &image)?;
        furnisher.furnish(&sandbox, &[], starts_services).await?;
        Ok(ready(Arc::new(sandbox), &furnisher, network))
    }

    /// This gives the agent's own container, whose workspace came first, the tests' network.
    pub async fn reuse(
        &self,
        sandbox: &Arc<Sandbox>,
        environment: &Environment,
        folder: &Path,
    ) -> Result<VerifierContainer, Failure> {
        let image = self.shared.environment_image(environment, folder).await?;
        let (workspace, mut spec) = (self.workspaces.locked()[0].clone(), sandbox.spec().clone());
        let network = self.network(environment, &image, &workspace, &mut spec);
        let network = network.await?;
        let furnisher = self.furnisher(environment, folder, &image)?;
        Ok(ready(sandbox.clone(), &furnisher, network))
    }

    /// This checks whether the engine is up. No agent has a part in the answer.
    pub async fn probe_engine(&self) -> Result<(), Fault> {
        self.shared.engine().await?.probe().await
    }

    fn furnisher<'a>(
        &self,
        environment: &'a Environment,
        folder: &'a Path,
        image: &'a EnvironmentImage,
    ) -> Result<Furnisher<'a>, Stop> {
        Ok(Furnisher {
            environment,
            folder,
            image,
            variables: self.shared.resolve(&environment.variables)?,
        })
    }

    async fn network(
        &self,
        environment: &Environment,
        image: &EnvironmentImage,
        workspace: &Workspace,
        spec: &mut Spec,
    ) -> Result<OwnNetwork, Stop> {
        let mut task = self.task.clone();
        Arc::make_mut(&mut task.capsule).environment = Some(environment.clone());
        let rules = self.conditions.network_in_force().rules(&task);
        let engine = self.shared.engine().await?;
        OwnNetwork::open(engine, rules, image, workspace, spec).await
    }
}

fn ready(sandbox: Arc<Sandbox>, by: &Furnisher<'_>, network: OwnNetwork) -> VerifierContainer {
    let own = by.environment.seconds.map(seconds);
    VerifierContainer {
        session: by.session(),
        image: by.image.local.clone(),
        time_limit: own.unwrap_or(sandbox.spec().limits.time()),
        sandbox,
        network,
    }
}

impl Drop for TaskContainers {
    fn drop(&mut self) {
        for workspace in self.workspaces.locked().drain(..) {
            self.clearing.spawn(async move { workspace.remove().await });
        }
    }
}
