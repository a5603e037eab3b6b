//! What is let go: from an object, from the controller's memory, and whole objects.

use std::time::Duration;

use jiff::Timestamp;

use super::identity::Forgotten;
use super::revocation::Undo;
use super::{Certificate, Identity, State, Surroundings};
use crate::policy::{LedgerSettings, Signer};
use crate::text::limits;

/// Kubernetes deletes a CSR an hour after its approval, and looks once an hour.
const CSR_LIFE: Duration = Duration::from_secs(2 * 60 * 60);
/// By then every replica has seen an undo, and will not take the revocation for lost.
const UNDO_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

fn is_over(since: Timestamp, span: Duration, now: Timestamp) -> bool {
    since.checked_add(span).is_ok_and(|end| end < now)
}

/// The order in which certificates leave a record that is too large.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Expired,
    Revoked,
    Serving,
    Client,
    InUse,
}

impl Certificate {
    pub(super) fn is_past(&self, settings: LedgerSettings, now: Timestamp) -> bool {
        is_over(self.not_after, settings.retention.0, now) && !self.matters(now)
    }
}

impl Identity {
    /// About how many bytes its object takes.
    pub fn weight(&self) -> usize {
        self.certificates.iter().map(Certificate::weight).sum()
    }

    /// Takes certificates out of the record, and gives them.
    fn remove_where(&mut self, goes: impl Fn(&Certificate) -> bool) -> Vec<Certificate> {
        let removed: Vec<_> = self
            .certificates
            .extract_if(.., |certificate| goes(certificate))
            .collect();
        for revocation in &mut self.revocations {
            for certificate in &removed {
                revocation.accepted.remove(&certificate.sha256);
            }
        }
        removed
    }

    pub(super) fn drop_past(&mut self, settings: LedgerSettings, now: Timestamp) {
        self.remove_where(|certificate| certificate.is_past(settings, now));
    }

    /// A node waits before its record is full. So one that works is dropped only if another approver fills it.
    pub(super) fn trim(&mut self, now: Timestamp) {
        while self.weight() > limits::HISTORY_BYTES {
            let in_use =
                Signer::ALL.map(|signer| self.current(signer).map(|current| current.sha256));
            let worth = |certificate: &Certificate| match certificate.signer {
                _ if in_use.contains(&Some(certificate.sha256)) => Worth::InUse,
                _ if !certificate.matters(now) => Worth::Expired,
                Signer::Client if self.revokes(certificate) => Worth::Revoked,
                Signer::Serving => Worth::Serving,
                Signer::Client => Worth::Client,
            };
            let Some(least) = self
                .certificates
                .iter()
                .min_by_key(|certificate| worth(certificate))
            else {
                return;
            };
            if worth(least) != Worth::Expired && self.weight() <= limits::IDENTITY_BYTES {
                return;
            }
            let Certificate {
                signer,
                sha256,
                origin,
                not_after,
                ..
            } = *least;
            self.remove_where(|certificate| certificate.sha256 == sha256);
            if signer == Signer::Client && not_after >= now {
                self.forget(Forgotten { origin, not_after });
            }
        }
    }

    /// Keeps what verdicts, metrics and retention need. Gives the number of each signer's that it left out.
    pub(super) fn abridge(&mut self, now: Timestamp) -> [usize; 2] {
        let in_use = Signer::ALL.map(|signer| self.current(signer).map(|current| current.sha256));
        let last_end = self
            .certificates
            .iter()
            .map(|certificate| certificate.not_after)
            .max();
        let is_needed = |certificate: &Certificate| {
            certificate.matters(now)
                || !is_over(certificate.issued_at, CSR_LIFE, now)
                || !is_over(certificate.not_after, CSR_LIFE, now)
                || Some(certificate.not_after) == last_end
                || in_use.contains(&Some(certificate.sha256))
        };
        let left_out = self.remove_where(|certificate| !is_needed(certificate));
        self.certificates
            .iter_mut()
            .for_each(Certificate::leave_out_details);
        self.certificates.shrink_to_fit();
        Signer::ALL.map(|signer| {
            left_out
                .iter()
                .filter(|certificate| certificate.signer == signer)
                .count()
        })
    }

    /// Whether deleting the object would lose a person's decision.
    fn holds_a_decision(&self, now: Timestamp) -> bool {
        self.revocation_in_force(now).is_some() || self.recent_undos(now).next().is_some()
    }

    pub(super) fn recent_undos(&self, now: Timestamp) -> impl Iterator<Item = &Undo> {
        self.undone
            .iter()
            .filter(move |undo| !is_over(undo.at, UNDO_LIFE, now))
    }

    fn has_unlisted_key(&self, now: Timestamp) -> bool {
        self.forgotten
            .is_some_and(|forgotten| forgotten.not_after >= now)
    }

    /// Whether the object of a name with no Node has served its time.
    pub(super) fn is_past(&self, settings: LedgerSettings, now: Timestamp) -> bool {
        !self.holds_a_decision(now)
            && !self.has_unlisted_key(now)
            && self
                .certificates
                .iter()
                .all(|certificate| certificate.is_past(settings, now))
    }

    /// When a name with no Node was last in use, if its object may go to make room. While a machine has the name,
    /// the record is what keeps an earlier machine's key from renewing.
    pub(super) fn dispensable_since(&self, node: &str, around: Surroundings) -> Option<Timestamp> {
        let has_left = around.is_whole() && around.machine_of(node).is_none();
        let is_needless = |certificate: &Certificate| match self.state_of(certificate, around.now) {
            State::Expired => true,
            State::Retired => has_left,
            State::Revoked | State::Superseded | State::Valid => false,
        };
        if self.holds_a_decision(around.now)
            || (self.has_unlisted_key(around.now) && !has_left)
            || !self.certificates.iter().all(is_needless)
        {
            return None;
        }
        let last_issued = self.certificates.last().map(|last| last.issued_at);
        last_issued.or(self.forgotten.map(|forgotten| forgotten.origin))
    }
}
