//! Sorts what each Node reports into what is its own, what it shares, and what it must not have.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use jiff::Timestamp;

use crate::audit::{Sans, serving_request};
use crate::decision::{Answers, ClusterFacts, Facts, Reason, judge};
use crate::fleet::Inventory;
use crate::model::{HostName, Node, is_link_local};
use crate::text::{Quoted, list, quoted};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Values {
    pub names: BTreeSet<HostName>,
    pub addresses: BTreeSet<IpAddr>,
}

impl Values {
    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.addresses.is_empty()
    }
}

/// One Node's values, other than its name.
pub(super) struct Claims {
    pub node: HostName,
    pub own: Values,
    /// Other Nodes report these too.
    pub shared: Values,
    /// Each value that it does not get, and why, as printable text.
    pub left_out: Vec<String>,
}

pub(super) struct Survey {
    /// By name.
    pub nodes: Vec<Claims>,
    pub warnings: Vec<String>,
}

impl Survey {
    /// `blank` has the starting policy and no machine.
    pub(super) fn take(cluster: &ClusterFacts, blank: &Inventory, now: Timestamp) -> Self {
        let facts = Facts::new(blank, cluster, now);
        let mut survey = Self {
            nodes: Vec::new(),
            warnings: Vec::new(),
        };
        for (name, node) in BTreeMap::from_iter(&cluster.nodes) {
            match name.parse::<HostName>() {
                Ok(host) => survey.nodes.push(sift(facts, host, node)),
                Err(bad) => survey
                    .warnings
                    .push(format!("a Node is left out, since its name {bad}")),
            }
        }
        survey.share();
        for Claims { node, left_out, .. } in &survey.nodes {
            let name = Quoted(node);
            if !left_out.is_empty() {
                survey
                    .warnings
                    .push(format!("Node {name} does not get {}", list(left_out, "or")));
            }
            if cluster.api.server_names.contains(node) {
                survey.warnings.push(format!(
                    "Node {name} gets its name, which is also the API server's"
                ));
            }
        }
        survey
    }

    /// Every machine may report the same link-local address, so those stay each one's own.
    fn share(&mut self) {
        let names = contested(&self.nodes, |own| own.names.iter().cloned().collect());
        let addresses = contested(&self.nodes, |own| {
            own.addresses
                .iter()
                .copied()
                .filter(|ip| !is_link_local(*ip))
                .collect()
        });
        for Claims { own, shared, .. } in &mut self.nodes {
            shared
                .names
                .extend(own.names.extract_if(.., |name| names.contains_key(name)));
            shared.addresses.extend(
                own.addresses
                    .extract_if(.., |address| addresses.contains_key(address)),
            );
        }
        let names = names
            .into_iter()
            .map(|(name, nodes)| (format!("the name {}", Quoted(name)), nodes));
        let addresses = addresses
            .into_iter()
            .map(|(address, nodes)| (format!("the address {address}"), nodes));
        self.warnings
            .extend(names.chain(addresses).map(|(value, nodes)| {
                format!(
                    "Nodes {} all report {value}, so a rule lets each have it, and pose as the \
                     others under it; if it is not meant to be shared, correct the Nodes and \
                     remove it from the rule",
                    quoted(nodes, "and")
                )
            }));
    }
}

/// The values that several Nodes report, with those Nodes.
fn contested<V: Ord>(
    nodes: &[Claims],
    values: impl Fn(&Values) -> Vec<V>,
) -> BTreeMap<V, Vec<HostName>> {
    let mut claimants: BTreeMap<V, Vec<HostName>> = BTreeMap::new();
    for claims in nodes {
        for value in values(&claims.own) {
            claimants
                .entry(value)
                .or_default()
                .push(claims.node.clone());
        }
    }
    claimants.retain(|_, nodes| nodes.len() > 1);
    claimants
}

/// Keeps out of the inventory what a kubelet's word must not put there.
fn sift(facts: Facts, host: HostName, node: &Node) -> Claims {
    const API: &str = "the API server's, and the Node is not labelled control-plane";
    let cluster = facts.cluster;
    let Sans { names, addresses } = Sans::of(node);
    let is_reserved = |sans: &Sans| {
        let request = serving_request("any", sans, facts.now);
        judge(&request, facts, &Answers::default()).decision.reason == Reason::ReservedIdentity
    };
    let is_worker = !node.is_control_plane();
    let mut own = Values::default();
    let mut left_out = Vec::new();
    for text in names {
        let alone = Sans {
            names: [text.clone()].into(),
            ..Sans::default()
        };
        let why = match HostName::parse(&text) {
            None => "not a host name",
            Some(_) if is_reserved(&alone) => "reserved",
            Some(name) if name == host => continue,
            Some(name) if cluster.nodes.contains_key(name.as_str()) => "another Node's name",
            Some(name) if is_worker && cluster.api.server_names.contains(&name) => API,
            Some(name) => {
                own.names.insert(name);
                continue;
            }
        };
        left_out.push(format!("{} ({why})", Quoted(text)));
    }
    for address in addresses {
        if is_reserved(&Sans {
            addresses: [address].into(),
            ..Sans::default()
        }) {
            left_out.push(format!("{address} (reserved)"));
        } else if is_worker && cluster.is_api_server_address(address) {
            left_out.push(format!("{address} ({API})"));
        } else {
            own.addresses.insert(address);
        }
    }
    Claims {
        node: host,
        own,
        shared: Values::default(),
        left_out,
    }
}
