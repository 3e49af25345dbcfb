use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::ensure;
use async_trait::async_trait;
use bytes::Bytes;
use proctor_core::locking::Locked;
use proctor_core::transcript::Ending;

use super::*;

const KEY: &str = "run.attempt.1";

#[derive(Default)]
struct MemoryBucket {
    entries: Mutex<HashMap<String, (Bytes, u64)>>,
    loses_next_acknowledgement: AtomicBool,
}

#[async_trait]
impl Bucket for MemoryBucket {
    async fn read(&self, key: &str) -> Result<Option<(Bytes, u64)>> {
        let entry = self.entries.locked().get(key).cloned();
        // Changes that are joined all read before any of them writes.
        tokio::task::yield_now().await;
        Ok(entry)
    }

    async fn compare_and_swap(&self, key: &str, value: Bytes, revision: u64) -> Result<()> {
        let mut entries = self.entries.locked();
        let current = entries.get(key).map_or(0, |entry| entry.1);
        ensure!(current == revision, "wrong last revision");
        entries.insert(key.to_owned(), (value, revision + 1));
        let is_lost = self
            .loses_next_acknowledgement
            .swap(false, Ordering::Relaxed);
        ensure!(!is_lost, "timed out");
        Ok(())
    }

    async fn remove_under(&self, prefix: &str) -> Result<()> {
        let prefix = format!("{prefix}.");
        self.entries
            .locked()
            .retain(|key, _| !key.starts_with(&prefix));
        Ok(())
    }
}

fn spend(model_calls: u8) -> Spend {
    Spend {
        model_calls: model_calls.into(),
        ..Spend::default()
    }
}

fn hold(token: u64) -> Hold {
    Hold {
        worker: format!("w{token}"),
        token,
        sequence: 1,
        spend: spend(0),
    }
}

fn ended() -> State {
    State::Ended(Outcome::new(Ending::Finished, None).into())
}

async fn queued() -> (Ledger, Arc<MemoryBucket>) {
    let bucket = Arc::new(MemoryBucket::default());
    let ledger = Ledger(bucket.clone());
    assert_eq!(ledger.queue(KEY).await.unwrap(), Some(State::Queued));
    (ledger, bucket)
}

/// Returns a ledger in which worker 1 holds the try, and has made three calls to a model.
async fn held() -> Ledger {
    let (ledger, _) = queued().await;
    ledger.claim(KEY, &hold(1)).await.unwrap();
    let heartbeat = State::Held(Hold {
        spend: spend(3),
        ..hold(1)
    });
    ledger.report(KEY, &hold(1), &heartbeat).await.unwrap();
    ledger
}

#[tokio::test]
async fn of_two_workers_that_claim_at_once_one_holds_the_try() {
    let ((ledger, _), one, other) = (queued().await, hold(1), hold(2));
    let (first, second) = tokio::join!(ledger.claim(KEY, &one), ledger.claim(KEY, &other));
    let state = first.unwrap();
    assert_eq!(state, second.unwrap());
    assert_ne!(one.owns(state.as_ref()), other.owns(state.as_ref()));
}

#[tokio::test]
async fn a_try_that_ends_as_it_is_cancelled_has_one_last_state() {
    let (ledger, holder, end) = (held().await, hold(1), ended());
    let (first, second) = tokio::join!(ledger.report(KEY, &holder, &end), ledger.cancel(KEY));
    let last = first.unwrap();
    assert_eq!(last, second.unwrap());
    assert!([Some(end), Some(State::Cancelled(spend(3)))].contains(&last));
}

#[tokio::test]
async fn a_claim_whose_acknowledgement_is_lost_stands_and_is_written_once() {
    let (ledger, bucket) = queued().await;
    bucket
        .loses_next_acknowledgement
        .store(true, Ordering::Relaxed);
    let state = ledger.claim(KEY, &hold(1)).await.unwrap();
    assert_eq!(state, Some(State::Held(hold(1))));
    assert_eq!(bucket.entries.locked()[KEY].1, 2);
}

#[tokio::test]
async fn another_workers_hold_changes_nothing() {
    let ledger = held().await;
    let before = ledger.state(KEY).await.unwrap();
    assert_eq!(
        ledger.report(KEY, &hold(2), &ended()).await.unwrap(),
        before
    );
    assert_eq!(ledger.declare_lost(KEY, &hold(2)).await.unwrap(), before);
}

#[tokio::test]
async fn a_lost_try_keeps_its_cost_and_its_worker_cannot_end_it() {
    let ledger = held().await;
    let lost = Some(State::Lost {
        reason: "the worker w1 fell silent".into(),
        spend: spend(3),
    });
    assert_eq!(ledger.declare_lost(KEY, &hold(1)).await.unwrap(), lost);
    assert_eq!(ledger.report(KEY, &hold(1), &ended()).await.unwrap(), lost);
    assert_eq!(ledger.queue(KEY).await.unwrap(), lost);
}

#[tokio::test]
async fn a_try_that_is_cancelled_or_given_up_keeps_its_cost() {
    let cancelled = held().await.cancel(KEY).await.unwrap();
    assert_eq!(cancelled, Some(State::Cancelled(spend(3))));
    let lost = held().await.give_up(KEY, "no GPU").await.unwrap();
    assert_eq!(
        lost,
        Some(State::Lost {
            reason: "no GPU".into(),
            spend: spend(3)
        })
    );
}

#[tokio::test]
async fn nothing_changes_a_try_that_has_ended() {
    let ledger = held().await;
    for state in [
        ledger.report(KEY, &hold(1), &ended()).await,
        ledger.cancel(KEY).await,
        ledger.give_up(KEY, "no GPU").await,
        ledger.declare_lost(KEY, &hold(1)).await,
        ledger.queue(KEY).await,
        ledger.claim(KEY, &hold(2)).await,
    ] {
        assert_eq!(state.unwrap(), Some(ended()));
    }
}

#[tokio::test]
async fn a_resumed_run_leaves_a_held_try_and_queues_a_stopped_one() {
    let ledger = held().await;
    assert!(hold(1).owns(ledger.queue(KEY).await.unwrap().as_ref()));
    for stopped in [
        State::Cancelled(spend(3)),
        State::Aborted("wrong key".into()),
    ] {
        let ledger = held().await;
        ledger.report(KEY, &hold(1), &stopped).await.unwrap();
        assert_eq!(ledger.queue(KEY).await.unwrap(), Some(State::Queued));
    }
}

#[tokio::test]
async fn no_worker_can_claim_a_try_of_a_forgotten_run() {
    let (ledger, _) = queued().await;
    ledger.forget_run("run").await.unwrap();
    assert_eq!(ledger.claim(KEY, &hold(1)).await.unwrap(), None);
    assert_eq!(ledger.cancel(KEY).await.unwrap(), None);
}
