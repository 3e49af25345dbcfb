//! A replay runs a stored agent against its transcript, with no container, model or network.

mod difference;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use proctor_core::failure::Stop;
use proctor_core::locking::Locked;
use proctor_core::text;
use proctor_core::transcript::chat::ChatRequest;
use proctor_core::transcript::{
    Blobs, Call, CallResult, Conversation, Ending, Event, Origin, Reader, Start, StoredCall, Stream,
};
use proctor_wasm::{Agent, Exit, Host};
use tokio::sync::SetOnce;

use super::{AttemptResult, Judge, RunFolder};
use crate::limits::{REPLAY_GRACE, REPLAY_SLOWDOWN};

/// Returns how many calls were made again. The error is the first difference.
pub async fn replay(
    folder: &RunFolder,
    agent: &Agent,
    judge: &Judge,
    result: &AttemptResult,
    time_limit: Duration,
) -> Result<u64> {
    let (start, script) = Script::begin(folder.transcript(&result.id), folder.blobs())?;
    let given = &start.assignment;
    ensure!(
        given.capsule == result.id.capsule && given.level == result.id.level.to_string(),
        "the transcript is of another task"
    );
    let player = Arc::new(Player {
        script: Mutex::new(script),
        verdict: SetOnce::new(),
    });
    player.play(agent, &start, result, time_limit).await?;

    if judge.tasks.has_tests() {
        let earned = result.rewards.as_ref().is_some_and(crate::Rewards::pass);
        ensure!(
            result.passed == earned,
            "the result does not agree with its rewards"
        );
        return Ok(player.script().calls);
    }
    let mut regraded = result.clone();
    judge.grade_stored(&mut regraded, &folder.blobs()).await?;
    for (was, now) in result.questions.iter().zip(&regraded.questions) {
        let word = |correct| if correct { "right" } else { "wrong" };
        let (question, was, now) = (&was.text, word(was.correct), word(now.correct));
        ensure!(
            was == now,
            "{question:?} is recorded as {was}, and regrades as {now}"
        );
    }
    ensure!(
        (result.passed, &result.report) == (regraded.passed, &regraded.report),
        "the result does not agree with the stored report"
    );
    Ok(player.script().calls)
}

struct Player {
    script: Mutex<Script>,
    /// This is set when the replay is decided before the guest returns.
    verdict: SetOnce<Result<(), String>>,
}

impl Player {
    async fn play(
        self: &Arc<Self>,
        agent: &Agent,
        start: &Start,
        result: &AttemptResult,
        time_limit: Duration,
    ) -> Result<()> {
        let recorded_time = Duration::try_from_secs_f64(result.seconds).unwrap_or_default();
        let watchdog = REPLAY_GRACE.saturating_add(recorded_time.saturating_mul(REPLAY_SLOWDOWN));
        // Whoever made the folder chose the recorded time.
        let (watchdog, overrun) = match watchdog <= time_limit {
            true => (watchdog, "far longer than it took before"),
            false => (time_limit, "at the replay's --time-limit"),
        };
        self.stop_at_imposed_ending(&self.script());
        let exit = tokio::select! {
            biased;
            _ = self.verdict.wait() => None,
            exit = agent.run(start, self.clone()) => Some(exit),
            () = tokio::time::sleep(watchdog) => bail!(
                "the agent was still computing after call {}, {overrun}",
                self.script().calls
            ),
        };

        let script = self.script();
        if let Some(verdict) = self.verdict.get() {
            verdict.clone().map_err(|difference| anyhow!(difference))?;
        } else if let Some(exit) = exit {
            let ending = match &exit {
                Ok(()) => Ending::Finished,
                Err(Exit::Failed(_)) => Ending::AgentError,
                Err(Exit::Stopped(Stop::Fault(fault))) => {
                    bail!("it cannot be replayed here: {fault}")
                }
                Err(Exit::Stopped(_)) => Ending::ResourceLimit,
            };
            ensure!(
                script.next == Step::End(ending),
                "after call {} the agent ended as `{ending}`, where the transcript has {}",
                script.calls,
                script.next.describe()
            );
        }
        ensure!(
            script.next == Step::End(result.ending),
            "the result has the ending `{}`, where the transcript has {}",
            result.ending,
            script.next.describe()
        );
        Ok(())
    }

    /// The host cut the agent off here, at a moment that nothing in the guest decides.
    fn stop_at_imposed_ending(&self, script: &Script) {
        if let Step::End(Ending::TimeLimit | Ending::ResourceLimit | Ending::Fault) = script.next {
            let _ = self.verdict.set(Ok(()));
        }
    }

