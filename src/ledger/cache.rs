//! The ledger in memory: an abridged copy of what is stored, and whole what has yet to be. Verdicts read the two
//! together, so they do not depend on a write.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;

use super::{Certificate, Identity, Issued, NodeIdentity, RevocationSet, Unreadable};

pub struct Stored {
    pub version: u64,
    pub(super) identity: Result<Identity, Unreadable>,
    /// Expired certificates that are not in this copy, for each signer.
    pub(super) left_out: [usize; 2],
    pub(super) is_accepted: bool,
    pub(super) created_at: Option<Timestamp>,
}

impl Stored {
    pub fn of(object: NodeIdentity, now: Timestamp) -> Box<Self> {
        let NodeIdentity {
            meta,
            mut identity,
            is_accepted,
        } = object;
        let left_out = identity
            .as_mut()
            .map_or([0; 2], |identity| identity.abridge(now));
        Box::new(Self {
            version: meta.resource_version.parse().unwrap_or(0),
            identity,
            left_out,
            is_accepted,
            created_at: meta.creation_timestamp,
        })
    }
}

/// A revocation that went from its NodeIdentity with no `--undo`. The cache keeps it in force.
#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    pub node: String,
    pub revoked_at: Timestamp,
}

#[derive(Default)]
pub struct LedgerCache {
    pub(super) stored: HashMap<String, Box<Stored>>,
    pub(super) unwritten: HashMap<String, Identity>,
    /// Seen, and not yet held against the inventory.
    pub(super) arrivals: VecDeque<Issued>,
    /// Arrivals that wait for the end of a list of the CSRs.
    pub(super) held: Vec<Issued>,
    /// The weight of the last three.
    pub(super) bytes: usize,
    pub(super) list_began_at: Option<Timestamp>,
    losses: Vec<Loss>,
}

