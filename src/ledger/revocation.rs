//! A revocation says what to accept, not what to refuse: a list of what to refuse is never complete.
//!
//! It starts by barring the name. With `rejoin`, the next bootstrap lifts the bar, and from then on the name takes
//! that bootstrap's line alone.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::certificate::USUAL_LIFETIME;
use super::{Certificate, Identity};
use crate::model::Fingerprint;
use crate::policy::Signer;

/// Kubernetes' times are whole seconds.
const SECOND: SignedDuration = SignedDuration::from_secs(1);
const UNDOS_KEPT: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revocation {
    /// No two of one name have the same.
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Box<str>>,
    /// The first bootstrap that is asked for after `at` may lift the bar.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejoin: bool,
    /// When the bootstrap that lifted the bar was approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifted_at: Option<Timestamp>,
    /// The client certificates of that bootstrap's line.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub accepted: BTreeSet<Fingerprint>,
    /// When every other certificate must have expired, and the revocation ends. A bar has no end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// It was put back after a loss, without the revocations before it. So to undo it may free more
    /// than it once shut out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// The public keys of earlier certificates whose own records were lost.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub old_keys: BTreeSet<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    pub revoked_at: Timestamp,
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Box<str>>,
}

/// One run of `csr-warden revoke`.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub at: Timestamp,
    pub by: Option<Box<str>>,
    pub reason: Option<Box<str>>,
    pub rejoin: bool,
}

