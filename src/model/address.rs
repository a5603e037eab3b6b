//! IP addresses and networks.

use std::fmt;
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};

use crate::text::BadValue;

/// The bits that stand before the IPv4 address in an IPv4-mapped IPv6 address.
const MAPPED_PREFIX_BITS: u8 = 96;
/// The prefix lengths of the widest private ranges, 10.0.0.0/8 and fc00::/7.
const WIDEST_PRIVATE_V4: u8 = 8;
const WIDEST_PRIVATE_V6: u8 = 7;

/// One address, with IPv4-mapped IPv6 as IPv4. A `/length` after it is a netmask and is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub IpAddr);

/// A network, or one address standing as a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Network(IpNet);

/// The standard library reads the address, because ipnet takes leading zeros that others read as
/// octal.
fn with_length(text: &str) -> Option<IpNet> {
    match text.split_once('/') {
        Some((address, length)) => IpNet::new(address.parse().ok()?, length.parse().ok()?).ok(),
        None => text.parse::<IpAddr>().ok().map(IpNet::from),
    }
}

crate::text::parsed!(Address, |text| {
    let Some(net) = with_length(text) else {
        let hint = "write it like 192.0.2.1 or 2001:db8::1";
        return Err(BadValue::new(text, "an IP address", hint));
    };
    Ok(Self(net.addr().to_canonical()))
});

crate::text::parsed!(Network, |text| {
    let Some(net) = with_length(text) else {
        let hint = "write it like 192.0.2.0/24, 2001:db8::/64 or 192.0.2.1";
        return Err(BadValue::new(text, "a network", hint));
    };
    // Host bits are refused: `10.0.0.5/8` may mean the one address or sixteen million.
    if net != net.trunc() {
        let hint = format!(
            "write {} for the network or {} for the one address",
            net.trunc(),
            net.addr()
        );
        return Err(BadValue::new(
            text,
            "a network, as it has host bits set",
            hint,
        ));
    }
    Ok(Self(unmapped(net).map_or(net, IpNet::V4)))
});

/// The IPv4 network that an IPv4-mapped IPv6 network stands for.
fn unmapped(net: IpNet) -> Option<Ipv4Net> {
    let IpNet::V6(net) = net else {
        return None;
    };
    let length = net.prefix_len().checked_sub(MAPPED_PREFIX_BITS)?;
    Ipv4Net::new(net.addr().to_ipv4_mapped()?, length).ok()
}

impl Network {
    /// The network of that length which holds `address`.
    pub fn around(address: IpAddr, length: u8) -> Option<Self> {
        IpNet::new(address, length)
            .ok()
            .map(|net| Self(net.trunc()))
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }

    /// Wider than any private range: more than one site or provider could have.
    pub(crate) fn is_vast(&self) -> bool {
        match self.0 {
            IpNet::V4(_) => self.length() < WIDEST_PRIVATE_V4,
            IpNet::V6(_) => self.length() < WIDEST_PRIVATE_V6,
        }
    }

    pub fn first(&self) -> IpAddr {
        self.0.addr()
    }

    pub(crate) fn last(&self) -> IpAddr {
        self.0.broadcast()
    }

    pub(crate) fn single(address: IpAddr) -> Self {
        Self(address.into())
    }

    pub fn length(&self) -> u8 {
        self.0.prefix_len()
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.prefix_len() == self.0.max_prefix_len() {
            self.0.addr().fmt(f)
        } else {
            self.0.fmt(f)
        }
    }
}

/// Link-local addresses repeat from machine to machine, so nobody owns one.
pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_netmask_is_dropped_and_mapped_addresses_are_ipv4() {
        for text in ["192.0.2.9", "192.0.2.9/28", "::ffff:192.0.2.9"] {
            assert_eq!(text.parse::<Address>().unwrap().0.to_string(), "192.0.2.9");
        }
        assert_eq!(
            "::ffff:192.0.2.0/120"
                .parse::<Network>()
                .unwrap()
                .to_string(),
            "192.0.2.0/24"
        );
    }

    #[test]
    fn doubtful_spellings_are_refused() {
        for text in [
            "192.0.2.010",
            "192.0.2.010/24",
            "192.0.2.1/33",
            "<nil>",
            "192.0.2",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
        let hint = "10.0.0.5/8".parse::<Network>().unwrap_err().hint;
        assert_eq!(
            hint,
            "write 10.0.0.0/8 for the network or 10.0.0.5 for the one address"
        );
    }
}
