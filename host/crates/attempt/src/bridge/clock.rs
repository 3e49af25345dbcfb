//! The clock counts the agent's time, and stands while the host keeps the agent waiting.
//!
//! [`Clock::stop_for`] is the only way to stop it, and that is a request. The clock stands only
//! while the component is blocked in the host and the containers are frozen, so no order of events
//! gives the agent time to compute for free. Waits may overlap, and may be dropped at any point.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::allowance::Wait;

pub struct Clock(watch::Sender<State>);

/// The clock freezes an attempt's containers through this. Each `freeze` is followed by a `thaw`.
#[async_trait]
pub trait Freezer: Sync {
    /// The result says whether the containers are now frozen.
    async fn freeze(&self) -> bool;
    async fn thaw(&self);
}

impl Clock {
    pub fn start() -> Self {
        Self(watch::Sender::new(State::new(Instant::now())))
    }

    pub fn elapsed(&self) -> Duration {
        self.now().elapsed
    }

    pub fn has_allowance(&self, wait: Wait) -> bool {
        !self.now().balances[wait as usize].left.is_zero()
    }

    /// This holds the attempt in place while `work` runs, for as long as the wait's allowance lasts.
    pub async fn stop_for<T>(&self, wait: Wait, work: impl Future<Output = T>) -> T {
        self.update(|state| state.balances[wait as usize].waits += 1);
        let _waiting = Waiting(self, wait);
        work.await
    }

    /// This moves the clock on to `time`, and gives what it had stood for back to the wait's allowance.
    pub fn catch_up(&self, time: Duration, wait: Wait) {
        self.0.send_if_modified(|state| {
            *state = state.at(Instant::now());
            let behind = time.saturating_sub(state.elapsed);
            state.elapsed += behind;
            let left = &mut state.balances[wait as usize].left;
            *left = (left.saturating_add(behind)).min(wait.allowance().unwrap_or(Duration::MAX));
            !behind.is_zero()
        });
    }

    /// The caller keeps the component from running until the result is released or dropped.
    pub fn block_component(&self) -> Blocked<'_> {
        self.update(|state| state.blocked_calls += 1);
        Blocked(self)
    }

    /// From this call on, the clock stands only while the returned future has the containers frozen.
    pub fn govern<F: Freezer>(&self, containers: F) -> impl Future<Output = ()> + use<F> {
        let clock = Self(self.0.clone());
        clock.update(|state| state.containers_run = true);
        async move {
            loop {
                clock.until(State::wants_to_stand).await;
                let is_frozen = containers.freeze().await;
                clock.update(|state| state.containers_run = !is_frozen);
                clock.until(|state| !state.wants_to_stand()).await;
                clock.update(|state| state.containers_run = true);
                containers.thaw().await;
            }
        }
    }

    pub async fn reaches(&self, limit: Duration) {
        let mut changes = self.0.subscribe();
        loop {
            let state = changes.borrow_and_update().at(Instant::now());
            let left = limit.saturating_sub(state.elapsed);
            if left.is_zero() {
                return;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep(left.saturating_add(state.will_stand_for())) => {}
            }
        }
    }

    /// The condition is checked when a wait changes, and when the allowances run out.
    async fn until(&self, condition: fn(&State) -> bool) {
        let mut changes = self.0.subscribe();
        loop {
            let state = changes.borrow_and_update().at(Instant::now());
            if condition(&state) {
                return;
            }
            let standstill = state.will_stand_for();
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep(standstill), if !standstill.is_zero() => {}
            }
        }
    }

    fn now(&self) -> State {
        self.0.borrow().at(Instant::now())
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        self.0.send_if_modified(|state| {
            let was_waiting = state.is_waiting();
            *state = state.at(Instant::now());
            change(state);
            // Most calls meet no wait, and those wake nobody.
            was_waiting || state.is_waiting()
        });
    }
}

struct Waiting<'a>(&'a Clock, Wait);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let wait = self.1 as usize;
        self.0.update(|state| state.balances[wait].waits -= 1);
    }
}

#[must_use]
pub struct Blocked<'a>(&'a Clock);

