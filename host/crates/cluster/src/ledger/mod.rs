//! The state of each try. Every change is a compare-and-swap, so a try ends exactly once.

mod bucket;

use std::sync::Arc;

use anyhow::Result;
use async_nats::jetstream;
use proctor_attempt::Outcome;
use proctor_core::transcript::chat::Spend;
use serde::{Deserialize, Serialize};

use self::bucket::Bucket;
use super::retry::retry;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Queued,
    Held(Hold),
    /// The transcript and blobs are in the run's object store, under the try's key.
    Ended(Box<Outcome>),
    Lost {
        reason: String,
        spend: Spend,
    },
    /// No attempt can go on, as with a wrong API key.
    Aborted(String),
    /// This is the same, for a try that had spent something.
    AbortedAtCost {
        reason: String,
        spend: Spend,
    },
    Cancelled(Spend),
}

impl State {
    /// Returns None once the try is over.
    fn spend_if_open(&self) -> Option<Spend> {
        match self {
            Self::Queued => Some(Spend::default()),
            Self::Held(hold) => Some(hold.spend),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub worker: String,
    /// The token tells this hold from any other.
    pub token: u64,
    /// This numbers the queue's message. If the same one is delivered again, the lease has run out.
    pub sequence: u64,
    /// The cost is as of the last heartbeat, so that a lost try keeps its cost.
    pub spend: Spend,
}

impl Hold {
    pub fn owns(&self, state: Option<&State>) -> bool {
        matches!(state, Some(State::Held(hold)) if hold.token == self.token)
    }
}

/// Each change returns the state after it, which is None for a try that the ledger does not have.
#[derive(Clone)]
pub struct Ledger(Arc<dyn Bucket>);

impl Ledger {
    pub async fn open(jetstream: &jetstream::Context) -> Result<Self> {
        Ok(Self(Arc::new(bucket::open(jetstream).await?)))
    }

    pub async fn state(&self, key: &str) -> Result<Option<State>> {
        self.update(key, |_| None).await
    }

    /// Queues a try that is new or was stopped. A resumed run finds any other as it left it.
    pub async fn queue(&self, key: &str) -> Result<Option<State>> {
        let queue = |state: Option<&State>| {
            matches!(
                state,
                None | Some(State::Cancelled(_) | State::Aborted(_) | State::AbortedAtCost { .. })
            )
            .then_some(State::Queued)
        };
        self.update(key, queue).await
    }

    /// Gives a queued try to the first worker that asks.
    pub async fn claim(&self, key: &str, hold: &Hold) -> Result<Option<State>> {
        let claim = |state: Option<&State>| {
            (state == Some(&State::Queued)).then(|| State::Held(hold.clone()))
        };
        self.update(key, claim).await
    }

    /// Sets the try's state, if `hold` still owns it.
    pub async fn report(&self, key: &str, hold: &Hold, next: &State) -> Result<Option<State>> {
        self.update(key, |state| hold.owns(state).then(|| next.clone()))
            .await
    }

    /// Takes the try from a worker that fell silent, if that worker still has it.
    pub async fn declare_lost(&self, key: &str, hold: &Hold) -> Result<Option<State>> {
        let lose = |state: Option<&State>| {
            Some(State::Lost {
                spend: state.filter(|_| hold.owns(state))?.spend_if_open()?,
                reason: format!("the worker {} fell silent", hold.worker),
            })
        };
        self.update(key, lose).await
    }

    /// Declares an open try lost, whoever has it.
    pub async fn give_up(&self, key: &str, reason: &str) -> Result<Option<State>> {
        let lose = |state: Option<&State>| {
            Some(State::Lost {
                spend: state?.spend_if_open()?,
                reason: reason.to_owned(),
            })
        };
        self.update(key, lose).await
    }

    /// Cancels an open try. A try that has just ended stays ended.
    pub async fn cancel(&self, key: &str) -> Result<Option<State>> {
        self.update(key, |state| state?.spend_if_open().map(State::Cancelled))
            .await
    }

    pub async fn forget_run(&self, run: &str) -> Result<()> {
        self.0.remove_under(run).await
    }

    /// Applies `change` to the current state, unless it gives None.
    ///
    /// `change` must be idempotent: it may see its own write again.
    async fn update(
        &self,
        key: &str,
        change: impl Fn(Option<&State>) -> Option<State>,
    ) -> Result<Option<State>> {
        let request = || async {
            let (state, revision): (Option<State>, _) = match self.0.read(key).await? {
                Some((json, revision)) => (Some(serde_json::from_slice(&json)?), revision),
                None => (None, 0),
            };
            let Some(next) = change(state.as_ref()).filter(|next| Some(next) != state.as_ref())
            else {
                return Ok(state);
            };
            let json = serde_json::to_vec(&next)?.into();
            self.0.compare_and_swap(key, json, revision).await?;
            Ok(Some(next))
        };
        retry("follow an attempt", request).await
    }
}

/// Returns the subject on which a change of the try's state is announced.
pub fn news(key: &str) -> String {
    format!("proctor.v1.news.{key}")
}

#[cfg(test)]
mod tests;