fn later(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

impl Revocation {
    pub fn is_in_force(&self, at: Timestamp) -> bool {
        self.until.is_none_or(|until| at <= until)
    }

    pub(super) fn lift(&mut self, at: Timestamp) {
        self.lifted_at.get_or_insert(at);
        self.until = self.until.max(Some(later(at, USUAL_LIFETIME)));
    }
}

impl Identity {
    pub fn revocation_in_force(&self, now: Timestamp) -> Option<&Revocation> {
        self.revocations.last().filter(|last| last.is_in_force(now))
    }

    pub fn is_barred(&self) -> bool {
        self.revocations
            .last()
            .is_some_and(|last| last.lifted_at.is_none())
    }

    /// Whether the certificate is of a revoked line.
    pub(super) fn revokes(&self, certificate: &Certificate) -> bool {
        let Some(revocation) = self.revocation_in_force(certificate.issued_at) else {
            return false;
        };
        let Some(lifted_at) = revocation.lifted_at else {
            return true;
        };
        match certificate.signer {
            Signer::Client => !revocation.accepted.contains(&certificate.sha256),
            Signer::Serving => certificate.origin < lifted_at,
        }
    }

    /// The time for a new revocation: after all that is recorded, whatever the clocks say.
    pub fn next_revocation_time(&self, now: Timestamp) -> Timestamp {
        let revoked = self.revocations.iter().map(|revocation| revocation.at);
        let undone = self.undone.iter().map(|undo| undo.revoked_at);
        let taken = revoked.chain(undone).map(|at| later(at, SECOND));
        let asked = self
            .certificates
            .iter()
            .filter_map(Certificate::requested_at);
        taken.chain(asked).fold(now, Timestamp::max)
    }

    /// Bars the name. That also withdraws an earlier leave to rejoin.
    pub fn revoke(&mut self, order: &Order) {
        let Order {
            at,
            by,
            reason,
            rejoin,
        } = order.clone();
        let at = self.next_revocation_time(at);
        self.revocations.push(Revocation {
            at,
            by,
            reason,
            rejoin,
            ..Revocation::default()
        });
    }

    /// Whether a certificate from before the last bootstrap may still work.
    pub fn has_superseded_keys(&self, now: Timestamp) -> bool {
        self.oldest_working_origin(now)
            .is_some_and(|origin| self.supersedes(origin))
    }

    /// Whether the last bootstrap was for a key that an earlier certificate has. Whoever has that
    /// one may then have both.
    pub fn last_bootstrap_has_old_key(&self) -> bool {
        let Some(last) = self.superseded_by else {
            return false;
        };
        let is_last = |certificate: &Certificate| {
            certificate.is_bootstrap() && certificate.issued_at == last.issued_at
        };
        self.certificates.iter().any(is_last) && self.lines_since(last.issued_at).is_empty()
    }

    /// The public keys that had a certificate before this revocation.
    pub(super) fn keys_before(&self, revocation: &Revocation) -> BTreeSet<Fingerprint> {
        let recorded = self
            .client_certificates()
            .filter(|certificate| certificate.origin <= revocation.at)
            .filter_map(Certificate::public_key);
        let lost = self.revocations.iter().flat_map(|any| &any.old_keys);
        recorded.chain(lost.copied()).collect()
    }

    /// Revokes all that the last bootstrap has superseded, and so leaves the machine that has the name now.
    pub fn revoke_superseded(&mut self, order: &Order) {
        let Some(bootstrap) = self.superseded_by else {
            return;
        };
        let earlier = self.revocations.last();
        if earlier
            .is_some_and(|earlier| earlier.lifted_at.is_none_or(|at| at >= bootstrap.issued_at))
        {
            return;
        }
        let mut accepted = self.lines_since(bootstrap.issued_at);
        if let Some(earlier) = self.revocation_in_force(order.at) {
            accepted.retain(|sha256| earlier.accepted.contains(sha256));
        }
        self.revoke(order);
        if let Some(revocation) = self.revocations.last_mut() {
            revocation.lift(bootstrap.issued_at);
            revocation.accepted = accepted;
        }
        self.accept_descendants();
    }

    /// Takes back the last revocation with its repeats. A leave to rejoin is taken back alone, and
    /// an undo never goes past one: the bar before it may be all that keeps a stolen key out.
    pub fn undo(&mut self, order: &Order) {
        let Some(last) = self.revocations.pop() else {
            return;
        };
        let is_plain_bar =
            |revocation: &Revocation| !revocation.rejoin && revocation.lifted_at.is_none();
        let mut taken_back = vec![last.at];
        if is_plain_bar(&last) {
            while let Some(repeat) = self.revocations.pop_if(|earlier| is_plain_bar(earlier)) {
                taken_back.push(repeat.at);
            }
        }
        // The machine that a person let in since then keeps its place.
        if let Some(earlier) = self.revocations.last_mut() {
            earlier.accepted.extend(last.accepted);
            if earlier.rejoin && (last.lifted_at.is_some() || !earlier.accepted.is_empty()) {
                earlier.lift(last.lifted_at.unwrap_or(order.at));
            }
        }
        for revoked_at in taken_back.into_iter().rev() {
            self.add_undo(&Undo {
                revoked_at,
                at: order.at,
                by: order.by.clone(),
            });
        }
        self.accept_descendants();
    }

    /// An undo never takes away a revocation that is recorded: only [`Self::undo`] does.
    pub(super) fn add_undo(&mut self, undo: &Undo) {
        let is_its = |revocation: &Revocation| revocation.at == undo.revoked_at;
        if self.has_undone(undo.revoked_at) || self.revocations.iter().any(is_its) {
            return;
        }
        let place = self.undone.partition_point(|known| known.at <= undo.at);
        self.undone.insert(place, undo.clone());
        self.undone
            .drain(..self.undone.len().saturating_sub(UNDOS_KEPT));
    }

    /// Whether the certificate was issued under a revocation that has since been taken back.
    pub(super) fn was_revoked_when_issued(&self, certificate: &Certificate) -> bool {
        self.undone
            .iter()
            .any(|undo| undo.revoked_at < certificate.issued_at && certificate.issued_at <= undo.at)
    }

    /// Whether the revocation of that time is recorded, has been taken back, or has given way to a later one.
    pub(super) fn knows_revocation(&self, at: Timestamp) -> bool {
        self.revocations
            .iter()
            .any(|revocation| revocation.at >= at)
            || self.has_undone(at)
    }

    pub(super) fn has_undone(&self, at: Timestamp) -> bool {
        self.undone.iter().any(|undo| undo.revoked_at == at)
    }

    pub(super) fn add_revocations(&mut self, revocations: &[Revocation]) {
        for new in revocations {
            if self.has_undone(new.at) {
                continue;
            }
            match self.revocations.iter_mut().find(|known| known.at == new.at) {
                Some(known) => {
                    known.lifted_at = known.lifted_at.or(new.lifted_at);
                    known.until = known.until.max(new.until);
                    known.accepted.extend(&new.accepted);
                    known.old_keys.extend(&new.old_keys);
                    if known.partial && !new.partial {
                        known.partial = false;
                        known.rejoin = new.rejoin;
                        known.by.clone_from(&new.by);
                        known.reason.clone_from(&new.reason);
                    }
                }
                None => {
                    let place = self.revocations.partition_point(|known| known.at < new.at);
                    self.revocations.insert(place, new.clone());
                }
            }
        }
    }

    /// A lifted revocation that was stored with only its times accepts the lines that had begun since.
    pub(super) fn list_accepted(&mut self) {
        let unlisted =
            |revocation: &Revocation| revocation.lifted_at.filter(|_| revocation.until.is_none());
        let lines: Vec<_> = self
            .revocations
            .iter()
            .map(|revocation| unlisted(revocation).map(|at| (at, self.lines_since(at))))
            .collect();
        let is_last_new = lines.last().is_some_and(Option::is_some);
        for (revocation, lines) in self.revocations.iter_mut().zip(lines) {
            if let Some((lifted_at, accepted)) = lines {
                revocation.lift(lifted_at);
                revocation.accepted.extend(accepted);
            }
        }
        if is_last_new {
            self.accept_descendants();
        }
    }

    /// The client certificates that are known to be of a line that began at `start` or later, with
    /// a new key.
    fn lines_since(&self, start: Timestamp) -> BTreeSet<Fingerprint> {
        let recorded: HashSet<_> = self
            .certificates
            .iter()
            .map(|certificate| certificate.sha256)
            .collect();
        let older = self
            .client_certificates()
            .filter(|certificate| certificate.origin < start);
        let old_keys: HashSet<_> = older.filter_map(Certificate::public_key).collect();
        let mut lines = BTreeSet::new();
        for certificate in self.client_certificates() {
            let has_parent = certificate
                .requested_with
                .is_some_and(|parent| recorded.contains(&parent));
            let has_old_key = certificate
                .bootstrap_key
                .is_some_and(|key| old_keys.contains(&key));
            if !has_parent && !certificate.orphan && !has_old_key && certificate.origin >= start {
                lines.insert(certificate.sha256);
            }
        }
        self.add_renewals(&mut lines);
        lines
    }

    pub(super) fn client_certificates(&self) -> impl DoubleEndedIterator<Item = &Certificate> {
        self.certificates
            .iter()
            .filter(|certificate| certificate.signer == Signer::Client)
    }

    /// Adds the renewals of these certificates, and theirs.
    fn add_renewals(&self, lines: &mut BTreeSet<Fingerprint>) {
        loop {
            let before = lines.len();
            for certificate in self.client_certificates() {
                if certificate
                    .requested_with
                    .is_some_and(|parent| lines.contains(&parent))
                {
                    lines.insert(certificate.sha256);
                }
            }
            if lines.len() == before {
                return;
            }
        }
    }

    /// Brings the last revocation up to date with the certificates.
    pub(super) fn accept_descendants(&mut self) {
        let Some(mut revocation) = self.revocations.last().cloned() else {
            return;
        };
        let lifts = |certificate: &&Certificate| self.may_lift_bar(certificate);
        if let Some(bootstrap) = self.certificates.iter().find(lifts) {
            revocation.lift(bootstrap.issued_at);
            revocation.accepted.insert(bootstrap.sha256);
        }
        let Some(lifted_at) = revocation.lifted_at else {
            return;
        };

        let accepted = self
            .certificates
            .iter()
            .filter(|certificate| revocation.accepted.contains(&certificate.sha256));
        let allowed_keys: HashSet<_> = accepted
            .filter_map(|certificate| certificate.bootstrap_key)
            .collect();
        for certificate in self.client_certificates() {
            let is_accepted = match certificate.bootstrap_key {
                Some(key) => allowed_keys.contains(&key) && certificate.issued_at >= lifted_at,
                // Before Kubernetes 1.32 nothing says which certificate asked for a renewal.
                None => certificate.requested_with.is_none() && certificate.origin >= lifted_at,
            };
            if is_accepted {
                revocation.accepted.insert(certificate.sha256);
            }
        }
        self.add_renewals(&mut revocation.accepted);
        self.outlast_the_refused(&mut revocation, lifted_at);
        self.revocations.pop();
        self.revocations.push(revocation);
    }

    /// Whether this is a bootstrap that the last revocation is waiting for.
    pub(super) fn may_lift_bar(&self, certificate: &Certificate) -> bool {
        let (Some(key), Some(requested_at)) =
            (certificate.bootstrap_key, certificate.requested_at())
        else {
            return false;
        };
        self.is_barred()
            && self
                .objection_to_bootstrap(requested_at, Some(key), requested_at)
                .is_none()
    }

    /// A certificate that the ledger never saw is taken to last as long as the longest that it did see.
    fn outlast_the_refused(&self, revocation: &mut Revocation, lifted_at: Timestamp) {
        let mut until = revocation.until.unwrap_or(lifted_at);
        if let Some(forgotten) = self
            .forgotten
            .filter(|forgotten| forgotten.origin < lifted_at)
        {
            until = until.max(forgotten.not_after);
        }
        for certificate in &self.certificates {
            if certificate.issued_at > until {
                break;
            }
            until = until.max(later(
                lifted_at,
                certificate.not_after.duration_since(certificate.issued_at),
            ));
            if certificate.signer == Signer::Client
                && !revocation.accepted.contains(&certificate.sha256)
            {
                until = until.max(certificate.not_after);
            }
        }
        revocation.until = Some(until);
    }
}
