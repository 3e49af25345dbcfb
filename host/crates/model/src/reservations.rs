//! Each request in flight holds the most that it could cost, so no two are promised the same money.

use std::sync::Mutex;

use proctor_core::failure::{CallError, Failure, Fault};
use proctor_core::locking::Locked;
use tokio::sync::Notify;

use super::caller::Caller;
use super::prices::Price;

#[derive(Default)]
pub struct Reservations {
    held: Mutex<Amount>,
    released: Notify,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    requests: usize,
    usd: f64,
    tokens: u64,
}

/// A request has at most `prompt` tokens, and needs a reply of `least` to `wanted` tokens.
pub struct Need<'a> {
    pub price: Option<&'a Price>,
    pub prompt: u64,
    pub least: u32,
    pub wanted: u32,
}

pub struct Reservation<'a> {
    all: &'a Reservations,
    amount: Amount,
    pub max_tokens: u32,
    /// The attempt could afford a longer reply, but the run cannot.
    pub is_cut_by_run: bool,
}

impl Reservations {
    /// A request waits for the others' money rather than take a shorter reply, so its length does
    /// not depend on what it overlaps with.
    pub async fn reserve(
        &self,
        need: &Need<'_>,
        caller: &dyn Caller,
    ) -> Result<Reservation<'_>, Failure> {
        loop {
            let released = self.released.notified();
            if let Some(reservation) = self.try_reserve(need, caller)? {
                return Ok(reservation);
            }
            released.await;
        }
    }

    fn try_reserve(
        &self,
        need: &Need<'_>,
        caller: &dyn Caller,
    ) -> Result<Option<Reservation<'_>>, Failure> {
        let mut held = self.held.locked();
        let (left, funds) = (caller.remaining(), caller.run_funds());
        let own = need.within(left.usd, left.tokens)?;
        let max_tokens = need
            .within(funds, None)
            .map_err(|_| out_of_funds())?
            .min(own);
        let usd = need
            .price
            .map(|price| price.most_cost(need.prompt, max_tokens));
        let amount = Amount {
            requests: 1,
            usd: usd.unwrap_or(0.0),
            tokens: need.prompt.saturating_add(max_tokens.into()),
        };
        let mut dollars = left.usd.into_iter().chain(funds);
        let fits = dollars.all(|left| held.usd + amount.usd <= left)
            && (left.tokens).is_none_or(|left| held.tokens.saturating_add(amount.tokens) <= left);
        if held.requests > 0 && !fits {
            return Ok(None);
        }
        held.requests += amount.requests;
        held.usd += amount.usd;
        held.tokens = held.tokens.saturating_add(amount.tokens);
        Ok(Some(Reservation {
            all: self,
            amount,
            max_tokens,
            is_cut_by_run: max_tokens < own,
        }))
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut held = self.all.held.locked();
        held.requests -= self.amount.requests;
        held.usd -= self.amount.usd;
        held.tokens = held.tokens.saturating_sub(self.amount.tokens);
        self.all.released.notify_waiters();
    }
}

impl Need<'_> {
    /// Returns the longest reply with which the request is sure to stay within these limits.
    fn within(&self, usd: Option<f64>, tokens: Option<u64>) -> Result<u32, CallError> {
        let mut output = u64::from(self.wanted);
        if let Some(tokens) = tokens {
            output = output.min(tokens.saturating_sub(self.prompt));
            if output < self.least.into() {
                return Err(CallError::Exhausted(format!(
                    "this call may need more than the {tokens} tokens that are left (--token-limit)"
                )));
            }
        }
        if let Some(usd) = usd {
            output = output.min(
                self.price
                    .map_or(0, |price| price.output_for(usd, self.prompt)),
            );
            if output < self.least.into() {
                return Err(CallError::Exhausted(format!(
                    "this call may cost more than the ${usd:.4} that is left (--cost-limit)"
                )));
            }
        }
        Ok(output as u32)
    }
}

pub fn out_of_funds() -> Fault {
    Fault::RunCostLimit("the run's cost limit leaves too little for this attempt".into())
}
