//! What the ledger says against a request: a revocation, a later bootstrap, a replaced machine, or a full record.

use jiff::Timestamp;

use super::case::Ask;
use super::faults::{LedgerFault, Outage};
use super::{Case, Findings, Question, Subject};
use crate::fleet::{Health, Purpose, Resolution};
use crate::ledger::{LedgerCache, Unsigned, Withdrawal};

/// The ledger, and how far it can be relied on for one request.
#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub cache: &'a LedgerCache,
    pub health: &'a Health,
    /// It has been read, or found not to be installed, since the start and the last pause, and has not failed since.
    pub is_read: bool,
    /// It is known to lack nothing, be it an undo or a bootstrap, from before the request.
    pub is_confirmed: bool,
    pub unsigned: Option<&'a Unsigned>,
    /// For a request that another has approved: when.
    pub decided_at: Option<Timestamp>,
}

impl<'a> Ledger<'a> {
    pub fn just_read(cache: &'a LedgerCache) -> Self {
        Self {
            cache,
            health: &Health::Up,
            is_read: true,
            is_confirmed: true,
            unsigned: None,
            decided_at: None,
        }
    }

    /// Has the request wait until the ledger is known to be current.
    fn await_answer(&self, node: &str, findings: &mut Findings) {
        if !matches!(self.health, Health::Failing { .. }) {
            findings.questions.insert(Question::Ledger);
        }
        findings.refuse(LedgerFault::Unconfirmed(self.health), node);
    }

    /// A watch that is behind must not deny what has been taken back or allowed meanwhile.
    fn deny_once_confirmed(&self, fault: LedgerFault, node: &str, findings: &mut Findings) {
        if self.is_confirmed {
            findings.refuse(fault, node);
        } else {
            self.await_answer(node, findings);
        }
    }

    /// What came after another approver's decision is not held against it.
    fn applies(&self, withdrawal: &Withdrawal) -> bool {
        self.decided_at.is_none_or(|at| withdrawal.since() < at)
    }
}

/// Says whether it has refused, after which nothing else about the request matters.
pub(super) fn refuse(case: &Case, findings: &mut Findings) -> bool {
    let Some(ledger) = case.ledger else {
        return false;
    };
    let names = names_in(case);
    let Some(first) = names.first() else {
        return false;
    };
    if !ledger.is_read {
        ledger.await_answer(first, findings);
        return true;
    }
    for node in &names {
        if let Some(unreadable) = ledger.cache.unreadable(node) {
            findings.refuse(LedgerFault::Unreadable(unreadable), *node);
            return true;
        }
        if let Some(withdrawal) =
            withdrawal(case, ledger.cache, node).filter(|one| ledger.applies(one))
        {
            ledger.deny_once_confirmed(LedgerFault::of(withdrawal), node, findings);
            return true;
        }
    }
    false
}

/// The names whose records bear on the request. A revoked machine must not come back under another of its names.
fn names_in<'a>(case: &Case<'a>) -> Vec<&'a str> {
    let mut names = Vec::from_iter(case.request.requesting_node());
    let Some(wanted) = case.content.node_name() else {
        return names;
    };
    if !names.contains(&wanted) {
        names.push(wanted);
    }
    if case.ask == Ask::Bootstrap
        && let Some(ledger) = case.ledger
        && let Resolution::One(entry) = case.inventory.fleet.resolve(wanted, Purpose::Identity)
    {
        let is_this_machines = |name: &&str| {
            let identity = ledger.cache.get(name);
            *name != wanted
                && identity.is_none_or(|identity| identity.may_be_of(&entry.machine.name))
        };
        names.extend(
            entry
                .possible_node_names()
                .map(|name| name.as_str())
                .filter(is_this_machines),
        );
    }
    names
}

fn withdrawal(case: &Case, cache: &LedgerCache, node: &str) -> Option<Withdrawal> {
    let identity = cache.get(node)?;
    let request = case.request;
    if case.ask == Ask::Bootstrap {
        let key = request.applicant.as_deref().map(|applicant| applicant.key);
        return identity.objection_to_bootstrap(
            request.created_at.unwrap_or(case.now),
            key,
            case.now,
        );
    }
    if let Some(revoked) = identity.revocation_of(request.credential, case.now) {
        return Some(revoked);
    }
    // With the ledger off, no record shows the renewals since a bootstrap.
    if case.inventory.policy.ledger.is_none() || request.requesting_node() != Some(node) {
        return None;
    }
    identity.supersession_of(request.credential?, case.now)
}

/// Refuses the key of an earlier machine with the node's name, and says whether it has.
pub(super) fn refuse_replaced(subject: &Subject, findings: &mut Findings) -> bool {
    let Subject { case, entry, .. } = subject;
    let (Some(ledger), Some(node)) = (case.ledger, case.request.requesting_node()) else {
        return false;
    };
    if case.inventory.policy.ledger.is_none() {
        return false;
    }
    let Some(identity) = ledger.cache.get(node) else {
        return false;
    };
    let fleet = &case.inventory.fleet;
    let present = case.cluster.nodes.get(node);
    let Some(recorded) =
        identity.predecessor_behind(case.request.credential, entry, fleet, present, case.now)
    else {
        return false;
    };
    if let Some(present) = present
        && identity.awaits_provider_id(case.request.credential, present, case.now)
    {
        findings.refuse(LedgerFault::MayBeReplaced(recorded), node);
        return true;
    }
    match case
        .inventory
        .source_health()
        .find(|(_, health)| !health.is_up())
    {
        Some((source, health)) => findings.refuse(Outage::Source(&source.name, health), None),
        None => {
            let fault = LedgerFault::Replaced(recorded, entry.provider_id().unwrap_or_default());
            ledger.deny_once_confirmed(fault, node, findings);
        }
    }
    true
}

/// A certificate that could not be recorded is not issued.
pub(super) fn check_ledger_has_room(subject: &Subject, findings: &mut Findings) {
    let case = subject.case;
    let Some(ledger) = case.ledger.filter(|ledger| ledger.decided_at.is_none()) else {
        return;
    };
    if case.inventory.policy.ledger.is_some()
        && !ledger
            .cache
            .has_room_for(case.request, ledger.unsigned, case.now)
    {
        findings.refuse(LedgerFault::Full, subject.node_name);
    }
}

/// When a person allowed the machine's next bootstrap, if it is revoked.
pub(super) fn rejoin_allowed_at(subject: &Subject) -> Option<Timestamp> {
    let cache = subject.case.ledger?.cache;
    let allowed_at = |name| Some(cache.get(name)?.revocation_in_force(subject.case.now)?.at);
    names_in(subject.case)
        .into_iter()
        .filter_map(allowed_at)
        .max()
}
