//! The meter counts what an attempt spends on models, and says what it has left.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use proctor_core::failure::Stop;
use proctor_core::limits::Limits;
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{Budget, Event};
use proctor_model::ModelName;

use super::gate::Gate;
use crate::allowance::Wait;

pub struct SpendMeter {
    gate: Arc<Gate>,
    funds_usd: Option<f64>,
    by_model: Mutex<BTreeMap<String, Spend>>,
}

impl SpendMeter {
    pub fn new(gate: Arc<Gate>, funds_usd: Option<f64>) -> Self {
        Self {
            gate,
            funds_usd,
            by_model: Mutex::default(),
        }
    }

    pub fn by_model(&self) -> BTreeMap<String, Spend> {
        self.by_model.locked().clone()
    }

    pub fn spend(&self) -> Spend {
        self.by_model.locked().values().copied().sum()
    }
}

#[async_trait]
impl proctor_model::Caller for SpendMeter {
    fn remaining(&self) -> Budget {
        let (limits, spend) = (self.gate.limits(), self.spend());
        budget(limits, self.gate.time_left(), spend)
    }

    fn run_funds(&self) -> Option<f64> {
        dollars_left(self.funds_usd, self.spend())
    }

    fn charge(&self, model: &ModelName, spend: Spend) -> Result<(), Stop> {
        *self.by_model.locked().entry(model.to_string()).or_default() += spend;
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

    fn may_wait(&self) -> bool {
        self.gate.clock.has_allowance(Wait::Model)
    }

    fn clock(&self) -> Duration {
        self.gate.clock.elapsed()
    }

    fn catch_up(&self, time: Duration) {
        let time = time.min(self.gate.limits().time());
        self.gate.clock.catch_up(time, Wait::Model);
    }
}

pub fn budget(limits: &Limits, time_left: Duration, spend: Spend) -> Budget {
    Budget {
        seconds: time_left.as_secs(),
        usd: dollars_left(limits.cost_usd, spend),
        tokens: (limits.tokens).map(|limit| limit.saturating_sub(spend.usage.total())),
    }
}

pub fn dollars_left(limit_usd: Option<f64>, spend: Spend) -> Option<f64> {
    Some((limit_usd? - spend.cost_usd?).max(0.0))
}
