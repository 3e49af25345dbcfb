//! What a call needs of the attempt that makes it.

use async_trait::async_trait;
use futures::future::BoxFuture;
use proctor_core::failure::{CallError, Stop};
use proctor_core::transcript::Budget;
use proctor_core::transcript::chat::Spend;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::client::ModelClient;
use crate::limits::LEAST_OUTPUT_TOKENS;

#[async_trait]
pub trait Caller: Sync {
    fn remaining(&self) -> Budget;
    fn charge(&self, spend: Spend) -> Result<(), Stop>;
    /// Tells the transcript and the operator.
    fn notice(&self, text: String);
    /// Waits for something that is not the agent's doing, with its clock and containers stopped.
    async fn off_the_clock(&self, wait: BoxFuture<'_, ()>);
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

/// The longest reply, up to `wanted`, with which the call is sure to stay within the budget.
pub fn reserve(to: &ModelClient, left: Budget, prompt: u64, wanted: u32) -> Result<u32, CallError> {
    let least = wanted.min(LEAST_OUTPUT_TOKENS).into();
    let mut output = u64::from(wanted);
    if let Some(tokens) = left.tokens {
        output = output.min(tokens.saturating_sub(prompt));
        if output < least {
            return Err(CallError::Exhausted(format!(
                "this call may need more than the {tokens} tokens that are left (--token-limit)"
            )));
        }
    }
    if let Some(usd) = left.usd {
        let price = to.choice.price.as_ref();
        output = output.min(price.map_or(0, |price| price.output_for(usd, prompt)));
        if output < least {
            return Err(CallError::Exhausted(format!(
                "this call may cost more than the ${usd:.4} that is left (--cost-limit)"
            )));
        }
    }
    Ok(output as u32)
}
