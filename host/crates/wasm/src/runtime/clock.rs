//! A guest's time, which moves only for reasons that a replay has too: a reading, a reply, a sleep.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use proctor_core::locking::Locked;
use wasmtime_wasi::p2::Pollable;

use super::channel::Channel;

/// Go's runtime crashes on a clock that reads 0.
const FIRST_READING_NS: u64 = 1_000_000_000;
/// Each reading is later than the last, so that a loop that waits on the clock ends.
pub const TICK_NS: u64 = 1000;

pub struct VirtualClock {
    now_ns: AtomicU64,
    timers_made: AtomicU64,
    /// The timers that the guest is blocked on, soonest first.
    awaited: Mutex<BTreeSet<TimerKey>>,
}

/// A deadline, then a serial number that breaks ties.
type TimerKey = (u64, u64);

impl VirtualClock {
    pub fn new() -> Self {
        Self {
            now_ns: FIRST_READING_NS.into(),
            timers_made: 0.into(),
            awaited: Mutex::default(),
        }
    }

    /// Moves up to the agent's time so far, as a reply gave it.
    pub fn catch_up(&self, elapsed: Duration) {
        let elapsed = u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX);
        self.now_ns
            .fetch_max(FIRST_READING_NS.saturating_add(elapsed), Relaxed);
    }

    pub fn timer(self: &Arc<Self>, deadline: u64, channel: Arc<Channel>) -> Timer {
        Timer {
            key: (deadline, self.timers_made.fetch_add(1, Relaxed)),
            clock: self.clone(),
            channel,
        }
    }

    pub fn read(&self) -> u64 {
        let now = self.now_ns.load(Relaxed).saturating_add(TICK_NS);
        self.now_ns.store(now, Relaxed);
        now
    }

    fn awaited(&self) -> MutexGuard<'_, BTreeSet<TimerKey>> {
        self.awaited.locked()
    }
}

pub struct WallClock {
    pub clock: Arc<VirtualClock>,
    pub since_epoch: Duration,
}

impl wasmtime_wasi::HostWallClock for WallClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(TICK_NS)
    }

    fn now(&self) -> Duration {
        self.since_epoch + Duration::from_nanos(self.clock.read() - FIRST_READING_NS)
    }
}

pub struct Timer {
    key: TimerKey,
    clock: Arc<VirtualClock>,
    channel: Arc<Channel>,
}

#[async_trait]
impl Pollable for Timer {
    /// Of all that a guest polls at once, only the soonest timer sleeps, and only if nothing else
    /// is ready. So which of them is ready never depends on real time.
    async fn ready(&mut self) {
        let deadline = self.key.0;
        if self.clock.read() >= deadline {
            return;
        }
        self.clock.awaited().insert(self.key);
        let _awaited = Awaited(self);
        tokio::task::yield_now().await;
        if self.clock.awaited().first() != Some(&self.key) {
            std::future::pending::<()>().await;
        }
        let rest = deadline.saturating_sub(self.clock.now_ns.load(Relaxed));
        self.channel.sleep(Duration::from_nanos(rest)).await;
        self.clock.now_ns.fetch_max(deadline, Relaxed);
        // The others must not find themselves soonest while this poll is still being answered.
        self.clock.awaited().clear();
    }
}

struct Awaited<'a>(&'a Timer);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.0.clock.awaited().remove(&self.0.key);
    }
}
