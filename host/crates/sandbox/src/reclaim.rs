//! The host takes back the files that a container's root owns, to read them or to remove them.

use std::fs;
use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::StreamExt;
use proctor_core::limits::{GIB, Limits};

use super::attempt_folder::AttemptFolder;
use super::container::Container;
use super::protocol::{Message, Reclaim};
use super::spec::{Role, Spec};
use super::tree;
use crate::limits::{ENGINE_REQUEST, SUPERVISOR_REPLY};

impl AttemptFolder {
    /// This gives the host's user a path in the workspace that the container's root keeps from it.
    pub async fn reclaim(self: &Arc<Self>, path: &str) {
        if let Some(link) = self.supervisor() {
            let request = Message::Reclaim(path.into());
            link.count(request, SUPERVISOR_REPLY).await;
        } else if let Err(error) = self.reclaim_afresh(Reclaim::Everything).await {
            tracing::debug!("cannot reclaim a workspace: {error:#}");
        }
    }

    /// This reclaims from a container that no agent has touched. The attempt's own must be frozen
    /// or gone.
    pub async fn reclaim_afresh(self: &Arc<Self>, what: Reclaim) -> Result<()> {
        let image = self.image()?;
        let limits = Limits {
            cpus: 1.0,
            memory_bytes: GIB,
            ..Limits::default()
        };
        let spec = Spec {
            image,
            limits,
            ..Spec::default()
        };
        let engine = self.engine().await?;
        let (container, mut channel) =
            Container::start(&engine, self, &spec, Role::Reclaim(what)).await?;
        let reply = tokio::time::timeout(ENGINE_REQUEST, channel.receiver.next()).await;
        container.kill().await;
        match reply?.map(|frame| frame.message) {
            Some(Message::Count(_)) => Ok(()),
            reply => anyhow::bail!("the container that changes the files' owner said {reply:?}"),
        }
    }

    /// This removes the containers, then the folder. After an error, a later sweep tries again.
    pub async fn remove(self: &Arc<Self>) -> Result<()> {
        let empty = async || {
            let workspace = self.workspace();
            tokio::task::spawn_blocking(move || tree::remove(&workspace)).await?
        };
        let remove = async {
            self.remove_containers().await?;
            match empty().await {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    self.reclaim_afresh(Reclaim::Everything).await?;
                    self.remove_containers().await?;
                    empty().await?;
                }
                emptied => emptied?,
            }
            anyhow::Ok(fs::remove_dir_all(self.path())?)
        };
        (remove.await).with_context(|| format!("cannot remove {}", self.path().display()))
    }
}
