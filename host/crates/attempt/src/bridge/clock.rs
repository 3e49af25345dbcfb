//! The agent's time. It stands still while the host is the one that keeps it waiting.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

pub struct Clock(watch::Sender<State>);

#[derive(Clone, Copy)]
struct State {
    /// The time that was used before `since`.
    used: Duration,
    since: Instant,
    pauses: usize,
}

impl State {
    fn elapsed(&self) -> Duration {
        match self.pauses {
            0 => self.used + self.since.elapsed(),
            _ => self.used,
        }
    }
}

impl Clock {
    pub fn start() -> Self {
        Self(watch::Sender::new(State {
            used: Duration::ZERO,
            since: Instant::now(),
            pauses: 0,
        }))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.borrow().elapsed()
    }

    /// Stops the clock until the result is dropped. The caller sees that the agent gains nothing.
    pub fn pause(&self) -> Pause<'_> {
        self.count_pauses(1);
        Pause(self)
    }

    /// Stands still whenever there is a freeze, for up to `credit` in all.
    pub async fn stand_during(&self, mut freezes: watch::Receiver<u32>, mut credit: Duration) {
        while !credit.is_zero() && freezes.wait_for(|&count| count > 0).await.is_ok() {
            let (_pause, since) = (self.pause(), Instant::now());
            let _ = tokio::time::timeout(credit, freezes.wait_for(|&count| count == 0)).await;
            credit = credit.saturating_sub(since.elapsed());
        }
    }

    /// Waits out any pause.
    pub async fn running(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.pauses == 0).await;
    }

    pub async fn reaches(&self, limit: Duration) {
        let mut changes = self.0.subscribe();
        loop {
            let state = *changes.borrow_and_update();
            let left = limit.saturating_sub(state.elapsed());
            if left.is_zero() {
                return;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep(left), if state.pauses == 0 => {}
            }
        }
    }

    fn count_pauses(&self, change: isize) {
        self.0.send_modify(|state| {
            *state = State {
                used: state.elapsed(),
                since: Instant::now(),
                pauses: state.pauses.saturating_add_signed(change),
            };
        });
    }
}

#[must_use]
pub struct Pause<'a>(&'a Clock);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.count_pauses(-1);
    }
}
