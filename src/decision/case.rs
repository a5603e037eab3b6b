//! A request as the checks see it: a [`Case`] once it is read, and a [`Subject`] once its machine
//! is known.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use jiff::Timestamp;

use super::{Answers, Audience, Bootstraps, ClusterFacts, Facts, Ledger, Live};
use crate::fleet::{Entry, Fleet, Inventory};
use crate::model::{Content, HostName, Node, Request};
use crate::policy::Rule;
use crate::text::Quoted;

/// Which certificate is wanted, and by whom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ask<'a> {
    Serving,
    /// A client certificate, by the node of this name.
    Renewal(&'a str),
    /// A client certificate, by a bootstrapper that is not a node.
    Bootstrap,
}

/// A readable request from a requester that may use its signer, with all that is known about it.
pub(super) struct Case<'a> {
    pub request: &'a Request,
    pub content: &'a Content,
    /// Its well-formed DNS names, each once.
    pub names: BTreeSet<HostName>,
    pub addresses: BTreeSet<IpAddr>,
    pub ask: Ask<'a>,
    pub inventory: &'a Inventory,
    pub cluster: &'a ClusterFacts,
    pub answers: &'a Answers,
    pub now: Timestamp,
    pub live: Option<Live<'a>>,
    pub ledger: Option<Ledger<'a>>,
    pub audience: Audience,
}

impl<'a> Case<'a> {
    pub(super) fn new(
        request: &'a Request,
        content: &'a Content,
        ask: Ask<'a>,
        facts: Facts<'a>,
        answers: &'a Answers,
    ) -> Self {
        let dns_names = content.dns_names.iter();
        Self {
            request,
            content,
            names: dns_names.filter_map(|name| HostName::parse(name)).collect(),
            addresses: content.addresses.iter().copied().collect(),
            ask,
            inventory: facts.inventory,
            cluster: facts.cluster,
            answers,
            now: facts.now,
            live: facts.live,
            ledger: facts.ledger,
            audience: Audience::Operator,
        }
    }

    /// Whether its messages go where other nodes and tokens can read them.
    pub(super) fn is_for_requester(&self) -> bool {
        self.audience == Audience::Requester
    }

    /// A request that has not been sent counts as made now.
    pub(super) fn created_at(&self) -> Timestamp {
        self.request.created_at.unwrap_or(self.now)
    }

    /// The Node of this name, as the watch has it.
    pub(super) fn node(&self, name: &str) -> Option<&'a Node> {
        self.cluster.nodes.get(name)
    }

    /// The other bootstraps, if a controller is running and has missed none.
    pub(super) fn bootstraps(&self) -> Option<&'a Bootstraps> {
        self.live?.bootstraps
    }
}

/// The one machine that the request's node name belongs to.
pub(super) struct Subject<'a> {
    pub case: &'a Case<'a>,
    pub node_name: &'a str,
    pub entry: &'a Entry,
    pub rule: &'a Rule,
}

impl<'a> Subject<'a> {
    /// `None` if the machine fits no rule.
    pub(super) fn new(case: &'a Case<'a>, node_name: &'a str, entry: &'a Entry) -> Option<Self> {
        Some(Self {
            case,
            node_name,
            entry,
            rule: entry.rule.as_ref()?,
        })
    }

    pub(super) fn fleet(&self) -> &'a Fleet {
        &self.case.inventory.fleet
    }

    pub(super) fn has_token_from_cluster_api(&self) -> bool {
        let mut sources = self.case.inventory.policy.sources.iter();
        sources
            .any(|source| source.capabilities.has_own_tokens && self.entry.is_bound_by(source.id))
    }

    /// Only a control-plane node may have the API server's identity with no inventory listing it.
    pub(super) fn is_control_plane(&self) -> bool {
        self.case.cluster.is_control_plane(self.node_name)
    }
}

/// Reads after the word "machine".
impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Any other requester than the machine's own node knows it only by the name it asked for.
        let is_own = self.case.request.requesting_node() == Some(self.node_name);
        let name = if self.case.is_for_requester() && !is_own {
            Quoted(self.node_name)
        } else {
            Quoted(self.entry.machine.name.as_str())
        };
        let source = self.case.inventory.source_of(self.entry);
        write!(f, "{name} (source {source}, rule {})", self.rule.name)
    }
}
