//! A container that is no agent's reaches the network by the same rules, through a gate of its own.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use proctor_core::failure::{CallError, Stop};
use proctor_core::limits::Limits;
use proctor_core::transcript::{self, Blobs, Call, Event, Reader, Transcript};
use proctor_sandbox::{Engine, Spec, Workspace};

use super::environments::EnvironmentImage;
use super::gate::{Gate, Policy};
use super::network::{Admission, Proxy, Reach, Registries, Rules};

/// Dropping it ends every connection.
pub struct OwnNetwork {
    gate: Arc<Gate>,
    _proxy: Proxy,
}

impl OwnNetwork {
    /// This listens among the workspace's sockets, and adds to `spec` all that leads there.
    pub async fn open(
        engine: &Engine,
        rules: Rules,
        image: &EnvironmentImage,
        workspace: &Workspace,
        spec: &mut Spec,
    ) -> Result<Self, Stop> {
        let mut registries = Registries::default();
        if rules.reach != Reach::None {
            let bare = Spec {
                environment: Vec::new(),
                mounts: Vec::new(),
                sockets: None,
                hides_workspace: false,
                ..spec.clone()
            };
            registries = image.registries.get(engine, &bare, false).await?;
        }
        let (denied, limits) = (BTreeSet::new(), Limits::default());
        let (path, blobs) = (workspace.path(), Blobs::at(workspace.path().into()));
        let path = path.join(transcript::FILE_NAME);
        let transcript = Transcript::create(&path, blobs, limits.transcript_bytes)
            .map_err(|error| Stop::Abort(format!("{error:#}")))?;
        let gate = Arc::new(Gate::open(Policy { denied, limits }, transcript));
        let admission = Admission::Agent(rules, Box::new(registries));
        let _proxy = Proxy::start(gate.clone(), Arc::default(), admission, workspace, spec)?;
        Ok(Self { gate, _proxy })
    }

    /// This lists each `HOST:PORT` that was asked for and never reached, with the reason.
    pub fn unreached(&self) -> Result<Vec<(String, CallError)>> {
        let (mut asked, mut reached, mut failed) = (HashMap::new(), BTreeSet::new(), Vec::new());
        for line in Reader::open(self.gate.recorder.transcript.path())? {
            match line?.event {
                Event::Call {
                    id,
                    call: Call::Connect { host, port },
                    ..
                } => drop(asked.insert(id, format!("{host}:{port}"))),
                Event::Reply { id, result, .. } => match (asked.remove(&id), result) {
                    (Some(target), Ok(_)) => drop(reached.insert(target)),
                    (Some(target), Err(error)) => failed.push((target, error)),
                    (None, _) => {}
                },
                _ => {}
            }
        }
        failed.retain(|(target, _)| !reached.contains(target));
        Ok(failed)
    }
}
