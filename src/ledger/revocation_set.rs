//! The revocations in the form that the API server's admission reads: the `nodes` of the object `RevocationSet`.
//! It is also their second copy, from which a lost one is put back.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Identity, Revocation};
use crate::model::Fingerprint;

/// Admission accepts this many of a node's newest client certificates, and those that asked for them. A kubelet
/// holds one of these, and the set stays small however often a node renews.
const NEWEST: usize = 16;

/// What admission refuses of one node name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct SetEntry {
    pub refuse: Scope,
    /// The revocation's time.
    pub since: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Those that are accepted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub certificates: BTreeSet<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    All,
    Unlisted,
}

impl SetEntry {
    pub(super) fn revocation(&self) -> Revocation {
        let mut revocation = Revocation {
            at: self.since,
            partial: true,
            ..Revocation::default()
        };
        if self.refuse == Scope::Unlisted {
            revocation.until = self.until;
            revocation.lift(self.since);
            revocation.accepted.clone_from(&self.certificates);
        }
        revocation
    }
}

/// By node name. An entry is held as it was written, so that one which is not understood can be kept.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct RevocationSet(BTreeMap<String, Value>);

impl RevocationSet {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn contains(&self, node: &str) -> bool {
        self.0.contains_key(node)
    }

    pub fn get(&self, node: &str) -> Option<SetEntry> {
        SetEntry::deserialize(self.0.get(node)?).ok()
    }

    pub fn set(&mut self, node: &str, refusal: Option<SetEntry>) {
        match refusal {
            Some(refusal) => self.0.insert(node.into(), json!(refusal)),
            None => self.0.remove(node),
        };
    }

    pub(super) fn copy(&mut self, node: &str, from: &Self) {
        self.0
            .extend(from.0.get(node).map(|entry| (node.into(), entry.clone())));
    }

    /// The names whose entries differ.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let names = self.0.keys().chain(other.0.keys());
        names
            .filter(|name| self.0.get(*name) != other.0.get(*name))
            .cloned()
            .collect()
    }
}

impl Identity {
    /// A superseded certificate is not refused: only a person's command stops a node's writes.
    pub fn refusal(&self, now: Timestamp) -> Option<SetEntry> {
        let revocation = self.revocation_in_force(now)?;
        Some(SetEntry {
            refuse: if revocation.lifted_at.is_none() {
                Scope::All
            } else {
                Scope::Unlisted
            },
            since: revocation.at,
            until: revocation.until,
            certificates: self.accepted_in_use(revocation, now),
        })
    }

    /// Whether the set's entry has a revocation, or a rejoin, that has gone missing here.
    pub(super) fn lacks(&self, entry: &SetEntry) -> bool {
        let lacks_rejoin = self.revocations.last().is_some_and(|last| {
            last.at == entry.since && last.lifted_at.is_none() && entry.refuse == Scope::Unlisted
        });
        lacks_rejoin || !self.knows_revocation(entry.since)
    }

    /// Takes in what the set's entry for this name has, and this lacks.
    pub fn recover(&mut self, entry: &SetEntry) {
        if self.lacks(entry) {
            self.add_revocations(&[entry.revocation()]);
            self.accept_descendants();
        }
    }

    /// Those of a revocation's accepted certificates that a kubelet may be holding.
    pub(super) fn accepted_in_use(
        &self,
        revocation: &Revocation,
        now: Timestamp,
    ) -> BTreeSet<Fingerprint> {
        let mut unrecorded = revocation.accepted.clone();
        let mut working = Vec::new();
        for certificate in self.client_certificates() {
            if unrecorded.remove(&certificate.sha256) && certificate.not_after >= now {
                working.push(certificate);
            }
        }
        let mut in_use: BTreeSet<_> = unrecorded.into_iter().take(2 * NEWEST).collect();
        for certificate in working.iter().rev().take(NEWEST) {
            in_use.insert(certificate.sha256);
            let parent = working
                .iter()
                .find(|parent| Some(parent.sha256) == certificate.requested_with);
            in_use.extend(parent.map(|parent| parent.sha256));
        }
        in_use
    }
}
