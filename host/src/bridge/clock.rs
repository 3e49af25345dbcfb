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
