//! Every call passes three steps: it must be granted, it must have budget, and it is recorded.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::limits::Limits;
use proctor_core::transcript::{Call, CallResult, Capability, Origin, Reply, Transcript};

use super::clock::Clock;
use super::recorder::Recorder;
use super::stop_signal::StopSignal;

pub struct Policy {
    pub denied: BTreeSet<Capability>,
    pub limits: Limits,
}

pub struct Gate {
    pub clock: Clock,
    pub recorder: Recorder,
    pub stop: StopSignal,
    policy: Policy,
}

impl Gate {
    /// The agent's clock starts here.
    pub fn open(policy: Policy, transcript: Transcript) -> Self {
        let stop = StopSignal::default();
        Self {
            clock: Clock::start(),
            recorder: Recorder::new(transcript, stop.clone()),
            stop,
            policy,
        }
    }

    /// This does `work` for a call, if the call may be made. After an error the attempt is over.
    pub fn pass(
        &self,
        origin: Origin,
        call: &Call,
        work: impl Future<Output = Result<Reply, Failure>>,
    ) -> impl Future<Output = Result<CallResult, Stop>> {
        // Each layer below holds a copy of the work, which unboxed could overflow the stack.
        let work = Box::pin(work);
        let steps = async move { self.perform(self.admit(origin, call)?, call, work).await };
        self.holding_component(origin, steps)
    }

    /// This passes several of the component's calls, whose work is done at once.
    ///
    /// All are recorded before any work begins, so a replay finds them together and in order.
    pub async fn pass_batch(
        &self,
        calls: Vec<(&Call, impl Future<Output = Result<Reply, Failure>>)>,
    ) -> Result<Vec<CallResult>, Stop> {
        let steps = async {
            let mut admitted = Vec::new();
            for (call, work) in calls {
                admitted.push(self.perform(self.admit(Origin::Agent, call)?, call, work));
            }
            try_join_all(admitted).await
        };
        self.holding_component(Origin::Agent, steps).await
    }

    /// The component's own calls neither begin nor return while a wait holds the attempt in place.
    async fn holding_component<T>(
        &self,
        origin: Origin,
        steps: impl Future<Output = Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let component = (origin == Origin::Agent).then(|| self.clock.block_component());
        if let Some(component) = &component {
            component.sit_out_waits().await;
        }
        let done = steps.await.map_err(|stop| self.stop.raise(stop))?;
        if let Some(component) = component {
            component.release().await;
        }
        Ok(done)
    }

    /// Returns the call's id in the transcript.
    fn admit(&self, origin: Origin, call: &Call) -> Result<u64, Stop> {
        self.check_budget()?;
        self.recorder.transcript.record_call(origin, call)
    }

