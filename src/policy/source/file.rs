//! The settings of a `file` source.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::capabilities::{BadSettings, Capabilities};
use super::fields::{Field, Fields};
use crate::policy::JsonPath;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSettings {
    pub path: PathBuf,
    /// The JSONPath of the records, in YAML or JSON of any shape.
    pub records: Option<JsonPath>,
    /// What it does not name is ignored. Default: each field under its own name, and nothing else.
    pub fields: Option<Fields<ColumnOrPath>>,
    /// What the file holds, where Helm values give that.
    #[serde(skip)]
    pub text: Option<String>,
}

/// Where a field stands in a file: a column's name in a table, and else a JSONPath.
#[derive(Clone, Debug, PartialEq)]
pub struct ColumnOrPath(pub(crate) String);

crate::text::parsed!(ColumnOrPath, |text| Ok(Self(text.into())));

impl FileSettings {
    pub(crate) fn is_table(&self) -> bool {
        self.path.extension().is_some_and(|extension| {
            extension.eq_ignore_ascii_case("csv") || extension.eq_ignore_ascii_case("tsv")
        })
    }

    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        self.path = folder.join(&self.path);
        if self.is_table() {
            self.check_table()?;
        }
        // With no `fields`, a record can have every field.
        let has_provider_ids = self
            .fields
            .as_ref()
            .is_none_or(|fields| fields.has(&Field::ProviderId));
        Ok(Capabilities {
            no_provider_ids: !has_provider_ids,
            no_bootstrap_users: !self.fields.as_ref().is_none_or(Fields::binds_requester),
            no_deletions: true,
            has_keys: self.fields.as_ref().is_none_or(Fields::has_keys),
            editable: true,
            in_file: true,
            ..Capabilities::default()
        })
    }

    fn check_table(&self) -> Result<(), BadSettings> {
        if self.records.is_some() {
            return Err(BadSettings {
                problem: "has records, but reads a table",
                hint: "remove records: each row is one",
            });
        }
        if let Some(fields) = &self.fields
            && (!fields.has(&Field::Name) || fields.has(&Field::Labels))
        {
            return Err(BadSettings {
                problem: "reads a table, so its fields need name and cannot have labels",
                hint: "write them like {name: Hostname, addresses: IP, \"label:rack\": Rack}",
            });
        }
        Ok(())
    }
}