    /// The calls were made at once, and the result has a reply for each.
    fn reply(&self, calls: &[Call]) -> Result<Vec<CallResult>, Stop> {
        let mut script = self.script();
        let replies = script.reply(calls);
        match &replies {
            Ok(_) => self.stop_at_imposed_ending(&script),
            Err(difference) => drop(self.verdict.set(Err(format!("{difference:#}")))),
        }
        let replies = replies
            .ok()
            .flatten()
            .filter(|_| self.verdict.get().is_none());
        replies.ok_or_else(|| Stop::Abort("the replay is over".into()))
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.locked()
    }
}

#[async_trait]
impl Host for Player {
    async fn call(&self, call: Call) -> Result<CallResult, Stop> {
        Ok(self.reply(&[call])?.remove(0))
    }

    async fn chat_batch(&self, requests: Vec<ChatRequest>) -> Result<Vec<CallResult>, Stop> {
        self.reply(&Vec::from_iter(requests.into_iter().map(Call::Chat)))
    }

    fn print(&self, _: Stream, _: String) -> Result<(), Stop> {
        Ok(())
    }

    async fn sleep(&self, _: Duration) {}
}

/// A script is a transcript, read one of the agent's steps ahead.
struct Script {
    path: PathBuf,
    reader: Reader,
    blobs: Blobs,
    conversation: Conversation,
    next: Step,
    calls: u64,
}

/// This maps the id of each call that the agent is waiting for to its reply, once that is read.
type Awaited = BTreeMap<u64, Option<CallResult>>;

#[derive(PartialEq)]
enum Step {
    Call(u64, StoredCall),
    End(Ending),
}

impl Step {
    fn describe(&self) -> String {
        match self {
            Self::Call(_, call) => describe(call),
            Self::End(ending) => format!("the ending `{ending}`"),
        }
    }
}

fn describe(call: &StoredCall) -> String {
    text::one_line(&serde_json::to_string(call).unwrap_or_default(), 300)
}

impl Script {
    fn begin(path: PathBuf, blobs: Blobs) -> Result<(Start, Self)> {
        let mut reader = Reader::open(&path)?;
        let Some(Event::Start(start)) = reader.next().transpose()?.map(|line| line.event) else {
            bail!("the transcript has no start");
        };
        let mut script = Self {
            path,
            reader,
            blobs,
            conversation: Conversation::default(),
            next: Step::End(Ending::Finished),
            calls: 0,
        };
        script.advance(&mut Awaited::new())?;
        Ok((start, script))
    }

    /// Returns None if the attempt ended before all the calls returned.
    fn reply(&mut self, calls: &[Call]) -> Result<Option<Vec<CallResult>>> {
        let mut awaited = Awaited::new();
        for call in calls {
            // A limit may have ended the attempt in the middle of a batch.
            if !awaited.is_empty() && self.was_cut_off() {
                return Ok(None);
            }
            let is_new = awaited.insert(self.expect(call)?, None).is_none();
            ensure!(is_new, "call {} has the id of another", self.calls);
            self.advance(&mut awaited)?;
        }
        let replies: Option<Vec<_>> = awaited.into_values().collect();
        ensure!(
            replies.is_some() || self.was_cut_off(),
            "call {} has no reply",
            self.calls
        );
        Ok(replies)
    }

    fn was_cut_off(&self) -> bool {
        !matches!(
            self.next,
            Step::Call(..) | Step::End(Ending::Finished | Ending::AgentError)
        )
    }

    /// Returns the id of the next step, if that is this call.
    fn expect(&mut self, call: &Call) -> Result<u64> {
        self.calls += 1;
        let made = call.to_stored(|request| self.conversation.store(request, &mut Vec::new()));
        match &self.next {
            Step::Call(id, recorded) if *recorded == made => Ok(*id),
            Step::Call(_, recorded) => {
                let [made, recorded] =
                    difference::describe(call, [&made, recorded], &self.path, &self.blobs)?;
                bail!(
                    "call {} is {made}, where the transcript has {recorded}",
                    self.calls
                )
            }
            recorded => bail!(
                "call {} is {}, where the transcript has {}",
                self.calls,
                describe(&made),
                recorded.describe()
            ),
        }
    }

    /// Reads up to the agent's next step, and takes the awaited replies that are on the way.
    fn advance(&mut self, awaited: &mut Awaited) -> Result<()> {
        self.next = loop {
            match self
                .reader
                .next()
                .context("the transcript has no end")??
                .event
            {
                Event::Call {
                    id,
                    origin: Origin::Agent,
                    call,
                } => break Step::Call(id, call),
                Event::End { ending, .. } => break Step::End(ending),
                Event::Reply {
                    id,
                    clock_ns,
                    result,
                } if awaited.contains_key(&id) => {
                    let result = match result {
                        Ok(stored) => Ok(stored.convert(|content| content.bytes(&self.blobs))?),
                        Err(error) => Err(error),
                    };
                    let clock = Duration::from_nanos(clock_ns);
                    awaited.insert(id, Some(CallResult { result, clock }));
                }
                other => self.conversation.learn(&other),
            }
        };
        Ok(())
    }
}
