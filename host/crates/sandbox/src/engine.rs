//! `Engine` is the connection to the container engine.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::errors::Error;
use bollard::models::{ContainerSummary, SystemInfo};
use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use proctor_core::failure::Fault;
use proctor_core::text;
use tokio::sync::OnceCell;

use crate::limits::{ENGINE_PING, ENGINE_REQUEST};

const DEFAULT_SOCKET: &str = "/var/run/docker.sock";

#[derive(Clone)]
pub struct Engine {
    docker: Docker,
    socket: Arc<Path>,
    info: Arc<OnceCell<SystemInfo>>,
}

impl Engine {
    pub async fn connect() -> Result<Self, Fault> {
        let socket = find_socket()?;
        if let Err(error) = tokio::net::UnixStream::connect(&socket).await {
            let socket = socket.display();
            return Err(Fault::EngineDown(match error.kind() {
                ErrorKind::PermissionDenied => format!(
                    "you may not use the Docker engine at {socket}: join the docker group, then log in again"
                ),
                _ => format!(
                    "no Docker engine is running at {socket}: install or start Docker, or set DOCKER_HOST to its socket"
                ),
            }));
        }
        // This bollard puts no version in its requests, so each engine answers in its own.
        let docker = Docker::connect_with_unix(
            &socket.to_string_lossy(),
            ENGINE_REQUEST.as_secs(),
            bollard::API_DEFAULT_VERSION,
        );
        let engine = Self {
            docker: docker.map_err(|error| unanswered(&socket, &error))?,
            socket: socket.into(),
            info: Arc::default(),
        };
        engine.probe().await?;
        Ok(engine)
    }

    pub fn docker(&self) -> &Docker {
        &self.docker
    }

    /// This checks whether the engine is up. No agent has a part in the answer.
    pub async fn probe(&self) -> Result<(), Fault> {
        let docker = self.docker.clone().with_timeout(ENGINE_PING);
        docker.ping().await.map_err(|error| self.down(&error))?;
        Ok(())
    }

    pub async fn info(&self) -> Result<&SystemInfo, Fault> {
        let info = self.info.get_or_try_init(|| self.docker.info()).await;
        info.map_err(|error| self.down(&error))
    }

    pub async fn image_id(&self, name: &str) -> Result<Option<String>, Fault> {
        if !is_image_name(name) {
            let name = text::one_line(name, 80);
            return Err(Fault::ImageUnavailable(format!(
                "`{name}` is not the name of an image"
            )));
        }
        match self.docker.inspect_image(name).await {
            Ok(image) => Ok(image.id),
            Err(error) => match status(&error) {
                Some(404) => Ok(None),
                Some(_) => Err(Fault::ImageUnavailable(format!(
                    "cannot use the image {name}: {}",
                    reason(&error)
                ))),
                None => Err(self.down(&error)),
            },
        }
    }

    /// This says whether a request for a GPU can be met. The engine is local, so its devices are ours.
    pub async fn has_gpu(&self) -> bool {
        let is_installed = |program| {
            let path = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&path).any(|folder| folder.join(program).exists())
        };
        let has_runtime = async {
            let runtimes = self.info().await.ok()?.runtimes.as_ref()?;
            Some(runtimes.contains_key("nvidia"))
        };
        ["/dev/nvidiactl", "/dev/dxg"]
            .iter()
            .any(|device| Path::new(device).exists())
            && (is_installed("nvidia-container-runtime-hook") || has_runtime.await == Some(true))
    }

    /// This says whether the engine puts containers under a seccomp profile.
    pub async fn has_seccomp(&self) -> Result<bool, Fault> {
        let mut options = self.info().await?.security_options.iter().flatten();
        Ok(options.any(|option| option.contains("seccomp") && !option.contains("unconfined")))
    }

    /// This lists the containers with this label, which is `KEY` or `KEY=VALUE`.
    pub(super) async fn labelled(&self, label: &str) -> Result<Vec<ContainerSummary>, Fault> {
        let listing = ListContainersOptions {
            all: true,
            filters: Some(HashMap::from([("label".into(), vec![label.into()])])),
            ..Default::default()
        };
        let containers = self.docker.list_containers(Some(listing)).await;
        containers.map_err(|error| self.down(&error))
    }

    /// This returns once they are gone.
    pub(super) async fn remove_labelled(&self, label: &str) -> Result<(), Fault> {
        let removal = RemoveContainerOptions {
            force: true,
            v: true,
            ..Default::default()
        };
        let (started, mut failures) = (Instant::now(), 0);
        loop {
            let containers = self.labelled(label).await?;
            if containers.is_empty() {
                return Ok(());
            }
            for id in containers.into_iter().filter_map(|container| container.id) {
                let removed = self.docker.remove_container(&id, Some(removal.clone()));
                let Err(error) = removed.await else { continue };
                // The engine is removing it already, or just has.
                failures += u32::from(!matches!(status(&error), Some(404 | 409)));
                if failures > 3 || started.elapsed() > ENGINE_REQUEST {
                    let reason = reason(&error);
                    return Err(Fault::EngineDown(format!(
                        "the engine cannot remove the container {id:.12}: {reason}"
                    )));
                }
                let pause = started.elapsed() / 8;
                tokio::time::sleep(pause.clamp(Duration::from_millis(2), Duration::from_secs(1)))
                    .await;
            }
        }
    }

    pub(super) fn down(&self, error: &Error) -> Fault {
        unanswered(&self.socket, error)
    }
}

fn unanswered(socket: &Path, error: &Error) -> Fault {
    Fault::EngineDown(format!(
        "the Docker engine at {} does not answer ({}): restart it",
        socket.display(),
        reason(error)
    ))
}

fn find_socket() -> Result<PathBuf, Fault> {
    let host = std::env::var("DOCKER_HOST").unwrap_or_default();
    if host.is_empty() {
        let rootless = std::env::var_os("XDG_RUNTIME_DIR")
            .map(|folder| Path::new(&folder).join("docker.sock"))
            .filter(|socket| socket.exists() && !Path::new(DEFAULT_SOCKET).exists());
        return Ok(rootless.unwrap_or_else(|| DEFAULT_SOCKET.into()));
    }
    let socket = host.strip_prefix("unix://").map(PathBuf::from);
    socket.ok_or_else(|| {
        Fault::EngineDown(format!(
            "DOCKER_HOST is {}, but the Docker engine must share this machine's files: unset it, or name a unix:// socket",
            text::one_line(&host, 80)
        ))
    })
}

/// A name goes into a request's path, so it must not be able to change the request.
fn is_image_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.contains("..")
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
}

/// This returns the HTTP status, if the engine answered at all.
pub(super) fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

pub(super) fn reason(error: &Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message } => text::one_line(message, 400),
        _ => text::one_line(&error.to_string(), 400),
    }
}