impl LedgerCache {
    /// All that can be read of the name. See [`Self::unreadable`] before taking that for all there is.
    pub fn get(&self, node: &str) -> Option<Cow<'_, Identity>> {
        let stored = self.readable(node);
        let Some(news) = self.unwritten.get(node) else {
            return stored.map(Cow::Borrowed);
        };
        let mut merged = stored.cloned().unwrap_or_default();
        merged.merge(news);
        Some(Cow::Owned(merged))
    }

    pub(super) fn readable(&self, node: &str) -> Option<&Identity> {
        self.stored.get(node)?.identity.as_ref().ok()
    }

    pub fn unreadable(&self, node: &str) -> Option<&Unreadable> {
        self.stored.get(node)?.identity.as_ref().err()
    }

    pub fn all_unreadable(&self) -> impl Iterator<Item = (&str, &Unreadable)> {
        self.stored
            .iter()
            .filter_map(|(node, stored)| Some((node.as_str(), stored.identity.as_ref().err()?)))
    }

    /// Of the object, if there is one.
    pub fn version(&self, node: &str) -> Option<u64> {
        self.stored.get(node).map(|stored| stored.version)
    }

    /// Each name that has an object, or is about to.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.stored.keys().chain(
            self.unwritten
                .keys()
                .filter(|node| !self.stored.contains_key(*node)),
        )
    }

    pub fn has_revocations(&self, node: &str) -> bool {
        let mut records = self
            .readable(node)
            .into_iter()
            .chain(self.unwritten.get(node));
        records.any(|identity| !identity.revocations.is_empty())
    }

    /// Takes a fresh list.
    pub fn replace(&mut self, listed: HashMap<String, Box<Stored>>, now: Timestamp) {
        for (node, before) in std::mem::replace(&mut self.stored, listed) {
            self.keep_revocations(&node, &before, now);
        }
        for node in Vec::from_iter(self.unwritten.keys().cloned()) {
            self.drop_written(&node);
        }
    }

    /// Keeps the newer version, since the reply to a call may overtake the watch.
    pub fn store(&mut self, node: &str, stored: Box<Stored>, now: Timestamp) {
        if self.version(node) <= Some(stored.version)
            && let Some(before) = self.stored.insert(node.into(), stored)
        {
            self.keep_revocations(node, &before, now);
        }
        self.drop_written(node);
    }

    /// The object has been deleted.
    pub fn remove(&mut self, node: &str, now: Timestamp) {
        if let Some(before) = self.stored.remove(node) {
            self.keep_revocations(node, &before, now);
        }
    }

    /// Holds on to what an earlier version of an object said of its revocations, and the present one does not.
    fn keep_revocations(&mut self, node: &str, before: &Stored, now: Timestamp) {
        let before = match &before.identity {
            Ok(identity) => identity,
            Err(unreadable) => &unreadable.salvage(),
        };
        let mut kept = Identity {
            undone: before.recent_undos(now).cloned().collect(),
            ..Identity::default()
        };
        if let Some(last) = before.revocation_in_force(now) {
            let is_known = self
                .get(node)
                .is_some_and(|identity| identity.knows_revocation(last.at));
            if !is_known && self.unreadable(node).is_none() {
                self.losses.push(Loss {
                    node: node.into(),
                    revoked_at: last.at,
                });
            }
            kept.revocations.clone_from(&before.revocations);
            for revocation in &mut kept.revocations {
                revocation.accepted = before.accepted_in_use(revocation, now);
            }
            // The certificates have gone with the record.
            if self.readable(node).is_none()
                && let Some(newest) = kept.revocations.last_mut()
            {
                newest.old_keys = before.keys_before(last);
            }
        }
        if !kept.is_empty() {
            self.add(node, &kept, now);
        }
    }

    /// Takes in each of the set's revocations that its NodeIdentity lacks. Those objects must have been read after
    /// the set, or a fresh revocation would pass for a lost one. Says whether there was one.
    pub fn recover(&mut self, set: &RevocationSet, now: Timestamp) -> bool {
        let mut has_recovered = false;
        for node in set.names() {
            let Some(refusal) = set.get(node) else {
                continue;
            };
            let revocation = refusal.revocation();
            let is_missing = self
                .get(node)
                .is_none_or(|identity| identity.lacks(&refusal));
            if !is_missing || !revocation.is_in_force(now) {
                continue;
            }
            if self.unreadable(node).is_none() {
                self.losses.push(Loss {
                    node: node.into(),
                    revoked_at: revocation.at,
                });
            }
            self.add(
                node,
                &Identity {
                    revocations: vec![revocation],
                    ..Identity::default()
                },
                now,
            );
            has_recovered = true;
        }
        has_recovered
    }

    /// The losses since the last call.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        std::mem::take(&mut self.losses)
    }

    /// What the set should hold. `present` is what it does hold, and stands where an object cannot be read.
    pub fn revocation_set(&self, present: &RevocationSet, now: Timestamp) -> RevocationSet {
        let mut wanted = RevocationSet::default();
        for node in self.names().filter(|node| self.has_revocations(node)) {
            wanted.set(
                node,
                self.get(node).and_then(|identity| identity.refusal(now)),
            );
        }
        for (node, unreadable) in self.all_unreadable() {
            if present.contains(node) {
                wanted.copy(node, present);
            } else if !wanted.contains(node) {
                wanted.set(node, unreadable.salvage().refusal(now));
            }
        }
        wanted
    }

    pub(super) fn add(&mut self, node: &str, news: &Identity, now: Timestamp) {
        let mut unwritten = self.take_unwritten(node).unwrap_or_default();
        unwritten
            .revocations
            .retain(|revocation| !news.has_undone(revocation.at));
        unwritten.merge_unwritten(news);
        unwritten.trim(now);
        unwritten.certificates.shrink_to_fit();
        self.bytes += unwritten.weight();
        self.unwritten.insert(node.into(), unwritten);
        self.drop_written(node);
    }

    /// Drops the news that the object has already, as when another replica has written it.
    fn drop_written(&mut self, node: &str) {
        let stored = self.readable(node);
        if stored.is_some()
            && self.unwritten.contains_key(node)
            && self.get(node).as_deref() == stored
        {
            self.take_unwritten(node);
        }
    }

    fn take_unwritten(&mut self, node: &str) -> Option<Identity> {
        let unwritten = self.unwritten.remove(node)?;
        self.bytes -= unwritten.weight();
        if self.unwritten.is_empty() {
            self.unwritten.shrink_to_fit();
        }
        Some(unwritten)
    }

    pub fn unwritten(&self) -> impl Iterator<Item = (&str, &Certificate)> {
        let all = self.unwritten.iter();
        all.flat_map(|(node, news)| {
            news.certificates
                .iter()
                .map(|certificate| (node.as_str(), certificate))
        })
    }

    /// What the name's object has yet to be told.
    pub fn news(&self, node: &str) -> Identity {
        self.unwritten.get(node).cloned().unwrap_or_default()
    }

    /// `news` has been written, though some of it may have had no room there.
    pub fn written(&mut self, node: &str, news: &Identity, now: Timestamp) {
        let Some(mut rest) = self.take_unwritten(node) else {
            return;
        };
        if rest != *news {
            rest.certificates
                .retain(|certificate| news.certificate(certificate.sha256).is_none());
            self.add(node, &rest, now);
        }
    }
}
