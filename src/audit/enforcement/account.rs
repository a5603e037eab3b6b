//! The controller's service account, on which it notes what the API server is to enforce.

use crate::model::AnyObject;
use crate::policy::{ForeignRequesters, OnRefusal, Policy, Signer};

/// Holds the signers' short names, perhaps [`FOREIGN`], and `port:N` for each port on which machines
/// are called, with commas between.
pub(crate) const ENFORCES: &str = "csr-warden.io/enforces";
/// Serving requests from requesters that are no node are covered too.
const FOREIGN: &str = "foreign";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AccountName {
    pub namespace: String,
    pub name: String,
}

impl AccountName {
    /// `None` for a user that is no service account.
    pub(crate) fn of_user(user: &str) -> Option<Self> {
        let (namespace, name) = user
            .strip_prefix("system:serviceaccount:")?
            .split_once(':')?;
        Some(Self {
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Account {
    Missing,
    /// No controller has been ready yet.
    Unmarked,
    /// The value of [`ENFORCES`].
    Marked(String),
    /// It is another's, which a controller may not read.
    Unknown,
}

impl Account {
    pub(crate) fn read(account: AnyObject) -> Option<Self> {
        let annotations = account.json.pointer("/metadata/annotations");
        match annotations.and_then(|all| all.get(ENFORCES)?.as_str()) {
            Some(words) => Some(Self::Marked(words.into())),
            None => Some(Self::Unmarked),
        }
    }
}

/// A policy that never denies leaves requests to other approvers, and so enforces nothing unless
/// that `is_expected`.
pub(super) fn enforces_nothing(policy: &Policy, is_expected: bool) -> bool {
    policy.on_refusal == OnRefusal::LeavePending && !is_expected
}

pub(crate) fn mark_for(policy: &Policy, is_expected: bool) -> String {
    if enforces_nothing(policy, is_expected) {
        return String::new();
    }
    let mut words = Vec::new();
    for signer in Signer::ALL {
        if policy.signers.contains(&signer) {
            words.push(signer.as_str());
        }
    }
    if policy.foreign_requesters == ForeignRequesters::Deny {
        words.push(FOREIGN);
    }
    let mut mark = words.join(",");
    for port in policy.callback_ports() {
        mark += &format!(",port:{port}");
    }
    mark
}

pub(super) fn is_in_mark(signer: Signer, mark: &str) -> bool {
    mark.split(',').any(|word| word == signer.as_str())
}
