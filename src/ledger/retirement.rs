//! Which machine a certificate went to, and whether the inventory still has it.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::certificate::{US, USUAL_LIFETIME};
use super::identity::{Bootstrap, Forgotten, Registration};
use super::{Certificate, Identity};
use crate::fleet::{Entry, Fleet, Health, Inventory, Purpose, Resolution};
use crate::model::{Fingerprint, Node};
use crate::text::{Quoted, clip, printable};

/// A Node that is created within this time of a bootstrap is that bootstrap's.
const TIME_TO_REGISTER: SignedDuration = SignedDuration::from_mins(10);
/// Of a machine's node names, so many are noted on each of its records.
const OTHER_NAMES: usize = 64;

/// What the ledger is held against.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub inventory: &'a Inventory,
    pub nodes: &'a HashMap<String, Node>,
    pub now: Timestamp,
}

impl<'a> Surroundings<'a> {
    /// While a source is silent, nothing shows that a machine has left.
    pub fn is_whole(&self) -> bool {
        self.inventory.health.iter().all(Health::is_up)
    }

    pub fn machine_of(&self, node: &str) -> Option<&'a Entry> {
        match self.inventory.fleet.resolve(node, Purpose::Serving) {
            Resolution::One(entry) => Some(entry),
            Resolution::Ambiguous(..) | Resolution::Unknown => None,
        }
    }

    /// Whether the machine that once had this node name is listed no more, or another has taken its place.
    pub fn has_left(&self, node: &str, machine: Option<&str>, provider_id: Option<&str>) -> bool {
        let fleet = &self.inventory.fleet;
        let is_it = |entry: &Entry| {
            let has_its_name =
                machine.is_none_or(|name| name.eq_ignore_ascii_case(&entry.machine.name));
            fleet.has_id(entry, provider_id).unwrap_or(has_its_name)
        };
        // A policy may have taken the node name from a machine that is still there.
        let by_name = fleet.name_owner(&machine.unwrap_or(node).to_ascii_lowercase());
        match fleet.resolve(node, Purpose::Serving) {
            Resolution::Ambiguous(..) => false,
            Resolution::One(entry) if is_it(entry) => false,
            Resolution::One(_) | Resolution::Unknown => !by_name.is_some_and(is_it),
        }
    }

    /// Says what has become of the machine of a Node that is still there, if it is gone. `was_listed` is whether
    /// the inventory is known to have had it, apart from what the ledger says.
    pub fn departure(
        &self,
        node: &Node,
        identity: Option<&Identity>,
        was_listed: bool,
    ) -> Option<String> {
        let name = node.meta.name.as_str();
        let last = identity
            .and_then(|it| it.certificates.last())
            .filter(|it| it.machine.is_some());
        let machine = last.and_then(|it| it.machine.as_deref());
        let id = last.map_or(node.provider_id.as_deref(), |it| it.provider_id.as_deref());
        (self.is_whole() && (was_listed || last.is_some()) && self.has_left(name, machine, id))
            .then(|| {
                let fate = if self.machine_of(name).is_some() {
                    "been replaced"
                } else {
                    "left the inventory"
                };
                let machine = machine.map_or("the machine".into(), |name| {
                    format!("machine {}", Quoted(name))
                });
                format!(
                    "{machine} of Node {} has {fate}, and its certificates work until they expire",
                    Quoted(name)
                )
            })
    }

    /// What to do about a [`Self::departure`].
    pub fn remedy(&self, node: &Node) -> String {
        let name = printable(&node.meta.name);
        let command = if self.inventory.policy.ledger.is_some() {
            "csr-warden revoke"
        } else {
            "kubectl delete node"
        };
        format!("list the machine again, or drain the Node and run `{command} {name}`")
    }

    pub(super) fn attribute(&self, node: &str, certificate: &mut Certificate) {
        let Some(entry) = self.machine_of(node) else {
            return;
        };
        if let Some(machine) = &certificate.machine {
            // Many machines get their providerID only after they have joined.
            if certificate.provider_id.is_none() && **machine == entry.machine.name {
                certificate.provider_id = entry.provider_id().map(Into::into);
            }
            return;
        }
        certificate.machine = Some(entry.machine.name.as_str().into());
        // Another approver may have served the predecessor, whose Node is still there.
        let predecessor = self
            .nodes
            .get(node)
            .filter(|its| self.inventory.fleet.is_predecessors(entry, its));
        let its_id = predecessor
            .filter(|_| !certificate.is_bootstrap())
            .and_then(|its| its.provider_id.as_deref());
        certificate.provider_id = its_id.or(entry.provider_id()).map(Into::into);
    }

    /// Every node name of this one's machine.
    pub fn namesakes(&self, node: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let (fleet, entry) = (&self.inventory.fleet, self.machine_of(node));
        let others = entry.into_iter().flat_map(move |entry| {
            entry
                .node_names
                .iter()
                .map(|name| name.as_str())
                .filter(move |name| fleet.is_node_name_of(entry, name))
        });
        std::iter::once(node).chain(others.filter(move |other| *other != node))
    }

    /// The bootstrap behind a certificate, if it takes the place of its machine's earlier ones. A token that gets a
    /// running node's name from some other approver must not cost that node its renewals.
    pub(super) fn superseding(&self, node: &str, certificate: &Certificate) -> Option<Bootstrap> {
        let details = certificate
            .details
            .as_ref()
            .filter(|_| certificate.is_bootstrap())?;
        let by_hand = details.approved_by == "KubectlApprove"
            && details.requester.starts_with("system:bootstrap:");
        let was_up = |its: &Node| {
            its.meta.creation_timestamp <= Some(details.requested_at)
                && its
                    .down_since()
                    .is_none_or(|since| since > certificate.issued_at)
        };
        let is_taken = self
            .namesakes(node)
            .filter_map(|name| self.nodes.get(name))
            .any(was_up);
        (details.approved_by == US || by_hand || !is_taken).then_some(Bootstrap {
            requested_at: details.requested_at,
            issued_at: certificate.issued_at,
        })
    }
}

