//! A sibling starts with the volumes that the agent chose, and the agent leads none of them astray.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use futures::StreamExt;
use proctor_core::failure::CallError;
use proctor_core::limits::Limit;
use proctor_core::text;

use super::container::Container;
use super::link::Channel;
use super::protocol::{Message, PROGRAMS, WORKSPACE};
use super::spec::{Role, Spec};
use super::volume::{self, Resolved, Volume};
use super::{Sandbox, programs};
use crate::limits::{ENGINE_REQUEST, KNOWN_TARGETS};

type Started = Result<(Container, Channel), CallError>;

impl Sandbox {
    /// The spec's volumes are as the agent wrote them. No other sibling may be alive.
    pub(super) async fn start_with_volumes(&self, mut spec: Spec) -> Started {
        let has_own = !spec.volumes.is_empty();
        let covers = |volume: &Volume| Path::new(&volume.target).starts_with(WORKSPACE);
        if !spec.volumes.iter().any(covers) {
            spec.volumes.push(Volume::new("", WORKSPACE));
        }
        if !has_own {
            return self.start_container(&spec).await;
        }
        self.resolve_targets(&mut spec).await?;
        self.open_sources(&spec.volumes).await;
        if self.engine.waived().contains(&Limit::Freeze) {
            return self.resolve_and_start(spec).await;
        }
        let started = match self.pause().await {
            true => self.resolve_and_start(spec).await,
            false => Err(failed("the shell could not be paused to mount the volumes")),
        };
        self.resume().await;
        started
    }

    /// A symlink of the image's could lead a target into a volume, and on by one of the agent's. So
    /// a container with no volume is asked where each target leads, and the engine is given that.
    async fn resolve_targets(&self, spec: &mut Spec) -> Result<(), CallError> {
        let mut known = self.siblings.real_targets.lock().await;
        if known.len() > KNOWN_TARGETS {
            known.clear();
        }
        let targets = Vec::from_iter(spec.volumes.iter().map(|volume| volume.target.clone()));
        let keys =
            Vec::from_iter((targets.iter()).map(|target| (spec.image.clone(), target.clone())));
        for target in &targets {
            volume::check_target(target, spec.gpu, &spec.mounts)?;
        }
        if !keys.iter().all(|key| known.contains_key(key)) {
            let real = self.real_paths(spec, targets).await?;
            known.extend(keys.iter().cloned().zip(real));
        }
        for (volume, key) in spec.volumes.iter_mut().zip(&keys) {
            volume.target = known.get(key).cloned().unwrap_or_default();
            volume::check_target(&volume.target, spec.gpu, &spec.mounts)?;
        }
        Ok(())
    }

    async fn real_paths(&self, spec: &Spec, paths: Vec<String>) -> Result<Vec<String>, CallError> {
        let bare = Spec {
            volumes: Vec::new(),
            ..spec.clone()
        };
        let (container, mut channel) = self.start_container(&bare).await?;
        let reply = ask(&mut channel, Message::RealPaths(paths)).await;
        container.kill().await;
        match reply? {
            Message::RealPaths(real) => Ok(real),
            _ => Err(not_started()),
        }
    }

    /// The host's user must be able to follow each path, though the container's root made it.
    async fn open_sources(&self, volumes: &[Volume]) {
        for _ in 0..2 * volumes.len() {
            match self
                .resolver
                .resolve(volumes)
                .err()
                .and_then(|refusal| refusal.closed)
            {
                Some(path) => self.folder.reclaim(&path).await,
                None => return,
            }
        }
    }

    async fn resolve_and_start(&self, mut spec: Spec) -> Started {
        let resolved = self.resolver.resolve(&spec.volumes);
        let resolved = resolved.map_err(|refusal| refusal.error)?;
        spec.volumes = resolved.iter().map(|one| one.volume.clone()).collect();
        let (container, mut channel) = self.start_container(&spec).await?;
        if let Err(error) = confirm(&mut channel, &resolved).await {
            container.kill().await;
            return Err(error);
        }
        Ok((container, channel))
    }

    async fn start_container(&self, spec: &Spec) -> Started {
        let started = Container::start(&self.engine, &self.folder, spec, Role::Sibling).await;
        started.map_err(|failure| {
            // The engine's own words may name the host's paths.
            tracing::warn!("a container for `docker run` did not start: {failure}");
            not_started()
        })
    }
}

/// The supervisor says which file is at each target. It has no command yet, so it can be believed.
async fn confirm(channel: &mut Channel, resolved: &[Resolved]) -> Result<(), CallError> {
    let programs = programs::install()
        .ok()
        .and_then(|path| path.metadata().ok());
    let programs = programs.ok_or_else(not_started)?;
    let mut paths = vec![PROGRAMS.to_owned()];
    paths.extend(resolved.iter().map(|one| one.volume.target.clone()));
    let Message::Identities(found) = ask(channel, Message::Identify(paths)).await? else {
        return Err(not_started());
    };
    // gVisor numbers files in its own way, which shows in a folder that no agent can swap.
    let is_comparable = found.first() == Some(&(programs.dev(), programs.ino()));
    let opened = resolved.iter().map(|one| &one.identity);
    match is_comparable && !found[1..].iter().eq(opened) {
        true => Err(failed(
            "a volume's source changed while it was being mounted",
        )),
        false => Ok(()),
    }
}

async fn ask(channel: &mut Channel, request: Message) -> Result<Message, CallError> {
    let exchange = async {
        channel.sender.send(request).await.ok()?;
        Some(channel.receiver.next().await?.message)
    };
    match tokio::time::timeout(ENGINE_REQUEST, exchange).await {
        Ok(Some(Message::Failed(reason))) => Err(failed(&reason)),
        Ok(Some(reply)) => Ok(reply),
        _ => Err(not_started()),
    }
}

fn failed(reason: &str) -> CallError {
    CallError::Failed(text::one_line(reason, 400))
}

fn not_started() -> CallError {
    failed("the container did not start")
}
