//! Identities that no node may have, whatever an inventory or a rule says.

use std::net::IpAddr;

use super::faults::{RequestFault, Reservation};
use super::{Ask, Case, ClusterFacts, Findings, Reason};
use crate::model::{HostName, is_localhost};
use crate::policy::Policy;

/// The networks that are treated apart under every policy: unspecified, loopback, link-local and multicast.
pub(super) const SPECIAL: [&str; 8] = [
    "0.0.0.0",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "224.0.0.0/4",
    "::",
    "::1",
    "fe80::/10",
    "ff00::/8",
];

pub(super) fn check(case: &Case, found: &mut Findings) {
    if let Some(name) = case.content.node_name().filter(|name| is_localhost(name)) {
        found.refuse(RequestFault::Localhost(name), case.request);
    }
    if case.ask != Ask::Serving {
        return;
    }
    found.checking([Reason::ReservedIdentity]);
    let names = case
        .names
        .iter()
        .filter_map(|name| Some(RequestFault::ReservedName(name, of_name(case, name)?)));
    let addresses = case
        .addresses
        .iter()
        .filter_map(|ip| Some(RequestFault::ReservedAddress(*ip, of_address(case, *ip)?)));
    names
        .chain(addresses)
        .for_each(|fault| found.refuse(fault, case.request));
}

pub(super) fn of_name(case: &Case, name: &HostName) -> Option<Reservation> {
    let by_policy = || {
        case.inventory
            .policy
            .reserved
            .names
            .contains(name)
            .then_some(Reservation::Policy("names"))
    };
    // Some TLS clients match an address against DNS names too.
    of_name_anywhere(name.as_str())
        .or_else(by_policy)
        .or_else(|| of_address(case, name.as_str().parse().ok()?))
}

pub(super) fn of_name_anywhere(text: &str) -> Option<Reservation> {
    if matches!(text, "kubernetes" | "kubernetes.default")
        || text.starts_with("kubernetes.default.svc.")
    {
        Some(Reservation::ApiServer)
    } else if text.ends_with(".svc") || text.ends_with(".svc.cluster.local") {
        Some(Reservation::Services)
    } else {
        is_localhost(text).then_some(Reservation::Loopback)
    }
}

pub(super) fn of_address(case: &Case, address: IpAddr) -> Option<Reservation> {
    of_address_in(&case.inventory.policy, case.cluster, address)
}

pub(super) fn of_address_in(
    policy: &Policy,
    cluster: &ClusterFacts,
    address: IpAddr,
) -> Option<Reservation> {
    if let Some(reservation) = of_address_anywhere(address) {
        Some(reservation)
    } else if cluster.api.service_addresses.contains(&address) {
        Some(Reservation::ApiService)
    } else {
        let reserved = &policy.reserved.networks;
        reserved
            .iter()
            .any(|network| network.contains(address))
            .then_some(Reservation::Policy("networks"))
    }
}

pub(super) fn of_address_anywhere(address: IpAddr) -> Option<Reservation> {
    match address.is_loopback() {
        true => Some(Reservation::Loopback),
        false => {
            (address.is_unspecified() || address.is_multicast()).then_some(Reservation::NotUnicast)
        }
    }
}
