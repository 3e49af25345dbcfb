//! What serves an instance, and how an instance can end.

use std::time::Duration;

use async_trait::async_trait;
use proctor_core::failure::Stop;
use proctor_core::text;
use proctor_core::transcript::chat::ChatRequest;
use proctor_core::transcript::{Call, CallResult, Stream};

use crate::limits::ERROR_CHARACTERS;

/// The world beyond an instance: the bridge in a run, and the transcript in a replay.
#[async_trait]
pub trait Host: Send + Sync {
    async fn call(&self, call: Call) -> Result<CallResult, Stop>;
    /// Each request is a call of its own, and they are served at once. The results are in order.
    async fn chat_batch(&self, requests: Vec<ChatRequest>) -> Result<Vec<CallResult>, Stop>;
    fn print(&self, stream: Stream, text: String) -> Result<(), Stop>;
    async fn sleep(&self, length: Duration);
}

/// Why a plugin gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Exit {
    /// It trapped, or returned an error.
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

impl Exit {
    pub(crate) fn failed(message: &str) -> Self {
        Self::Failed(text::clip(message, ERROR_CHARACTERS).into_owned())
    }
}
