//! Waits out an outage of the NATS server.

use anyhow::Result;
use tokio::time::Instant;

use crate::limits::{OUTAGE, RETRY_DELAY};

/// Repeats a request, which must be idempotent, until it succeeds or the outage is too long.
pub async fn retry<T, Request: Future<Output = Result<T>>>(
    what: &str,
    request: impl Fn() -> Request,
) -> Result<T> {
    let deadline = Instant::now() + OUTAGE;
    let mut has_warned = false;
    loop {
        match request().await {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() > deadline => {
                return Err(error.context(format!("cannot {what} on the NATS server")));
            }
            Err(error) if !has_warned => tracing::warn!("cannot {what} yet: {error:#}"),
            Err(_) => {}
        }
        has_warned = true;
        tokio::time::sleep(RETRY_DELAY).await;
    }
}
