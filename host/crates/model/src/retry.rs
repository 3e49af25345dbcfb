//! A call sends the same request until it is answered, or until its cause is known to be the agent.

use std::sync::atomic::Ordering::Relaxed;

use proctor_core::failure::{CallError, Failure};
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::Spend;

use super::diagnosis::{Cause, for_agent};
use super::exchange::{Exchange, Outgoing};
use super::parameters::Parameters;
use super::provider_error::{Kind, ProviderError};
use super::rehearsal::Shape;
use super::reply::Reply;
use super::unresolved::UnresolvedKind;
use crate::limits::{PAID_RETRIES, RATE_LIMIT_RETRIES, RETRIES};

/// These count a request's failures since the provider was last seen to be down.
#[derive(Default)]
struct Failures {
    all: u32,
    paid: u32,
}

impl Exchange<'_> {
    pub async fn run(
        &self,
        request: &Outgoing,
        shape: Shape,
        parameters: &mut Parameters<'_>,
    ) -> Result<(Reply, Spend), Failure> {
        let mut failures = Failures::default();
        let mut failed_probes = self.client.health.failed_probes();
        loop {
            // Nothing of the agent's is in a probe, so one that fails clears every call of blame.
            let now = self.client.health.failed_probes();
            if std::mem::replace(&mut failed_probes, now) != now {
                failures = Failures::default();
            }
            *self.state.down_since.locked() = None;
            let losses = self.state.losses.load(Relaxed);
            let error = match self.negotiate(request, parameters).await? {
                Ok((reply, spend)) => {
                    match &reply.refusal {
                        Some(category) => self.note(UnresolvedKind::Refusal, category),
                        None => self.account.unresolved.clear(self.topic),
                    }
                    return Ok((reply, spend));
                }
                Err(error) => error,
            };
            self.note(unresolved_kind(&error), &error.message);
            failures.paid += self.state.losses.load(Relaxed) - losses;
            if error.is_transient() && self.may_retry(&error, &mut failures).await? {
                continue;
            }
            if error.kind == Kind::ContextFull {
                return Err(CallError::ContextFull(error.message).into());
            }
            if error.kind == Kind::Account {
                self.outlast_outage().await?;
            }
            match self
                .diagnose(&error, shape, parameters.max_tokens())
                .await?
            {
                Cause::Outage => {}
                Cause::Length if parameters.shorten_for_good() => {}
                cause => return Err(for_agent(error, &cause).into()),
            }
        }
    }

    /// Waits until the request should be sent again. False means that only this request fails.
    async fn may_retry(
        &self,
        error: &ProviderError,
        failures: &mut Failures,
    ) -> Result<bool, Failure> {
        // A limit on tokens holds back long requests only, and they get their turn in the end.
        let is_queued = error.kind == Kind::RateLimited && failures.all >= RETRIES;
        let allowed = if is_queued {
            RATE_LIMIT_RETRIES
        } else {
            RETRIES
        };
        let is_spent = failures.all >= allowed || failures.paid > PAID_RETRIES;
        // A probe comes before the last retry too, since an outage may end just ahead of one.
        let is_due = is_spent || failures.all + 1 == RETRIES || failures.paid > 1;
        if is_due && self.outlast_outage().await? {
            return Ok(true);
        }
        if !is_spent {
            self.wait_to_retry(error, failures.all, allowed).await;
            failures.all += 1;
        }
        Ok(!is_spent)
    }
}

fn unresolved_kind(error: &ProviderError) -> UnresolvedKind {
    match error.kind {
        Kind::ContextFull => UnresolvedKind::ContextFull,
        _ if error.is_transient() => UnresolvedKind::Unavailable,
        _ => UnresolvedKind::Rejected,
    }
}
