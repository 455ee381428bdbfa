//! Which hosts may send us where: a public one never to a private address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// How far inside a network an address is, the outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Public,
    /// This machine, or a network that the internet cannot reach.
    Private,
    /// Where clouds hand out a machine's credentials. Only the user may name such an address.
    LinkLocal,
}

impl Zone {
    pub fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            _ if address.is_link_local() => Self::LinkLocal,
            _ if address.is_private() || address.is_loopback() => Self::Private,
            // This network, carriers' shared space, protocol assignments, multicast and reserved.
            [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let embedded = |high: u16, low: u16| {
            Self::of_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        };
        match address.segments() {
            // An IPv4 address inside: compatible or mapped, NAT64, and 6to4.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => embedded(high, low),
            _ if address.is_unicast_link_local() => Self::LinkLocal,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Private,
        }
    }

    /// A host that may be reached at any of `addresses`, as a destination: the innermost counts.
    pub fn of_destination(addresses: &[IpAddr]) -> Self {
        let zones = addresses.iter().copied().map(Self::of);
        zones.max().unwrap_or(Self::Public)
    }

    /// The same, as the host that sends us on: the outermost counts.
    pub fn of_sender(addresses: &[IpAddr]) -> Self {
        let zones = addresses.iter().copied().map(Self::of);
        zones.min().unwrap_or(Self::Public)
    }

    pub fn may_send_to(self, destination: Self) -> bool {
        destination <= self.min(Self::Private)
    }
}

/// The host of a URL, or of git's `user@host:path`. `None` for a path.
pub fn host_of(url: &str) -> Option<String> {
    let authority = match url.split_once("://") {
        Some((_, rest)) => rest.split(['/', '?', '#']).next()?,
        None => url.split('/').next().filter(|first| first.contains(':'))?,
    };
    let host_and_port = authority.rsplit('@').next()?;
    let host = match host_and_port.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next()?,
        None => host_and_port.split(':').next()?,
    };
    Some(host.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(list: &str) -> Vec<IpAddr> {
        list.split(' ').map(|it| it.parse().unwrap()).collect()
    }

    #[test]
    fn an_address_has_its_zone_however_it_is_written() {
        for (zone, list) in [
            (
                Zone::Public,
                "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
            ),
            (
                Zone::Private,
                "127.9.9.9 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 255.255.255.255 \
                 :: ::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::",
            ),
            (Zone::LinkLocal, "169.254.0.7 fe80::1 ::ffff:169.254.0.7"),
        ] {
            for address in addresses(list) {
                assert_eq!(Zone::of(address), zone, "{address}");
            }
        }
    }

    #[test]
    fn a_host_sends_us_no_further_in_than_it_is() {
        let may = |from: &str, to: &str| {
            Zone::of_sender(&addresses(from)).may_send_to(Zone::of_destination(&addresses(to)))
        };
        assert!(may("203.0.113.7", "203.0.113.8"));
        assert!(may("10.0.0.1", "127.0.0.1") && may("10.0.0.1", "203.0.113.7"));
        assert!(!may("203.0.113.7", "10.0.0.1"));
        assert!(!may("10.0.0.1", "169.254.0.7"));
        // A name with addresses of both kinds gains nothing by it.
        assert!(!may("203.0.113.7", "203.0.113.8 10.0.0.1"));
        assert!(!may("203.0.113.7 10.0.0.2", "10.0.0.1"));
    }

    #[test]
    fn the_host_is_what_is_connected_to() {
        for (url, host) in [
            ("https://a.example:1@B.example:2/c@d", Some("b.example")),
            ("http://[::1]:8/x", Some("::1")),
            ("https://a.example?@b.example", Some("a.example")),
            ("git@a.example:acme/kit", Some("a.example")),
            ("./a:b", None),
        ] {
            assert_eq!(host_of(url).as_deref(), host, "{url}");
        }
    }
}
