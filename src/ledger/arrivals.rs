//! Takes newly issued certificates into the cache.

use std::borrow::Cow;

use jiff::Timestamp;

use super::{Certificate, Identity, Issued, LedgerCache, Revocation, Surroundings, Unreadable};
use crate::model::Fingerprint;
use crate::policy::{LedgerSettings, Signer};
use crate::text::limits;

/// Arrivals that are entered at a stretch.
const BATCH: usize = 64;

impl LedgerCache {
    fn has(&self, node: &str, sha256: Fingerprint) -> bool {
        let mut records = self
            .readable(node)
            .into_iter()
            .chain(self.unwritten.get(node));
        records.any(|identity| identity.certificate(sha256).is_some())
    }

    /// False if there is no room for it.
    pub fn receive(&mut self, issued: Issued) -> bool {
        if self.has(&issued.node, issued.certificate.sha256) {
            return true;
        }
        if self.bytes + issued.certificate.weight() > limits::UNWRITTEN_BYTES {
            return false;
        }
        self.bytes += issued.certificate.weight();
        // A running node's renewal must not wait for a long list.
        let certificate = &issued.certificate;
        let is_held = self
            .list_began_at
            .is_some_and(|began| certificate.issued_at < began || certificate.is_bootstrap());
        if is_held {
            self.held.push(issued);
        } else {
            self.arrivals.push_back(issued);
        }
        true
    }

    /// CSRs are listed by name, but which bootstrap came first decides who has rejoined. So what a
    /// list brings is held until [`Self::list_ended`].
    pub fn list_began(&mut self, now: Timestamp) {
        self.list_began_at = Some(now);
    }

    /// Lets what was held arrive, oldest first.
    pub fn list_ended(&mut self) {
        self.list_began_at = None;
        let mut held = std::mem::take(&mut self.held);
        held.sort_by_key(|Issued { certificate, .. }| {
            (certificate.issued_at, certificate.requested_at())
        });
        self.arrivals.extend(held);
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arrivals.is_empty()
    }

    pub fn has_entered_all(&self) -> bool {
        self.arrivals.is_empty() && self.held.is_empty()
    }

    pub fn is_half_empty(&self) -> bool {
        self.bytes <= limits::UNWRITTEN_BYTES / 2
    }

    /// Enters some arrivals, and shows each one that is new. Says whether that may change a verdict.
    ///
    /// With no `settings` it enters only what keeps the records that there are from locking a node
    /// out.
    pub fn enter(
        &mut self,
        settings: Option<LedgerSettings>,
        around: Surroundings,
        mut show: impl FnMut(&str, &Certificate),
    ) -> bool {
        let mut changes_verdicts = false;
        for _ in 0..BATCH {
            let Some(Issued {
                node,
                mut certificate,
            }) = self.arrivals.pop_front()
            else {
                break;
            };
            self.bytes -= certificate.weight();
            let is_revoked = around
                .namesakes(&node)
                .any(|name| self.has_revocations(name));
            // A gap in a name's renewals would later make its own key look like a former host's.
            let continues_a_record = certificate.signer == Signer::Client
                && around
                    .namesakes(&node)
                    .any(|name| self.version(name).is_some());
            if (settings.is_none() && !is_revoked && !continues_a_record)
                || self.has(&node, certificate.sha256)
                || certificate.is_past(settings.unwrap_or_default(), around.now)
            {
                continue;
            }
            self.attribute(&node, &mut certificate, around);
            show(&node, &certificate);
            changes_verdicts |=
                is_revoked || (certificate.is_bootstrap() && self.get(&node).is_some());
            self.enter_one(&node, certificate, around);
        }
        self.arrivals.shrink_to(2 * self.arrivals.len());
        changes_verdicts
    }

    fn attribute(&self, node: &str, certificate: &mut Certificate, around: Surroundings) {
        if !certificate.is_bootstrap()
            && let Some(identity) = self.get(node)
            && let Some(witness) =
                identity.witness_of(certificate.requested_with, certificate.issued_at)
            && witness.provider_id.is_some()
        {
            certificate.take_machine_of(witness);
        }
        around.attribute(node, certificate);
    }

