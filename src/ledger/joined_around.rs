//! A bootstrap that another approver passed while the policy refused it. Its CSR is gone in an hour,
//! but its certificate works for a year, so the ledger remembers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Identity, LedgerCache};
use crate::text::{Quoted, printable};

/// The annotation of a NodeIdentity by which a person accepts such a join.
pub const ACCEPTED: &str = "csr-warden.io/accepted";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct JoinedAround {
    /// When it was approved.
    pub at: Timestamp,
    /// Why the policy refused it.
    pub reason: String,
}

impl JoinedAround {
    pub fn problem(&self, node: &str) -> String {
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

    /// Those that nobody has dealt with, by node name.
    pub fn joined_around(&self, now: Timestamp) -> Vec<(&str, JoinedAround)> {
        let mut open = Vec::new();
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
}
