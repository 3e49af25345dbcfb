//! What a call needs of the attempt that makes it.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use proctor_core::failure::Stop;
use proctor_core::transcript::Budget;
use proctor_core::transcript::chat::Spend;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::name::ModelName;

#[async_trait]
pub trait Caller: Sync {
    fn remaining(&self) -> Budget;
    /// Returns what is left of the dollars that the run has set aside for this try.
    fn run_funds(&self) -> Option<f64>;
    fn charge(&self, model: &ModelName, spend: Spend) -> Result<(), Stop>;
    /// Tells the transcript and the operator.
    fn notice(&self, text: String);
    /// Waits for something that is not the agent's doing, with its clock and containers stopped.
    async fn off_the_clock(&self, wait: BoxFuture<'_, ()>);
    /// Says whether a wait would still be off the clock.
    fn may_wait(&self) -> bool;
    fn clock(&self) -> Duration;
    /// Moves the clock on to `time`, if waits have left it behind that.
    fn catch_up(&self, time: Duration);
}

/// Takes one of the permits that attempts share. Time in the queue is not the agent's.
pub async fn queue<'a>(permits: &'a Semaphore, caller: &dyn Caller) -> Option<SemaphorePermit<'a>> {
    let mut permit = permits.try_acquire().ok();
    if permit.is_none() {
        let wait = async { permit = permits.acquire().await.ok() };
        caller.off_the_clock(Box::pin(wait)).await;
    }
    permit
}
