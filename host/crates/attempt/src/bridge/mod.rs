//! An agent's whole world: one gate, and behind it a file for each capability.

pub mod agent_files;
mod clock;
mod container;
mod docker;
mod files;
mod gate;
pub mod gateway;
mod model;
mod network;
mod shell;
mod vision;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use container::{Container, Containers, Image};
pub use gate::{Gate, Policy};
pub use model::ModelAccess;
pub use network::{NetworkPolicy, Reach};

use crate::limits::PICTURE_FILE_BYTES;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::transcript::{Call, CallResult, Event, Origin, Reply, Stream};
use proctor_sandbox::Workspace;
use proctor_wasm::Host;

/// One attempt's capabilities.
pub struct Bridge {
    pub gate: Arc<Gate>,
    pub workspace: Arc<Workspace>,
    pub container: Arc<Container>,
    pub models: Arc<ModelAccess>,
}

impl Bridge {
    async fn serve(&self, call: &Call) -> Result<Reply, Failure> {
        Ok(match call {
            Call::Remaining => Reply::Budget(self.gate.remaining()),
            Call::Log { .. } => Reply::Done,
            Call::Exec {
                command,
                timeout_seconds,
            } => Reply::Output(self.exec(command, *timeout_seconds).await?),
            Call::Read {
                path,
                offset,
                length,
            } => Reply::Contents(self.workspace.read(path, *offset, (*length).into()).await?),
            Call::Write { path, contents } => {
                self.write(path, contents).await?;
                Reply::Done
            }
            Call::Entries { path } => Reply::Entries(self.workspace.entries(path).await?),
            Call::Load { path, page } => {
                let file = self.workspace.read(path, 0, PICTURE_FILE_BYTES + 1);
                Reply::Figure(self.models.load(path, file, *page).await?)
            }
            Call::Ask { question, figures } => {
                Reply::Text(self.models.ask(question, figures).await?)
            }
            Call::Chat(request) => Reply::Turn(self.models.chat(request).await?),
            Call::Docker { .. } | Call::Connect { .. } => Err(CallError::Invalid(
                "only the container makes this call".into(),
            ))?,
        })
    }
}

#[async_trait]
impl Host for Bridge {
    async fn call(&self, call: Call) -> Result<CallResult, Stop> {
        self.gate
            .pass(Origin::Agent, &call, self.serve(&call))
            .await
    }

    fn print(&self, stream: Stream, text: String) -> Result<(), Stop> {
        self.gate.record(Event::Print { stream, text })
    }

    async fn sleep(&self, length: Duration) {
        tokio::time::sleep(length).await;
    }
}
