//! The same refusal in attempt after attempt is unlikely to be the agent's doing.

use std::sync::Mutex;

use anyhow::{Error, anyhow};
use proctor_core::locking::Locked;
use proctor_model::UnresolvedError;

use crate::limits::SAME_REFUSALS;
use crate::result::AttemptResult;

/// This holds each refusal of the last attempt, with the number of attempts in a row that met it.
#[derive(Default)]
pub struct Refusals(Mutex<Vec<(UnresolvedError, usize)>>);

impl Refusals {
    pub fn note(&self, result: &AttemptResult) {
        let mut streaks = self.0.locked();
        let extend = |error: &UnresolvedError| {
            let streak = streaks.iter().find(|(last, _)| last.is_same_refusal(error));
            (error.clone(), streak.map_or(1, |(_, count)| count + 1))
        };
        let errors = result.provider_errors.iter().filter(|_| !result.passed);
        let extended = errors.map(extend).collect();
        *streaks = extended;
    }

    pub fn reason_to_stop(&self) -> Option<Error> {
        let streaks = self.0.locked();
        let (error, count) = streaks.iter().find(|(_, count)| *count >= SAME_REFUSALS)?;
        Some(anyhow!(
            "{count} attempts in a row failed with the same refusal, so no more are started. {error}"
        ))
    }
}
