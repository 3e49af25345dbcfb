//! Quotas decide whether a submitter may submit once more.

use serde::Serialize;

use super::settings::Quotas;

pub const DAY_MS: i64 = 86_400_000;

/// This says how much of each quota is taken.
#[derive(Default, Serialize)]
pub struct Used {
    pub submissions: u32,
    /// This counts the last 24 hours.
    pub submissions_per_day: u32,
    pub unfinished: u32,
    /// An unfinished submission counts at the most that it can cost.
    pub spend_usd: f64,
}

impl Quotas {
    /// The error says which quota is spent.
    pub fn admit(&self, used: &Used, reserve_usd: f64) -> Result<(), String> {
        if let Some(most) = self.submissions.filter(|&most| used.submissions >= most) {
            return Err(format!(
                "your quota of submissions to this board is {most}, and it is spent"
            ));
        }
        if used.submissions_per_day >= self.submissions_per_day {
            return Err(format!(
                "your quota of submissions in 24 hours is {}, and it is spent; try again later",
                self.submissions_per_day
            ));
        }
        if used.unfinished >= self.unfinished {
            return Err(format!(
                "your quota of unfinished submissions is {}; wait for one to be scored",
                self.unfinished
            ));
        }
        let left = self
            .spend_usd
            .map(|most| (most.0 - used.spend_usd).max(0.0));
        // Sums of cents are not exact.
        match left.filter(|left| reserve_usd > left + 1e-9) {
            Some(left) => Err(format!(
                "this run may cost ${reserve_usd:.2}, and your spend quota has ${left:.2} left"
            )),
            None => Ok(()),
        }
    }
}
