//! The host holds a short exchange with each model before a machine's first attempt.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use proctor_core::failure::Stop;
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{Budget, Capability};
use proctor_model::{Caller, ModelName, Session};

use crate::bridge::{budget, dollars_left};
use crate::local::LocalExecutor;

/// A check has the budget of one attempt, and no clock.
pub struct ModelCheck<'a> {
    executor: &'a LocalExecutor,
    funds_usd: Option<f64>,
    spend: Mutex<Spend>,
}

impl<'a> ModelCheck<'a> {
    pub fn new(executor: &'a LocalExecutor, funds_usd: Option<f64>) -> Self {
        Self {
            executor,
            funds_usd,
            spend: Mutex::default(),
        }
    }

    /// The executor's attempts start from what this learns of each server.
    pub async fn run(&self) -> Result<(), Stop> {
        let Some(models) = &self.executor.models else {
            return Ok(());
        };
        let denied = &self.executor.conditions.denied;
        let [may_chat, may_ask] =
            [Capability::Model, Capability::Vision].map(|one| !denied.contains(&one));
        let session = Session::new(models.clone());
        Box::pin(session.check(may_chat, may_ask, self)).await
    }

    /// This counts a check that failed or was dropped too.
    pub fn spend(&self) -> Spend {
        *self.spend.locked()
    }
}

#[async_trait]
impl Caller for ModelCheck<'_> {
    fn remaining(&self) -> Budget {
        let limits = &self.executor.conditions.limits;
        budget(limits, limits.time(), self.spend())
    }

    fn run_funds(&self) -> Option<f64> {
        dollars_left(self.funds_usd, self.spend())
    }

    fn charge(&self, _: &ModelName, spend: Spend) -> Result<(), Stop> {
        *self.spend.locked() += spend;
        Ok(())
    }

    fn notice(&self, text: String) {
        tracing::warn!("{text}");
    }

    async fn off_the_clock(&self, wait: BoxFuture<'_, ()>) {
        wait.await;
    }

    fn may_wait(&self) -> bool {
        true
    }

    fn clock(&self) -> Duration {
        Duration::ZERO
    }

    fn catch_up(&self, _: Duration) {}
}
