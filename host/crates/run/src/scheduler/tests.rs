//! These tests drive the scheduler with a fake executor and verifier, so they need no engine or Wasm.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::anyhow;
use async_trait::async_trait;
use proctor_attempt::PluginConfig;
use proctor_core::digest::Digest;
use proctor_core::task::Level;
use proctor_core::transcript::Ending;
use proctor_model::{UnresolvedError, UnresolvedKind};
use proctor_wasm::Grading;
use tempfile::TempDir;

use super::*;
use crate::config::Config;

/// The fake executor does one of these with each try.
#[derive(Clone, Copy)]
enum Behaviour {
    End(Ending),
    Fault,
    Outage,
    /// It fails, having met this refusal.
    Refused(&'static str),
    /// It spends this much, or runs out of funds.
    Spend(f64),
    Error(&'static str),
    Panic,
    /// It waits to be cancelled, and then returns this error, if there is one.
    Hang(Option<&'static str>),
}

const FINISH: Behaviour = Behaviour::End(Ending::Finished);

/// The fake is the executor, the verifier and the observer. It knows an attempt by its repeat.
struct Fake {
    /// This takes the attempt and the number of its try.
    behaviour: fn(u32, u32) -> Behaviour,
    tries: Mutex<Vec<(u32, u32)>>,
    ended: Mutex<Vec<(u32, Ending)>>,
    running: AtomicUsize,
    most_running: AtomicUsize,
    closed: AtomicUsize,
}

#[async_trait]
impl Executor for Fake {
    async fn execute(&self, job: &Job, cancel: &CancellationToken) -> Result<Option<Outcome>> {
        self.tries.locked().push((job.id.repeat, job.try_number));
        let running = self.running.fetch_add(1, SeqCst) + 1;
        self.most_running.fetch_max(running, SeqCst);
        // The test has one thread, so every other try that has been started gets this far too.
        tokio::task::yield_now().await;
        let outcome = match (self.behaviour)(job.id.repeat, job.try_number) {
            Behaviour::End(ending) => Ok(Some(Outcome::new(ending, None))),
            Behaviour::Fault => Ok(Some(Fault::EngineDown("down".into()).into())),
            Behaviour::Outage => Ok(Some(Fault::ProviderDown("down".into()).into())),
            Behaviour::Refused(message) => Ok(Some(Outcome {
                provider_errors: vec![UnresolvedError {
                    model: "m".into(),
                    kind: UnresolvedKind::Rejected,
                    message: format!("{message} in request {}", job.id.repeat),
                }],
                ..Outcome::new(Ending::AgentError, None)
            })),
            Behaviour::Spend(usd) if job.funds_usd < Some(usd) => {
                Ok(Some(Fault::RunCostLimit("short".into()).into()))
            }
            Behaviour::Spend(usd) => {
                let mut outcome = Outcome::new(Ending::Finished, None);
                outcome.spend.cost_usd = Some(usd);
                Ok(Some(outcome))
            }
            Behaviour::Error(message) => Err(anyhow!(message)),
            Behaviour::Panic => panic!("a bug"),
            Behaviour::Hang(error) => {
                cancel.cancelled().await;
                error.map_or(Ok(None), |message| Err(anyhow!(message)))
            }
        };
        self.running.fetch_sub(1, SeqCst);
        outcome
    }

    async fn close(&self) {
        self.closed.fetch_add(1, SeqCst);
    }
}

#[async_trait]
impl Verifier for Fake {
    async fn verify(
        &self,
        result: &mut AttemptResult,
        _: &RunFolder,
        _: Option<&proctor_attempt::Handover>,
    ) -> Result<Grading> {
        result.passed = result.ending == Ending::Finished;
        Ok(Grading::default())
    }
}

impl Observer for Fake {
    fn started(&self, _: &AttemptId) {}

    fn ended(&self, result: &AttemptResult) {
        self.ended.locked().push((result.id.repeat, result.ending));
    }
}

/// A fixture is the folder of a run that repeats one task.
struct Fixture {
    folder: RunFolder,
    tasks: Arc<TaskSet>,
    retry_delay: Duration,
    /// A try may spend 4 of these dollars.
    funds_usd: Option<f64>,
    cancel: CancellationToken,
    _scratch: TempDir,
}

impl Fixture {
    fn new(attempts: u32) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let file = br#"[{"capsule_id": "a", "task_prompt": "Run it.", "results": [{"Mean?": 1}]}]"#;
        let set = TaskSet::parse("tasks.json".into(), file, scratch.path().join("capsules"));
        let set = set.unwrap();
        let plugin = PluginConfig {
            name: "fake".into(),
            digest: Digest::of("fake"),
            options: Vec::new(),
        };
        let mut config = Config::new(plugin.clone(), plugin, &set);
        config.repeats = attempts;
        config.selection.levels = [Level::Easy].into();
        let tasks = config.selection.tasks(&set).unwrap();
        let folder = RunFolder::create(scratch.path()).unwrap();
        let manifest = Manifest::new("test".into(), config, tasks);
        folder.save_manifest(&manifest).unwrap();
        Self {
            folder,
            tasks: Arc::new(set),
            retry_delay: Duration::ZERO,
            funds_usd: None,
            cancel: CancellationToken::new(),
            _scratch: scratch,
        }
    }

    async fn run(&self, jobs: usize, fake: &Arc<Fake>) -> Result<()> {
        let scheduler = Scheduler {
            folder: self.folder.clone(),
            manifest: Mutex::new(self.folder.manifest()?),
            tasks: self.tasks.clone(),
            executor: fake.clone(),
            verifier: fake.clone(),
            observer: fake.clone(),
            retry_delays: vec![self.retry_delay; 2],
            funds: self.funds_usd.map(|usd| Funds::new(usd, 4.0)),
            refusals: Refusals::default(),
        };
        let ran = scheduler.run(jobs, &self.cancel);
        let ran = tokio::time::timeout(Duration::from_secs(120), ran).await;
        assert_eq!(fake.closed.load(SeqCst), 1);
        ran.expect("the scheduler hangs")
    }

    /// Runs, and cancels as soon as `is_time` holds.
    async fn run_and_cancel(&self, jobs: usize, fake: &Arc<Fake>, is_time: impl Fn() -> bool) {
        let cancel = async {
            while !is_time() {
                tokio::task::yield_now().await;
            }
            self.cancel.cancel();
            std::future::pending().await
        };
        tokio::select! {
            ran = self.run(jobs, fake) => ran.unwrap(),
            () = cancel => {}
        }
    }

    /// Lists each attempt that has a result in the folder, and whether it passed.
    fn saved(&self) -> Vec<(u32, bool)> {
        let results = self.folder.results(&self.folder.manifest().unwrap());
        let results = results.unwrap().into_iter();
        results.map(|one| (one.id.repeat, one.passed)).collect()
    }
}

fn fake(behaviour: fn(u32, u32) -> Behaviour) -> Arc<Fake> {
    Arc::new(Fake {
        behaviour,
        tries: Mutex::default(),
        ended: Mutex::default(),
        running: AtomicUsize::new(0),
        most_running: AtomicUsize::new(0),
        closed: AtomicUsize::new(0),
    })
}

#[tokio::test]
async fn a_fault_is_retried_until_the_retries_run_out() {
    let fixture = Fixture::new(2);
    let fake = fake(|attempt, try_number| match (attempt, try_number) {
        (1, 2) => FINISH,
        _ => Behaviour::Fault,
    });
    fixture.run(1, &fake).await.unwrap();
    let tries = [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3)];
    assert_eq!(*fake.tries.locked(), tries);
    let endings = [(1, Ending::Finished), (2, Ending::Fault)];
    assert_eq!(*fake.ended.locked(), endings);
    assert_eq!(fixture.saved(), [(1, true), (2, false)]);
    assert_eq!(fixture.folder.abandoned().unwrap().len(), 3);
}

#[tokio::test]
async fn the_agents_own_failure_earns_no_retry() {
    const ENDINGS: [Ending; 3] = [Ending::AgentError, Ending::TimeLimit, Ending::ResourceLimit];
    let fixture = Fixture::new(3);
    let fake = fake(|attempt, _| Behaviour::End(ENDINGS[attempt as usize - 1]));
    fixture.run(1, &fake).await.unwrap();
    assert_eq!(*fake.tries.locked(), [(1, 1), (2, 1), (3, 1)]);
    assert_eq!(fixture.saved(), [(1, false), (2, false), (3, false)]);
}

#[tokio::test]
async fn a_second_start_makes_only_the_attempts_that_are_missing_or_met_a_fault() {
    let fixture = Fixture::new(3);
    let first = fake(|attempt, _| match attempt {
        1 => Behaviour::End(Ending::AgentError),
        2 => Behaviour::Fault,
        _ => Behaviour::Error("a wrong key"),
    });
    fixture.run(1, &first).await.unwrap_err();
    let second = fake(|_, _| FINISH);
    fixture.run(1, &second).await.unwrap();
    assert_eq!(*second.tries.locked(), [(2, 4), (3, 1)]);
    assert_eq!(fixture.saved(), [(1, false), (2, true), (3, true)]);
}

#[tokio::test]
async fn as_many_attempts_run_at_once_as_there_are_jobs() {
    for (jobs, most) in [(0, 1), (1, 1), (3, 3), (100, 8)] {
        let (fixture, fake) = (Fixture::new(8), fake(|_, _| FINISH));
        fixture.run(jobs, &fake).await.unwrap();
        assert_eq!(fake.most_running.load(SeqCst), most);
        assert_eq!(fixture.saved().len(), 8);
    }
}

#[tokio::test]
async fn cancelling_keeps_what_has_ended_and_starts_nothing_more() {
    let fixture = Fixture::new(5);
    let fake = fake(|attempt, _| match attempt {
        1 => FINISH,
        _ => Behaviour::Hang(None),
    });
    let is_time = || fake.tries.locked().len() == 3;
    fixture.run_and_cancel(2, &fake, is_time).await;
    assert_eq!(*fake.tries.locked(), [(1, 1), (2, 1), (3, 1)]);
    assert_eq!(*fake.ended.locked(), [(1, Ending::Finished)]);
    assert_eq!(fake.running.load(SeqCst), 0);
    assert_eq!(fixture.saved(), [(1, true)]);
}

#[tokio::test]
async fn cancelling_ends_the_wait_for_a_retry() {
    let (mut fixture, fake) = (Fixture::new(1), fake(|_, _| Behaviour::Fault));
    fixture.retry_delay = Duration::from_secs(3600);
    let is_time = || !fixture.saved().is_empty();
    fixture.run_and_cancel(1, &fake, is_time).await;
    assert_eq!(*fake.tries.locked(), [(1, 1)]);
    assert_eq!(*fake.ended.locked(), [(1, Ending::Fault)]);
}

#[tokio::test]
async fn the_first_error_stops_the_run_and_is_the_one_returned() {
    let fixture = Fixture::new(5);
    let fake = fake(|attempt, _| match attempt {
        1 => Behaviour::Hang(Some("a later error")),
        2 => Behaviour::Error("a wrong key"),
        _ => Behaviour::Hang(None),
    });
    let error = fixture.run(3, &fake).await.unwrap_err();
    assert_eq!(error.to_string(), "a wrong key");
    assert_eq!(*fake.tries.locked(), [(1, 1), (2, 1), (3, 1)]);
    assert_eq!(fake.running.load(SeqCst), 0);
    assert!(fixture.saved().is_empty());
    // The caller takes its own token to mean that someone interrupted the run.
    assert!(!fixture.cancel.is_cancelled());
}

#[tokio::test]
async fn an_outage_that_was_waited_for_stops_the_run_with_no_new_try() {
    let (fixture, fake) = (Fixture::new(3), fake(|_, _| Behaviour::Outage));
    let error = fixture.run(1, &fake).await.unwrap_err();
    assert!(proctor_model::is_outage(&error));
    assert_eq!(*fake.tries.locked(), [(1, 1)]);
}

#[tokio::test]
async fn only_the_same_refusal_in_a_row_stops_the_run() {
    let fixture = Fixture::new(12);
    let fake = fake(|attempt, _| match attempt {
        3 => FINISH,
        6 => Behaviour::Refused("another"),
        _ => Behaviour::Refused("flagged"),
    });
    let error = fixture.run(1, &fake).await.unwrap_err();
    assert!(
        error.to_string().contains("flagged in request 9"),
        "{error}"
    );
    assert_eq!(fixture.saved().len(), 9);
}

#[tokio::test]
async fn no_more_tries_run_at_once_than_the_funds_cover_and_the_last_takes_what_is_left() {
    let (mut fixture, fake) = (Fixture::new(20), fake(|_, _| Behaviour::Spend(1.0)));
    fixture.funds_usd = Some(9.5);
    let error = fixture.run(8, &fake).await.unwrap_err();
    assert!(error.is::<CostLimitReached>());
    assert_eq!(fake.most_running.load(SeqCst), 2);
    let passed = fixture.saved().into_iter().filter(|(_, passed)| *passed);
    assert_eq!((passed.count(), fake.tries.locked().len()), (9, 10));
}

#[tokio::test]
async fn a_panic_stops_the_run_like_an_error() {
    let (fixture, fake) = (Fixture::new(2), fake(|_, _| Behaviour::Panic));
    let error = fixture.run(1, &fake).await.unwrap_err();
    assert!(error.to_string().contains("a bug"), "{error}");
    assert_eq!(*fake.tries.locked(), [(1, 1)]);
}
