//! A private board shows little, and only at set times.
//!
//! Its agents have seen the tasks, so whatever they can influence is a way to spell them out.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::settings::BoardSettings;
use crate::limits::{ATTEMPT_OVERHEAD, COST_BANDS_USD, LONGEST_SLOT, ROUND_TO};

#[derive(Clone, Debug)]
pub struct Secrecy {
    /// This is in percentage points.
    pub round_to: u32,
    /// One band ends and the next begins at each of these, in rising order.
    pub cost_bands_usd: Vec<f64>,
    /// A submission is given this much time in the timetable, however long it really takes.
    pub slot: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Band {
    /// The run cost at least this.
    pub from_usd: f64,
    /// It cost less than this. The last band has no end.
    pub below_usd: Option<f64>,
}

impl Secrecy {
    /// `rounds` is how many attempts of `time` may have to follow one another.
    pub fn new(settings: &BoardSettings, rounds: usize, time: Duration) -> Result<Self> {
        let round_to = settings.round_to.map_or(ROUND_TO, u32::from);
        ensure!(
            100 % round_to == 0,
            "round_to is in percentage points, and must divide 100, as 1, 2, 5 and 10 do"
        );
        let cost_bands_usd = match &settings.cost_bands_usd {
            Some(edges) => edges.iter().map(|edge| edge.0).collect(),
            None => COST_BANDS_USD.to_vec(),
        };
        ensure!(
            cost_bands_usd.is_sorted_by(|a, b| a < b),
            "cost_bands_usd must rise, as in [1, 10, 100]"
        );
        let rounds = u32::try_from(rounds).unwrap_or(u32::MAX);
        let longest = (time + ATTEMPT_OVERHEAD).saturating_mul(rounds);
        let slot = settings.release_after.map_or(longest, |time| time.0);
        Ok(Self {
            round_to,
            cost_bands_usd,
            slot: slot.clamp(Duration::from_millis(1), LONGEST_SLOT),
        })
    }

    /// Rounds to the nearest step, with a half going up.
    pub fn round(&self, passed: u64, attempts: u64) -> f64 {
        let (step, attempts) = (u64::from(self.round_to), attempts.max(1));
        let steps = (200 * passed + step * attempts) / (2 * step * attempts);
        (steps * step) as f64 / 100.0
    }

    pub fn band(&self, cost_usd: f64) -> Band {
        let edges = &self.cost_bands_usd;
        let (below, above) = edges.split_at(edges.partition_point(|&edge| edge <= cost_usd));
        Band {
            from_usd: below.last().copied().unwrap_or(0.0),
            below_usd: above.first().copied(),
        }
    }

    /// Returns what a run takes from a quota. The submitter sees it, so it follows from the band alone.
    pub fn charge(&self, cost_usd: f64, reserved_usd: f64) -> f64 {
        let top = self.band(cost_usd).below_usd;
        top.map_or(reserved_usd, |top| top.min(reserved_usd))
    }

    /// A run that ended at `ended_ms` is shown when it is due, or a whole number of slots later.
    pub fn release_ms(&self, due_ms: i64, ended_ms: i64) -> i64 {
        let slot = self.slot_ms();
        due_ms + ((ended_ms - due_ms).max(0) + slot - 1) / slot * slot
    }

    pub fn slot_ms(&self) -> i64 {
        self.slot.as_millis() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrecy() -> Secrecy {
        Secrecy {
            round_to: 5,
            cost_bands_usd: vec![1.0, 10.0],
            slot: Duration::from_secs(1),
        }
    }

    #[test]
    fn accuracy_goes_to_the_nearest_step() {
        let rounded = [0, 6, 7, 135, 263, 264, 270].map(|passed| secrecy().round(passed, 270));
        assert_eq!(rounded, [0.0, 0.0, 0.05, 0.5, 0.95, 1.0, 1.0]);
        assert_eq!(secrecy().round(1, 40), 0.05);
    }

    #[test]
    fn costs_in_one_band_are_charged_alike() {
        let costs = [0.0, 0.99, 1.0, 9.99, 10.0, 51.0];
        let charges = costs.map(|cost| secrecy().charge(cost, 50.0));
        assert_eq!(charges, [1.0, 1.0, 10.0, 10.0, 50.0, 50.0]);
        assert_eq!(secrecy().charge(2.0, 4.0), 4.0);
    }

    #[test]
    fn the_release_says_only_which_slot_the_run_ended_in() {
        let ends = [10, 4999, 5000, 5001, 6000, 6001];
        let releases = ends.map(|ended| secrecy().release_ms(5000, ended));
        assert_eq!(releases, [5000, 5000, 5000, 6000, 6000, 7000]);
    }
}
