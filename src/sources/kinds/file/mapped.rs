//! YAML or JSON of any shape, read by `records` and `fields`.

use serde_json::Value;

use super::bounds::{bounded, too_many};
use super::starter;
use crate::model::{Machine, Snapshot};
use crate::policy::JsonPath;
use crate::policy::source::{ColumnOrPath, Field, Fields};
use crate::sources::mapping::{Mapping, MappingError};
use crate::text::{BadValue, Diagnostic, Quoted, limits, parse_yaml, within_values};

const SHAPE: &str = "records must lead to a list or a map of machines, as in records: .results";

pub(super) fn read(
    text: &str,
    records: Option<&JsonPath>,
    given: Option<&Fields<ColumnOrPath>>,
) -> Result<Snapshot, Diagnostic> {
    let mut mapping = Mapping::new(given.map(paths).transpose()?);
    if let Err(too_large) = within_values(text) {
        let hint = "export only the fields that are read";
        return Err(Diagnostic::new(format!("the file {too_large}"), hint));
    }
    let document: Value = parse_yaml(text, SHAPE)?;
    let misshapen = |message: String| {
        let fault = Diagnostic::new(message, SHAPE);
        starter::offer(fault, starter::for_document(&document))
    };
    let unmapped = |error: MappingError| misshapen(error.to_string());

    let list = match records {
        Some(path) => path.records(&document),
        None => JsonPath::root().records(document.get("machines").unwrap_or(&document)),
    };
    // A misspelt path or a cut-off file must not read as an empty inventory.
    let records = match list {
        Some(list) if list.is_empty_list || !list.members.is_empty() => list.members,
        _ => return Err(misshapen("records finds nothing".into())),
    };
    if records.len() > limits::MACHINES {
        return Err(too_many());
    }

    let mut machines = Vec::new();
    for (number, (key, record)) in (1..).zip(records) {
        let (machine, bad_values) = mapping.read(key, record).map_err(unmapped)?;
        if machine.name.is_empty() {
            let message = format!("record {number} has no name, or nothing else");
            return Err(misshapen(message));
        }
        if given.is_none()
            && let Some(key) = unknown_key(record)
        {
            return Err(unmapped(MappingError::UnknownKey {
                record: number,
                key: key.clone(),
            }));
        }
        let bad_name = Machine::named(&machine.name).err();
        if let Some(bad) = bad_name.or(bad_values.into_iter().next()) {
            let name = Quoted(&machine.name);
            let message = format!("record {number} ({name}): {}", bad.problem);
            return Err(Diagnostic::new(message, bad.hint));
        }
        machines.push(bounded(machine)?);
    }
    Ok(Snapshot {
        warnings: mapping.finish().map_err(unmapped)?,
        ..Snapshot::of(machines)
    })
}

fn unknown_key(record: &Value) -> Option<&String> {
    let mut keys = record.as_object()?.keys();
    keys.find(|key| Field::named(key).is_none())
}

/// The fields, with each place read as a JSONPath.
fn paths(fields: &Fields<ColumnOrPath>) -> Result<Fields, Diagnostic> {
    let mut paths = Vec::new();
    for (field, ColumnOrPath(text)) in &fields.0 {
        let path = text.parse().map_err(|BadValue { problem, hint }| {
            Diagnostic::new(format!("in the policy's fields, {problem}"), hint)
        })?;
        paths.push((field.clone(), path));
    }
    Ok(Fields(paths))
}
