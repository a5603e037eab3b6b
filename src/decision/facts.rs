//! What a decision knows before it asks any question.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;

use super::{Bootstraps, Ledger};
use crate::fleet::{Health, Inventory};
use crate::model::{Address, HostName, Node, NodeRef};
use crate::policy::SourceId;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub inventory: &'a Inventory,
    pub cluster: &'a ClusterFacts,
    /// By the API server's clock.
    pub now: Timestamp,
    pub live: Option<Live<'a>>,
    pub ledger: Option<Ledger<'a>>,
}

impl<'a> Facts<'a> {
    /// Facts that were just read, with no ledger.
    pub fn new(inventory: &'a Inventory, cluster: &'a ClusterFacts, now: Timestamp) -> Self {
        Self {
            inventory,
            cluster,
            now,
            live: None,
            ledger: None,
        }
    }
}

/// What only a running controller knows. Without it the facts are taken as just read, and the
/// request as the only one.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    /// Every source and watch has answered, or been confirmed, since this time and since the
    /// request was first seen.
    pub confirmed_at: Option<Timestamp>,
    /// The sources whose answer may be too old for this request, and that can give a newer one.
    pub unconfirmed_sources: &'a [SourceId],
    /// `None` while the watch on CSRs may have missed some.
    pub bootstraps: Option<&'a Bootstraps>,
    /// The Node that was in this bootstrap's way when it was last judged.
    pub waited_on: Option<&'a NodeRef>,
}

#[derive(Clone, Debug, Default)]
pub struct ClusterFacts {
    pub nodes: HashMap<String, Node>,
    pub nodes_health: Health,
    /// What the control-plane Nodes report. [`Self::index_control_plane`] keeps it true to `nodes`.
    pub control_plane_addresses: BTreeSet<IpAddr>,
    pub api: ApiIdentity,
    pub api_health: Health,
    pub diversions: Diversions,
}

/// Where kube-proxy would send a call to a Service's pods, and not to the machine that has the
/// address. Only a controller whose policy calls machines follows this.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diversions {
    /// Each with the Service's namespace and name.
    pub services: HashMap<SocketAddr, String>,
    pub health: Health,
}

impl ClusterFacts {
    /// Call it after a change to a control-plane Node.
    pub fn index_control_plane(&mut self) {
        self.control_plane_addresses.clear();
        for node in self.nodes.values().filter(|node| node.is_control_plane()) {
            for reported in &node.addresses {
                if let Ok(Address(address)) = reported.address.parse() {
                    self.control_plane_addresses.insert(address);
                }
            }
        }
    }

    /// Whether an API server is reached at the address, or will be. One that is down has no
    /// endpoint, but its Node still reports the address.
    pub(crate) fn is_api_server_address(&self, address: IpAddr) -> bool {
        self.api.server_addresses.contains(&address)
            || self.control_plane_addresses.contains(&address)
    }

    pub(super) fn is_control_plane(&self, node_name: &str) -> bool {
        self.nodes
            .get(node_name)
            .is_some_and(Node::is_control_plane)
    }
}

/// How clients reach the API server. A node with a certificate for one of these could pose as it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiIdentity {
    /// The cluster IPs of Service `default/kubernetes`.
    pub service_addresses: Vec<IpAddr>,
    /// That Service's endpoints, and the host in `kube-public/cluster-info`.
    pub server_addresses: Vec<IpAddr>,
    /// That host, when it is a name.
    pub server_names: Vec<HostName>,
}
