//! A bootstrap that another approver passed while the policy refused it. Its CSR is gone in an hour,
//! but its certificate works for a year, so the ledger remembers. If no replica ran for that hour, only
//! the Node shows that there was one.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Identity, LedgerCache, Surroundings};
use crate::fleet::Entry;
use crate::model::Node;
use crate::policy::Policy;
use crate::policy::Signer;
use crate::text::{Quoted, printable};

/// The annotation of a NodeIdentity by which a person accepts such a join.
pub const ACCEPTED: &str = "csr-warden.io/accepted";

/// In place of a reason, for a Node whose bootstrap the ledger never saw.
const UNSEEN: &str = "";
/// By then the ledger has stored a new Node's bootstrap.
const TIME_TO_RECORD: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct JoinedAround {
    /// When it was approved.
    pub at: Timestamp,
    /// Why the policy refused it.
    pub reason: String,
}

impl JoinedAround {
    pub fn problem(&self, node: &str) -> String {
        if self.reason == UNSEEN {
            return format!(
                "node {} joined at {:.0} while csr-warden was not looking, so its machine was never proven",
                Quoted(node),
                self.at
            );
        }
        format!(
            "another approver let node {} join at {:.0}, which the policy refused as {}",
            Quoted(node),
            self.at,
            printable(&self.reason)
        )
    }

    pub fn fix(node: &str) -> String {
        format!(
            "run `csr-warden revoke {0}` or, if it is yours, `kubectl annotate nodeidentity {0} {ACCEPTED}=true`",
            printable(node)
        )
    }
}

impl Identity {
    /// Unless the name has been revoked since, or its machine has joined again.
    fn open_join(&self, now: Timestamp) -> Option<&JoinedAround> {
        let join = self.joined_around.as_ref()?;
        let is_revoked = self
            .revocation_in_force(now)
            .is_some_and(|revocation| revocation.at >= join.at);
        let has_joined_again = self.bootstrapped_at > Some(join.at);
        (!is_revoked && !has_joined_again).then_some(join)
    }
}

impl LedgerCache {
    pub fn note_joined_around(&mut self, node: &str, join: JoinedAround, now: Timestamp) {
        let news = Identity {
            joined_around: Some(join),
            ..Identity::default()
        };
        self.add(node, &news, now);
    }

    /// Whether the name's record was first made within this time, for a machine that was known then.
    pub fn was_first_recorded(&self, node: &str, within: Range<Timestamp>) -> bool {
        let created_at = self.stored.get(node).and_then(|object| object.created_at);
        created_at.is_some_and(|at| within.contains(&at))
            && self
                .readable(node)
                .is_some_and(|identity| identity.machine.is_some())
    }

    /// Those that nobody has dealt with, by node name.
    pub fn joined_around<'a>(&'a self, around: Surroundings<'a>) -> Vec<(&'a str, JoinedAround)> {
        let now = around.now;
        let mut open = self.joined_unseen(around);
        for node in self.names() {
            let stored = self
                .readable(node)
                .and_then(|identity| identity.joined_around.as_ref());
            let news = self
                .unwritten
                .get(node)
                .and_then(|news| news.joined_around.as_ref());
            // An acceptance is of the join that was stored, and not of a later one.
            let is_accepted = news <= stored
                && self
                    .stored
                    .get(node)
                    .is_some_and(|object| object.is_accepted);
            if stored.or(news).is_some()
                && !is_accepted
                && let Some(identity) = self.get(node)
                && let Some(join) = identity.open_join(now)
            {
                open.push((node.as_str(), join.clone()));
            }
        }
        open.sort();
        open
    }

    /// The Nodes that are newer than the ledger, had to prove themselves, and have no bootstrap in it.
    fn joined_unseen<'a>(&self, around: Surroundings<'a>) -> Vec<(&'a str, JoinedAround)> {
        let policy = &around.inventory.policy;
        let would_know = policy.ledger.is_some()
            && policy.signers.contains(&Signer::Client)
            && self.has_entered_all();
        let ledger_began = self
            .stored
            .values()
            .filter_map(|object| object.created_at)
            .min();
        let (true, Some(ledger_began)) = (would_know, ledger_began) else {
            return Vec::new();
        };
        let mut unseen = Vec::new();
        for (name, node) in around.nodes {
            if let Some(at) = node.meta.creation_timestamp
                && at > ledger_began
                && around.now.duration_since(at) > TIME_TO_RECORD
                && !self.accounts_for(node, around.now)
                && around
                    .machine_of(name)
                    .is_some_and(|entry| must_prove_itself(entry, &around.inventory.policy))
            {
                unseen.push((
                    name.as_str(),
                    JoinedAround {
                        at,
                        reason: UNSEEN.into(),
                    },
                ));
            }
        }
        unseen
    }

    /// A record that is older than its Node is of a node that has only registered again.
    fn accounts_for(&self, node: &Node, now: Timestamp) -> bool {
        let name = &node.meta.name;
        if let Some(object) = self.stored.get(name)
            && (object.is_accepted
                || object.identity.is_err()
                || object.created_at < node.meta.creation_timestamp)
        {
            return true;
        }
        self.get(name).is_some_and(|identity| {
            identity.bootstrapped_at.is_some()
                || identity.joined_around.is_some()
                || identity.revocation_in_force(now).is_some()
        })
    }
}

fn must_prove_itself(entry: &Entry, policy: &Policy) -> bool {
    let needs_proof = entry
        .rule
        .as_ref()
        .is_some_and(|rule| rule.client.needs_proof());
    needs_proof || entry.bootstrap_users().next().is_some() || entry.token_gap(policy).is_some()
}
