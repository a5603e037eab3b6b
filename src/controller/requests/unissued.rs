//! Counts the requests that were approved, and that no signer has answered.

use std::collections::HashMap;
use std::hash::BuildHasher;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Csr, Outcome};
use crate::policy::Signer;

const PATIENCE: SignedDuration = SignedDuration::from_mins(1);

/// When each was approved and whether the running list has shown it, by a digest of its name.
#[derive(Default)]
pub(super) struct Unissued(HashMap<u64, (Timestamp, bool)>);

impl Unissued {
    pub fn note(&mut self, csr: &Csr, now: Timestamp) {
        match csr.outcome {
            Outcome::Approved { at, .. }
                if !csr.issued && Signer::named(&csr.request.signer_name).is_some() =>
            {
                let key = self.0.hasher().hash_one(&csr.meta.name);
                self.0
                    .entry(key)
                    .or_insert((at.map_or(now, |at| at.min(now)), true))
                    .1 = true;
            }
            _ => self.gone(csr),
        }
    }

    pub fn gone(&mut self, csr: &Csr) {
        self.0.remove(&self.0.hasher().hash_one(&csr.meta.name));
    }

    pub fn list_began(&mut self) {
        self.0
            .values_mut()
            .for_each(|(_, is_shown)| *is_shown = false);
    }

    pub fn list_ended(&mut self) {
        self.0.retain(|_, (_, is_shown)| *is_shown);
    }

    pub fn count(&self, now: Timestamp) -> usize {
        self.0
            .values()
            .filter(|(at, _)| now.duration_since(*at) > PATIENCE)
            .count()
    }
}
