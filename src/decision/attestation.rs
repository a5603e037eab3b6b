//! Has the machine proven itself, if its rule asks for that? `attest` knows the methods; this file
//! holds what is the same for all of them.

use std::time::Duration;

use jiff::Timestamp;

use super::faults::{Outage, ProofFault};
use super::questions::NO_ANSWER_YET;
use super::{Findings, Question, Subject};
use crate::attest::address::Awaited;
use crate::attest::{Challenge, Decided, Flaw, Unverified, Verified, Verifier, read_proof};
use crate::model::MachineKey;

/// A proof's time is in whole seconds, so the proof may be this much newer than it says.
const TIME_RESOLUTION: Duration = Duration::from_secs(1);

/// How far a bootstrap has come with a proof that may be its machine's.
pub(super) enum Progress {
    /// The machine is to get this challenge, if nothing else speaks against the request.
    ToChallenge(Challenge),
    /// It has answered a challenge, which the API server has yet to show.
    AnswerUnchecked,
    /// The machine has yet to name the request at its address.
    ToCall(Awaited),
    /// It has named another.
    Contradicted,
    Verified(Verified),
}

impl Progress {
    /// The time of a proof that is good for a rejoin. One that is still under way counts as made
    /// now, or the machine's old Node would keep it from ever getting its challenge.
    pub(super) fn rejoin_time(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::ToChallenge(_) | Self::AnswerUnchecked => Some(now),
            Self::Verified(proof) if proof.may_rejoin => Some(made_by(proof.time).unwrap_or(now)),
            Self::ToCall(_) | Self::Contradicted | Self::Verified(_) => None,
        }
    }
}

/// The latest that the machine can have made its proof.
fn made_by(time: Timestamp) -> Option<Timestamp> {
    time.checked_add(TIME_RESOLUTION).ok()
}

/// Verifies the request's proof. `None` if there is none, or it proves nothing.
pub(super) fn check(subject: &Subject, findings: &mut Findings) -> Option<Progress> {
    let fault = match verify(subject) {
        Ok(proof) => {
            refuse_spent(subject, proof.time, findings);
            return Some(Progress::Verified(proof));
        }
        Err(Unverified::NeedsChallenge(challenge)) => {
            return Some(Progress::ToChallenge(challenge));
        }
        Err(Unverified::NeedsCall(awaited)) => {
            refuse_spent(subject, awaited.time, findings);
            return Some(Progress::ToCall(awaited));
        }
        Err(Unverified::NeedsCsr(name)) => {
            await_csr(subject, name, findings);
            return Some(Progress::AnswerUnchecked);
        }
        Err(Unverified::NotOffered | Unverified::Flawed(Flaw::UnknownMethod)) => {
            ProofFault::Missing(&subject.rule.client.attestation)
        }
        Err(Unverified::Flawed(flaw)) => ProofFault::Flawed(flaw),
        Err(Unverified::NotOwnKey(key)) => match key_fault(subject, key) {
            Some(fault) => fault,
            None => ProofFault::Unlisted(key),
        },
    };
    findings.refuse(fault, subject);
    None
}

/// Gives the challenge to a request that has passed every other check.
pub(super) fn challenge_if_due(subject: &Subject, findings: &mut Findings) {
    if !findings.is_clean() {
        return;
    }
    match findings.proof.take() {
        Some(Progress::ToChallenge(challenge)) => {
            findings.refuse(ProofFault::Challenged(&challenge), subject);
        }
        other => findings.proof = other,
    }
}

fn verify(subject: &Subject) -> Result<Verified, Unverified> {
    let Some(attached) = subject.case.request.proof.as_deref() else {
        return Err(Unverified::NotOffered);
    };
    let (method, proof) = read_proof(attached)?;
    if !subject.rule.client.attestation.contains(&method) {
        return Err(Unverified::NotOffered);
    }
    proof.verify(attached, subject)
}

/// Why a key does not stand for this machine alone.
fn key_fault<'a>(subject: &Subject<'a>, key: MachineKey) -> Option<ProofFault<'a>> {
    if !subject.entry.keys().any(|own| own == key) {
        return Some(ProofFault::Unlisted(key));
    }
    let other = subject.fleet().other_holder(subject.entry, key)?;
    Some(ProofFault::Shared(key, &other.name))
}

/// Holds the request until the API server shows the CSR whose challenge it answers.
fn await_csr(subject: &Subject, name: String, findings: &mut Findings) {
    if let Some(Err(error)) = subject.case.answers.challenges.get(&name) {
        findings.refuse(ProofFault::Unread(error), subject);
    } else {
        findings.ask(Question::Challenge(name));
        findings.refuse(ProofFault::Unread(NO_ANSWER_YET), subject);
    }
}

/// Refuses a proof from before the machine's last bootstrap or revocation. Anyone with a token can
/// send an old request again, proof and all. Under a ledger that would supersede the machine's
/// newer certificate, or use up its permission to rejoin.
fn refuse_spent(subject: &Subject, time: Timestamp, findings: &mut Findings) {
    let case = subject.case;
    let (Some(made_by), Some(ledger)) = (made_by(time), case.ledger) else {
        return;
    };
    if ledger.decided_at.is_some() {
        return;
    }
    if case.live.is_some() && case.bootstraps().is_none() {
        findings.ask(Question::Current);
        findings.refuse(Outage::Bootstraps, Some(subject));
        return;
    }

    let mut latest = None;
    for name in subject.entry.possible_node_names() {
        if let Some(identity) = ledger.cache.get(name.as_str()) {
            let bootstrapped_at = identity.superseded_by.map(|by| by.requested_at);
            let revoked_at = identity.revocations.last().map(|revocation| revocation.at);
            latest = latest.max(bootstrapped_at).max(revoked_at);
        }
        if let Some(bootstraps) = case.bootstraps() {
            latest = latest.max(bootstraps.last_asked(name, case.request));
        }
    }
    if let Some(latest) = latest
        && latest > made_by
    {
        findings.refuse(ProofFault::Spent(latest), subject);
    }
}

impl Verifier for Subject<'_> {
    fn created_at(&self) -> Timestamp {
        self.case.created_at()
    }

    fn first_shown(&self) -> Timestamp {
        let request = self.case.request;
        let in_csrs = self
            .case
            .bootstraps()
            .and_then(|bootstraps| bootstraps.first_shown(request));
        let times = [in_csrs, first_shown_in_ledger(self), request.created_at];
        times.into_iter().flatten().min().unwrap_or(self.case.now)
    }

    fn is_own_key(&self, key: MachineKey) -> bool {
        key_fault(self, key).is_none()
    }

    fn csr(&self, name: &str) -> Result<Option<&Decided>, Unverified> {
        match self.case.answers.challenges.get(name) {
            Some(Ok(csr)) => Ok(csr.as_ref()),
            Some(Err(_)) | None => Err(Unverified::NeedsCsr(name.into())),
        }
    }
}

fn first_shown_in_ledger(subject: &Subject) -> Option<Timestamp> {
    let identity = subject.case.ledger?.cache.get(subject.node_name)?;
    let applicant = subject.case.request.applicant.as_deref()?;
    identity.first_bootstrap_with(applicant.key)
}
