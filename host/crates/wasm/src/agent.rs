//! Runs an agent, and turns each of its imports into a `Call`.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use proctor_core::transcript::{Call, Reply, Start};

use super::bindings::agent::AgentPre;
use super::bindings::agent::proctor::eval::{files, model, shell, task, types, vision};
use super::guest::Guest;
use super::link::link;
use super::{Exit, Host, Plugin, World};

#[derive(Clone)]
pub struct Agent {
    pub plugin: Plugin,
    linked: AgentPre<Guest>,
}

impl Agent {
    pub fn new(plugin: Plugin) -> Result<Self> {
        let linked = link(&plugin, World::Agent, AgentPre::new)?;
        Ok(Self { plugin, linked })
    }

    /// Runs a fresh instance until it returns, or until this future is dropped.
    pub async fn run(&self, start: &Start, host: Arc<dyn Host>) -> Result<(), Exit> {
        let started = Instant::now();
        let mut store = Guest::store(host, start.time, start.seed);
        let returned = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            let start_microseconds = started.elapsed().as_micros();
            tracing::debug!(start_microseconds, "the agent is instantiated");
            instance
                .call_run(&mut store, &start.assignment.clone().into())
                .await
        };
        let returned = returned.await;
        let memory_bytes = store.data().allocated_bytes;
        tracing::debug!(memory_bytes, "the agent has ended");
        let drained = store.data().drain_printers();
        returned?.map_err(|message| Exit::failed(&message))?;
        Ok(drained?)
    }
}

/// The outer error is a trap, and the inner one is for the guest.
type Fallible<T> = wasmtime::Result<Result<T, types::Error>>;

impl Guest {
    async fn call<T>(&mut self, call: Call, expected: fn(Reply) -> Option<T>) -> Fallible<T> {
        self.drain_printers()?;
        let answer = self.host.call(call).await?;
        self.clock.catch_up(answer.clock);
        match answer.result.map(expected) {
            Ok(Some(value)) => Ok(Ok(value)),
            Ok(None) => wasmtime::bail!("the reply is not of the kind that the call asks for"),
            Err(error) => Ok(Err(error.into())),
        }
    }
}

/// Picks the one kind of reply that fits a call.
macro_rules! reply {
    ($pattern:pat => $value:expr) => {
        |reply| match reply {
            $pattern => Some($value),
            _ => None,
        }
    };
}

impl types::Host for Guest {}

impl task::Host for Guest {
    async fn remaining(&mut self) -> wasmtime::Result<task::Budget> {
        let budget = reply!(Reply::Budget(budget) => budget.into());
        Ok(self.call(Call::Remaining, budget).await??)
    }

    async fn log(&mut self, message: String) -> wasmtime::Result<()> {
        Ok(self
            .call(Call::Log { message }, reply!(Reply::Done => ()))
            .await??)
    }
}

impl shell::Host for Guest {
    async fn exec(
        &mut self,
        command: String,
        timeout_seconds: Option<u32>,
    ) -> Fallible<shell::Output> {
        let call = Call::Exec {
            command,
            timeout_seconds,
        };
        self.call(call, reply!(Reply::Output(output) => output.into()))
            .await
    }
}

impl files::Host for Guest {
    async fn read(&mut self, path: String, offset: u64, length: u32) -> Fallible<Vec<u8>> {
        let call = Call::Read {
            path,
            offset,
            length,
        };
        self.call(call, reply!(Reply::Contents(bytes) => bytes))
            .await
    }

    async fn write(&mut self, path: String, contents: Vec<u8>) -> Fallible<()> {
        self.call(Call::Write { path, contents }, reply!(Reply::Done => ()))
            .await
    }

    async fn entries(&mut self, path: String) -> Fallible<Vec<files::Entry>> {
        let entries = reply!(Reply::Entries(all) => all.into_iter().map(Into::into).collect());
        self.call(Call::Entries { path }, entries).await
    }
}

impl vision::Host for Guest {
    async fn load(&mut self, path: String, page: Option<u32>) -> Fallible<String> {
        self.call(
            Call::Load { path, page },
            reply!(Reply::Figure(figure) => figure),
        )
        .await
    }

    async fn ask(&mut self, question: String, figures: Vec<String>) -> Fallible<String> {
        self.call(
            Call::Ask { question, figures },
            reply!(Reply::Text(text) => text),
        )
        .await
    }
}

impl model::Host for Guest {
    async fn chat(&mut self, request: model::Request) -> Fallible<model::Reply> {
        self.call(
            Call::Chat(request.into()),
            reply!(Reply::Turn(turn) => turn.into()),
        )
        .await
    }
}
