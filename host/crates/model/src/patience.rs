//! These are the lengths of the waits for a provider. Tests shorten them through the environment.

use std::sync::LazyLock;
use std::time::Duration;

use crate::limits::{FIRST_BACKOFF, LONGEST_BACKOFF, OUTAGE_TIME, SILENCE_TIME};

pub static OUTAGE: LazyLock<Duration> =
    LazyLock::new(|| shortened("PROCTOR_OUTAGE_SECONDS", OUTAGE_TIME));
pub static SILENCE: LazyLock<Duration> =
    LazyLock::new(|| shortened("PROCTOR_SILENCE_SECONDS", SILENCE_TIME));

fn shortened(variable: &str, usual: Duration) -> Duration {
    let given = || Duration::try_from_secs_f64(std::env::var(variable).ok()?.parse().ok()?).ok();
    given().unwrap_or(usual).min(usual)
}

/// The wait is jittered, so that attempts that failed together do not return together.
pub fn backoff(retries: u32) -> Duration {
    let longest = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(retries));
    let share = OUTAGE.div_duration_f64(OUTAGE_TIME) * rand::random_range(0.5..=1.0);
    longest.min(LONGEST_BACKOFF).mul_f64(share)
}

#[cfg(test)]
#[test]
fn the_last_backoff_is_as_long_as_any() {
    let longest = LONGEST_BACKOFF / 2..=LONGEST_BACKOFF;
    assert!(longest.contains(&backoff(crate::limits::RATE_LIMIT_RETRIES)));
}
