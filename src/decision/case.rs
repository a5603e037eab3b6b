//! A request as the checks see it.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use jiff::Timestamp;

use super::{Answers, ClusterFacts, Facts, Ledger, Live};
use crate::fleet::{Entry, Inventory};
use crate::model::{Content, HostName, Request};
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

/// A well-formed request from a requester that may use its signer.
pub(super) struct Case<'a> {
    pub request: &'a Request,
    pub content: &'a Content,
    /// Its sound SANs, each once.
    pub names: BTreeSet<HostName>,
    pub addresses: BTreeSet<IpAddr>,
    pub ask: Ask<'a>,
    pub inventory: &'a Inventory,
    pub cluster: &'a ClusterFacts,
    pub answers: &'a Answers,
    pub now: Timestamp,
    pub live: Option<Live<'a>>,
    pub ledger: Option<Ledger<'a>>,
}

impl<'a> Case<'a> {
    pub fn new(
        request: &'a Request,
        content: &'a Content,
        ask: Ask<'a>,
        facts: Facts<'a>,
        answers: &'a Answers,
    ) -> Self {
        let Facts {
            inventory,
            cluster,
            now,
            live,
            ledger,
        } = facts;
        let names = content
            .dns_names
            .iter()
            .filter_map(|name| HostName::parse(name))
            .collect();
        let addresses = content.addresses.iter().copied().collect();
        Self {
            request,
            content,
            names,
            addresses,
            ask,
            inventory,
            cluster,
            answers,
            now,
            live,
            ledger,
        }
    }

    /// Another machine than the request's, as a message names it.
    pub fn other(&self, entry: &Entry) -> String {
        let (name, source) = (Quoted(&entry.machine.name), self.inventory.source_of(entry));
        match (entry.is_skipped(), entry.self_reported) {
            (true, true) => format!("Node {name}"),
            (true, false) => format!("the skipped record {name} (source {source})"),
            _ => format!(
                "machine {name} (source {source}{})",
                if entry.machine.deleting {
                    ", deleting"
                } else {
                    ""
                }
            ),
        }
    }

    /// A sentence on the record under `enrich` that has this value and fits no machine, if there is one.
    pub fn unmatched(&self, value: &str) -> String {
        let found = self.inventory.fleet.unmatched(value);
        let Some((source, record)) = found
            .and_then(|(index, record)| Some((self.inventory.policy.sources.get(index)?, record)))
        else {
            return String::new();
        };
        let why = match (source.capabilities.joins_by_address, record.connection_ip) {
            (true, Some(address)) => {
                format!("it connects from {address}, which no inventory lists")
            }
            (true, None) => "it has no connection address".into(),
            (false, _) => "none has its name or providerID".into(),
        };
        format!(
            ". Source {} has {value} in its record {}, which matches no machine: {why}",
            source.name,
            Quoted(&record.name)
        )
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
    pub fn new(case: &'a Case<'a>, node_name: &'a str, entry: &'a Entry) -> Option<Self> {
        Some(Self {
            case,
            node_name,
            entry,
            rule: entry.rule.as_ref()?,
        })
    }

    /// Whether a person writes the record that names the machine.
    pub fn is_editable(&self) -> bool {
        self.case
            .inventory
            .policy
            .sources
            .get(self.entry.source())
            .is_some_and(|source| source.capabilities.editable)
    }

    /// The narrowest way to give the machine one more value.
    pub fn how_to_list(&self, field: &str) -> String {
        format!(
            "add it to the machine's {field}{}",
            if self.is_editable() {
                ""
            } else {
                " in a file under enrich"
            }
        )
    }

    /// Only a control-plane node may have the API server's identity without an inventory's word.
    pub fn is_control_plane(&self) -> bool {
        self.case
            .cluster
            .nodes
            .get(self.node_name)
            .is_some_and(|node| node.is_control_plane())
    }
}

/// Reads after the word "machine".
impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.case.inventory.source_of(self.entry);
        write!(
            f,
            "{} (source {source}, rule {})",
            Quoted(&self.entry.machine.name),
            self.rule.name
        )
    }
}
