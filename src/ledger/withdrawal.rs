//! What one name's record says against a request.

use jiff::Timestamp;

use super::Identity;
use crate::model::Fingerprint;

/// Why a request is refused. Each has the time since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withdrawal {
    /// The name takes no credential at all.
    Barred(Timestamp),
    /// The credential is not of the line that a person has let in since.
    Revoked(Timestamp),
    /// The credential is not of the line of the machine's last bootstrap.
    Superseded(Timestamp),
    /// No person has allowed a bootstrap.
    RejoinNotAllowed(Timestamp),
    /// The one bootstrap that was allowed has been made.
    RejoinUsed(Timestamp),
    /// The bootstrap was asked for before it was allowed.
    EarlyRequest(Timestamp),
    /// The bootstrap is for a key that had a certificate before the revocation.
    RevokedKey(Timestamp),
}

impl Withdrawal {
    pub fn since(self) -> Timestamp {
        match self {
            Self::Barred(at)
            | Self::Revoked(at)
            | Self::Superseded(at)
            | Self::RejoinNotAllowed(at)
            | Self::RejoinUsed(at)
            | Self::EarlyRequest(at)
            | Self::RevokedKey(at) => at,
        }
    }
}

impl Identity {
    /// Whether a revocation refuses this credential. A request has none before Kubernetes 1.32, or when it was made
    /// with a token, and then only a bar stops it.
    pub fn revocation_of(
        &self,
        credential: Option<Fingerprint>,
        now: Timestamp,
    ) -> Option<Withdrawal> {
        let revocation = self.revocation_in_force(now)?;
        if revocation.lifted_at.is_none() {
            return Some(Withdrawal::Barred(revocation.at));
        }
        if revocation.accepted.contains(&credential?) {
            return None;
        }
        Some(Withdrawal::Revoked(revocation.at))
    }

    /// Whether a later bootstrap has taken the place of this credential's line.
    pub fn supersession_of(&self, credential: Fingerprint, now: Timestamp) -> Option<Withdrawal> {
        let bootstrap = self.superseded_by?;
        let is_accepted = self
            .revocation_in_force(now)
            .is_some_and(|last| last.accepted.contains(&credential));
        // The certificate's own record may have been lost, while the revocation kept its place.
        if is_accepted && self.certificate(credential).is_none() {
            return None;
        }
        if self.supersedes(self.origin_of(credential, now)?) {
            return Some(Withdrawal::Superseded(bootstrap.issued_at));
        }
        None
    }

    pub fn objection_to_bootstrap(
        &self,
        requested_at: Timestamp,
        key: Option<Fingerprint>,
        now: Timestamp,
    ) -> Option<Withdrawal> {
        let revocation = self.revocation_in_force(now)?;
        if let Some(lifted_at) = revocation.lifted_at {
            return Some(Withdrawal::RejoinUsed(lifted_at));
        }
        if !revocation.rejoin {
            return Some(Withdrawal::RejoinNotAllowed(revocation.at));
        }
        if requested_at <= revocation.at {
            return Some(Withdrawal::EarlyRequest(revocation.at));
        }
        if key.is_some_and(|key| self.keys_before(revocation).contains(&key)) {
            return Some(Withdrawal::RevokedKey(revocation.at));
        }
        None
    }
}
