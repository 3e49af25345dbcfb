//! Decides whose failure an unanswered request is, with tiny requests of the host's own.

use genai::chat::ChatRequest;
use proctor_core::failure::{CallError, Failure, Fault, Stop};

use super::client::ModelClient;
use super::parameters::{Parameters, Quirks};
use super::provider_error::{Kind, ProviderError};
use super::retry::Exchange;
use super::settings::Settings;
use super::size::likely_tokens;
use crate::limits::{PROBE_OUTPUT_TOKENS, PROBE_PROMPT_TOKENS, PROBE_TIME, RETRIES};

const PROBE: &str = "Say OK.";

impl Exchange<'_> {
    /// Drops any of the operator's settings that the model rejects in a probe too, or else the agent's
    /// setting that is likeliest to clash with them, and says if it did.
    ///
    /// If the probe meets some other error, such as a rate limit, that takes the place of `error`.
    pub(super) async fn try_options(
        &self,
        parameters: &mut Parameters<'_>,
        error: &mut ProviderError,
    ) -> Result<bool, Failure> {
        let Some(mut trial) = parameters.trial(error) else {
            return Ok(false);
        };
        while let Some(met) = self.probe(&trial).await? {
            if !trial.give_way(&met) {
                if met.kind != Kind::Rejected {
                    *error = met;
                }
                break;
            }
        }
        Ok(parameters.learn_from(&trial)
            || (error.kind == Kind::Rejected && parameters.drop_own_effort()))
    }

    /// What the agent is told. It may be able to provoke any error, so only a probe can blame the provider.
    pub(super) async fn blame(&self, error: ProviderError) -> Result<CallError, Failure> {
        let ProviderError { kind, message, .. } = error;
        if !matches!(kind, Kind::ContextFull | Kind::Rejected) {
            // Nothing has waited yet, and an agent can repeat this error until a probe meets a rate limit.
            let retries = if kind == Kind::Account { RETRIES } else { 0 };
            self.check_provider(retries).await?;
        }
        Ok(match kind {
            Kind::ContextFull => CallError::ContextFull(message),
            Kind::Rejected => CallError::Invalid(message),
            Kind::TimedOut => CallError::Failed(
                "the model took too long; ask for a shorter reply with max_tokens".into(),
            ),
            Kind::RateLimited => CallError::Failed(format!(
                "the provider's rate limit keeps this request out; send a shorter one, \
                 or have the operator lower --model-concurrency. {message}"
            )),
            Kind::Broken | Kind::Unreachable => CallError::Failed(message),
            Kind::Transient | Kind::Account => CallError::Invalid(format!(
                "the provider answers other requests, but not this one. {message}"
            )),
        })
    }

    /// Ends the attempt, or the run, if the provider does not serve even a plain request.
    pub(super) async fn check_provider(&self, allowed: u32) -> Result<(), Failure> {
        let ModelClient {
            choice,
            address,
            key_variable,
            ..
        } = self.client;
        let (name, settings, quirks) = (&choice.name, Settings::default(), Quirks::default());
        let plain = Parameters::new(self.client, settings, PROBE_OUTPUT_TOKENS, None, quirks);
        let mut retries = 0;
        let ProviderError { kind, message, .. } = loop {
            let Some(error) = self.probe(&plain).await? else {
                return Ok(());
            };
            let may_pass = matches!(
                error.kind,
                Kind::Transient | Kind::RateLimited | Kind::Broken
            );
            if !may_pass || retries == allowed {
                break error;
            }
            self.wait_to_retry(&error, retries, allowed).await;
            retries += 1;
        };
        match kind {
            Kind::ContextFull | Kind::Rejected => Ok(()),
            Kind::Account => Err(Stop::Abort(format!(
                "{address} will not serve {name} ({message}); \
                 check {key_variable}, the account's credit and the model's name"
            ))
            .into()),
            _ => Err(Fault::ProviderDown(format!("{name} at {address} is down: {message}")).into()),
        }
    }

    /// A tiny request of the host's own. It is sent as it is or not at all, whatever the agent has spent.
    async fn probe(&self, parameters: &Parameters<'_>) -> Result<Option<ProviderError>, Failure> {
        self.afford_whole(PROBE_PROMPT_TOKENS, parameters)?;
        let request = ChatRequest::from_user(PROBE);
        let sent = self.client.send(request, parameters.options());
        match tokio::time::timeout(PROBE_TIME, sent).await {
            Ok(Ok(reply)) => {
                let likely = [PROBE.len(), reply.bytes()].map(likely_tokens);
                self.charge(reply.counts.usage(likely[0], likely[1]))?;
                Ok(None)
            }
            Ok(Err(error)) => Ok(Some(error)),
            Err(_) => Ok(Some(ProviderError::new(
                Kind::TimedOut,
                "it does not answer",
            ))),
        }
    }
}
