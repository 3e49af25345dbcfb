//! What a number of agreeing runs says about the next one.

use std::fmt;

use serde::Serialize;

use crate::limits::CONFIDENCE;

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Validation {
    /// This many runs of the variant agreed.
    pub runs: u32,
    /// An honest run fails with at most this chance.
    pub failure_bound: f64,
    /// The bound holds with this confidence.
    pub confidence: f64,
}

impl Validation {
    /// Of the `runs`, `tests` could have failed and did not. The bound is Clopper and Pearson's.
    pub(crate) fn of(runs: u32, tests: u32) -> Self {
        let bound = 1.0 - (1.0 - CONFIDENCE).powf(f64::from(tests).recip());
        Self {
            runs,
            failure_bound: (1000.0 * bound).ceil() / 1000.0,
            confidence: CONFIDENCE,
        }
    }
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [bound, confidence] = [self.failure_bound, self.confidence].map(|share| 100.0 * share);
        write!(
            f,
            "at most {bound:.1}% of honest runs fail, with {confidence:.0}% confidence"
        )
    }
}

#[cfg(test)]
#[test]
fn the_bound_is_the_rate_that_so_many_runs_would_rarely_miss() {
    let bound = |tests| Validation::of(tests + 1, tests).failure_bound;
    assert_eq!([3, 7, 29, 299].map(bound), [0.632, 0.349, 0.099, 0.01]);
}
