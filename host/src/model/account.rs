//! What a call needs of the attempt that makes it.

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::failure::Stop;
use crate::transcript::Budget;
use crate::transcript::chat::Spend;

#[async_trait]
pub trait Account: Sync {
    fn remaining(&self) -> Budget;
    fn charge(&self, spend: Spend) -> Result<(), Stop>;
    /// Tells the transcript and the operator.
    fn notice(&self, text: String);
    /// Waits for something that is not the agent's doing, with its clock and containers stopped.
    async fn off_the_clock(&self, wait: BoxFuture<'_, ()>);
}

/// Takes one of the slots that attempts share. Time in the queue is not the agent's.
pub async fn queue<'a>(slots: &'a Semaphore, account: &dyn Account) -> Option<SemaphorePermit<'a>> {
    let mut slot = slots.try_acquire().ok();
    if slot.is_none() {
        let wait = async { slot = slots.acquire().await.ok() };
        account.off_the_clock(Box::pin(wait)).await;
    }
    slot
}
