//! The host serves each call of an agent's component here.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::transcript::{Call, CallResult, Event, Origin, Reply, Stream};
use proctor_model::Caller;
use proctor_sandbox::Workspace;
use proctor_wasm::Host;

use super::container::Container;
use super::gate::Gate;
use super::model_access::ModelAccess;
use crate::limits::PICTURE_FILE_BYTES;

/// Each attempt has its own.
pub struct Capabilities {
    pub gate: Arc<Gate>,
    pub workspace: Arc<Workspace>,
    pub container: Container,
    pub models: Arc<ModelAccess>,
}

impl Capabilities {
    async fn serve(&self, call: &Call) -> Result<Reply, Failure> {
        Ok(match call {
            Call::Remaining => Reply::Budget(self.models.meter.remaining()),
            Call::Log { .. } => Reply::Done,
            Call::Exec {
                command,
                timeout_seconds,
            } => Reply::Output(self.container.exec(command, *timeout_seconds).await?),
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
            Call::Docker { .. } | Call::Connect { .. } | Call::ListModels | Call::CountTokens => {
                Err(CallError::Invalid(
                    "only the container makes this call".into(),
                ))?
            }
        })
    }

    async fn write(&self, path: &str, contents: &[u8]) -> Result<(), Failure> {
        let written = self.workspace.write(path, contents).await;
        // A write that failed may have taken space too.
        let limit = self.gate.limits().disk_bytes;
        self.workspace.check_written(limit)?;
        Ok(written?)
    }
}

#[async_trait]
impl Host for Capabilities {
    async fn call(&self, call: Call) -> Result<CallResult, Stop> {
        self.gate
            .pass(Origin::Agent, &call, self.serve(&call))
            .await
    }

    fn print(&self, stream: Stream, text: String) -> Result<(), Stop> {
        self.gate.recorder.record(Event::Print { stream, text })
    }

    async fn sleep(&self, length: Duration) {
        let component = self.gate.clock.block_component();
        tokio::time::sleep(length).await;
        component.release().await;
    }
}