    fn enter_one(&mut self, node: &str, mut certificate: Certificate, around: Surroundings) {
        if let Some(revocation) = self.revocation_against(node, &certificate, around) {
            self.keep_out(node, &mut certificate, revocation, around);
            let news = Identity {
                certificates: vec![certificate],
                ..Identity::default()
            };
            return self.add(node, &news, around.now);
        }
        // What holds for every name of the machine.
        let mut shared = Identity::default();
        if certificate.is_bootstrap() && !self.may_have_been_refused(node, &certificate, around) {
            shared.bootstrapped_at = Some(certificate.issued_at);
            shared.superseded_by = around.superseding(node, &certificate);
        }
        for name in around.namesakes(node).skip(1) {
            let Some(other) = self.get(name).map(Cow::into_owned) else {
                continue;
            };
            if let Some(used) = used_up(&other, &certificate) {
                self.add(
                    name,
                    &Identity {
                        revocations: vec![used],
                        ..Identity::default()
                    },
                    around.now,
                );
            }
            // Another of the machine's names may have been another machine's until now.
            let is_same_machine = |earlier: &&Certificate| {
                earlier.machine == certificate.machine
                    && earlier.provider_id == certificate.provider_id
            };
            let earlier: Vec<_> = other.certificates.iter().filter(is_same_machine).collect();
            let is_unrecorded =
                other.certificates.is_empty() && other.machine == certificate.machine;
            if !earlier.is_empty() || is_unrecorded {
                self.add(name, &shared, around.now);
            }
            for bootstrap in earlier.into_iter().filter(|earlier| earlier.is_bootstrap()) {
                let superseding = other
                    .superseded_by
                    .filter(|by| by.issued_at == bootstrap.issued_at);
                shared.bootstrapped_at = shared.bootstrapped_at.max(Some(bootstrap.issued_at));
                shared.superseded_by = shared.superseded_by.max(superseding);
            }
        }
        self.add(
            node,
            &Identity {
                certificates: vec![certificate],
                ..shared
            },
            around.now,
        );
    }

    /// Whether a revocation that is no longer in sight may have refused this bootstrap: one that was
    /// taken back, or one in a record that cannot be read.
    fn may_have_been_refused(
        &self,
        node: &str,
        bootstrap: &Certificate,
        around: Surroundings,
    ) -> bool {
        around.namesakes(node).any(|name| {
            self.unreadable(name)
                .is_some_and(Unreadable::may_hold_revocations)
                || self
                    .get(name)
                    .is_some_and(|identity| identity.was_revoked_when_issued(bootstrap))
        })
    }

    /// The revocation, under any of the machine's names, that refuses a bootstrap which another
    /// approver has passed.
    fn revocation_against(
        &self,
        node: &str,
        bootstrap: &Certificate,
        around: Surroundings,
    ) -> Option<Revocation> {
        let key = bootstrap.bootstrap_key?;
        let requested_at = bootstrap.requested_at()?;
        for name in around.namesakes(node) {
            let Some(identity) = self.get(name) else {
                continue;
            };
            let Some(revocation) = identity.revocation_in_force(requested_at) else {
                continue;
            };
            if revocation.accepted.contains(&bootstrap.sha256) {
                return None;
            }
            let is_this_machines = name == node
                || bootstrap
                    .machine
                    .as_deref()
                    .is_some_and(|machine| identity.may_be_of(machine));
            // One that is recorded late falls under the revocation of its own time, unless that let it in.
            let of_its_time = identity
                .revocations
                .iter()
                .rfind(|earlier| earlier.at < requested_at);
            if let Some(earlier) = of_its_time.filter(|earlier| earlier.at != revocation.at)
                && is_this_machines
                && earlier.is_in_force(requested_at)
                && earlier.lifted_at != Some(bootstrap.issued_at)
            {
                return Some(earlier.clone());
            }
            let objection = identity.objection_to_bootstrap(requested_at, Some(key), requested_at);
            if is_this_machines
                && objection.is_some_and(|objection| objection.since() <= bootstrap.issued_at)
            {
                return Some(revocation.clone());
            }
        }
        None
    }

    /// Makes sure that the record of the name that a refused bootstrap took refuses it too.
    fn keep_out(
        &mut self,
        node: &str,
        bootstrap: &mut Certificate,
        against: Revocation,
        around: Surroundings,
    ) {
        match self.get(node) {
            Some(identity) if identity.may_lift_bar(bootstrap) => {
                // Nothing of a line from before the revocation lifts the bar.
                bootstrap.origin = identity
                    .revocations
                    .last()
                    .map_or(against.at, |last| last.at);
            }
            Some(_) => {}
            None if around.nodes.contains_key(node) => {}
            // The machine has got this name since it was revoked.
            None => {
                let Revocation { at, by, reason, .. } = against;
                let revocations = vec![Revocation {
                    at,
                    by,
                    reason,
                    ..Revocation::default()
                }];
                self.add(
                    node,
                    &Identity {
                        revocations,
                        ..Identity::default()
                    },
                    around.now,
                );
            }
        }
    }
}

/// A machine may rejoin once, under whichever name. Gives what then becomes of the revocation of another name.
fn used_up(other_name: &Identity, bootstrap: &Certificate) -> Option<Revocation> {
    if !other_name.may_lift_bar(bootstrap) {
        return None;
    }
    let mut revocation = other_name.revocations.last()?.clone();
    revocation.lift(bootstrap.issued_at);
    Some(revocation)
}
