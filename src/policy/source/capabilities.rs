//! What checking a source's settings gives.

use crate::policy::Selector;

/// What the rules must know of a source's records.
#[derive(Clone, Debug, Default)]
pub(crate) struct Capabilities {
    /// The records are the Nodes that this selects.
    pub nodes: Option<Selector>,
    /// A record finds the machine that it enriches by `connection_ip`.
    pub joins_by_address: bool,
    /// A record gives its providerID to the machine that has its `infra_name` and no ID yet.
    pub lends_provider_ids: bool,
    /// These three say what no record can have. While a source is silent, it is taken to hold
    /// whatever is not ruled out here.
    pub no_provider_ids: bool,
    pub no_deletions: bool,
    pub no_bootstrap_users: bool,
    /// Cluster API makes a token for each machine, which binds it.
    pub has_own_tokens: bool,
    /// Each machine has a say in its own name.
    pub names_itself: bool,
    /// A record can list the keys by which a machine proves itself.
    pub has_keys: bool,
    /// A person writes the records, so advice may ask for a change to one.
    pub editable: bool,
    /// The records are in a file, which changes along with the policy.
    pub in_file: bool,
}

/// Why a source's settings cannot be used.
pub(crate) struct BadSettings {
    /// It reads on from "source NAME".
    pub problem: &'static str,
    /// What to do about it.
    pub hint: &'static str,
}
