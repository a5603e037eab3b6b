//! YAML or JSON of any shape, read by `records` and `fields`.

use serde_json::Value;

use super::{Place, bounded, starter, too_many};
use crate::model::{Machine, Snapshot};
use crate::policy::JsonPath;
use crate::sources::fields::{Field, Fields, NAMED};
use crate::sources::mapping::Mapping;
use crate::text::{BadValue, Diagnostic, Quoted, limits, parse_yaml, within_values};

const SHAPE: &str = "records must lead to a list or a map of machines, as in records: .results";

pub fn read(
    text: &str,
    records: Option<&JsonPath>,
    given: Option<&Fields<Place>>,
) -> Result<Snapshot, Diagnostic> {
    let mut mapping = Mapping::new(given.map(paths).transpose()?);
    within_values(text).map_err(|why| {
        Diagnostic::new(
            format!("the file {why}"),
            "export only the fields that are read",
        )
    })?;
    let document: Value = parse_yaml(text, SHAPE)?;
    let misshapen = |message: String| {
        starter::offer(
            Diagnostic::new(message, SHAPE),
            starter::for_document(&document),
        )
    };
    let found = match records {
        Some(path) => path.records(&document),
        None => JsonPath::root().records(document.get("machines").unwrap_or(&document)),
    };
    // A misspelt path or a cut-off file must not read as an empty inventory.
    let found = found.filter(|records| records.is_empty_list || !records.found.is_empty());
    let found = found
        .ok_or_else(|| misshapen("records finds nothing".into()))?
        .found;
    if found.len() > limits::MACHINES {
        return Err(too_many());
    }

    let mut machines = Vec::new();
    for (number, (key, record)) in (1..).zip(found) {
        let (machine, bad) = mapping.read(key, record).map_err(misshapen)?;
        if machine.name.is_empty() {
            return Err(misshapen(format!(
                "record {number} has no name, or nothing else"
            )));
        }
        let mut keys = record
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key)
            .filter(|_| given.is_none());
        if let Some(key) = keys.find(|key| NAMED.iter().all(|(name, _)| name != key)) {
            return Err(misshapen(format!(
                "record {number} has the unknown key {}",
                Quoted(key)
            )));
        }
        if let Some(bad) = Machine::named(&machine.name)
            .err()
            .or(bad.into_iter().next())
        {
            let message = format!(
                "record {number} ({}): {}",
                Quoted(&machine.name),
                bad.problem
            );
            return Err(Diagnostic::new(message, bad.hint));
        }
        machines.push(bounded(machine)?);
    }
    Ok(Snapshot {
        warnings: mapping.finish().map_err(misshapen)?,
        ..Snapshot::of(machines)
    })
}

fn paths(fields: &Fields<Place>) -> Result<Fields, Diagnostic> {
    let parse = |(field, place): &(Field, Place)| match place.0.parse() {
        Ok(path) => Ok((field.clone(), path)),
        Err(BadValue { problem, hint }) => Err(Diagnostic::new(
            format!("in the policy's fields, {problem}"),
            hint,
        )),
    };
    fields
        .0
        .iter()
        .map(parse)
        .collect::<Result<_, _>>()
        .map(Fields)
}
