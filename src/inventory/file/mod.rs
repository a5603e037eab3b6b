//! The `file` source. A bad value is an error here, because a person can fix it.

mod table;
mod tree;

use std::path::Path;
use std::str::FromStr;

use jiff::Timestamp;

pub use table::parse_csv;
pub use tree::parse_yaml;

use crate::document::FileError;
use crate::fleet::Listing;
use crate::limits;
use crate::names::BadValue;

/// Reads a `.csv` or `.tsv` file as a table, and any other as YAML, which JSON is too.
pub fn read(path: &Path) -> Result<Listing, FileError> {
    let text = super::read_text(path, limits::INVENTORY_BYTES)?;
    let is_table =
        path.extension().is_some_and(|e| e.eq_ignore_ascii_case("csv") || e.eq_ignore_ascii_case("tsv"));
    let machines = if is_table { parse_csv(&text) } else { parse_yaml(&text) };
    Ok(Listing { machines: machines.map_err(|fault| fault.in_file(path, &text))?, warnings: Vec::new() })
}

fn too_many() -> String {
    format!("the file has more than the limit of {} machines", limits::MACHINES)
}

/// A time with its zone.
pub(super) struct Time(pub Timestamp);

crate::document::from_text!(Time);

impl FromStr for Time {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let hint = "write the date, time and zone, like 2026-01-31T09:00:00Z";
        text.parse().map(Self).map_err(|_| BadValue::new(text, "a time", hint))
    }
}
