//! An exchange sends a request once, within a reservation, and pays for whatever may be billed.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures::FutureExt;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::transcript::chat::{Spend, Usage};
use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use super::caller::{Caller, queue};
use super::client::{HttpRequest, ModelClient, Progress};
use super::name::Provider;
use super::outage::Waiting;
use super::parameters::Parameters;
use super::patience::SILENCE;
use super::prices::Price;
use super::provider_error::{Kind, ProviderError};
use super::quirks::Quirks;
use super::reply::{FinishReason, Reply};
use super::reservations::{Need, Reservations, out_of_funds};
use super::settings::Options;
use super::size::likely_tokens;
use super::unresolved::{Topic, Unresolved, UnresolvedError, UnresolvedKind};
use crate::limits::{
    LOST_TOKENS_A_SECOND, NOTED_SILENCE, SHORTEST_HELD_SILENCE, SILENCE_DOUBLINGS,
    TIME_LEFT_IN_SILENCES,
};

/// This lasts for one call, with all its retries and probes.
pub struct Exchange<'a> {
    pub client: &'a ModelClient,
    pub options: &'a Options,
    /// The run's check found these, so no agent had a part in them.
    pub known_quirks: Quirks,
    pub permits: &'a Semaphore,
    pub caller: &'a dyn Caller,
    pub account: &'a Account,
    pub topic: Topic,
    pub state: CallState<'a>,
}

/// An attempt's calls share this.
#[derive(Default)]
pub struct Account {
    pub reservations: Reservations,
    pub unresolved: Unresolved,
    /// The attempt has paid for a reply that it did not get.
    has_lost: AtomicBool,
}

#[derive(Default)]
pub struct CallState<'a> {
    /// This is set at the first wait, and keeps new attempts from starting.
    pub waiting: OnceLock<Waiting<'a>>,
    /// The first of the host's own requests failed then, in the outage that is going on.
    pub down_since: Mutex<Option<Instant>>,
    /// This counts the tries that were paid for and gave no reply.
    pub losses: AtomicU32,
    pub silences: AtomicU32,
}

/// This is a request without its parameters.
#[derive(Default)]
pub struct Outgoing {
    pub body: Value,
    pub headers: Vec<(String, String)>,
    /// Each try reserves for this.
    pub most_prompt: u64,
    /// This stands in for a count that never comes.
    pub likely_prompt: u64,
    pub has_hourly_cache: bool,
    /// A probe is sent as it is or not at all, whatever the agent has spent.
    pub is_whole_or_nothing: bool,
}

/// The outer error ends the call. The inner one is the provider's.
pub type Sent<T> = Result<Result<T, ProviderError>, Failure>;

impl Exchange<'_> {
    pub async fn send(
        &self,
        request: &Outgoing,
        parameters: &mut Parameters<'_>,
    ) -> Sent<(Reply, Spend)> {
        let price = self.price(request);
        let wanted = parameters.max_tokens();
        let need = Need {
            price: price.as_ref(),
            prompt: request.most_prompt,
            least: if request.is_whole_or_nothing {
                wanted
            } else {
                parameters.least_tokens()
            },
            wanted,
        };
        let reserved = self.account.reservations.reserve(&need, self.caller).await;
        let reservation = reserved.inspect_err(|failure| self.note_shortfall(failure, request))?;
        parameters.cap(reservation.max_tokens);
        let _permit = queue(self.permits, self.caller).await;
        let mut flight = InFlight {
            exchange: self,
            request,
            price,
            max_tokens: parameters.max_tokens().into(),
            since: Instant::now(),
            progress: watch::Sender::default(),
            is_over: false,
        };
        let outcome = flight.receive(self.encode(request, parameters)).await;
        let settled = flight.settle(outcome)?;
        let is_cut = |(reply, _): &(Reply, Spend)| reply.finish_reason == FinishReason::Length;
        if reservation.is_cut_by_run && settled.as_ref().is_ok_and(is_cut) {
            return Err(out_of_funds().into());
        }
        Ok(settled)
    }

    fn price(&self, request: &Outgoing) -> Option<Price> {
        let price = self.client.choice.price.as_ref()?.today().clone();
        Some(match request.has_hourly_cache {
            true => price.with_hourly_cache(),
            false => price,
        })
    }

    fn encode<'r>(&self, request: &'r Outgoing, parameters: &Parameters<'_>) -> HttpRequest<'r> {
        // A model may think for longer than the silence, so each new try waits longer.
        let doublings = self.state.silences.load(Relaxed).min(SILENCE_DOUBLINGS);
        HttpRequest {
            body: parameters.encode(&request.body),
            headers: &request.headers,
            is_streamed: parameters.sends("stream"),
            silence: *SILENCE
                * (1 << if request.is_whole_or_nothing {
                    0
                } else {
                    doublings
                }),
        }
    }

    pub fn note(&self, kind: UnresolvedKind, message: &str) {
        self.note_under(self.topic, kind, message);
    }

    fn note_under(&self, topic: Topic, kind: UnresolvedKind, message: &str) {
        let error = UnresolvedError {
            model: self.client.choice.name.to_string(),
            kind,
            message: message.to_owned(),
        };
        self.account.unresolved.note(topic, error);
    }

    fn note_shortfall(&self, failure: &Failure, request: &Outgoing) {
        let is_spent = matches!(failure, Failure::Call(CallError::Exhausted(_)));
        if is_spent && !request.is_whole_or_nothing && self.account.has_lost.load(Relaxed) {
            let message = "replies that were lost took part of a budget that then ran out";
            self.note_under(Topic::Budget, UnresolvedKind::Unavailable, message);
        }
    }
}

