//! Sends a request until it is answered, and pays for it.

use std::time::{Duration, Instant};

use genai::chat::ChatRequest;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::transcript::chat::{Spend, Usage};
use tokio::sync::Semaphore;

use super::caller::{Caller, queue, reserve};
use super::client::ModelClient;
use super::parameters::Parameters;
use super::provider_error::{Kind, ProviderError};
use super::reply::Reply;
use super::size::likely_tokens;
use crate::limits::{
    FIRST_BACKOFF, LONGEST_BACKOFF, LOST_TOKENS_A_SECOND, RATE_LIMIT_RETRIES, RETRIES,
    RETRIES_BEFORE_FIRST_CONTACT,
};

pub struct Exchange<'a> {
    pub client: &'a ModelClient,
    pub permits: &'a Semaphore,
    pub caller: &'a dyn Caller,
    /// What each try reserves for.
    pub most_prompt: u64,
    /// Stands in for a count that never comes.
    pub likely_prompt: u64,
}

impl Exchange<'_> {
    pub async fn run(
        &self,
        request: &ChatRequest,
        parameters: &mut Parameters<'_>,
    ) -> Result<(Reply, Spend), Failure> {
        let name = &self.client.choice.name;
        let (mut retries, mut most_retries) = (0, RETRIES);
        loop {
            match self.affordable(self.most_prompt, parameters.max_tokens()) {
                Ok(max_tokens) => parameters.cap(max_tokens),
                Err(spent) => {
                    // The money may have gone on lost replies from a provider that is down.
                    if retries > 0 {
                        self.check_provider(0).await?;
                    }
                    return Err(spent.into());
                }
            }
            let mut error = match self.send(request, parameters).await? {
                Ok(paid) => return Ok(paid),
                Err(error) => error,
            };
            if parameters.make_room_to_think(&error) {
                self.afford_whole(self.most_prompt, parameters)?;
                continue;
            }
            if parameters.give_way(&error) || self.try_options(parameters, &mut error).await? {
                self.caller.notice(format!(
                    "{name} rejected a setting, which is changed or left out. {}",
                    error.message
                ));
                continue;
            }
            // A limit on tokens holds back long requests only, and they get their turn in the end.
            if error.kind == Kind::RateLimited && retries == RETRIES {
                self.check_provider(0).await?;
                most_retries = RATE_LIMIT_RETRIES;
            }
            let allowed = match error.kind {
                Kind::Unreachable if !self.client.has_answered() => RETRIES_BEFORE_FIRST_CONTACT,
                Kind::Transient | Kind::RateLimited | Kind::Broken | Kind::Unreachable => {
                    most_retries
                }
                _ => 0,
            };
            if retries >= allowed {
                return Err(self.blame(error).await?.into());
            }
            self.wait_to_retry(&error, retries, allowed).await;
            retries += 1;
        }
    }

    pub(super) async fn wait_to_retry(&self, error: &ProviderError, retries: u32, allowed: u32) {
        let wait = error.retry_after.unwrap_or_else(|| backoff(retries));
        self.caller.notice(format!(
            "{}: retry {} of {allowed} in {:.1} s. {}",
            self.client.choice.name,
            retries + 1,
            wait.as_secs_f64(),
            error.message
        ));
        let sleep = Box::pin(async { tokio::time::sleep(wait).await });
        self.caller.off_the_clock(sleep).await;
    }

    fn affordable(&self, prompt: u64, wanted: u32) -> Result<u32, CallError> {
        reserve(self.client, self.caller.remaining(), prompt, wanted)
    }

    pub(super) fn afford_whole(
        &self,
        prompt: u64,
        parameters: &Parameters<'_>,
    ) -> Result<(), CallError> {
        let wanted = parameters.max_tokens();
        if self.affordable(prompt, wanted)? < wanted {
            let message = "too little is left for this call (--cost-limit, --token-limit)";
            return Err(CallError::Exhausted(message.into()));
        }
        Ok(())
    }

    /// One try, paid for if the provider may bill it.
    async fn send(
        &self,
        request: &ChatRequest,
        parameters: &Parameters<'_>,
    ) -> Result<Result<(Reply, Spend), ProviderError>, Stop> {
        let _permit = queue(self.permits, self.caller).await;
        let max_tokens = u64::from(parameters.max_tokens());
        let mut in_flight = InFlight {
            exchange: self,
            max_tokens,
            since: Instant::now(),
            is_over: false,
        };
        let outcome = self.client.send(request.clone(), parameters.options());
        let outcome = outcome.await;
        in_flight.is_over = true;
        match outcome {
            Ok(reply) => {
                let written = likely_tokens(reply.bytes()).min(max_tokens);
                let spend = self.charge(reply.counts.usage(self.likely_prompt, written))?;
                Ok(Ok((reply, spend)))
            }
            Err(error) => {
                match error.kind {
                    // One that breaks at once had gone stale in the pool, and was never read.
                    Kind::Broken if in_flight.likely_output() > 0 => {
                        self.charge_lost(in_flight.likely_output())?;
                    }
                    Kind::TimedOut => self.charge_lost(max_tokens)?,
                    _ => {}
                }
                Ok(Err(error))
            }
        }
    }

    pub(super) fn charge(&self, usage: Usage) -> Result<Spend, Stop> {
        let price = self.client.choice.price.as_ref();
        let spend = Spend {
            model_calls: 1,
            usage,
            cost_usd: price.map(|price| price.cost(&usage)),
        };
        self.caller.charge(spend).map(|()| spend)
    }

    /// For a request that the provider has worked on, and will bill, though no reply was read.
    fn charge_lost(&self, output: u64) -> Result<(), Stop> {
        let usage = Usage {
            input: self.likely_prompt,
            output,
            estimated: true,
            ..Usage::default()
        };
        self.charge(usage).map(drop)
    }
}

