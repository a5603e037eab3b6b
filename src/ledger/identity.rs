//! All that is known of one node name: the object `NodeIdentity`. This is a stored format, `csr-warden.io/v1`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::revocation::{Revocation, Undo};
use super::{Certificate, JoinedAround, State};
use crate::model::{Meta, Object, items_at};
use crate::policy::Signer;
use crate::text::causes;

/// Two of these for one name can be merged in either order, so it does not matter how their CSRs are listed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    /// This and the next two are for `kubectl get`, and are worked out from the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_expiry: Option<Timestamp>,
    /// The machine's other node names, so that `revoke` finds them without the inventory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_names: Vec<Box<str>>,
    /// Oldest first, and the last is the one that counts. Only a person adds one or takes one away.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revocations: Vec<Revocation>,
    /// The revocations that a person took back. One that is gone and not listed here was lost.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<Undo>,
    /// When its machine last bootstrapped, under any of its names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrapped_at: Option<Timestamp>,
    /// The last of those that took the place of what came before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<Bootstrap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registered: Option<Registration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten: Option<Forgotten>,
    /// The last bootstrap that another approver passed while the policy refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joined_around: Option<JoinedAround>,
    /// Oldest first.
    pub certificates: Vec<Certificate>,
}

/// A kubelet holds the key of its newest request, in whatever order several were approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bootstrap {
    pub requested_at: Timestamp,
    pub issued_at: Timestamp,
}

/// The providerID of the Node that followed a bootstrap. It tells whose line that is when the inventory was behind.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Registration {
    pub origin: Timestamp,
    #[serde(rename = "providerID")]
    pub provider_id: Box<str>,
}

/// Stands for client certificates that may still work and are not listed: they predate the ledger, or had no room.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forgotten {
    /// The earliest.
    pub origin: Timestamp,
    /// The latest.
    pub not_after: Timestamp,
}

impl Identity {
    /// Reads an object's `spec`.
    pub fn read(spec: &str) -> Result<Self, Unreadable> {
        match serde_json::from_str::<Self>(spec) {
            Ok(mut identity) => {
                identity.list_accepted();
                Ok(identity)
            }
            Err(error) => Err(Unreadable {
                cause: causes(&error),
                revocations: revocations_in(spec),
            }),
        }
    }

    /// Takes in what has been seen since this was stored.
    pub fn merge(&mut self, news: &Self) {
        self.merge_unwritten(news);
        self.accept_descendants();
    }

    /// The same for news that is only being collected. What a revocation accepts is for the whole record to say.
    pub(super) fn merge_unwritten(&mut self, news: &Self) {
        self.bootstrapped_at = self.bootstrapped_at.max(news.bootstrapped_at);
        self.superseded_by = self.superseded_by.max(news.superseded_by);
        self.joined_around = self.joined_around.take().max(news.joined_around.clone());
        if let Some(forgotten) = news.forgotten {
            self.forget(forgotten);
        }
        self.add_certificates(&news.certificates);
        self.add_revocations(&news.revocations);
        for undo in &news.undone {
            self.add_undo(undo);
        }
    }

    pub(super) fn forget(&mut self, more: Forgotten) {
        let forgotten = self.forgotten.get_or_insert(more);
        forgotten.origin = forgotten.origin.min(more.origin);
        forgotten.not_after = forgotten.not_after.max(more.not_after);
    }

    /// Whether there is nothing in it that is worth an object.
    pub fn is_empty(&self) -> bool {
        self.certificates.is_empty()
            && self.revocations.is_empty()
            && self.undone.is_empty()
            && self.forgotten.is_none()
            && self.joined_around.is_none()
    }

    pub fn state_of(&self, certificate: &Certificate, now: Timestamp) -> State {
        if certificate.not_after < now {
            State::Expired
        } else if certificate.signer == Signer::Client && self.revokes(certificate) {
            State::Revoked
        } else if certificate.retired {
            State::Retired
        } else if self.supersedes(certificate.origin) {
            State::Superseded
        } else {
            State::Valid
        }
    }

