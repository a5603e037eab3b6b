//! Why objects could not be read.

use super::{CallError, Kind};
use crate::text::{Quoted, printable};

/// It displays as one line that says what to fix.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{}", not_served(.0))]
    NotServed(Kind),
    /// The API server did not say which kinds it serves.
    #[error(transparent)]
    Discovery(CallError),
    #[error("grant {right} (RBAC): {cause}")]
    Forbidden { right: String, cause: String },
    #[error("cannot read {resource}: {cause}")]
    Failed { resource: String, cause: String },
    #[error(transparent)]
    InDump(#[from] BadObject),
}

fn not_served(kind: &Kind) -> String {
    let name = printable(&kind.name);
    let group = &kind.group;
    let versions = kind.versions.join(" or ");
    let plural = match kind.plural() {
        Some(plural) => plural.into(),
        None => printable(&kind.name.to_lowercase()) + "s",
    };
    format!(
        "the cluster does not serve {name} in {group}/{versions}; install its CRD \
         ({plural}.{group})"
    )
}

impl From<ReadError> for String {
    fn from(error: ReadError) -> Self {
        error.to_string()
    }
}

/// An object in a dump that does not have the shape of its kind.
#[derive(Debug, thiserror::Error)]
#[error("{kind} {}: {cause}", Quoted(name))]
pub struct BadObject {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) cause: String,
}
