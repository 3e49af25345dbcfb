//! The three steps that every call passes: is it granted, is there budget, write it down.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::limits::Limits;
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::Spend;
use proctor_core::transcript::{
    Budget, Call, CallResult, Capability, Event, Origin, Reply, Transcript,
};
use proctor_sandbox::Space;
use tokio::sync::SetOnce;

use super::clock::Clock;
use crate::limits::{SMALL_TRANSCRIPT_BYTES, TRANSCRIPTS_IN_RESERVE, UNTOLD_MESSAGES};

pub struct Policy {
    pub denied: BTreeSet<Capability>,
    pub limits: Limits,
}

pub struct Gate {
    pub clock: Clock,
    pub transcript: Transcript,
    policy: Policy,
    spend: Mutex<Spend>,
    untold: Mutex<Vec<String>>,
    stop: SetOnce<Stop>,
}

impl Gate {
    /// Starts the agent's clock.
    pub fn open(policy: Policy, transcript: Transcript) -> Self {
        Self {
            clock: Clock::start(),
            transcript,
            policy,
            spend: Mutex::default(),
            untold: Mutex::default(),
            stop: SetOnce::new(),
        }
    }

    /// Does `work` for a call, if the call may be made. After an error the attempt is over.
    pub async fn pass(
        &self,
        origin: Origin,
        call: &Call,
        work: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<CallResult, Stop> {
        let passage = async {
            if matches!(origin, Origin::Agent) {
                // Its containers are frozen while its clock stands, and this holds the component.
                self.clock.running().await;
            }
            self.check_budget()?;
            let id = self.transcript.record_call(origin, call)?;
            let result = match self.check_granted(call) {
                Ok(()) => work.await,
                Err(denial) => Err(denial.into()),
            };
            let result = match result {
                Ok(reply) => Ok(reply),
                Err(Failure::Call(error)) => Err(error),
                Err(Failure::Stop(stop)) => return Err(stop),
            };
            let clock = self.clock.elapsed();
            let answer = CallResult { result, clock };
            self.transcript.record_result(id, &answer)?;
            Ok(answer)
        };
        passage.await.map_err(|stop| self.stop(stop))
    }

    fn check_granted(&self, call: &Call) -> Result<(), CallError> {
        match call.capability() {
            Some(capability) if !self.grants(capability) => Err(CallError::Denied(format!(
                "the operator withheld `{capability}` with --deny {capability}"
            ))),
            _ => Ok(()),
        }
    }

    fn check_budget(&self) -> Result<(), Stop> {
        let calls = self.limits().calls;
        match self.stop.get() {
            Some(stop) => Err(stop.clone()),
            None if self.time_left().is_zero() => Err(Stop::TimeLimit),
            None if self.transcript.calls() >= calls => Err(Stop::ResourceLimit(format!(
                "the limit of {calls} calls was reached (--call-limit)"
            ))),
            None => self.check_disk(),
        }
    }

    /// A transcript is bounded, but a run has many. A large one may not eat into the disk's reserve.
    fn check_disk(&self) -> Result<(), Stop> {
        let bytes = self.transcript.bytes();
        if bytes > SMALL_TRANSCRIPT_BYTES
            && let Some(Space { free, reserve }) = Space::of(self.transcript.path())
            && free < reserve
            && bytes > reserve / TRANSCRIPTS_IN_RESERVE
        {
            let reason = "the transcript is large, and the run folder's disk is nearly full";
            return Err(Stop::ResourceLimit(reason.into()));
        }
        Ok(())
    }

    pub fn grants(&self, capability: Capability) -> bool {
        !self.policy.denied.contains(&capability)
    }

    pub fn limits(&self) -> &Limits {
        &self.policy.limits
    }

    pub fn time_left(&self) -> Duration {
        self.limits().time().saturating_sub(self.clock.elapsed())
    }

    pub fn remaining(&self) -> Budget {
        let (limits, spend) = (self.limits(), self.spend());
        let usd = limits.cost_usd.zip(spend.cost_usd);
        Budget {
            seconds: self.time_left().as_secs(),
            usd: usd.map(|(limit, spent)| (limit - spent).max(0.0)),
            tokens: limits
                .tokens
                .map(|limit| limit.saturating_sub(spend.usage.total())),
        }
    }

    pub fn spend(&self) -> Spend {
        *self.spend.locked()
    }

    pub fn charge(&self, spend: Spend) -> Result<(), Stop> {
        *self.spend.locked() += spend;
        self.record(Event::Spend(spend))
    }

    pub fn record(&self, event: Event) -> Result<(), Stop> {
        (self.transcript.record(event))
            .and_then(|()| self.check_disk())
            .map_err(|stop| self.stop(stop))
    }

    /// Writes a word from the host in the transcript. If that fills it, the attempt ends.
    pub fn notice(&self, text: impl Into<String>) {
        let _ = self.record(Event::Notice { text: text.into() });
    }

    /// Has the agent told of something with its command's output, as a program may hide a refusal.
    pub fn tell(&self, message: &str) {
        let mut untold = self.untold.locked();
        let line = format!("proctor: {message}\n");
        if untold.len() < UNTOLD_MESSAGES && !untold.contains(&line) {
            untold.push(line);
        }
    }

    pub fn take_untold(&self) -> String {
        let mut untold = self.untold.locked();
        untold.drain(..).collect()
    }

    /// Ends the attempt, from any task. Returns the first reason given, which is the one that counts.
    pub fn stop(&self, reason: Stop) -> Stop {
        let _ = self.stop.set(reason.clone());
        self.stop.get().cloned().unwrap_or(reason)
    }

    /// Waits until the attempt must end.
    pub async fn stopped(&self) -> Stop {
        tokio::select! {
            stop = self.stop.wait() => stop.clone(),
            () = self.clock.reaches(self.limits().time()) => self.stop(Stop::TimeLimit),
        }
    }
}
