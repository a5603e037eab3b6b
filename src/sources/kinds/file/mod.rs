//! The `file` source. A bad value is an error here, because a person can fix it.

mod bounds;
mod mapped;
mod starter;
mod table;
mod tree;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

pub use table::read_table;
pub use tree::read_tree;
pub(crate) use tree::{SshKeys, TpmKeys};

use crate::model::{HostName, Snapshot};
use crate::policy::source::{Field, FileSettings};
use crate::sources::text_file::read_text;
use crate::text::{Diagnostic, FileError, is_whole_token, limits};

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
        if !self.may_hold_tokens(&text) {
            return snapshot.map_err(|fault| fault.in_file(&self.path, &text));
        }
        // No mask fits every way in which a token can be misshapen, so no line is quoted.
        snapshot
            .and_then(refuse_stray_tokens)
            .map_err(|fault| fault.in_file(&self.path, ""))
    }

    fn may_hold_tokens(&self, text: &str) -> bool {
        static TITLE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new("(?i-u)bootstrap[ _-]?token").ok());
        let mut fields = self.fields.iter();
        fields.any(|fields| fields.has(&Field::BootstrapToken))
            || TITLE.as_ref().is_some_and(|title| title.is_match(text))
    }
}

/// A token that has slipped into the next column is a valid host name, and would be logged as one.
fn refuse_stray_tokens(snapshot: Snapshot) -> Result<Snapshot, Diagnostic> {
    for (number, machine) in (1..).zip(&snapshot.machines) {
        let hostnames = machine.hostnames.iter().map(HostName::as_str);
        let others = [&machine.provider_id, &machine.infra_name, &machine.node_ref];
        let mut values = hostnames
            .chain(others.into_iter().filter_map(Option::as_deref))
            .chain([machine.name.as_str()]);
        if values.any(is_whole_token) {
            let message = format!("machine {number} has a token outside its bootstrapToken");
            return Err(Diagnostic::new(message, "move it there"));
        }
    }
    Ok(snapshot)
}
