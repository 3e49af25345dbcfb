//! IANA's registries of special purposes say which addresses belong to the internet at large.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const SPECIAL_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),        // this host
    ([10, 0, 0, 0], 8),       // private
    ([100, 64, 0, 0], 10),    // shared within a carrier or a cloud
    ([127, 0, 0, 0], 8),      // loopback
    ([168, 63, 129, 16], 32), // public by number, but Azure's own services
    ([169, 254, 0, 0], 16),   // link-local
    ([172, 16, 0, 0], 12),    // private
    ([192, 0, 0, 0], 24),     // protocol assignments
    ([192, 0, 2, 0], 24),     // documentation
    ([192, 88, 99, 0], 24),   // 6to4 relays
    ([192, 168, 0, 0], 16),   // private
    ([198, 18, 0, 0], 15),    // benchmarks
    ([198, 51, 100, 0], 24),  // documentation
    ([203, 0, 113, 0], 24),   // documentation
    ([224, 0, 0, 0], 3),      // multicast, reserved and broadcast
];

pub fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_within = |&(start, length): &([u8; 4], u32)| {
        (address.to_bits() ^ u32::from_be_bytes(start)).leading_zeros() >= length
    };
    !SPECIAL_V4.iter().any(is_within)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let v4 = |high: u16, low: u16| Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_public_v4(v4(high, low)),
        // These are for protocol assignments, such as Teredo, and for documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn public_among(addresses: &str) -> Vec<&str> {
        let addresses = addresses.split_whitespace();
        Vec::from_iter(addresses.filter(|address| is_public(address.parse().unwrap())))
    }

    #[test]
    fn no_local_or_special_address_is_public() {
        let special = "0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 \
            127.0.0.1 127.255.0.9 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.8 \
            192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 \
            :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 \
            64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1:: 2002:a9fe:1:: 3fff::1 \
            fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        assert_eq!(public_among(special), [""; 0]);
    }

    #[test]
    fn the_neighbours_of_special_ranges_are_public() {
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 \
            169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 \
            223.255.255.255 2001:200:: 2001:db9:: 2a00:: ::ffff:11.0.0.0 64:ff9b::11.0.0.0";
        assert_eq!(
            public_among(public),
            Vec::from_iter(public.split_whitespace())
        );
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn wrapping_an_address_in_ipv6_changes_nothing(bits: u32) {
            let address = Ipv4Addr::from_bits(bits);
            let bits = u128::from(bits);
            for wrapped in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
                prop_assert_eq!(is_public_v6(wrapped.into()), is_public_v4(address));
            }
            let is_local = address.is_private() || address.is_loopback() || address.is_link_local();
            prop_assert!(!(is_local && is_public_v4(address)));
        }
    }
}
