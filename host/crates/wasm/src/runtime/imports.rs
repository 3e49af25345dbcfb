//! Turns each of an agent's imports into a `Call`.

use proctor_core::transcript::{Call, Reply};

use super::guest::Guest;
use crate::bindings::agent::proctor::eval::{files, model, shell, task, types, vision};
use crate::limits::BATCH_REQUESTS;
use crate::protocol::GuestMessage;

/// The outer error is a trap, and the inner one is for the guest.
type Fallible<T> = wasmtime::Result<Result<T, types::Error>>;

impl Guest {
    async fn call<T>(&mut self, call: Call, expected: fn(Reply) -> Option<T>) -> Fallible<T> {
        let mut outcomes = self.exchange(GuestMessage::Call(call), expected).await?;
        (outcomes.pop()).ok_or_else(|| wasmtime::format_err!("the call has no reply"))
    }

    async fn exchange<T>(
        &mut self,
        message: GuestMessage,
        expected: fn(Reply) -> Option<T>,
    ) -> wasmtime::Result<Vec<Result<T, types::Error>>> {
        self.drain_printers();
        let replies = self.channel.ask(message).await;
        let outcomes = replies.into_iter().map(|reply| {
            self.clock.catch_up(reply.clock);
            match reply.result.map(expected) {
                Ok(Some(value)) => Ok(Ok(value)),
                Ok(None) => wasmtime::bail!("the reply is not of the kind that the call asks for"),
                Err(error) => Ok(Err(error.into())),
            }
        });
        outcomes.collect()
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

    async fn load_region(
        &mut self,
        path: String,
        page: Option<u32>,
        region: vision::Region,
    ) -> Fallible<String> {
        let region = region.into();
        let call = Call::LoadRegion { path, page, region };
        self.call(call, reply!(Reply::Figure(figure) => figure))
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

    async fn chat_batch(
        &mut self,
        requests: Vec<model::Request>,
    ) -> wasmtime::Result<Vec<Result<model::Reply, types::Error>>> {
        let (mut requests, mut outcomes) = (requests.into_iter(), Vec::new());
        while requests.len() > 0 {
            let round = requests.by_ref().take(BATCH_REQUESTS).map(Into::into);
            let round = GuestMessage::ChatBatch(round.collect());
            let turn = reply!(Reply::Turn(turn) => turn.into());
            outcomes.extend(self.exchange(round, turn).await?);
        }
        Ok(outcomes)
    }
}
