//! Counts the requests that were approved, and that no signer has answered. It feeds a metric, and
//! no verdict reads it.

use std::collections::HashMap;
use std::hash::BuildHasher;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Csr, Outcome};
use crate::policy::Signer;

const PATIENCE: SignedDuration = SignedDuration::from_mins(1);

/// By a digest of each one's name.
#[derive(Default)]
pub(super) struct SignerBacklog(HashMap<u64, Approved>);

struct Approved {
    at: Timestamp,
    /// Since the last list began.
    was_seen: bool,
}

impl SignerBacklog {
    pub(super) fn note(&mut self, csr: &Csr, now: Timestamp) {
        let Outcome::Approved { at, .. } = csr.outcome else {
            return self.gone(csr);
        };
        if csr.issued || Signer::named(&csr.request.signer_name).is_none() {
            return self.gone(csr);
        }
        let first_sight = Approved {
            at: at.unwrap_or(now).min(now),
            was_seen: true,
        };
        self.0.entry(self.key(csr)).or_insert(first_sight).was_seen = true;
    }

    pub(super) fn gone(&mut self, csr: &Csr) {
        self.0.remove(&self.key(csr));
    }

    pub(super) fn list_began(&mut self) {
        for approved in self.0.values_mut() {
            approved.was_seen = false;
        }
    }

    pub(super) fn list_ended(&mut self) {
        self.0.retain(|_, approved| approved.was_seen);
    }

    pub(super) fn overdue(&self, now: Timestamp) -> usize {
        let is_overdue = |approved: &&Approved| now.duration_since(approved.at) > PATIENCE;
        self.0.values().filter(is_overdue).count()
    }

    fn key(&self, csr: &Csr) -> u64 {
        self.0.hasher().hash_one(&csr.meta.name)
    }
}
