//! Where machines come from: files, cluster objects and cloud APIs.

pub mod api;
pub mod fields;
mod gather;
pub mod kinds;
mod load;
mod mapping;
pub mod objects;
pub(crate) mod watcher;

use std::any::Any;
use std::path::Path;

pub(crate) use gather::{Answer, ask_all, assemble, query_of};
pub use gather::{gather, read_back};
use kinds::SourceKind;
use kinds::file::FileSettings;
pub(crate) use load::read_machines;
pub use load::{Loaded, read_policy, read_stream, read_text};
use tokio::time::Instant;

use crate::model::Snapshot;
use crate::policy::{Policy, SourceSpec};
use crate::text::Diagnostic;

/// How a source is read. Making one reads nothing yet.
pub enum Reader {
    File(FileSettings),
    Objects(Box<objects::ObjectSource>),
    Api(api::ApiSource),
}

/// What a source that is followed tells.
pub(crate) enum News {
    Answer(Result<Snapshot, String>),
    /// Its last answer, or failure, was still so at `as_of` or later, and no other is due before `due`.
    Current {
        as_of: Instant,
        due: Instant,
    },
}

/// Reads a policy. Its relative paths start at `folder`.
pub fn parse_policy(text: &str, folder: &Path) -> Result<Policy, Diagnostic> {
    Policy::read::<SourceKind>(text, folder)
}

/// The JSON Schema of a policy file.
pub fn policy_schema() -> serde_json::Value {
    crate::policy::schema_of::<SourceKind>()
}

#[expect(clippy::expect_used, reason = "only `parse_policy` makes a policy")]
pub(crate) fn kind_of(source: &SourceSpec) -> &SourceKind {
    (&*source.settings as &dyn Any)
        .downcast_ref()
        .expect("a source of a listed kind")
}

/// The file that a source reads, if it is of that kind.
pub fn file_of(source: &SourceSpec) -> Option<FileSettings> {
    if let Reader::File(file) = kind_of(source).reader() {
        Some(file)
    } else {
        None
    }
}