    async fn perform(
        &self,
        id: u64,
        call: &Call,
        work: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<CallResult, Stop> {
        let result = match self.check_granted(call) {
            Ok(()) => work.await,
            Err(denial) => Err(denial.into()),
        };
        // The stop is raised here, since the rest of a batch may take long.
        (self.record_result(id, result)).map_err(|stop| self.stop.raise(stop))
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
        match self.stop.reason() {
            Some(stop) => Err(stop),
            None if self.time_left().is_zero() => Err(Stop::TimeLimit),
            None if self.recorder.transcript.calls() >= calls => Err(Stop::ResourceLimit(format!(
                "the limit of {calls} calls was reached (--call-limit)"
            ))),
            None => self.recorder.check_disk(),
        }
    }

    fn record_result(&self, id: u64, result: Result<Reply, Failure>) -> Result<CallResult, Stop> {
        let result = match result {
            Ok(reply) => Ok(reply),
            Err(Failure::Call(error)) => Err(error),
            Err(Failure::Stop(stop)) => return Err(stop),
        };
        let clock = self.clock.elapsed();
        let result = CallResult { result, clock };
        self.recorder.transcript.record_result(id, &result)?;
        Ok(result)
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

    /// This returns once no call can pass any more, so that the attempt must end.
    pub async fn closed(&self) -> Stop {
        tokio::select! {
            stop = self.stop.raised() => stop,
            () = self.clock.reaches(self.limits().time()) => self.stop.raise(Stop::TimeLimit),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures::{FutureExt, poll};
    use proctor_core::transcript::{Blobs, Event, Reader};
    use tempfile::TempDir;

    use super::*;
    use crate::allowance::Wait;

    fn open(denied: &[Capability], change: impl FnOnce(&mut Limits)) -> (Gate, TempDir) {
        let (folder, mut limits) = (tempfile::tempdir().unwrap(), Limits::default());
        change(&mut limits);
        let (path, blobs) = (
            folder.path().join("events"),
            Blobs::at(folder.path().to_owned()),
        );
        let transcript = Transcript::create(&path, blobs, limits.transcript_bytes).unwrap();
        let denied = denied.iter().copied().collect();
        (Gate::open(Policy { denied, limits }, transcript), folder)
    }

    fn recorded(gate: &Gate) -> Vec<&'static str> {
        let lines = Reader::open(gate.recorder.transcript.path()).unwrap();
        Vec::from_iter(lines.map(|line| match line.unwrap().event {
            Event::Call { .. } => "call",
            Event::Reply { result: Ok(_), .. } => "ok",
            Event::Reply { .. } => "error",
            _ => "other",
        }))
    }

    /// A transcript begins with this event, which carries its version.
    fn begin(gate: &Gate) {
        let assignment = proctor_core::transcript::Assignment {
            prompt: String::new(),
            level: String::new(),
            questions: Vec::new(),
            capsule: String::new(),
            options: Default::default(),
            details: String::new(),
        };
        let start = Event::Start(proctor_core::transcript::Start::now(assignment));
        gate.recorder.record(start).unwrap();
    }

    async fn list(
        gate: &Gate,
        work: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Result<Reply, CallError>, Stop> {
        let call = Call::Entries { path: ".".into() };
        Ok(gate.pass(Origin::Agent, &call, work).await?.result)
    }

    async fn done() -> Result<Reply, Failure> {
        Ok(Reply::Done)
    }

    async fn forbidden() -> Result<Reply, Failure> {
        panic!("the gate let the work be done")
    }

    #[tokio::test]
    async fn a_call_is_recorded_before_its_work_and_its_result_after() {
        let (gate, _folder) = open(&[Capability::Shell], |_| {});
        begin(&gate);
        let work = async {
            assert_eq!(recorded(&gate), ["other", "call"]);
            done().await
        };
        assert_eq!(list(&gate, work).await, Ok(Ok(Reply::Done)));
        assert_eq!(recorded(&gate), ["other", "call", "ok"]);
    }

    #[tokio::test]
    async fn a_denied_call_is_recorded_and_not_done() {
        let (gate, _folder) = open(&[Capability::Files], |_| {});
        begin(&gate);
        let denial = list(&gate, forbidden()).await.unwrap().unwrap_err();
        assert!(denial.to_string().contains("--deny files"), "{denial}");
        assert_eq!(recorded(&gate), ["other", "call", "error"]);
        assert_eq!(gate.stop.reason(), None);
    }

    #[tokio::test]
    async fn a_call_beyond_the_budget_is_not_done_and_closes_the_gate() {
        let (calls, _folder) = open(&[], |limits| limits.calls = 1);
        assert!(list(&calls, done()).await.is_ok());
        let (time, _folder) = open(&[], |limits| limits.seconds = 0.0);
        let (bytes, _folder) = open(&[], |limits| limits.transcript_bytes = 1);
        for (gate, cause) in [
            (calls, "--call-limit"),
            (time, "time limit"),
            (bytes, "--transcript-limit"),
        ] {
            let stop = list(&gate, forbidden()).await.unwrap_err();
            assert!(stop.to_string().contains(cause), "{stop}");
            assert_eq!(gate.closed().await, stop);
        }
    }

    #[tokio::test]
    async fn the_first_reason_to_stop_is_the_one_that_counts() {
        let (gate, _folder) = open(&[], |_| {});
        let first = Stop::Abort("first".into());
        let work = async { Err(first.clone().into()) };
        assert_eq!(list(&gate, work).await, Err(first.clone()));
        assert_eq!(gate.stop.raise(Stop::TimeLimit), first);
        assert_eq!(list(&gate, forbidden()).await, Err(first));
    }

    #[tokio::test]
    async fn a_wait_that_begins_during_a_call_keeps_the_reply_from_the_component() {
        let (gate, _folder) = open(&[], |_| {});
        let (finish, finished) = tokio::sync::oneshot::channel::<()>();
        let mut call = list(&gate, finished.then(|_| done())).boxed();
        let mut wait = gate.clock.stop_for(Wait::Model, pending::<()>()).boxed();
        assert!(poll!(&mut call).is_pending() && poll!(&mut wait).is_pending());
        drop(finish);
        assert!(poll!(&mut call).is_pending());

        // The container's own calls go on, since the wait may be for one of them.
        let other = gate.pass(Origin::Container, &Call::Remaining, done());
        assert!(other.await.is_ok());
        drop(wait);
        assert_eq!(call.await, Ok(Ok(Reply::Done)));
    }
}
