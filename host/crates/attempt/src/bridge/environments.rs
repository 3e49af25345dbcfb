//! The host gets the image of a task's own environment once, and furnishes each container of it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proctor_core::failure::{CallError, Failure, Fault};
use proctor_core::locking::Locked;
use proctor_core::task::{Environment, Healthcheck, Variables};
use proctor_core::text;
use proctor_sandbox::protocol::Session;
use proctor_sandbox::{Engine, ImageSource, LocalImage, Sandbox, Substitutes};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::network::RegistryCache;
use crate::limits::ENTRYPOINT_TIME;

/// The run gives one attempt's container these, beyond what its environment says.
#[derive(Clone, Debug, Default)]
pub struct Provisions {
    /// Each of the host's folders comes with the place where it is copied.
    pub folders: Vec<(PathBuf, String)>,
    pub variables: Variables,
    /// The verifier will need this image. It is made ready first, so that no agent works in vain.
    pub later_image: Option<(Environment, PathBuf)>,
}

pub struct EnvironmentImage {
    pub local: LocalImage,
    pub(super) registries: RegistryCache,
}

impl EnvironmentImage {
    /// This returns the folder in which the environment's commands start.
    pub fn workdir(&self, environment: &Environment) -> String {
        let folder = environment.workdir.as_ref().unwrap_or(&self.local.workdir);
        Path::new("/").join(folder).to_string_lossy().into_owned()
    }
}

type Cell = Arc<OnceCell<Arc<EnvironmentImage>>>;

/// This holds the images of a run's environments, each by its name or else by its folder.
pub struct EnvironmentImages {
    cells: Mutex<HashMap<(Option<String>, PathBuf), Cell>>,
    clearing: TaskTracker,
}

impl EnvironmentImages {
    pub fn new(clearing: TaskTracker) -> Self {
        let cells = Mutex::default();
        Self { cells, clearing }
    }

    pub async fn get(
        &self,
        engine: &Engine,
        environment: &Environment,
        folder: &Path,
        substitutes: &Substitutes,
    ) -> Result<Arc<EnvironmentImage>, Fault> {
        let key = match &environment.image {
            Some(name) => (Some(name.clone()), PathBuf::new()),
            None => (None, folder.to_owned()),
        };
        let cell = self.cells.locked().entry(key).or_default().clone();
        let image = cell.get_or_try_init(|| async {
            let local = obtain(engine, environment, folder, substitutes).await?;
            let registries = RegistryCache::new(self.clearing.clone());
            Ok(Arc::new(EnvironmentImage { local, registries }))
        });
        image.await.cloned()
    }
}

/// This builds or pulls an environment's image, unless the engine has it.
async fn obtain(
    engine: &Engine,
    environment: &Environment,
    folder: &Path,
    substitutes: &Substitutes,
) -> Result<LocalImage, Fault> {
    let source = ImageSource::of_environment(environment, folder);
    let time = environment.build_seconds.map_or(Duration::MAX, seconds);
    let obtained = tokio::time::timeout(time, engine.obtain(&source, substitutes)).await;
    obtained.unwrap_or_else(|_| {
        Err(Fault::ImageUnavailable(format!(
            "the image of {} was not ready within the task's build_timeout_sec of {} s",
            folder.display(),
            time.as_secs()
        )))
    })
}

pub fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count).unwrap_or_default()
}

/// A furnisher makes a new container as its environment says. No agent has touched it yet.
pub struct Furnisher<'a> {
    pub environment: &'a Environment,
    pub folder: &'a Path,
    pub image: &'a EnvironmentImage,
    pub variables: Vec<(String, String)>,
}

impl Furnisher<'_> {
    /// The environment's commands run in this.
    pub fn session(&self) -> Session {
        let (own, image) = (self.environment, &self.image.local);
        // The engine set the supervisor's HOME, which must not be taken for the image's.
        let home = (image.environment.iter()).find_map(|line| line.strip_prefix("HOME="));
        let home = home.map(|home| ("HOME".to_owned(), home.to_owned()));
        Session {
            user: own.user.as_ref().unwrap_or(&image.user).clone(),
            folder: self.image.workdir(own),
            environment: home.into_iter().chain(self.variables.clone()).collect(),
        }
    }

    /// This leaves the container in the environment's session.
    pub async fn furnish(
        &self,
        sandbox: &Sandbox,
        copies: &[(PathBuf, String)],
        starts_services: bool,
    ) -> Result<(), Failure> {
        let steps = async {
            self.lay_out(sandbox, copies)
                .await
                .map_err(|error| CallError::Failed(error.to_string()))?;
            if starts_services {
                self.start_services(sandbox).await?;
            }
            sandbox.enter(self.session()).await
        };
        steps.await.map_err(|failure| {
            let folder = self.folder.display();
            let reason = format!("the environment in {folder} cannot be set up: {failure}");
            Fault::ImageUnavailable(reason).into()
        })
    }

    async fn lay_out(
        &self,
        sandbox: &Sandbox,
        copies: &[(PathBuf, String)],
    ) -> std::io::Result<()> {
        let files = sandbox.files_as_root();
        for folder in &self.environment.open_folders {
            files.make_open_folder(folder.as_ref()).await?;
        }
        if self.environment.copies_folder {
            (files.upload(self.folder, self.session().folder.as_ref())).await?;
        }
        for (folder, target) in copies {
            files.upload(folder, target.as_ref()).await?;
        }
        Ok(())
    }

    /// The image's entrypoint gets a command that never ends, and a while to come to it.
    async fn start_services(&self, sandbox: &Sandbox) -> Result<(), Failure> {
        let image = &self.image.local;
        let user = image.user.clone();
        sandbox
            .enter(Session {
                user,
                ..self.session()
            })
            .await?;
        if !image.entrypoint.is_empty() {
            let words = image.entrypoint.iter().map(String::as_str);
            let entrypoint = shlex::try_join(words).unwrap_or_default();
            let (mark, seconds) = ("/dev/shm/.proctor-started", ENTRYPOINT_TIME.as_secs());
            let start = format!(
                "{entrypoint} sh -c ': >{mark}; exec sleep infinity' &>/dev/null &
                 while ((SECONDS < {seconds})) && [[ ! -e {mark} ]] && kill -0 $!; do sleep .1; done"
            );
            sandbox.exec(&start, 10 * ENTRYPOINT_TIME).await?;
        }
        match &self.environment.healthcheck {
            Some(check) => wait_until_healthy(sandbox, check).await,
            None => Ok(()),
        }
    }
}

async fn wait_until_healthy(sandbox: &Sandbox, check: &Healthcheck) -> Result<(), Failure> {
    let (since, mut failures) = (Instant::now(), 0);
    let command = format!("({}\n)", check.command);
    loop {
        let output = (sandbox.exec(&command, seconds(check.timeout_seconds))).await?;
        if output.exit_code == Some(0) {
            return Ok(());
        }
        failures += u32::from(since.elapsed() >= seconds(check.grace_seconds));
        if failures >= check.retries.max(1) {
            let said = text::one_line(&output.stderr, 200);
            Err(CallError::Failed(format!(
                "its healthcheck did not pass. {said}"
            )))?;
        }
        tokio::time::sleep(seconds(check.interval_seconds)).await;
    }
}
