//! The `file` source. A bad value is an error here, because a person can fix it.

mod bounds;
mod mapped;
mod starter;
mod table;
mod tree;

use std::path::Path;

pub use table::read_table;
pub use tree::read_tree;
pub(crate) use tree::{SshKeys, TpmKeys};

use crate::model::Snapshot;
use crate::policy::source::FileSettings;
use crate::sources::text_file::read_text;
use crate::text::{FileError, limits};

/// Reads a `.csv` or `.tsv` file as a table, and any other as YAML, which JSON is too.
pub fn read(path: &Path) -> Result<Snapshot, FileError> {
    FileSettings {
        path: path.into(),
        ..FileSettings::default()
    }
    .read()
}

impl FileSettings {
    pub fn read(&self) -> Result<Snapshot, FileError> {
        let records = self.records.as_ref();
        let fields = self.fields.as_ref();
        let text = match &self.text {
            Some(text) => text.clone(),
            None => read_text(&self.path, limits::INVENTORY_BYTES)?,
        };
        let snapshot = if self.is_table() {
            read_table(&text, fields).map(Snapshot::of)
        } else if records.is_some() || fields.is_some() {
            mapped::read(&text, records, fields)
        } else {
            read_tree(&text).map_err(|fault| starter::offer(fault, starter::for_tree(&text)))
        };
        snapshot.map_err(|fault| fault.in_file(&self.path, &text))
    }
}