/// Whether a Node was created soon enough after a bootstrap to be its own.
fn follows(bootstrap: Timestamp, created_at: Timestamp) -> bool {
    (SignedDuration::ZERO..=TIME_TO_REGISTER).contains(&created_at.duration_since(bootstrap))
}

impl Identity {
    /// Brings it up to date with the inventory, the Nodes and the time.
    pub fn assess(&mut self, node: &str, around: Surroundings) {
        if let Some(present) = around.nodes.get(node) {
            self.note_unrecorded_key(present, around.now);
            self.note_registration(present);
        }
        if around.is_whole() {
            self.follow_inventory(node, around);
        }
        self.summarise(around.now);
        if around.is_whole() {
            self.note_other_names(node, around);
        }
    }

    /// A Node with no client certificate here has one that the ledger never saw, and that may outlive it.
    fn note_unrecorded_key(&mut self, node: &Node, now: Timestamp) {
        let is_noted = self
            .forgotten
            .is_some_and(|forgotten| forgotten.not_after >= now);
        if is_noted
            || self
                .client_certificates()
                .any(|certificate| certificate.not_after >= now)
        {
            return;
        }
        let Some(origin) = node.meta.creation_timestamp else {
            return;
        };
        let Ok(not_after) = Timestamp::from_second(now.as_second() + USUAL_LIFETIME.as_secs())
        else {
            return;
        };
        self.forgotten = Some(Forgotten { origin, not_after });
    }

    /// Only the first Node after a bootstrap counts. A stolen key could make a later one with any providerID.
    fn note_registration(&mut self, node: &Node) {
        if let Some(registration) = self.new_registration(node) {
            self.registered = Some(registration);
        }
    }

    fn new_registration(&self, node: &Node) -> Option<Registration> {
        let origin = self.superseded_by?.issued_at;
        let created_at = node.meta.creation_timestamp?;
        let provider_id = node.provider_id.as_ref()?;
        let is_noted = self
            .registered
            .as_ref()
            .is_some_and(|registered| registered.origin == origin);
        if is_noted || !follows(origin, created_at) {
            return None;
        }
        Some(Registration {
            origin,
            provider_id: clip(provider_id.clone(), 512).into(),
        })
    }

    /// The line whose Node registered as this machine. `present` counts before it has been noted.
    fn line_registered_as(
        &self,
        entry: &Entry,
        fleet: &Fleet,
        present: Option<&Node>,
    ) -> Option<Timestamp> {
        let new = present.and_then(|node| self.new_registration(node));
        let registered = new.as_ref().or(self.registered.as_ref())?;
        fleet
            .has_id(entry, Some(&registered.provider_id))?
            .then_some(registered.origin)
    }

    fn follow_inventory(&mut self, node: &str, around: Surroundings) {
        let entry = around.machine_of(node);
        let own_line =
            entry.and_then(|entry| self.line_registered_as(entry, &around.inventory.fleet, None));
        for certificate in &mut self.certificates {
            if certificate.not_after < around.now {
                continue;
            }
            // The inventory still had the predecessor when this one joined.
            if let Some(entry) = entry.filter(|_| own_line == Some(certificate.origin)) {
                certificate.machine = Some(entry.machine.name.as_str().into());
                certificate.provider_id = entry.provider_id().map(Into::into);
            }
            around.attribute(node, certificate);
            certificate.retired = around.has_left(
                node,
                certificate.machine.as_deref(),
                certificate.provider_id.as_deref(),
            );
        }
    }

    fn note_other_names(&mut self, node: &str, around: Surroundings) {
        match around.machine_of(node) {
            Some(entry) if self.may_be_of(&entry.machine.name) || self.certificates.is_empty() => {
                self.machine = Some(entry.machine.name.as_str().into());
                self.other_names = around
                    .namesakes(node)
                    .skip(1)
                    .take(OTHER_NAMES)
                    .map(Into::into)
                    .collect();
            }
            // Its machine has gone. The names are kept for a late `revoke`, until another machine has them.
            _ => self
                .other_names
                .retain(|name| around.machine_of(name).is_none()),
        }
    }

    /// Whether this Node followed the bootstrap behind a credential, and has yet to say which
    /// machine it is.
    pub fn awaits_provider_id(
        &self,
        credential: Option<Fingerprint>,
        node: &Node,
        now: Timestamp,
    ) -> bool {
        let (Some(witness), Some(created_at)) = (
            self.witness_of(credential, now),
            node.meta.creation_timestamp,
        ) else {
            return false;
        };
        node.provider_id.is_none() && follows(witness.origin, created_at)
    }

    /// The providerID of the machine that got its newest certificate.
    pub fn provider_id(&self) -> Option<&str> {
        self.certificates.last()?.provider_id.as_deref()
    }

    /// The providerID that a credential is recorded under, if that is not the machine's which has the name now.
    pub fn predecessor_behind(
        &self,
        credential: Option<Fingerprint>,
        entry: &Entry,
        fleet: &Fleet,
        present: Option<&Node>,
        now: Timestamp,
    ) -> Option<&str> {
        let witness = self.witness_of(credential, now)?;
        let provider_id = witness.provider_id.as_deref()?;
        let is_another = fleet.has_id(entry, Some(provider_id)) == Some(false)
            && self.line_registered_as(entry, fleet, present) != Some(witness.origin);
        is_another.then_some(provider_id)
    }
}
