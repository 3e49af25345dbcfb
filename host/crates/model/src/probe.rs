//! An agent may be able to provoke any error, so only the host's own requests can blame a provider.

use std::time::{Duration, Instant};

use proctor_core::failure::{Failure, Fault, Stop};
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::Spend;

use super::api::Api;
use super::exchange::{Exchange, Outgoing, Sent};
use super::parameters::Parameters;
use super::patience::{OUTAGE, backoff};
use super::provider_error::{Kind, ProviderError};
use super::rehearsal::{Rehearsal, Shape};
use super::reply::Reply;
use super::settings::Settings;
use crate::limits::{LONGEST_PROBE_BACKOFF_STEP, PROBE_OUTPUT_TOKENS, SHORTEST_OUTAGES_IN_LONGEST};

impl<'a> Exchange<'a> {
    /// Sends a request, and again for as long as the provider rejects something that can give way.
    pub(super) async fn negotiate(
        &self,
        request: &Outgoing,
        parameters: &mut Parameters<'_>,
    ) -> Sent<(Reply, Spend)> {
        loop {
            let mut error = match self.send(request, parameters).await? {
                Ok(paid) => return Ok(Ok(paid)),
                Err(error) => error,
            };
            if !parameters.give_way(&error, &request.body)
                && !self.try_options(parameters, &mut error).await?
            {
                return Ok(Err(error));
            }
            self.caller.notice(format!(
                "{} rejected a setting, which is changed or left out. {}",
                self.client.choice.name, error.message
            ));
        }
    }

    /// Drops any of the operator's settings that the model rejects in a probe too, or else the agent's
    /// setting that is likeliest to clash with them, and says if it did.
    ///
    /// If the probe meets some other error, such as a rate limit, that takes the place of `error`.
    async fn try_options(
        &self,
        parameters: &mut Parameters<'_>,
        error: &mut ProviderError,
    ) -> Result<bool, Failure> {
        let Some(mut trial) = parameters.trial(error) else {
            return Ok(false);
        };
        let plain = Rehearsal::plain().outgoing(self.client.api)?;
        while let Err(met) = self.send(&plain, &mut trial).await? {
            if !trial.give_way(&met, &plain.body) {
                if met.kind != Kind::Rejected {
                    *error = met;
                }
                break;
            }
        }
        Ok(parameters.learn_from(&trial)
            || (error.kind == Kind::Rejected && parameters.drop_own_effort()))
    }

    /// Returns the operator's settings alone, for a reply of this length.
    pub(super) fn run_parameters(&self, max_tokens: u32) -> Parameters<'a> {
        let settings = Settings::default().under(self.options);
        Parameters::new(self.client, settings, max_tokens, self.known_quirks.clone())
            .fixing(self.options)
    }

    /// Holds a short exchange of this shape. A model that answers in text passes.
    pub(super) async fn rehearse(
        &self,
        shape: Shape,
        parameters: &mut Parameters<'_>,
        may_be_shortened: bool,
    ) -> Sent<()> {
        let mut rehearsal = Rehearsal::of(shape);
        for is_last in [!shape.has_result, true] {
            let mut request = rehearsal.outgoing(self.client.api)?;
            request.is_whole_or_nothing = !may_be_shortened;
            match self.negotiate(&request, parameters).await? {
                Ok((reply, _)) if is_last || reply.calls.is_empty() => break,
                Ok((reply, _)) => rehearsal.answer(reply, self.client.api),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Ok(()))
    }

    /// Waits in place until the provider serves a tiny request, and says whether it had to.
    pub(super) async fn outlast_outage(&self) -> Result<bool, Failure> {
        let plain = Rehearsal::plain().outgoing(self.client.api)?;
        let mut waits = 0;
        loop {
            let (settings, quirks) = (Settings::default(), self.known_quirks.clone());
            let mut tiny = Parameters::new(self.client, settings, PROBE_OUTPUT_TOKENS, quirks);
            match self.negotiate(&plain, &mut tiny).await? {
                Err(error) if error.is_transient() => self.wait_out(&error, waits).await?,
                Err(error) if error.kind == Kind::Account => return Err(self.refusal(&error)),
                _ => return Ok(waits > 0),
            }
            waits += 1;
        }
    }

    /// Waits once more for a provider that fails the host's own request, unless the hour is over.
    pub(super) async fn wait_out(&self, error: &ProviderError, waits: u32) -> Result<(), Failure> {
        self.client.health.note_failed_probe();
        let down_for = self
            .state
            .down_since
            .locked()
            .get_or_insert_with(Instant::now)
            .elapsed();
        // An agent can use up its allowance and then trip a rate limit, so neither makes a fault.
        let cannot_wait = !self.caller.may_wait() && error.kind != Kind::RateLimited;
        if down_for >= *OUTAGE || (cannot_wait && down_for >= *OUTAGE / SHORTEST_OUTAGES_IN_LONGEST)
        {
            return Err(self.outage(error));
        }
        if waits == 0 {
            self.caller.notice(format!(
                "{} is down, so the run waits for it, for up to an hour. {}",
                self.client.choice.name, error.message
            ));
        }
        let wait = backoff(waits.min(LONGEST_PROBE_BACKOFF_STEP));
        self.pause(wait.max(error.retry_after.unwrap_or_default()))
            .await;
        Ok(())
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
        self.pause(wait).await;
    }

    async fn pause(&self, wait: Duration) {
        self.state.waiting.get_or_init(|| self.client.health.wait());
        self.caller
            .off_the_clock(Box::pin(tokio::time::sleep(wait)))
            .await;
    }

    pub(super) fn outage(&self, error: &ProviderError) -> Failure {
        let (name, address) = (&self.client.choice.name, &self.client.address);
        Fault::ProviderDown(format!("{name} at {address} is down: {}", error.message)).into()
    }

    /// The provider refuses the host's own request, so no attempt can go on.
    pub(super) fn refusal(&self, error: &ProviderError) -> Failure {
        let (name, address) = (&self.client.choice.name, &self.client.address);
        let (message, remedy) = (&error.message, self.remedy(error));
        Stop::Abort(format!(
            "{address} will not serve {name} ({message}); {remedy}"
        ))
        .into()
    }

    fn remedy(&self, error: &ProviderError) -> String {
        let (api, complaint) = (self.client.api, error.message.to_lowercase());
        let key = self.client.key_variable;
        let other_api = match api {
            Api::OpenAiChat => "--model-option api=responses, ",
            Api::OpenAiResponses => "--model-option api=chat, ",
            Api::Anthropic | Api::Gemini => "",
        };
        match error.kind {
            _ if api == Api::OpenAiChat && complaint.contains("responses") => {
                "try --model-option api=responses".to_owned()
            }
            _ if error.status == Some(402) => {
                "add credit to the account, or lower --model-option max_tokens=N".to_owned()
            }
            Kind::Account if error.status == Some(404) => {
                format!("check the model's name, the base URL, {other_api}and {key}")
            }
            Kind::Account => format!("check {key}, the account's credit and the model's name"),
            _ => format!(
                "check the account's settings and each --model-option, or try {other_api}another \
                 model, or --model-option tools=false if the agent needs no tools"
            ),
        }
    }
}
