//! Ctrl-C and SIGTERM stop a command in good order.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::status::Status;

/// Returns a token that Ctrl-C or SIGTERM cancels. A second signal ends the process at once.
pub fn on_interrupt() -> Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if cancel.is_cancelled() {
                std::process::exit(Status::Interrupted as i32);
            }
            tracing::info!("stopping; press Ctrl-C again to leave at once");
            cancel.cancel();
        }
    });
    Ok(token)
}
