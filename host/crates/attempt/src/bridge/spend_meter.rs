//! The meter counts what an attempt spends on models, and says what it has left.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::BoxFuture;
use proctor_core::failure::Stop;
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{Budget, Event};

use super::gate::Gate;
use crate::allowance::Wait;

pub struct SpendMeter {
    gate: Arc<Gate>,
    spend: Mutex<Spend>,
}

impl SpendMeter {
    pub fn new(gate: Arc<Gate>) -> Self {
        let spend = Mutex::default();
        Self { gate, spend }
    }

    pub fn spend(&self) -> Spend {
        *self.spend.locked()
    }
}

#[async_trait]
impl proctor_model::Caller for SpendMeter {
    fn remaining(&self) -> Budget {
        let (limits, spend) = (self.gate.limits(), self.spend());
        let usd = limits.cost_usd.zip(spend.cost_usd);
        Budget {
            seconds: self.gate.time_left().as_secs(),
            usd: usd.map(|(limit, spent)| (limit - spent).max(0.0)),
            tokens: (limits.tokens).map(|limit| limit.saturating_sub(spend.usage.total())),
        }
    }

    fn charge(&self, spend: Spend) -> Result<(), Stop> {
        *self.spend.locked() += spend;
        self.gate.recorder.record(Event::Spend(spend))
    }

    fn notice(&self, text: String) {
        tracing::warn!("{text}");
        self.gate.recorder.notice(text);
    }

    async fn off_the_clock(&self, wait: BoxFuture<'_, ()>) {
        let clock = &self.gate.clock;
        let had_allowance = clock.has_allowance(Wait::Model);
        clock.stop_for(Wait::Model, wait).await;
        if had_allowance && !clock.has_allowance(Wait::Model) {
            let all = humantime::format_duration(Wait::Model.allowance().unwrap_or_default());
            self.notice(format!(
                "an attempt has waited {all} in all; any more is on its clock"
            ));
        }
    }
}
