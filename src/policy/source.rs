//! A source as the rules see it. Its kind, and so its settings, are known only in `sources`.

use std::any::Any;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use super::Selector;

/// Tells one of a policy's sources from the others. An earlier source has a lower ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub(super) usize);

impl SourceId {
    /// Its position in `Policy::sources`, and in any list that has an item for each source.
    pub fn index(self) -> usize {
        self.0
    }
}

/// An entry of `sources` or of `enrich`.
#[derive(Clone, Debug)]
pub struct SourceSpec {
    pub id: SourceId,
    pub name: String,
    /// It adds to machines and never creates one.
    pub enriches: bool,
    pub(crate) capabilities: Capabilities,
    pub(crate) settings: Arc<dyn Settings>,
    /// Its kind and settings as the file has them, and so the same in whichever folder that lies.
    pub written: serde_json::Value,
}

impl SourceSpec {
    /// Its values are what kubelets say of themselves.
    pub fn is_self_reported(&self) -> bool {
        self.capabilities.nodes.is_some()
    }
}

/// What the rules must know of a source's records.
#[derive(Clone, Debug, Default)]
pub(crate) struct Capabilities {
    /// They are the Nodes that this selects.
    pub nodes: Option<Selector>,
    /// Each finds the machine that it enriches by `connection_ip`.
    pub joins_by_address: bool,
    /// Each gives its providerID to the machine that has its `infra_name` and none yet.
    pub lends_provider_ids: bool,
    /// What none of them can have. Whatever is not ruled out here, a silent source is taken to hold.
    pub no_provider_ids: bool,
    pub no_deletions: bool,
    pub no_bootstrap_users: bool,
    /// Each machine has a say in its own name.
    pub names_itself: bool,
    /// They can list the keys by which a machine proves itself.
    pub has_keys: bool,
    /// A person writes them, so advice may ask for a change to one.
    pub editable: bool,
    /// They are in a file, which changes along with the policy.
    pub in_file: bool,
}

/// A kind's settings, as they are written.
pub(crate) trait Settings: Any + Debug + Send + Sync {
    /// Checks them, and makes their relative paths start at `folder`.
    fn prepare(&mut self, folder: &Path, enriches: bool) -> Result<Capabilities, Unsound>;
}

/// What is wrong, to read after "source NAME", and what to do about it.
pub(crate) struct Unsound(pub &'static str, pub &'static str);

impl Unsound {
    pub fn when(self, holds: bool) -> Result<(), Self> {
        if holds { Err(self) } else { Ok(()) }
    }
}
