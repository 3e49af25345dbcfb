//! Limits on how often one client may do something.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use proctor_core::locking::Locked;

use crate::limits::CLIENTS;

/// Lets each key have `count` turns in a `period`, all at once if it likes.
pub struct Throttle<K> {
    period: Duration,
    cost: Duration,
    /// When each key will have all of its turns back.
    rested: Mutex<HashMap<K, Instant>>,
}

impl<K: Hash + Eq> Throttle<K> {
    pub fn new(count: u32, period: Duration) -> Self {
        Self {
            period,
            cost: period / count,
            rested: Mutex::default(),
        }
    }

    /// Takes a turn, or says how long it is until there is one.
    pub fn take(&self, key: K, now: Instant) -> Result<(), Duration> {
        let mut all = self.rested.locked();
        if all.len() >= CLIENTS {
            all.retain(|_, rested| *rested > now);
            // With so many addresses a client gains nothing by this, and newcomers are not shut out.
            if all.len() > CLIENTS / 2 {
                all.clear();
            }
        }
        let rested = all.entry(key).or_insert(now);
        let after = (*rested).max(now) + self.cost;
        if after > now + self.period {
            return Err(after - (now + self.period));
        }
        *rested = after;
        Ok(())
    }
}

pub fn is_proxy(address: IpAddr, proxies: &[IpAddr]) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || proxies.contains(&address)
}

/// Who is asking: the peer, or whoever the operator's own proxies say that they are asking for.
pub fn client(peer: IpAddr, headers: &HeaderMap, proxies: &[IpAddr]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let mut client = peer.to_canonical();
    while is_proxy(client, proxies)
        && let Some(hop) = hops.next()
        && let Ok(address) = String::from_utf8_lossy(hop).trim().parse::<IpAddr>()
    {
        client = address.to_canonical();
    }
    match client {
        // One customer has a whole /64.
        IpAddr::V6(address) if !address.is_loopback() => {
            Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()
        }
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_back_with_time_and_a_refusal_costs_none() {
        let (throttle, start) = (Throttle::new(3, Duration::from_secs(60)), Instant::now());
        let take = |key, seconds| throttle.take(key, start + Duration::from_secs(seconds));
        assert_eq!([take('a', 0), take('a', 0), take('a', 0)], [Ok(()); 3]);
        assert_eq!(take('a', 5), Err(Duration::from_secs(15)));
        assert_eq!([take('b', 5), take('a', 20)], [Ok(()); 2]);
        assert_eq!(take('a', 20), Err(Duration::from_secs(20)));
    }

    #[test]
    fn only_a_proxy_is_believed_and_only_about_its_own_peer() {
        let address = |text: &str| text.parse::<IpAddr>().unwrap();
        for (peer, forwarded, expected) in [
            ("192.0.2.1", "192.0.2.9", "192.0.2.1"),
            ("127.0.0.1", "192.0.2.9, 192.0.2.2", "192.0.2.2"),
            ("127.0.0.1", "é, 192.0.2.2", "192.0.2.2"),
            ("::1", "192.0.2.9, 192.0.2.2, 192.0.2.100", "192.0.2.2"),
            ("::ffff:192.0.2.100", "2001:db8::1:2", "2001:db8::"),
            ("127.0.0.1", "unknown", "127.0.0.1"),
        ] {
            let header = (
                "x-forwarded-for".parse().unwrap(),
                forwarded.as_bytes().try_into().unwrap(),
            );
            let headers = HeaderMap::from_iter([header]);
            let found = client(address(peer), &headers, &[address("192.0.2.100")]);
            assert_eq!(found, address(expected), "{forwarded}");
        }
    }
}
