//! Where a node may be called. A kubelet can report any address, and must not steer a probe to another host.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::{ClusterFacts, reserved};
use crate::fleet::{ClaimSource, Inventory, Purpose, Resolution};
use crate::model::is_link_local;

/// The addresses that the policy gives to this node's machine alone: those that it `reported`, then the rest.
pub(crate) fn own_addresses(
    node: &str,
    reported: &BTreeSet<IpAddr>,
    inventory: &Inventory,
    cluster: &ClusterFacts,
) -> Vec<IpAddr> {
    let Resolution::One(entry) = inventory.fleet.resolve(node, Purpose::Serving) else {
        return Vec::new();
    };
    let is_control_plane = cluster
        .nodes
        .get(node)
        .is_some_and(|node| node.is_control_plane());
    let is_own = |ip: &IpAddr| match inventory.fleet.address_word(entry, *ip) {
        _ if is_link_local(*ip)
            || !entry
                .rule
                .as_ref()
                .is_some_and(|rule| rule.serving.bounds(*ip)) =>
        {
            false
        }
        Err(_) | Ok(ClaimSource::Shared) => false,
        // No certificate may name loopback, but an inventory may say that the kubelet is on this host.
        Ok(word) if word.is_listed() && ip.is_loopback() => true,
        Ok(word) => {
            reserved::of_address_in(&inventory.policy, cluster, *ip).is_none()
                && (word.is_listed()
                    || is_control_plane
                    || !cluster.api.server_addresses.contains(ip))
        }
    };
    let unreported = entry
        .machine
        .addresses
        .iter()
        .filter(|ip| !reported.contains(ip));
    reported
        .iter()
        .chain(unreported)
        .copied()
        .filter(is_own)
        .collect()
}