/// A request has been sent. It is charged for if it is abandoned, as at the time limit.
struct InFlight<'a, 'call> {
    exchange: &'a Exchange<'call>,
    request: &'a Outgoing,
    price: Option<Price>,
    max_tokens: u64,
    since: Instant,
    progress: watch::Sender<Progress>,
    is_over: bool,
}

impl InFlight<'_, '_> {
    /// A long silence may be a hang, so the attempt is held through it. If a reply comes after all,
    /// the whole request is on the agent's clock, whatever else stopped that meanwhile.
    async fn receive(&self, request: HttpRequest<'_>) -> Result<Reply, ProviderError> {
        let (caller, client) = (self.exchange.caller, self.exchange.client);
        let start = caller.clock();
        let time_left = Duration::from_secs(caller.remaining().seconds);
        let quiet = (time_left / TIME_LEFT_IN_SILENCES).max(SHORTEST_HELD_SILENCE);
        let mut news = self.progress.subscribe();
        let hold = async {
            loop {
                if tokio::time::timeout(quiet, news.changed()).await.is_err() {
                    caller.off_the_clock(news.changed().map(drop).boxed()).await;
                }
            }
        };
        let outcome = tokio::select! {
            outcome = Box::pin(client.send(request, &self.progress)) => outcome,
            outcome = hold => outcome,
        };
        if outcome.is_ok() {
            caller.catch_up(start + self.since.elapsed());
        }
        outcome
    }

    fn settle(
        &mut self,
        outcome: Result<Reply, ProviderError>,
    ) -> Result<Result<(Reply, Spend), ProviderError>, Stop> {
        self.is_over = true;
        let error = match outcome {
            Ok(reply) => {
                let written = likely_tokens(reply.bytes()).min(self.max_tokens);
                let usage = reply.counts.usage(self.request.likely_prompt, written);
                let spend = self.charge(usage, reply.counts.cost)?;
                return Ok(Ok((reply, spend)));
            }
            Err(error) => error,
        };
        let Progress {
            written,
            counts,
            is_under_way,
        } = *self.progress.borrow();
        let has_run = is_under_way || written > 0 || counts.prompt.is_some();
        if error.kind == Kind::Malformed {
            let reply = Reply {
                finish_reason: FinishReason::MalformedToolCall,
                ..Reply::default()
            };
            return Ok(Ok((reply, self.charge_lost()?)));
        }
        if has_run || matches!(error.kind, Kind::Broken | Kind::TimedOut) {
            self.charge_lost()?;
            self.exchange.account.has_lost.store(true, Relaxed);
            self.exchange.state.losses.fetch_add(1, Relaxed);
        }
        let silences = &self.exchange.state.silences;
        silences.fetch_add((error.kind == Kind::TimedOut).into(), Relaxed);
        Ok(Err(error))
    }

    fn charge(&self, usage: Usage, billed: Option<f64>) -> Result<Spend, Stop> {
        let model = &self.exchange.client.choice.name;
        let billed = billed.filter(|_| model.provider == Provider::OpenRouter);
        let cost = |price: &Price| price.cost(&usage).max(billed.unwrap_or(0.0));
        let spend = Spend {
            model_calls: 1,
            usage,
            cost_usd: self.price.as_ref().map(cost),
        };
        self.exchange.caller.charge(model, spend).map(|()| spend)
    }

    /// The provider may bill a request whose reply was never read, so the estimate is a high one.
    fn charge_lost(&self) -> Result<Spend, Stop> {
        let Progress {
            written,
            mut counts,
            ..
        } = *self.progress.borrow();
        let by_time = (self.since.elapsed().as_secs() + 1) * LOST_TOKENS_A_SECOND;
        let output = by_time.max(written as u64).min(self.max_tokens);
        counts.completion = counts.completion.max(Some(output));
        let usage = Usage {
            estimated: true,
            ..counts.usage(self.request.most_prompt, output)
        };
        self.charge(usage, counts.cost)
    }
}

impl Drop for InFlight<'_, '_> {
    fn drop(&mut self) {
        if self.is_over {
            return;
        }
        // The attempt is ending already.
        let _ = self.charge_lost();
        let waited = self.since.elapsed();
        if self.progress.borrow().written == 0 && waited >= NOTED_SILENCE {
            let message = format!("nothing had come after {} s", waited.as_secs());
            self.exchange.note(UnresolvedKind::Unavailable, &message);
        }
    }
}
