//! The host serves each call of an agent's component here.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::transcript::chat::ChatRequest;
use proctor_core::transcript::{Call, CallResult, Event, Origin, Reply, Stream};
use proctor_model::{Caller, picture};
use proctor_sandbox::Workspace;
use proctor_wasm::Host;

use super::container::Container;
use super::files::Files;
use super::gate::Gate;
use super::ghostscript::Ghostscript;
use super::model_access::ModelAccess;
use crate::limits::PICTURE_FILE_BYTES;

/// Each attempt has its own.
pub struct Capabilities {
    pub gate: Arc<Gate>,
    pub workspace: Arc<Workspace>,
    pub container: Container,
    pub models: Arc<ModelAccess>,
    pub ghostscript: Ghostscript,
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
            } => {
                let files = self.container.files().await?;
                Reply::Contents(files.read(path, *offset, (*length).into()).await?)
            }
            Call::Write { path, contents } => {
                self.write(path, contents).await?;
                Reply::Done
            }
            Call::Entries { path } => {
                Reply::Entries(self.container.files().await?.entries(path).await?)
            }
            Call::Load { path, page } => {
                let file = self.read_figure(self.container.files().await?, path);
                Reply::Figure(self.models.load(path, file, *page).await?)
            }
            Call::LoadRegion { path, page, region } => {
                let file = self.read_figure(self.container.files().await?, path);
                Reply::Figure(self.models.load_region(path, file, *page, *region).await?)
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

    /// A file that is too large is returned as it is, for the loader to refuse.
    async fn read_figure(&self, files: Files, path: &str) -> Result<Vec<u8>, CallError> {
        let file = files.read(path, 0, PICTURE_FILE_BYTES + 1).await?;
        if !picture::is_postscript(&file) || file.len() as u64 > PICTURE_FILE_BYTES {
            return Ok(file);
        }
        // The future is boxed, or every call of every agent would carry room for it.
        Box::pin(self.ghostscript.make_pdf(path, file)).await
    }

    async fn write(&self, path: &str, contents: &[u8]) -> Result<(), Failure> {
        let written = self.container.files().await?.write(path, contents).await;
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

    async fn chat_batch(&self, requests: Vec<ChatRequest>) -> Result<Vec<CallResult>, Stop> {
        let calls = Vec::from_iter(requests.into_iter().map(Call::Chat));
        let work = Vec::from_iter(calls.iter().map(|call| (call, self.serve(call))));
        self.gate.pass_batch(work).await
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
