//! A refusal's cause is found by experiment, since no list of providers' phrases is complete.
//!
//! The host sends requests of its own that match the failed one in shape, in the length of the
//! reply and in size, and sees which of them fail too.

use std::sync::atomic::Ordering::Relaxed;

use proctor_core::failure::{CallError, Failure};

use super::exchange::Exchange;
use super::parameters::Parameters;
use super::provider_error::{Kind, ProviderError};
use super::rehearsal::Shape;
use super::settings::Settings;
use super::unresolved::Topic;
use crate::limits::{LEAST_ROOM_TOKENS, RETRIES, RETRIES_BEFORE_FIRST_CONTACT};

pub enum Cause {
    /// The provider was down, and is back.
    Outage,
    /// The reply that was asked for is too long.
    Length,
    /// The request is too large.
    Size,
    /// It is something else in the agent's request.
    Content,
}

impl Exchange<'_> {
    /// Stops the run if the provider will not serve the shape, which the run's check had it serve.
    pub(super) async fn diagnose(
        &self,
        error: &ProviderError,
        shape: Shape,
        max_tokens: u32,
    ) -> Result<Cause, Failure> {
        match self.experiment(error, shape, max_tokens).await {
            // An agent that has spent its budget has left none for experiments.
            Err(Failure::Call(_)) => Ok(Cause::Content),
            cause => cause,
        }
    }

    async fn experiment(
        &self,
        error: &ProviderError,
        shape: Shape,
        max_tokens: u32,
    ) -> Result<Cause, Failure> {
        // An agent's own length may be absurd, but the account must pay for any within the cost limit.
        let usual = Settings::default()
            .under(self.options)
            .length(self.topic != Topic::Vision);
        let lacks_credit = error.status == Some(402);
        let is_owed = lacks_credit && self.caller.remaining().usd.is_some();
        let most = if is_owed {
            max_tokens.max(usual)
        } else {
            usual
        };
        let length = max_tokens.max(LEAST_ROOM_TOKENS).min(most);
        let small = Shape {
            padding: 0,
            ..shape
        };
        let mut waits = 0;
        while let Err(met) = self
            .rehearse(small, &mut self.run_parameters(length), false)
            .await?
        {
            if !met.is_transient() {
                return self
                    .blame_length(&met, small, length)
                    .await
                    .map(|()| Cause::Length);
            }
            self.wait_out(&met, waits).await?;
            self.outlast_outage().await?;
            waits += 1;
        }
        if waits > 0 {
            return Ok(Cause::Outage);
        }
        if lacks_credit && max_tokens > length {
            return Ok(Cause::Length);
        }
        if shape.padding == 0 || error.kind == Kind::RateLimited {
            return Ok(Cause::Content);
        }
        let large = Shape {
            has_result: false,
            ..shape
        };
        match self
            .rehearse(large, &mut self.run_parameters(length), false)
            .await?
        {
            Err(met) if met.status == Some(402) => Err(self.refusal(&met)),
            Err(met) if met.kind == error.kind || met.kind == Kind::ContextFull => Ok(Cause::Size),
            _ => Ok(Cause::Content),
        }
    }

    /// Returns only if a shorter reply is all that the provider wants. Low credit is never worked round.
    async fn blame_length(
        &self,
        met: &ProviderError,
        shape: Shape,
        length: u32,
    ) -> Result<(), Failure> {
        let mut short = self.run_parameters(LEAST_ROOM_TOKENS);
        let may_be = met.kind != Kind::Account && short.max_tokens() < length;
        match may_be && self.rehearse(shape, &mut short, false).await?.is_ok() {
            true => Ok(()),
            false => Err(self.refusal(met)),
        }
    }

    /// Holds the exchange that comes before a run's first attempt.
    pub(super) async fn check(
        &self,
        shape: Shape,
        parameters: &mut Parameters<'_>,
    ) -> Result<(), Failure> {
        let mut failures = 0;
        while let Err(error) = self.rehearse(shape, parameters, true).await? {
            let was_reached =
                error.kind != Kind::Unreachable || self.state.losses.load(Relaxed) > 0;
            if !error.is_transient() {
                self.blame_length(&error, shape, parameters.max_tokens())
                    .await?;
                if !parameters.shorten_for_good() {
                    return Err(self.refusal(&error));
                }
            } else if !was_reached && failures >= RETRIES_BEFORE_FIRST_CONTACT {
                return Err(self.outage(&error));
            } else if failures < RETRIES && self.state.losses.load(Relaxed) < 2 {
                self.wait_to_retry(&error, failures, RETRIES).await;
                failures += 1;
            } else if !self.outlast_outage().await? {
                // The provider is up, and some servers answer a request that they cannot take with a 500.
                if failures > RETRIES && error.status == Some(500) {
                    return Err(self.refusal(&error));
                }
                self.wait_out(&error, failures).await?;
                failures += 1;
            }
        }
        Ok(())
    }
}

/// Returns what the agent is told of an error that only its own request meets.
pub fn for_agent(error: ProviderError, cause: &Cause) -> CallError {
    let ProviderError { kind, message, .. } = error;
    match (kind, cause) {
        (Kind::ContextFull, _) | (_, Cause::Size) => CallError::ContextFull(message),
        (Kind::Rejected | Kind::Malformed, _) => CallError::Invalid(message),
        (Kind::TimedOut, _) => CallError::Failed(
            "the model took too long; ask for a shorter reply with max_tokens".into(),
        ),
        (Kind::RateLimited, _) => CallError::Failed(format!(
            "the provider's rate limit keeps this request out; send a shorter one, \
             or have the operator lower --model-concurrency. {message}"
        )),
        (Kind::Broken | Kind::Unreachable, _) => CallError::Failed(message),
        (Kind::Transient | Kind::Account, _) => CallError::Invalid(format!(
            "the provider answers other requests, but not this one. {message}"
        )),
    }
}
