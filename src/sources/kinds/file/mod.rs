//! The `file` source. A bad value is an error here, because a person can fix it.

mod mapped;
mod starter;
mod table;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub use table::read_table;
pub use tree::read_tree;
pub(crate) use tree::{SshKeys, TpmKeys};

use crate::model::{Machine, Snapshot};
use crate::policy::{Capabilities, JsonPath, Settings, Unsound};
use crate::sources::Reader;
use crate::sources::fields::{Field, Fields};
use crate::text::{Diagnostic, FileError, Quoted, limits};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSettings {
    pub path: PathBuf,
    /// The JSONPath of the records, in YAML or JSON of any shape.
    pub records: Option<JsonPath>,
    /// What it does not name is ignored. Default: each field under its own name, and nothing else.
    pub fields: Option<Fields<Place>>,
}

/// A column's name or a JSONPath, as the file's name will tell.
#[derive(Clone, Debug, PartialEq)]
pub struct Place(String);

crate::text::diagnostic::parsed!(Place, |text| Ok(Self(text.into())));

impl Settings for FileSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        self.path = folder.join(&self.path);
        if self.is_table() {
            Unsound(
                "has records, but reads a table",
                "remove records: each row is one",
            )
            .when(self.records.is_some())?;
            let fits =
                |fields: &Fields<Place>| fields.has(&Field::Name) && !fields.has(&Field::Labels);
            Unsound(
                "reads a table, so its fields need name and cannot have labels",
                "write them like {name: Hostname, addresses: IP, \"label:rack\": Rack}",
            )
            .when(!self.fields.as_ref().is_none_or(fits))?;
        }
        let lacks = |field| {
            self.fields
                .as_ref()
                .is_some_and(|fields| !fields.has(&field))
        };
        Ok(Capabilities {
            no_provider_ids: lacks(Field::ProviderId),
            no_bootstrap_users: lacks(Field::BootstrapUser),
            no_deletions: true,
            has_keys: self.fields.as_ref().is_none_or(Fields::has_keys),
            editable: true,
            in_file: true,
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &FileSettings) -> Reader {
    Reader::File(settings.clone())
}

/// Reads a `.csv` or `.tsv` file as a table, and any other as YAML, which JSON is too.
pub fn read(path: &Path) -> Result<Snapshot, FileError> {
    FileSettings {
        path: path.into(),
        ..FileSettings::default()
    }
    .read()
}

impl FileSettings {
    fn is_table(&self) -> bool {
        self.path
            .extension()
            .is_some_and(|e| e.eq_ignore_ascii_case("csv") || e.eq_ignore_ascii_case("tsv"))
    }

    pub fn read(&self) -> Result<Snapshot, FileError> {
        let (records, fields) = (self.records.as_ref(), self.fields.as_ref());
        let text = crate::sources::read_text(&self.path, limits::INVENTORY_BYTES)?;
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

fn too_many() -> Diagnostic {
    let message = format!(
        "the file has more than the limit of {} machines",
        limits::MACHINES
    );
    Diagnostic::new(message, "list only this cluster's machines")
}

fn bounded(machine: Machine) -> Result<Arc<Machine>, Diagnostic> {
    if machine.hostnames.len()
        + machine.addresses.len()
        + machine.networks.len()
        + machine.keys.len()
        > limits::MACHINE_VALUES
    {
        let (name, limit) = (Quoted(&machine.name), limits::MACHINE_VALUES);
        let message = format!(
            "machine {name} has more than the limit of {limit} hostnames, addresses, networks and keys"
        );
        return Err(Diagnostic::new(
            message,
            "list a range of addresses under networks",
        ));
    }
    Ok(Arc::new(machine))
}
