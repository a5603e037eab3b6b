//! What is true of one machine. It knows every key's real ancestry, which the ledger has to work out.

use jiff::{SignedDuration, Timestamp};
use lab::Identity;

use super::{Ask, Command};

const LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);

/// One install of the machine: its first key, and every renewal.
pub(super) struct Host {
    pub node: String,
    /// The request that it joined with, while a token could read and copy it.
    pub bootstrap: Option<Ask>,
    /// With the time of issue, oldest first.
    pub keys: Vec<(Identity, Timestamp)>,
    /// It has been superseded or replaced, and the records that show so are still there.
    pub is_known_as_former: bool,
    /// The ledger has a certificate of it.
    pub is_recorded: bool,
    /// Its record went once, so not all of its keys can be traced any more.
    pub was_forgotten: bool,
}

impl Host {
    pub(super) fn working_keys(&self, now: Timestamp) -> Vec<&Identity> {
        self.keys
            .iter()
            .filter(|(_, issued)| now < *issued + LIFETIME)
            .map(|(key, _)| key)
            .collect()
    }
}

struct Revocation {
    may_rejoin: bool,
    rejoined_at: Option<Timestamp>,
    /// The hosts that a person has let in since.
    allowed: Vec<usize>,
}

impl Revocation {
    fn is_plain_bar(&self) -> bool {
        !self.may_rejoin && self.rejoined_at.is_none()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Door {
    Open,
    Shut,
    /// Its revocation may have run out.
    Either,
}

#[derive(Default)]
pub(super) struct Truth {
    /// Counts the machines that have had the name.
    pub generation: usize,
    pub hosts: Vec<Host>,
    /// The host that the operator means to be the node.
    pub rightful: Option<usize>,
    revocations: Vec<Revocation>,
}

impl Truth {
    pub(super) fn is_revoked(&self, host: usize) -> bool {
        self.revocations
            .last()
            .is_some_and(|last| last.rejoined_at.is_none() || !last.allowed.contains(&host))
    }

    /// For a bootstrap with a new key and a sound proof.
    pub(super) fn door(&self, now: Timestamp) -> Door {
        match self.revocations.last() {
            None
            | Some(Revocation {
                may_rejoin: true,
                rejoined_at: None,
                ..
            }) => Door::Open,
            Some(Revocation {
                rejoined_at: Some(at),
                ..
            }) if now > *at + LIFETIME => Door::Either,
            Some(_) => Door::Shut,
        }
    }

    /// Whether an undo could bring back a leave to rejoin that has not been used.
    pub(super) fn has_unused_leave(&self) -> bool {
        self.revocations
            .iter()
            .any(|revocation| revocation.may_rejoin && revocation.rejoined_at.is_none())
    }

    pub(super) fn joined(&mut self, host: Host, now: Timestamp) {
        for former in &mut self.hosts {
            former.is_known_as_former |= former.is_recorded && !former.was_forgotten;
        }
        self.rightful = Some(self.hosts.len());
        if let Some(last) = self.revocations.last_mut() {
            last.rejoined_at = Some(now);
            last.allowed.push(self.hosts.len());
        }
        self.hosts.push(host);
    }

    pub(super) fn replaced(&mut self) {
        self.generation += 1;
        if let Some(former) = self.rightful.take().map(|host| &mut self.hosts[host]) {
            former.is_known_as_former = former.is_recorded && !former.was_forgotten;
        }
    }

    pub(super) fn ran(&mut self, command: Command, now: Timestamp) {
        if command != Command::Undo {
            let may_rejoin = command == Command::RevokeAndRejoin;
            return self.revocations.push(Revocation {
                may_rejoin,
                rejoined_at: None,
                allowed: Vec::new(),
            });
        }
        let Some(undone) = self.revocations.pop() else {
            return;
        };
        while undone.is_plain_bar()
            && self
                .revocations
                .last()
                .is_some_and(Revocation::is_plain_bar)
        {
            self.revocations.pop();
        }
        if let Some(earlier) = self.revocations.last_mut() {
            earlier.allowed.extend(undone.allowed);
            if earlier.may_rejoin && !earlier.allowed.is_empty() {
                earlier.rejoined_at.get_or_insert(now);
            }
        }
    }

    /// Nothing shows any more who was superseded or replaced. Revocations are not forgotten.
    pub(super) fn records_went(&mut self) {
        for host in &mut self.hosts {
            host.is_known_as_former = false;
            host.is_recorded = false;
            host.was_forgotten = true;
        }
    }

    /// The RevocationSet has only the revocation that is in force, and no leave to rejoin.
    pub(super) fn only_the_set_is_left(&mut self) {
        self.revocations
            .drain(..self.revocations.len().saturating_sub(1));
        if let Some(last) = self.revocations.last_mut() {
            last.may_rejoin = false;
        }
    }
}
