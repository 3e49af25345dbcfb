//! Any task of an attempt can end it through this signal.

use std::sync::Arc;

use proctor_core::failure::Stop;
use tokio::sync::SetOnce;

#[derive(Clone, Default)]
pub struct StopSignal(Arc<SetOnce<Stop>>);

impl StopSignal {
    /// This returns the first reason that was given, which is the one that counts.
    pub fn raise(&self, reason: Stop) -> Stop {
        let _ = self.0.set(reason.clone());
        self.reason().unwrap_or(reason)
    }

    pub fn reason(&self) -> Option<Stop> {
        self.0.get().cloned()
    }

    pub async fn raised(&self) -> Stop {
        self.0.wait().await.clone()
    }
}
