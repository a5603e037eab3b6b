//! Which line each certificate is of, in whatever order they are seen.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Certificate, Identity};
use crate::model::Fingerprint;
use crate::policy::Signer;

impl Identity {
    pub(super) fn certificate(&self, sha256: Fingerprint) -> Option<&Certificate> {
        self.certificates
            .iter()
            .find(|certificate| certificate.sha256 == sha256)
    }

    /// When the line of a credential began. Whoever holds a key can present its certificate under any number of
    /// IDs, so an unknown one is taken to be of the oldest line that could still work `at` that time.
    pub(super) fn origin_of(&self, credential: Fingerprint, at: Timestamp) -> Option<Timestamp> {
        if let Some(certificate) = self.certificate(credential) {
            return Some(certificate.origin);
        }
        self.oldest_working_origin(at)
    }

    pub(super) fn oldest_working_origin(&self, at: Timestamp) -> Option<Timestamp> {
        let working = self
            .certificates
            .iter()
            .filter(|certificate| certificate.matters(at));
        let forgotten = self.forgotten.filter(|forgotten| forgotten.not_after >= at);
        working
            .map(|certificate| certificate.origin)
            .chain(forgotten.map(|forgotten| forgotten.origin))
            .min()
    }

    /// The certificate that tells which machine holds a credential: itself, else one that it asked for, else the
    /// oldest client certificate that works. With no credential to go by, it is the newest client certificate.
    pub(super) fn witness_of(
        &self,
        credential: Option<Fingerprint>,
        at: Timestamp,
    ) -> Option<&Certificate> {
        let works = |certificate: &&Certificate| {
            certificate.signer == Signer::Client && certificate.not_after >= at
        };
        let mut clients = self.certificates.iter().filter(works);
        let Some(credential) = credential else {
            return clients.next_back();
        };
        self.certificate(credential)
            .or_else(|| {
                self.certificates
                    .iter()
                    .find(|child| child.requested_with == Some(credential))
            })
            .or_else(|| clients.min_by_key(|certificate| certificate.origin))
    }

    pub(super) fn supersedes(&self, origin: Timestamp) -> bool {
        self.superseded_by
            .is_some_and(|bootstrap| origin < bootstrap.issued_at)
    }

    /// When a bootstrap with this public key was first approved.
    pub fn first_bootstrap_with(&self, key: Fingerprint) -> Option<Timestamp> {
        let first = self
            .certificates
            .iter()
            .find(|certificate| certificate.bootstrap_key == Some(key))?;
        Some(first.issued_at)
    }

    pub(super) fn add_certificates(&mut self, certificates: &[Certificate]) {
        let mut known: HashSet<_> = self
            .certificates
            .iter()
            .map(|certificate| certificate.sha256)
            .collect();
        for certificate in certificates {
            if !known.insert(certificate.sha256) {
                continue;
            }
            let mut certificate = certificate.clone();
            let parent = certificate.requested_with.filter(|_| certificate.orphan);
            if let Some(origin) =
                parent.and_then(|parent| self.origin_of(parent, certificate.issued_at))
            {
                certificate.origin = certificate.origin.min(origin);
            }
            self.certificates.push(certificate);
        }
        self.certificates
            .sort_by_key(|certificate| certificate.issued_at);
        self.hand_down();
        self.date_by_first_copy();
    }

    /// Gives each certificate its parent's origin, and one whose parent has just turned up that parent's machine.
    fn hand_down(&mut self) {
        let places: HashMap<_, _> = self
            .certificates
            .iter()
            .enumerate()
            .map(|(place, certificate)| (certificate.sha256, place))
            .collect();
        let mut adopted = HashSet::new();
        // One pass does it, unless a renewal of the same second stands before its parent.
        for _ in 0..self.certificates.len() {
            let mut has_changed = false;
            for child_place in 0..self.certificates.len() {
                let parent = self
                    .certificates
                    .get(child_place)
                    .and_then(|child| child.requested_with);
                let Some(&parent_place) = parent.and_then(|parent| places.get(&parent)) else {
                    continue;
                };
                let Ok([child, parent]) = self
                    .certificates
                    .get_disjoint_mut([child_place, parent_place])
                else {
                    continue;
                };
                if child.orphan {
                    child.orphan = false;
                    adopted.insert(child_place);
                }
                if child.origin != parent.origin {
                    child.origin = parent.origin;
                    has_changed = true;
                }
                if adopted.contains(&child_place) && child.provider_id != parent.provider_id {
                    child.take_machine_of(parent);
                    has_changed = true;
                }
            }
            if !has_changed {
                break;
            }
        }
    }

    /// Any token can read a request and send it again, which must not supersede the one that it copied.
    fn date_by_first_copy(&mut self) {
        let Some(mut last) = self.superseded_by else {
            return;
        };
        let of_that_second = self
            .certificates
            .iter()
            .filter(|certificate| certificate.issued_at == last.issued_at);
        let first = of_that_second
            .filter_map(|copy| self.first_bootstrap_with(copy.bootstrap_key?))
            .min();
        last.issued_at = first.unwrap_or(last.issued_at);
        self.superseded_by = Some(last);
    }
}
