//! `model.chat`, and the attempt's side of every model call: its budget, its clock and its record.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::future::BoxFuture;
use proctor_core::digest::Digest;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::locking::Locked;
use proctor_core::transcript::Budget;
use proctor_core::transcript::chat::{ChatRequest, Spend, Turn};
use proctor_model::{Caller, Models, Session};

use super::clock::Clock;
use super::{Container, Gate};
use crate::limits::WAIT_CREDIT;

/// One attempt's use of the run's models.
pub struct ModelAccess {
    pub(super) gate: Arc<Gate>,
    container: Arc<Container>,
    /// Held for a whole call, so that no two calls are promised the same money.
    session: Option<tokio::sync::Mutex<Session>>,
    /// The size of each figure that this attempt has loaded. The blobs hold other attempts' too.
    pub(super) figures: Mutex<HashMap<Digest, u64>>,
    credit: Mutex<Duration>,
}

impl ModelAccess {
    pub fn new(models: Option<Arc<Models>>, gate: Arc<Gate>, container: Arc<Container>) -> Self {
        Self {
            gate,
            container,
            session: models.map(|models| Session::new(models).into()),
            figures: Mutex::default(),
            credit: Mutex::new(WAIT_CREDIT),
        }
    }

    pub(super) fn session(&self) -> Result<&tokio::sync::Mutex<Session>, CallError> {
        self.session.as_ref().ok_or_else(|| {
            CallError::Denied("this run has no model; the operator names one with --model".into())
        })
    }

    pub async fn chat(&self, request: &ChatRequest) -> Result<Turn, Failure> {
        let mut session = self.session()?.lock().await;
        let pictures = self.pictures(proctor_model::figures(request), CallError::ContextFull)?;
        // Boxed, or every call of every agent would carry room for this one.
        Box::pin(session.chat(request, &pictures, self)).await
    }
}

#[async_trait]
impl Caller for ModelAccess {
    fn remaining(&self) -> Budget {
        self.gate.remaining()
    }

    fn charge(&self, spend: Spend) -> Result<(), Stop> {
        self.gate.charge(spend)
    }

    fn notice(&self, text: String) {
        tracing::warn!("{text}");
        self.gate.notice(text);
    }

    async fn off_the_clock(&self, mut wait: BoxFuture<'_, ()>) {
        if self.credit.locked().is_zero() {
            return wait.await;
        }
        // In this order, the containers never run while the clock stands.
        let sandbox = self.container.started().await;
        if let Some(sandbox) = &sandbox {
            sandbox.pause().await;
        }
        let is_over = wait_on_credit(&self.credit, &self.gate.clock, &mut wait).await;
        if let Some(sandbox) = &sandbox {
            sandbox.resume().await;
        }
        if !is_over {
            let credit = humantime::format_duration(WAIT_CREDIT);
            self.notice(format!(
                "an attempt has waited {credit} in all; any more is on its clock"
            ));
            wait.await;
        }
    }
}

/// Stops the clock until the wait is over, or else the credit is. Says whether the wait is.
async fn wait_on_credit(
    credit: &Mutex<Duration>,
    clock: &Clock,
    wait: &mut BoxFuture<'_, ()>,
) -> bool {
    let left = *credit.locked();
    let (_pause, since) = (clock.pause(), Instant::now());
    let is_over = tokio::time::timeout(left, wait).await.is_ok();
    *credit.locked() = left.saturating_sub(since.elapsed());
    is_over
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_clock_stands_only_while_the_credit_lasts() {
        const SHORT: Duration = Duration::from_millis(10);
        let (began, clock) = (Instant::now(), Clock::start());
        let credit = Mutex::new(WAIT_CREDIT);
        let mut brief = async { tokio::time::sleep(SHORT).await }.boxed();
        assert!(wait_on_credit(&credit, &clock, &mut brief).await);
        assert!(*credit.locked() <= WAIT_CREDIT - SHORT);

        *credit.locked() = SHORT;
        let mut endless = std::future::pending::<()>().boxed();
        assert!(!wait_on_credit(&credit, &clock, &mut endless).await);
        assert!(credit.locked().is_zero());
        let used = clock.elapsed();
        assert!(used + 2 * SHORT <= began.elapsed());
        tokio::time::sleep(SHORT).await;
        assert!(clock.elapsed() >= used + SHORT);
    }
}
