//! Makes a machine of a row.

use std::collections::HashSet;

use csv::StringRecord;

use super::header::squeezed;
use super::rows::Row;
use crate::model::{Address, is_filler};
use crate::policy::source::{Field, Fields};
use crate::sources::draft::{Draft, Filled, TooManyValues};
use crate::sources::kinds::file::records::{Shape, too_many_values};
use crate::text::Diagnostic;

pub(super) struct Layout {
    pub separator: u8,
    pub header: StringRecord,
    /// Each field with the index of its column.
    pub columns: Fields<usize>,
    pub shape: Shape,
    /// Up to the last column that has a title.
    pub width: usize,
    /// The header's cells as titles compare.
    pub titles: Vec<String>,
    pub title_set: HashSet<String>,
    /// No row has fewer cells than the header.
    pub has_full_rows: bool,
}

impl Layout {
    pub(super) fn new(
        separator: u8,
        header: StringRecord,
        columns: Fields<usize>,
        shape: Shape,
    ) -> Self {
        let titles = Vec::from_iter(header.iter().map(squeezed));
        let last_title = titles.iter().rposition(|title| !title.is_empty());
        Self {
            separator,
            header,
            columns,
            shape,
            width: last_title.map_or(0, |last| last + 1),
            title_set: titles.iter().filter(|t| !t.is_empty()).cloned().collect(),
            titles,
            has_full_rows: true,
        }
    }

    /// Those that are read, and not empty.
    pub(super) fn cells<'r>(
        &self,
        row: &'r StringRecord,
    ) -> impl Iterator<Item = (&Field, &'r str)> {
        let columns = self.columns.0.iter();
        let cells = columns.filter_map(|(field, index)| Some((field, row.get(*index)?)));
        cells.filter(|(_, cell)| !cell.is_empty())
    }

    pub(super) fn name<'r>(&self, row: &'r StringRecord) -> &'r str {
        let name = self.cells(row).find(|(field, _)| **field == Field::Name);
        name.map_or("", |(_, cell)| cell)
    }

    /// Whether the row is a sound machine with an address.
    pub(super) fn is_addressed(&self, row: &Row) -> bool {
        self.sound(&row.cells)
            .is_some_and(|filled| !filled.machine.addresses.is_empty())
    }

    /// The row's machine, if nothing is wrong with it.
    pub(super) fn sound(&self, row: &StringRecord) -> Option<Filled> {
        let filled = self.fill(row).ok()?;
        let is_sound = filled.bad_name().is_none() && filled.bad_values.is_empty();
        (is_sound && row.len() >= self.width).then_some(filled)
    }

    pub(super) fn fill(&self, row: &StringRecord) -> Result<Filled, Diagnostic> {
        let mut draft = Draft::default();
        if self.columns.has(&Field::BootstrapToken) {
            draft.require_token();
        }
        for (field, cell) in self.cells(row) {
            add_cell(&mut draft, field, cell).map_err(|_| too_many_values(self.name(row)))?;
        }
        Ok(draft.finish())
    }
}

fn add_cell(draft: &mut Draft, field: &Field, cell: &str) -> Result<(), TooManyValues> {
    if !is_list(field) || is_filler(cell) {
        return draft.add(field, cell);
    }
    let mut values = cell.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
    values.try_for_each(|value| draft.add(field, value))
}

pub(super) fn is_address(cell: &str) -> bool {
    cell.parse::<Address>().is_ok()
}

pub(super) fn is_list(field: &Field) -> bool {
    matches!(field, Field::Hostnames | Field::Addresses | Field::Networks)
}
