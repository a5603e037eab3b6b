//! Where a node may be called. A kubelet can report any address, and must not steer a probe to
//! another host.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::{ClusterFacts, reserved};
use crate::fleet::{ClaimSource, Entry, Inventory, Purpose, Resolution};
use crate::model::is_link_local;

/// The addresses that the policy gives to this node's machine alone: first those that it
/// `reported`, then the rest.
pub(crate) fn own_addresses(
    node: &str,
    reported: &BTreeSet<IpAddr>,
    inventory: &Inventory,
    cluster: &ClusterFacts,
) -> Vec<IpAddr> {
    let Resolution::One(entry) = inventory.fleet.resolve(node, Purpose::Serving) else {
        return Vec::new();
    };
    let listed = entry.machine.addresses.iter();
    let unreported = listed.filter(|address| !reported.contains(address));
    let candidates = reported.iter().chain(unreported).copied();
    candidates
        .filter(|address| is_own(*address, node, entry, inventory, cluster))
        .collect()
}

fn is_own(
    address: IpAddr,
    node: &str,
    entry: &Entry,
    inventory: &Inventory,
    cluster: &ClusterFacts,
) -> bool {
    let Some(rule) = &entry.rule else {
        return false;
    };
    if is_link_local(address) || !rule.serving.bounds(address) {
        return false;
    }
    let claim = match inventory.fleet.address_word(entry, address) {
        Err(_) | Ok(ClaimSource::Shared) => return false,
        Ok(claim) => claim,
    };
    // No certificate may name loopback, but an inventory may say that the kubelet is on this host.
    if claim.is_listed() && address.is_loopback() {
        return true;
    }
    if reserved::of_address_in(&inventory.policy, cluster, address).is_some() {
        return false;
    }
    let is_api_servers = cluster.is_api_server_address(address);
    !is_api_servers || claim.is_listed() || cluster.is_control_plane(node)
}
