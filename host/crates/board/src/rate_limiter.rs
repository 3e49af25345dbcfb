//! The rate limiter bounds how often one client may ask, and how many requests it has under way.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use super::per_client_limit::{ClientPermit, PerClientLimit};
use super::problem::Problem;
use super::token_bucket::TokenBucket;
use crate::limits::{CLIENT_SHARE, REQUESTS_PER_MINUTE};

pub struct RateLimiter {
    requests: TokenBucket<IpAddr>,
    under_way: PerClientLimit,
    /// This machine's own requests are limited only if the operator has set a rate.
    exempts_loopback: bool,
}

impl RateLimiter {
    pub fn new(requests_per_minute: Option<NonZeroU32>) -> Self {
        let rate = requests_per_minute.map_or(REQUESTS_PER_MINUTE, u32::from);
        Self {
            requests: TokenBucket::new(rate, Duration::from_secs(60)),
            under_way: PerClientLimit::new(CLIENT_SHARE),
            exempts_loopback: requests_per_minute.is_none(),
        }
    }

    /// The caller keeps the permit until its response is sent. An exempt client gets none.
    pub fn admit(&self, client: IpAddr, now: Instant) -> Result<Option<ClientPermit>, Problem> {
        if self.exempts_loopback && client.is_loopback() {
            return Ok(None);
        }
        let counted = self.requests.take(client, now);
        counted.map_err(|wait| Problem::too_often("requests", wait))?;
        let permit = self.under_way.try_acquire(client, 1).map(Some);
        permit.ok_or_else(|| Problem::too_often("requests at once", Duration::ZERO))
    }
}
