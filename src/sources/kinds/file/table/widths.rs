//! Rows with too few or too many cells, whose values may stand under the wrong columns.

use csv::StringRecord;

use super::layout::{Layout, is_address};
use crate::sources::kinds::file::records::Shape;
use crate::text::{Diagnostic, Quoted, count};

/// In a wider table, a row with cells to spare is refused without trying each way to read it.
const WIDEST_TRIED: usize = 64;

impl Layout {
    pub(super) fn check_width(&self, row: &StringRecord) -> Result<(), Diagnostic> {
        let widths = |header| {
            format!(
                "the row has {} and the header {header}",
                count(row.len(), "cell")
            )
        };
        if row.len() < self.width {
            let hint = "if the file is not cut off, add a separator for each empty cell";
            return Err(Diagnostic::new(widths(self.width), hint));
        }
        // A cell past the header has pushed the others out of their columns.
        let is_stray = |index: usize| match self.titles.get(index) {
            Some(title) => self.shape == Shape::Own && title.is_empty(),
            None => true,
        };
        for (index, cell) in row.iter().enumerate() {
            if !cell.is_empty() && is_stray(index) {
                let message = format!("{} stands under no column", Quoted(cell));
                let hint = "put spaces between the values of a list, or name the column";
                return Err(Diagnostic::new(message, hint));
            }
        }
        // Under a header that ends in separators, a spreadsheet fills every row up, and may have notes.
        let mut untitled = row.iter().skip(self.width);
        let is_filled_up =
            self.has_full_rows && row.len() >= self.header.len() && !untitled.any(is_address);
        let expected = if is_filled_up {
            self.header.len()
        } else {
            self.width
        };
        if row.len() > expected && self.may_be_shifted(row, row.len() - expected) {
            let hint = "put a cell that holds the separator in quotes, remove the separator at the \
                        row's end, or give the last column a title";
            return Err(Diagnostic::new(widths(expected), hint));
        }
        Ok(())
    }

    /// Whether the row gives another machine if some of its `spare` separators belong inside a cell.
    fn may_be_shifted(&self, row: &StringRecord, spare: usize) -> bool {
        let cells = Vec::from_iter(row);
        if cells.len() > WIDEST_TRIED {
            return true;
        }
        let as_it_stands = self.fill(row).ok().map(|filled| filled.machine);
        for extra in 1..=spare {
            for (first, parts) in cells.windows(extra + 1).enumerate() {
                // Nobody ends a cell with the separator.
                if parts.last().is_some_and(|last| last.is_empty()) {
                    continue;
                }
                let mut joined = StringRecord::from_iter(cells.iter().take(first));
                joined.push_field(&parts.join(&char::from(self.separator).to_string()));
                joined.extend(cells.iter().skip(first + extra + 1));
                let other = self.sound(&joined).map(|filled| filled.machine);
                if other.is_some() && other != as_it_stands {
                    return true;
                }
            }
        }
        false
    }
}
