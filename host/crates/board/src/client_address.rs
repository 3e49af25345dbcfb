//! A client is known by its address, which the operator's own proxies may pass on.

use std::net::{IpAddr, Ipv6Addr};

use axum::http::HeaderMap;

pub fn is_proxy(address: IpAddr, proxies: &[IpAddr]) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || proxies.contains(&address)
}

/// Returns the peer, or whoever the operator's own proxies say that they are asking for.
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
