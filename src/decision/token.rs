//! A request proves that its bootstrap token existed when it was made. An older one is approved only
//! while the token is known to exist still, so that deleting a token ends its requests.

use std::time::Duration;

use super::faults::{ClientFault, Outage};
use super::findings::end_of;
use super::questions::NO_ANSWER_YET;
use super::{Ask, Findings, Question, Subject};
use crate::model::TOKEN_USER_PREFIX;

/// For so long a request vouches for its token.
const VOUCHES_FOR: Duration = Duration::from_secs(20);

/// Runs last, and only for a request that would otherwise pass: the denial that it may lead to has
/// the kubelet ask again.
pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let case = subject.case;
    if case.ask != Ask::Bootstrap || case.live.is_none() || !findings.is_clean() {
        return;
    }
    let Some(id) = case.request.username.strip_prefix(TOKEN_USER_PREFIX) else {
        return;
    };
    if case.now <= end_of(case.created_at(), VOUCHES_FOR) {
        return;
    }
    match case.answers.tokens.get(id) {
        Some(Ok(true)) => {}
        Some(Ok(false)) => findings.refuse(ClientFault::TokenNotSeen(VOUCHES_FOR), subject),
        Some(Err(error)) => findings.refuse(Outage::Token(error), Some(subject)),
        None => {
            findings.ask(Question::Token(id.into()));
            findings.refuse(Outage::Token(NO_ANSWER_YET), Some(subject));
        }
    }
}