/// A request that has been sent. It is charged for if it is abandoned, as at the time limit.
struct InFlight<'a> {
    exchange: &'a Exchange<'a>,
    max_tokens: u64,
    since: Instant,
    is_over: bool,
}

impl InFlight<'_> {
    fn likely_output(&self) -> u64 {
        let seconds = self.since.elapsed().as_secs();
        self.max_tokens.min(seconds * LOST_TOKENS_A_SECOND)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if !self.is_over {
            // The attempt is ending already.
            let _ = self.exchange.charge_lost(self.likely_output());
        }
    }
}

/// Jittered, so that attempts that failed together do not return together.
fn backoff(retries: u32) -> Duration {
    let longest = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(retries));
    longest
        .min(LONGEST_BACKOFF)
        .mul_f64(rand::random_range(0.5..=1.0))
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use async_trait::async_trait;
    use futures::future::BoxFuture;

    use super::*;
    use crate::parameters::Quirks;
    use crate::settings::Settings;
    use crate::{ModelChoice, Options};
    use proctor_core::locking::Locked;
    use proctor_core::transcript::Budget;

    #[derive(Default)]
    struct FakeCaller(Mutex<Spend>);

    #[async_trait]
    impl Caller for FakeCaller {
        fn remaining(&self) -> Budget {
            Budget {
                seconds: 1,
                usd: None,
                tokens: None,
            }
        }

        fn charge(&self, spend: Spend) -> Result<(), Stop> {
            *self.0.locked() += spend;
            Ok(())
        }

        fn notice(&self, _: String) {}

        async fn off_the_clock(&self, _: BoxFuture<'_, ()>) {}
    }

    #[tokio::test]
    async fn a_request_that_times_out_is_charged_for_its_longest_reply_and_not_retried() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", silent.local_addr().unwrap());
        let choice = ModelChoice {
            name: "openai/m".parse().unwrap(),
            base_url: Some(url.try_into().unwrap()),
            price: None,
        };
        let patience = Duration::from_millis(50);
        let client = ModelClient::new(&choice, &Options::default(), patience).unwrap();
        let (permits, caller) = (Semaphore::new(1), FakeCaller::default());
        let exchange = Exchange {
            client: &client,
            permits: &permits,
            caller: &caller,
            most_prompt: 90,
            likely_prompt: 30,
        };
        let (settings, quirks) = (Settings::default(), Quirks::default());
        let mut parameters = Parameters::new(&client, settings, 5000, None, quirks);
        let request = ChatRequest::from_user("Hi.");
        let outcome = exchange.run(&request, &mut parameters).await;
        assert!(matches!(outcome, Err(Failure::Stop(Stop::Fault(_)))));
        let usage = caller.0.locked().usage;
        assert_eq!(
            (usage.input, usage.output, usage.estimated),
            (30, 5000, true)
        );
    }

    #[test]
    fn the_last_backoff_is_as_long_as_any() {
        let longest = LONGEST_BACKOFF / 2..=LONGEST_BACKOFF;
        assert!(longest.contains(&backoff(RATE_LIMIT_RETRIES)));
    }
}
