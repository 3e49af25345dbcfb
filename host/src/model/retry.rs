//! Sends a request until it is answered, pays for it, and decides whose failure it is if it never is.

use std::time::Duration;

use genai::chat::ChatRequest;
use tokio::sync::Semaphore;

use super::account::{Account, queue};
use super::endpoint::Endpoint;
use super::parameters::{Parameters, Quirks};
use super::reply::Reply;
use super::settings::Settings;
use super::size::likely_tokens;
use super::trouble::{Kind, Trouble};
use crate::failure::{CallError, Failure, Fault, Stop};
use crate::limits::model::{
    FIRST_BACKOFF, LONGEST_BACKOFF, PROBE_OUTPUT_TOKENS, PROBE_TIME, RETRIES,
    RETRIES_BEFORE_FIRST_CONTACT,
};
use crate::transcript::chat::{Spend, Usage};

const PROBE: &str = "Say OK.";

pub struct Exchange<'a> {
    pub endpoint: &'a Endpoint,
    pub slots: &'a Semaphore,
    pub account: &'a dyn Account,
    /// Stands in for a count that never comes.
    pub likely_prompt: u64,
}

impl Exchange<'_> {
    pub async fn run(
        &self,
        request: &ChatRequest,
        parameters: &mut Parameters<'_>,
    ) -> Result<(Reply, Spend), Failure> {
        let name = &self.endpoint.choice.name;
        let mut retries = 0;
        loop {
            let slot = queue(self.slots, self.account).await;
            let unpaid = Unpaid(self);
            let outcome = self.endpoint.send(request.clone(), parameters.options());
            let outcome = outcome.await;
            std::mem::forget(unpaid);
            drop(slot);
            let trouble = match outcome {
                Ok(reply) => {
                    let written = likely_tokens(reply.bytes()).min(parameters.max_tokens().into());
                    let spend = self.charge(reply.counts.usage(self.likely_prompt, written))?;
                    return Ok((reply, spend));
                }
                Err(trouble) => trouble,
            };
            let message = &trouble.message;
            if parameters.give_way(&trouble) {
                let notice =
                    format!("{name} rejected a setting, which is changed or left out. {message}");
                self.account.notice(notice);
                continue;
            }
            let allowed = match trouble.kind {
                Kind::Unreachable if !self.endpoint.has_answered() => RETRIES_BEFORE_FIRST_CONTACT,
                Kind::Passing | Kind::Unreachable => RETRIES,
                _ => 0,
            };
            if retries >= allowed {
                return Err(self.blame(trouble, parameters.max_tokens()).await?);
            }
            let wait = trouble.retry_after.unwrap_or_else(|| backoff(retries));
            retries += 1;
            self.account.notice(format!(
                "{name}: retry {retries} of {allowed} in {:.1} s. {message}",
                wait.as_secs_f64()
            ));
            let sleep = Box::pin(async { tokio::time::sleep(wait).await });
            self.account.off_the_clock(sleep).await;
        }
    }

    fn charge(&self, usage: Usage) -> Result<Spend, Stop> {
        let price = self.endpoint.choice.price.as_ref();
        let spend = Spend {
            model_calls: 1,
            usage,
            cost_usd: price.map(|price| price.cost(&usage)),
        };
        self.account.charge(spend).map(|()| spend)
    }

    /// For a request that the provider has worked on, and will bill, though no reply was read.
    fn charge_unanswered(&self, output: u32) -> Result<Spend, Stop> {
        self.charge(Usage {
            input: self.likely_prompt,
            output: output.into(),
            estimated: true,
            ..Usage::default()
        })
    }

    /// An agent may be able to provoke any error, so only one that a probe meets too is the provider's.
    async fn blame(&self, trouble: Trouble, max_tokens: u32) -> Result<Failure, Stop> {
        let Endpoint {
            choice,
            address,
            key_variable,
            ..
        } = self.endpoint;
        let (name, message) = (&choice.name, trouble.message);
        match trouble.kind {
            Kind::ContextFull => return Ok(CallError::ContextFull(message).into()),
            Kind::Rejected => return Ok(CallError::Invalid(message).into()),
            _ => {}
        }
        Ok(match self.probe().await? {
            Some(Trouble {
                kind: Kind::Account,
                message,
                ..
            }) => Stop::Abort(format!(
                "{address} will not serve {name} ({message}); \
                 check {key_variable}, the account's credit and the model's name"
            ))
            .into(),
            Some(Trouble {
                kind: Kind::Passing | Kind::Unreachable | Kind::TimedOut,
                message,
                ..
            }) => Fault::ProviderDown(format!("{name} at {address} is down: {message}")).into(),
            _ if trouble.kind == Kind::TimedOut => {
                self.charge_unanswered(max_tokens)?;
                let message = "the model took too long; ask for a shorter reply with max_tokens";
                CallError::Failed(message.into()).into()
            }
            _ if trouble.kind == Kind::Unreachable => CallError::Failed(message).into(),
            _ => CallError::Invalid(format!(
                "the provider answers other requests, but not this one. {message}"
            ))
            .into(),
        })
    }

    /// A tiny request of the host's own. The failed call's reservation covers it.
    async fn probe(&self) -> Result<Option<Trouble>, Stop> {
        let (settings, quirks) = (Settings::default(), Quirks::default());
        let parameters =
            Parameters::new(self.endpoint, settings, PROBE_OUTPUT_TOKENS, None, quirks);
        let request = ChatRequest::from_user(PROBE);
        let sent = self.endpoint.send(request, parameters.options());
        match tokio::time::timeout(PROBE_TIME, sent).await {
            Ok(Ok(reply)) => {
                let likely = [PROBE.len(), reply.bytes()].map(likely_tokens);
                self.charge(reply.counts.usage(likely[0], likely[1]))?;
                Ok(None)
            }
            Ok(Err(trouble)) => Ok(Some(trouble)),
            Err(_) => Ok(Some(Trouble::new(Kind::TimedOut, "it does not answer"))),
        }
    }
}

/// Charges for a request that is abandoned in flight, as at the time limit.
struct Unpaid<'a>(&'a Exchange<'a>);

impl Drop for Unpaid<'_> {
    fn drop(&mut self) {
        // The attempt is ending already.
        let _ = self.0.charge_unanswered(0);
    }
}

/// Jittered, so that attempts that failed together do not return together.
fn backoff(retries: u32) -> Duration {
    let longest = FIRST_BACKOFF.saturating_mul(1 << retries);
    longest
        .min(LONGEST_BACKOFF)
        .mul_f64(rand::random_range(0.5..=1.0))
}
