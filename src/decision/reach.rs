//! What the checks would let a machine have, asked value by value and with no request.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use super::{
    Answers, Ask, Case, Facts, Findings, Subject, identity, reserved, serving, verify_dns,
};
use crate::fleet::Entry;
use crate::model::{Body, Content, HostName, Network, Request};

static BLANK: LazyLock<(Request, Content, Answers)> = LazyLock::new(|| {
    let request = Request {
        name: String::new(),
        signer_name: String::new(),
        username: String::new(),
        groups: Vec::new(),
        usages: Vec::new(),
        expiration_seconds: None,
        created_at: None,
        credential: None,
        proof: None,
        applicant: None,
        body: Body::known(Ok(Content::default())),
    };
    (request, Content::default(), Answers::default())
});

/// Whether a serving certificate may hold an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Permission {
    No,
    IfDnsConfirms,
    Yes,
}

impl From<bool> for Permission {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// Whether every policy reserves the address.
pub(crate) fn is_always_reserved(address: IpAddr) -> bool {
    reserved::of_address_anywhere(address).is_some()
}

pub(crate) fn is_always_reserved_name(name: &HostName) -> bool {
    reserved::of_name_anywhere(name.as_str()).is_some()
}

/// The networks that are treated apart under every policy.
pub(crate) fn special_networks() -> impl Iterator<Item = Network> {
    reserved::SPECIAL
        .iter()
        .filter_map(|text| text.parse().ok())
}

pub(crate) struct Reach<'a>(Case<'a>);

impl<'a> Reach<'a> {
    pub fn new(facts: Facts<'a>) -> Self {
        let (request, content, answers) = &*BLANK;
        Self(Case::new(request, content, Ask::Serving, facts, answers))
    }

    /// The DNS names that the machine may have as the node of this name.
    pub fn names(&self, entry: &Entry, node: &str) -> BTreeSet<HostName> {
        let Some(subject) = Subject::new(&self.0, node, entry) else {
            return BTreeSet::new();
        };
        let fault = serving::name_check(&subject);
        let names = entry.dns_names().map(|(name, _)| name);
        names
            .filter(|name| reserved::of_name(&self.0, name).is_none() && fault(name).is_none())
            .cloned()
            .collect()
    }

    pub fn address(&self, entry: &Entry, node: &str, address: IpAddr) -> Permission {
        let subject = Subject::new(&self.0, node, entry)
            .filter(|_| reserved::of_address(&self.0, address).is_none());
        match subject.and_then(|subject| {
            Some((subject.rule, serving::address_word(&subject, address).ok()?))
        }) {
            None => Permission::No,
            Some((rule, word)) if verify_dns::rests_on_dns(&rule.serving, address, word) => {
                Permission::IfDnsConfirms
            }
            Some(_) => Permission::Yes,
        }
    }

    /// Besides what the fleet claims, [`Self::address`] changes only at the edges of these.
    pub fn networks(&self) -> impl Iterator<Item = Network> {
        let (policy, api) = (&self.0.inventory.policy, &self.0.cluster.api);
        let rules = policy.rules.iter().flat_map(|rule| rule.serving.networks());
        let api = api
            .service_addresses
            .iter()
            .chain(&api.server_addresses)
            .copied()
            .map(Network::single);
        rules
            .chain(policy.reserved.networks.iter().copied())
            .chain(api)
            .chain(special_networks())
    }

    /// The names whose DNS records would confirm an address for the machine, when it asks for `name`.
    pub fn witnesses(&self, entry: &Entry, node: &str, name: &HostName) -> BTreeSet<HostName> {
        let is_exclusive =
            |name: &HostName| self.0.inventory.fleet.is_exclusive(entry, name.as_str());
        let subject = Subject::new(&self.0, node, entry).filter(|_| is_exclusive(name));
        subject
            .iter()
            .flat_map(|subject| verify_dns::qualified(subject, name))
            .filter(is_exclusive)
            .collect()
    }

    /// Whether the cluster's Nodes keep the machine from being the node of this name, whatever it asks for.
    pub fn is_displaced(&self, entry: &Entry, node: &str) -> bool {
        let mut found = Findings::default();
        if let Some(subject) = Subject::new(&self.0, node, entry) {
            identity::refuse_predecessor(&subject, &mut found);
            identity::refuse_new_node(&subject, &mut found);
            identity::refuse_second_name(&subject, &mut found);
        }
        !found.violations.is_empty()
    }
}
