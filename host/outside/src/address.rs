//! Which addresses may be dialled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

/// The rule for one port. Connections are pooled only among requests with the same rule.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct AddressRule {
    /// Private addresses that the grant names.
    pub named: Vec<IpAddr>,
    /// Neo listens on this port, so no address of this machine will do.
    pub own_port: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BlockedAddress {
    Private(IpAddr),
    OwnPort,
}

impl AddressRule {
    pub fn check(&self, address: IpAddr) -> Result<(), BlockedAddress> {
        let address = address.to_canonical();
        if self.own_port && is_this_machine(address) {
            return Err(BlockedAddress::OwnPort);
        }
        if is_public(address) || self.named.contains(&address) {
            Ok(())
        } else {
            Err(BlockedAddress::Private(address))
        }
    }
}

/// A socket can be bound only to an address of this machine. Nothing is sent.
fn is_this_machine(address: IpAddr) -> bool {
    address.is_loopback() || address.is_unspecified() || UdpSocket::bind((address, 0)).is_ok()
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        // "This network", carrier-grade NAT, protocol assignments, benchmarking, then multicast and above.
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
        // Azure serves each machine its configuration from this public-looking address.
        | [168, 63, 129, 16]
    );
    !(reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded =
        |high: u16, low: u16| is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

impl std::fmt::Display for BlockedAddress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the address is not allowed")
    }
}

impl std::error::Error for BlockedAddress {}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(named: &[&str], own_port: bool, address: &str) -> Result<(), BlockedAddress> {
        let named = named
            .iter()
            .map(|address| address.parse().unwrap())
            .collect();
        AddressRule { named, own_port }.check(address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_pass_unnamed() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 \
            100.100.100.200 168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 \
            fe80::1 fd00:ec2::254 ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        for address in private.split(' ') {
            assert!(
                matches!(check(&[], false, address), Err(BlockedAddress::Private(_))),
                "{address}"
            );
        }
        for address in [
            "1.1.1.1",
            "172.32.0.1",
            "100.128.0.1",
            "2606:4700::1",
            "::ffff:1.1.1.1",
            "64:ff9b::101:101",
        ] {
            assert_eq!(check(&[], false, address), Ok(()), "{address}");
        }
    }

    #[test]
    fn naming_an_address_allows_that_one_but_never_neos_port() {
        assert_eq!(check(&["127.0.0.1"], false, "::ffff:127.0.0.1"), Ok(()));
        assert!(check(&["127.0.0.1"], false, "127.0.0.2").is_err());
        assert_eq!(
            check(&["127.0.0.1"], true, "127.0.0.1"),
            Err(BlockedAddress::OwnPort)
        );
    }
}