    /// Whether it is of a line that has been neither revoked nor superseded.
    pub(super) fn counts(&self, certificate: &Certificate) -> bool {
        !self.revokes(certificate) && !self.supersedes(certificate.origin)
    }

    /// The one that its kubelet is taken to use, expired or not.
    pub fn current(&self, signer: Signer) -> Option<&Certificate> {
        self.certificates
            .iter()
            .rfind(|certificate| certificate.signer == signer && self.counts(certificate))
    }

    /// Works out what `kubectl get` shows.
    pub fn summarise(&mut self, now: Timestamp) {
        let states = self
            .certificates
            .iter()
            .map(|certificate| self.state_of(certificate, now));
        self.state = if self.is_barred() {
            Some(State::Revoked)
        } else {
            states.max()
        };
        let in_use = Signer::ALL
            .into_iter()
            .filter_map(|signer| self.current(signer));
        self.next_expiry = in_use
            .map(|certificate| certificate.not_after)
            .filter(|end| *end >= now)
            .min();
        if let Some(machine) = self
            .certificates
            .iter()
            .rev()
            .find_map(|newest| newest.machine.clone())
        {
            self.machine = Some(machine);
        }
    }

    /// Whether it is that machine's, as far as is known.
    pub fn may_be_of(&self, machine: &str) -> bool {
        self.machine
            .as_ref()
            .is_none_or(|own| own.eq_ignore_ascii_case(machine))
    }
}

/// A `spec` with a value that this release does not understand.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Unreadable {
    cause: String,
    /// `None` if it has some that can be neither read nor taken for a bar.
    revocations: Option<Vec<Revocation>>,
}

impl Unreadable {
    /// As much of it as can be read and must not be lost. A revocation that cannot be read counts as a bar.
    pub(super) fn salvage(&self) -> Identity {
        Identity {
            revocations: self.revocations.clone().unwrap_or_default(),
            ..Identity::default()
        }
    }

    pub(super) fn may_hold_revocations(&self) -> bool {
        self.revocations.as_ref().is_none_or(|all| !all.is_empty())
    }
}

/// The newest revocations of a damaged `spec`, as far back as they can be read.
fn revocations_in(spec: &str) -> Option<Vec<Revocation>> {
    let spec: Value = serde_json::from_str(spec).ok()?;
    let stored = items_at(&spec, "/revocations");
    let mut salvaged: Vec<Revocation> = Vec::new();
    for item in stored.iter().rev() {
        match Revocation::deserialize(item) {
            // With no list of what it accepts, it would shut the rejoined machine out.
            Ok(revocation) if revocation.lifted_at.is_some() && revocation.until.is_none() => break,
            Ok(revocation) => salvaged.push(revocation),
            Err(_) if salvaged.is_empty() => {
                return Some(vec![Revocation {
                    partial: true,
                    ..Revocation::default()
                }]);
            }
            Err(_) => break,
        }
    }
    if salvaged.len() < stored.len() {
        salvaged.last_mut()?.partial = true;
    }
    salvaged.reverse();
    Some(salvaged)
}

/// An identity as the API server has it.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct NodeIdentity {
    pub meta: Meta,
    /// One that cannot be read is never written over, and does not spoil the list that it is in.
    pub identity: Result<Identity, Unreadable>,
    /// It has the annotation [`ACCEPTED`](super::ACCEPTED).
    pub is_accepted: bool,
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMeta,
    spec: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct WireMeta {
    #[serde(flatten)]
    meta: Meta,
    annotations: Option<BTreeMap<String, IgnoredAny>>,
}

impl From<Wire> for NodeIdentity {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        Self {
            is_accepted: metadata
                .annotations
                .is_some_and(|all| all.contains_key(super::ACCEPTED)),
            meta: metadata.meta,
            identity: Identity::read(spec.as_ref().map_or("{}", |spec| spec.get())),
        }
    }
}

impl Object for NodeIdentity {
    fn meta(&self) -> &Meta {
        &self.meta
    }
}