impl Blocked<'_> {
    /// This returns once no wait holds the attempt in place.
    pub async fn sit_out_waits(&self) {
        self.0.until(|state| !state.wants_to_stand()).await;
    }

    pub async fn release(self) {
        self.sit_out_waits().await;
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.0.update(|state| state.blocked_calls -= 1);
    }
}

/// The fields were true at `since`.
#[derive(Clone, Copy)]
struct State {
    since: Instant,
    elapsed: Duration,
    /// Each kind of wait has one, at the index `wait as usize`.
    balances: [Balance; Wait::ALL.len()],
    blocked_calls: u32,
    containers_run: bool,
}

#[derive(Clone, Copy)]
struct Balance {
    /// This many waits are going on. Those that overlap use the allowance only once.
    waits: u32,
    left: Duration,
}

impl State {
    fn new(since: Instant) -> Self {
        let mut balances = [Balance {
            waits: 0,
            left: Duration::ZERO,
        }; Wait::ALL.len()];
        for wait in Wait::ALL {
            balances[wait as usize].left = wait.allowance().unwrap_or(Duration::MAX);
        }
        Self {
            since,
            elapsed: Duration::ZERO,
            balances,
            blocked_calls: 0,
            containers_run: false,
        }
    }

    /// The allowances pay for the time that has passed as far as they may, and the agent for the rest.
    fn at(mut self, now: Instant) -> Self {
        let mut unpaid = now.saturating_duration_since(self.since);
        if self.stands() {
            for balance in self.balances.iter_mut().filter(|one| one.waits > 0) {
                let paid = unpaid.min(balance.left);
                balance.left -= paid;
                unpaid -= paid;
            }
        }
        self.elapsed += unpaid;
        self.since = now;
        self
    }

    fn is_waiting(&self) -> bool {
        self.balances.iter().any(|balance| balance.waits > 0)
    }

    fn credit(&self) -> Duration {
        let in_use = self.balances.iter().filter(|balance| balance.waits > 0);
        in_use.fold(Duration::ZERO, |sum, one| sum.saturating_add(one.left))
    }

    fn wants_to_stand(&self) -> bool {
        self.blocked_calls > 0 && !self.credit().is_zero()
    }

    fn stands(&self) -> bool {
        self.wants_to_stand() && !self.containers_run
    }

