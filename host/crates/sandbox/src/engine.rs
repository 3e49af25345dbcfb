//! `Engine` is the connection to the container engine.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::RemoveContainerOptions;
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proctor_core::failure::Fault;
use proctor_core::limits::Limit;
use proctor_core::locking::Locked;
use proctor_core::text;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;
use tokio::sync::{OnceCell, OwnedMutexGuard};

use super::engine_info::EngineInfo;
use super::{credentials, discovery, image_name};
use crate::limits::{ENGINE_PING, ENGINE_REQUEST};

#[derive(Clone)]
pub struct Engine {
    docker: Docker,
    socket: Arc<Path>,
    is_podman: bool,
    waived: BTreeSet<Limit>,
    info: Arc<OnceCell<EngineInfo>>,
    image_locks: Arc<Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ListedContainer {
    id: String,
    pub labels: Option<HashMap<String, String>>,
    pub mounts: Option<Vec<ListedMount>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ListedMount {
    pub source: Option<PathBuf>,
}

impl Engine {
    pub async fn connect() -> Result<Self, Fault> {
        let socket = discovery::find_socket()?;
        let failed = |reason: &dyn Display| unanswered("the engine", &socket, reason);
        let ping = get(&socket, "/_ping", ENGINE_PING).await;
        let ping = ping.map_err(|error| failed(&error))?;
        // This bollard puts no version in its requests, so each engine answers in its own.
        let docker = Docker::connect_with_unix(
            &socket.to_string_lossy(),
            ENGINE_REQUEST.as_secs(),
            bollard::API_DEFAULT_VERSION,
        );
        Ok(Self {
            docker: credentials::with_url_alphabet(docker.map_err(|error| failed(&error))?),
            socket: socket.into(),
            is_podman: ping.headers().contains_key("libpod-api-version"),
            waived: BTreeSet::new(),
            info: Arc::default(),
            image_locks: Arc::default(),
        })
    }

    /// Its containers are then neither given these limits, nor refused for the lack of them.
    pub fn waiving(self, waived: BTreeSet<Limit>) -> Self {
        Self { waived, ..self }
    }

    pub(super) fn waived(&self) -> &BTreeSet<Limit> {
        &self.waived
    }

    pub(super) fn is_podman(&self) -> bool {
        self.is_podman
    }

    /// Messages call it this.
    pub(super) fn name(&self) -> &'static str {
        match self.is_podman {
            true => "Podman",
            false => "the Docker engine",
        }
    }

    pub fn socket(&self) -> &Path {
        &self.socket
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

    pub async fn info(&self) -> Result<&EngineInfo, Fault> {
        let ask = async || {
            let (is_podman, info) = (self.is_podman, self.ask("/info").await?);
            Ok::<_, Fault>(EngineInfo { is_podman, ..info })
        };
        self.info.get_or_try_init(ask).await
    }

    /// This reads only the fields that are needed. bollard's types refuse some of Podman's answers.
    async fn ask<T: DeserializeOwned>(&self, path: &str) -> Result<T, Fault> {
        let answer = get(&self.socket, path, ENGINE_REQUEST).await;
        let answer = answer.and_then(|answer| Ok(serde_json::from_slice(answer.body())?));
        answer.map_err(|error| unanswered(self.name(), &self.socket, &error))
    }

    pub(super) async fn lock_image(&self, name: &str) -> OwnedMutexGuard<()> {
        let lock = (self.image_locks.locked().entry(name.into()).or_default()).clone();
        lock.lock_owned().await
    }

    pub async fn image_id(&self, name: &str) -> Result<Option<String>, Fault> {
        if !image_name::is_valid(name) {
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
        let devices = ["/dev/nvidiactl", "/dev/dxg"];
        devices.iter().any(|device| Path::new(device).exists())
            && self.info().await.is_ok_and(EngineInfo::has_nvidia_toolkit)
    }

    /// This lists the containers with this label, which is `KEY` or `KEY=VALUE`.
    pub(super) async fn labelled(&self, label: &str) -> Result<Vec<ListedContainer>, Fault> {
        let filters = serde_json::json!({"label": [label]}).to_string();
        let filters = utf8_percent_encode(&filters, NON_ALPHANUMERIC);
        let path = format!("/containers/json?all=true&filters={filters}");
        self.ask(&path).await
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
            for id in containers.into_iter().map(|container| container.id) {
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
        unanswered(self.name(), &self.socket, &reason(error))
    }
}

fn unanswered(name: &str, socket: &Path, reason: &dyn Display) -> Fault {
    Fault::EngineDown(format!(
        "{name} at {} does not answer ({}): restart it",
        socket.display(),
        text::one_line(&reason.to_string(), 400)
    ))
}

async fn get(socket: &Path, path: &str, patience: Duration) -> anyhow::Result<Response<Bytes>> {
    let exchange = async {
        let stream = TokioIo::new(UnixStream::connect(socket).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let request = Request::get(path).header("host", "engine");
        let answer = sender.send_request(request.body(Empty::<Bytes>::new())?);
        let (head, body) = answer.await?.into_parts();
        let (status, body) = (head.status, body.collect().await?.to_bytes());
        anyhow::ensure!(
            status.is_success(),
            "{status}: {}",
            String::from_utf8_lossy(&body)
        );
        anyhow::Ok(Response::from_parts(head, body))
    };
    tokio::time::timeout(patience, exchange).await?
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
