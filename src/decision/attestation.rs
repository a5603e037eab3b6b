//! Has the machine proven itself, if its rule asks for that?

use std::time::Duration;

use jiff::Timestamp;

use super::faults::Outage;
use super::faults::ProofFault::{self, *};
use super::{Findings, Question, Subject};
use crate::attest::tpm::Binder;
use crate::attest::{Challenge, Flaw, Proof};
use crate::model::{MachineKey, Method};

/// How far a bootstrap has come with a key that is its machine's alone.
pub(super) enum Progress {
    /// A TPM has yet to be challenged, which is done only if nothing else speaks against the request.
    Announced(Challenge),
    /// With the time of the signature, or of the challenge.
    Proven(MachineKey, Timestamp),
    /// Its challenge is being fetched.
    Answered,
}

impl Progress {
    /// The latest that the machine can have made its proof, whose time is in whole seconds.
    pub fn made_by(&self) -> Option<Timestamp> {
        if let Self::Proven(_, at) = self {
            at.checked_add(Duration::from_secs(1)).ok()
        } else {
            None
        }
    }
}

/// `None` if it has refused.
pub(super) fn check(
    subject: &Subject,
    methods: &[Method],
    found: &mut Findings,
) -> Option<Progress> {
    let progress = examine(subject, methods, found)
        .map_err(|fault| found.refuse(fault, subject))
        .ok()?;
    if let Some(made_by) = progress.made_by() {
        refuse_spent(subject, made_by, found);
    }
    Some(progress)
}

/// Any token can send a request again with its proof. Under a ledger that would supersede what the machine has got
/// since, or use up its leave to rejoin, so either of those spends every earlier proof.
fn refuse_spent(subject: &Subject, made_by: Timestamp, found: &mut Findings) {
    let Subject { case, entry, .. } = subject;
    let Some(ledger) = case.ledger.filter(|ledger| ledger.decided_at.is_none()) else {
        return;
    };
    let recent = case.live.map(|live| live.bootstraps);
    if let Some(None) = recent {
        found.questions.insert(Question::Current);
        return found.refuse(Outage::Bootstraps, Some(subject));
    }
    let events = entry.possible_node_names().flat_map(|name| {
        let known = ledger.cache.get(name.as_str());
        [
            known
                .as_ref()
                .and_then(|identity| Some(identity.superseded_by?.requested_at)),
            known
                .as_ref()
                .and_then(|identity| Some(identity.revocations.last()?.at)),
            recent
                .flatten()
                .and_then(|others| others.last_asked(name, case.request)),
        ]
    });
    if let Some(at) = events.flatten().max().filter(|at| *at > made_by) {
        found.refuse(Spent(at), subject);
    }
}

/// When this request first reached the API server. Its proof is no newer, whatever date it bears.
fn first_shown(
    Subject {
        case, node_name, ..
    }: &Subject,
) -> Timestamp {
    let request = case.request;
    let in_csrs = case
        .live
        .and_then(|live| live.bootstraps?.first_shown(request));
    let in_ledger = || {
        case.ledger?
            .cache
            .get(node_name)?
            .first_bootstrap_with(request.applicant.as_deref()?.key)
    };
    [in_csrs, in_ledger(), request.created_at]
        .into_iter()
        .flatten()
        .min()
        .unwrap_or(case.now)
}

fn examine<'a>(
    subject: &Subject<'a>,
    methods: &'a [Method],
    found: &mut Findings,
) -> Result<Progress, ProofFault<'a>> {
    let Subject { case, entry, .. } = subject;
    let attached = case.request.proof.as_deref().ok_or(Missing(methods))?;
    let proof = Proof::read(attached).map_err(|flaw| {
        if flaw == Flaw::UnknownMethod {
            Missing(methods)
        } else {
            Flawed(flaw)
        }
    })?;
    if !methods.contains(&proof.method()) {
        return Err(Missing(methods));
    }
    let created_at = case.request.created_at.unwrap_or(case.now);
    let key = proof.key(attached, created_at).map_err(Flawed)?;
    if !entry.keys().any(|own| own == key) {
        return Err(Unlisted(key));
    }
    if let Some(other) = case.inventory.fleet.other_holder(entry, key) {
        return Err(Shared(key, &other.name));
    }
    let name = match &proof {
        Proof::Ssh { time, .. } => {
            let dated = Timestamp::from_second(*time).map_err(|_| Flawed(Flaw::Stale))?;
            return Ok(Progress::Proven(key, first_shown(subject).min(dated)));
        }
        Proof::Tpm {
            key_info,
            answer: None,
        } => {
            let challenge = Challenge::new(key_info, &Binder::of(attached.request));
            return challenge
                .map(Progress::Announced)
                .ok_or(Flawed(Flaw::OddKey));
        }
        Proof::Tpm {
            answer: Some((name, _)),
            ..
        } => name,
    };
    let error = match case.answers.challenges.get(name) {
        Some(Ok(first)) => {
            return proof
                .check_answer(attached, created_at, first.as_ref())
                .map(|at| Progress::Proven(key, at))
                .map_err(Flawed);
        }
        Some(Err(error)) => error,
        None => {
            found.questions.insert(Question::Challenge(name.clone()));
            "no answer yet"
        }
    };
    found.refuse(Unread(error), subject);
    Ok(Progress::Answered)
}