    fn will_stand_for(&self) -> Duration {
        match self.stands() {
            true => self.credit(),
            false => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use futures::{FutureExt, poll};

    use super::*;
    use crate::allowance::total_allowance;

    const MINUTE: Duration = Duration::from_secs(60);
    const SHORT: Duration = Duration::from_millis(10);

    fn waiting_for(waits: &[Wait]) -> State {
        let mut state = State::new(Instant::now());
        state.blocked_calls = 1;
        for &wait in waits {
            state.balances[wait as usize].waits += 1;
        }
        state
    }

    fn after(state: State, time: Duration) -> State {
        state.at(state.since + time)
    }

    #[test]
    fn the_clock_stands_only_while_the_allowance_lasts() {
        let state = after(waiting_for(&[Wait::Disk]), 20 * MINUTE);
        assert_eq!(state.elapsed, Duration::ZERO);
        assert_eq!(after(state, 11 * MINUTE).elapsed, MINUTE);
    }

    #[test]
    fn waits_that_overlap_use_their_allowance_once() {
        let state = after(waiting_for(&[Wait::Model; 3]), 45 * MINUTE);
        assert_eq!(
            (state.elapsed, state.credit()),
            (Duration::ZERO, 15 * MINUTE)
        );
    }

    #[test]
    fn the_total_allowance_is_all_that_an_attempt_with_a_ready_image_is_given_back() {
        let waits = Vec::from_iter(Wait::ALL.into_iter().filter(|&wait| wait != Wait::Image));
        let state = after(waiting_for(&waits), total_allowance(true) + MINUTE);
        assert_eq!(state.elapsed, MINUTE);
        assert_eq!(total_allowance(true) - total_allowance(false), 60 * MINUTE);
    }

    #[test]
    fn the_clock_runs_while_the_component_or_a_container_can() {
        let waiting = waiting_for(&[Wait::Model]);
        let (mut component, mut container) = (waiting, waiting);
        (component.blocked_calls, container.containers_run) = (0, true);
        for state in [component, container].map(|state| after(state, MINUTE)) {
            assert_eq!((state.elapsed, state.credit()), (MINUTE, 60 * MINUTE));
        }
    }

    #[tokio::test]
    async fn catching_up_never_turns_the_clock_back_and_wakes_whoever_waits_for_the_limit() {
        let clock = Clock::start();
        let mut limit = clock.reaches(30 * MINUTE).boxed();
        assert!(poll!(&mut limit).is_pending());
        clock.catch_up(30 * MINUTE, Wait::Model);
        clock.catch_up(MINUTE, Wait::Model);
        assert!(poll!(&mut limit).is_ready() && clock.elapsed() >= 30 * MINUTE);
        assert_eq!(clock.now().balances[Wait::Model as usize].left, 60 * MINUTE);
    }

    struct Containers {
        can_freeze: bool,
        is_frozen: Arc<AtomicBool>,
    }

    #[async_trait]
    impl Freezer for Containers {
        async fn freeze(&self) -> bool {
            self.is_frozen.store(self.can_freeze, SeqCst);
            self.can_freeze
        }

        async fn thaw(&self) {
            self.is_frozen.store(false, SeqCst);
        }
    }

    fn govern(clock: &Clock, can_freeze: bool) -> (impl Future + Unpin + use<>, Arc<AtomicBool>) {
        let is_frozen = Arc::<AtomicBool>::default();
        let containers = Containers {
            can_freeze,
            is_frozen: is_frozen.clone(),
        };
        (Box::pin(clock.govern(containers)), is_frozen)
    }

    async fn stands(clock: &Clock) -> bool {
        let before = clock.elapsed();
        sleep(SHORT).await;
        clock.elapsed() == before
    }

    #[tokio::test]
    async fn an_attempt_is_held_until_the_last_of_its_waits_is_dropped() {
        let clock = Clock::start();
        let (mut governor, is_frozen) = govern(&clock, true);
        let mut release = clock.block_component().release().boxed();
        let waits = [(); 2].map(|()| clock.stop_for(Wait::Model, pending::<()>()).boxed());
        let mut waits = Vec::from(waits);
        for wait in &mut waits {
            assert!(poll!(wait).is_pending());
        }
        assert!(!stands(&clock).await, "the containers still run");
        while !waits.is_empty() {
            let _ = poll!(&mut governor);
            assert!(is_frozen.load(SeqCst) && stands(&clock).await);
            assert!(poll!(&mut release).is_pending());
            waits.pop();
        }
        let _ = poll!(&mut governor);
        assert!(!is_frozen.load(SeqCst) && !stands(&clock).await);
        assert!(poll!(&mut release).is_ready());
    }

    #[tokio::test]
    async fn containers_that_cannot_be_frozen_keep_the_clock_running() {
        let clock = Clock::start();
        let (mut governor, _) = govern(&clock, false);
        let _blocked = clock.block_component();
        let wait = async {
            let _ = poll!(&mut governor);
            stands(&clock).await
        };
        assert!(!clock.stop_for(Wait::Model, wait).await);
    }

    #[tokio::test]
    async fn an_endless_wait_thaws_the_attempt_and_reaches_the_time_limit() {
        let (began, clock) = (Instant::now(), Clock::start());
        clock.update(|state| state.balances[Wait::Model as usize].left = SHORT);
        let (mut governor, is_frozen) = govern(&clock, true);
        let blocked = clock.block_component();
        let mut endless = clock.stop_for(Wait::Model, pending::<()>()).boxed();
        let _ = (poll!(&mut endless), poll!(&mut governor));

        blocked.release().await;
        let _ = poll!(&mut governor);
        assert!(!is_frozen.load(SeqCst) && !clock.has_allowance(Wait::Model));
        clock.reaches(clock.elapsed() + SHORT).await;
        assert!(clock.elapsed() + SHORT <= began.elapsed());
    }
}
