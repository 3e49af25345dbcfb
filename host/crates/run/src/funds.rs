//! A run's cost limit holds on any number of machines, because each try is granted its money first.

use anyhow::{Context, Result};
use proctor_attempt::Outcome;
use proctor_core::failure::Fault;
use tokio::sync::{Mutex, watch};

use crate::folder::RunFolder;
use crate::limits::GRANT_MARGIN;
use crate::manifest::Manifest;

/// A run stops with this error, and can be resumed with a higher limit.
#[derive(Debug, thiserror::Error)]
#[error("the run cannot go on within its cost limit")]
pub struct CostLimitReached;

pub struct Funds {
    per_try_usd: f64,
    state: watch::Sender<State>,
    /// The lock is fair, so tries get their grants in the order in which they asked.
    queue: Mutex<()>,
}

struct State {
    /// This is neither spent nor granted.
    free_usd: f64,
    open_grants: usize,
}

impl Funds {
    /// Returns None for a run that has no limit, or nothing to spend on.
    pub fn of(folder: &RunFolder, manifest: &Manifest) -> Result<Option<Self>> {
        let conditions = &manifest.config.conditions;
        let (Some(limit), Some(_)) = (manifest.cost_limit_usd, &conditions.model) else {
            return Ok(None);
        };
        let spent = folder.spent(manifest)?.cost_usd;
        let (spent, per_try) = (spent.zip(conditions.max_cost_usd()))
            .context("the run's cost is unknown, so its limit cannot be enforced")?;
        Ok(Some(Self::new(limit - spent, per_try)))
    }

    pub fn new(free_usd: f64, per_try_usd: f64) -> Self {
        let state = watch::Sender::new(State {
            free_usd,
            open_grants: 0,
        });
        Self {
            per_try_usd,
            state,
            queue: Mutex::default(),
        }
    }

    pub fn free_usd(&self) -> f64 {
        self.state.borrow().free_usd.max(0.0)
    }

    /// Waits until a try can have all that it may spend. A try that is alone takes what there is.
    pub async fn grant(&self) -> Result<f64, CostLimitReached> {
        let _first = self.queue.lock().await;
        let mut changes = self.state.subscribe();
        loop {
            let mut granted = None;
            self.state.send_if_modified(|state| {
                granted = state.grant(self.per_try_usd);
                false
            });
            match granted {
                Some(granted) => return granted,
                None => drop(changes.changed().await),
            }
        }
    }

    /// Gives back what a try has not spent. A grant that is never settled counts as spent.
    pub fn settle(&self, grant_usd: f64, outcome: &Outcome) {
        let spent = match outcome.fault {
            // The grant stays open, so that no other try starts only to run out too.
            Some(Fault::RunCostLimit(_)) => return,
            // A lost worker may have spent more than it had reported.
            Some(Fault::WorkerLost(_)) => None,
            _ => [outcome.spend.cost_usd, outcome.check_spend.cost_usd]
                .into_iter()
                .sum(),
        };
        self.state.send_modify(|state| {
            state.free_usd += grant_usd - spent.unwrap_or(grant_usd);
            state.open_grants -= 1;
        });
    }
}

impl State {
    fn grant(&mut self, per_try_usd: f64) -> Option<Result<f64, CostLimitReached>> {
        if self.free_usd < per_try_usd && self.open_grants > 0 {
            return None;
        }
        if self.free_usd <= 0.0 {
            return Some(Err(CostLimitReached));
        }
        let usd = self.free_usd.min(per_try_usd * GRANT_MARGIN);
        self.free_usd -= usd;
        self.open_grants += 1;
        Some(Ok(usd))
    }
}
