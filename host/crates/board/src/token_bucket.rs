//! A token bucket bounds how often one client may do something.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use proctor_core::locking::Locked;

use crate::limits::CLIENTS;

/// A bucket lets each key have `count` tokens in a `period`, all at once if it likes.
pub struct TokenBucket<K> {
    period: Duration,
    cost: Duration,
    /// Each key will have all of its tokens back at this time.
    full_at: Mutex<HashMap<K, Instant>>,
}

impl<K: Hash + Eq> TokenBucket<K> {
    pub fn new(count: u32, period: Duration) -> Self {
        Self {
            period,
            cost: period / count,
            full_at: Mutex::default(),
        }
    }

    /// Takes a token, or says how long it is until there is one.
    pub fn take(&self, key: K, now: Instant) -> Result<(), Duration> {
        let mut all = self.full_at.locked();
        if all.len() >= CLIENTS {
            all.retain(|_, full_at| *full_at > now);
            // With so many addresses a client gains nothing by this, and newcomers are not shut out.
            if all.len() > CLIENTS / 2 {
                all.clear();
            }
        }
        let full_at = all.entry(key).or_insert(now);
        let after = (*full_at).max(now) + self.cost;
        if after > now + self.period {
            return Err(after - (now + self.period));
        }
        *full_at = after;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_come_back_with_time_and_a_refusal_costs_none() {
        let (bucket, start) = (TokenBucket::new(3, Duration::from_secs(60)), Instant::now());
        let take = |key, seconds| bucket.take(key, start + Duration::from_secs(seconds));
        assert_eq!([take('a', 0), take('a', 0), take('a', 0)], [Ok(()); 3]);
        assert_eq!(take('a', 5), Err(Duration::from_secs(15)));
        assert_eq!([take('b', 5), take('a', 20)], [Ok(()); 2]);
        assert_eq!(take('a', 20), Err(Duration::from_secs(20)));
    }
}
