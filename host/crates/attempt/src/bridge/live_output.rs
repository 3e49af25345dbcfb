//! What a command prints goes into the transcript before the command has ended.

use std::convert::Infallible;
use std::sync::Arc;

use proctor_core::transcript::{Event, Stream};
use proctor_sandbox::Sandbox;
use tokio::sync::Mutex;

use super::gate::Gate;
use crate::limits::{LAST_OUTPUT_TIME, LIVE_OUTPUT_BYTES, LIVE_OUTPUT_POLL, LIVE_OUTPUT_SHARE};

#[derive(Clone)]
pub struct LiveOutput {
    gate: Arc<Gate>,
    sandbox: Arc<Sandbox>,
    /// This counts the bytes recorded. Its lock keeps the pieces in order.
    recorded: Arc<Mutex<u64>>,
}

impl LiveOutput {
    pub fn new(gate: Arc<Gate>, sandbox: Arc<Sandbox>) -> Self {
        Self {
            gate,
            sandbox,
            recorded: Arc::default(),
        }
    }

    /// This records the output of `command` as it comes.
    pub async fn follow<T>(&self, command: impl Future<Output = T>) -> T {
        let ended = tokio::select! {
            ended = command => ended,
            never = self.poll() => match never {},
        };
        self.record().await;
        ended
    }

    /// This records what a command had printed when its attempt ended.
    pub async fn record_last(&self) {
        let _ = tokio::time::timeout(LAST_OUTPUT_TIME, self.record()).await;
    }

    /// Printing must not fill the transcript, so past a share of it only the ends are kept.
    async fn poll(&self) -> Infallible {
        let share = self.gate.limits().transcript_bytes / LIVE_OUTPUT_SHARE;
        while *self.recorded.lock().await < share.min(LIVE_OUTPUT_BYTES) {
            tokio::time::sleep(LIVE_OUTPUT_POLL).await;
            self.record().await;
        }
        std::future::pending().await
    }

    /// The supervisor gives each piece once, so a task of its own sees it into the transcript.
    async fn record(&self) {
        let this = self.clone();
        let task = tokio::spawn(async move {
            let mut recorded = this.recorded.lock().await;
            let printed = this.sandbox.printed().await.unwrap_or_default();
            for (stream, text) in [Stream::Stdout, Stream::Stderr].into_iter().zip(printed) {
                if !text.is_empty() {
                    *recorded += text.len() as u64;
                    let _ = this.gate.recorder.record(Event::Print { stream, text });
                }
            }
        });
        let _ = task.await;
    }
}
