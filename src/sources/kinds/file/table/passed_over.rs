//! Comments, notes and headers among the rows. One that may be something else is refused.

use csv::StringRecord;

use super::header::squeezed;
use super::layout::{Layout, is_address};
use super::rows::{Quoting, Row, Rows, SEPARATORS, quoting};
use crate::sources::kinds::file::records::Shape;
use crate::text::Diagnostic;

/// What a second header may call a column that the first calls otherwise.
const ADDRESS_TITLES: [&str; 6] = ["ip", "ipv4", "ipv6", "address", "addresses", "ipaddress"];

impl Layout {
    /// Whether the row is no record.
    pub(super) fn passes_over(&self, row: &Row) -> Result<bool, Diagnostic> {
        if row.is_empty() || self.repeats_header(&row.cells) {
            return Ok(true);
        }
        // An old header may be kept as a comment, unless the header itself looks like one.
        let may_be_header = !row.is_comment() || self.header.as_slice().starts_with('#');
        if may_be_header && self.is_other_header(&row.cells) {
            let message = "a second header stands here, with other columns than the first";
            return Err(Diagnostic::new(message, "keep each table in its own file"));
        }
        if row.is_comment() {
            self.check_comment(row)?;
            return Ok(true);
        }
        // Such as a total under a column that is not read.
        if self.shape == Shape::Mapped && self.cells(&row.cells).next().is_none() {
            self.check_note(row)?;
            return Ok(true);
        }
        Ok(false)
    }

    /// As where two exports were joined.
    fn repeats_header(&self, row: &StringRecord) -> bool {
        let titles = self.titles.iter().take(self.width);
        let mut pairs = row.iter().zip(titles);
        row.len() >= self.width && pairs.all(|(cell, title)| squeezed(cell) == *title)
    }

    /// The rows below a header with its columns in another order would be read by the first.
    fn is_other_header(&self, row: &StringRecord) -> bool {
        if row.iter().any(is_address) {
            return false;
        }
        let is_title = |word: &String| {
            self.title_set.contains(word) || ADDRESS_TITLES.contains(&word.as_str())
        };
        let words = Vec::from_iter(row.iter().map(squeezed));
        let titles = words.iter().filter(|word| is_title(word)).count();
        // A machine may be called `host`, but then none of its other cells is a title.
        if self.title_set.contains(&squeezed(self.name(row))) {
            return titles > 1 || self.sound(row).is_none();
        }
        // A phone's row has no host name either, but no word about addresses in the place of one.
        let is_all_prose = self
            .fill(row)
            .is_ok_and(|filled| filled.bad_name().is_some() && !filled.bad_values.is_empty());
        let mut parts = row.iter().flat_map(str::split_whitespace).map(squeezed);
        is_all_prose && (titles > 0 || parts.any(|part| ADDRESS_TITLES.contains(&part.as_str())))
    }

    fn check_comment(&self, row: &Row) -> Result<(), Diagnostic> {
        let first = row.cells.get(0).unwrap_or_default();
        let is_value = is_formula_error(first) || row.text.starts_with('"');
        if is_value && self.sound(&row.cells).is_some() {
            let message = "the row's first cell starts with #, so it may or may not be a comment";
            let hint = "delete the row, or take the # out of that cell";
            return Err(Diagnostic::new(message, hint));
        }
        // The reader takes a quotation mark after the # for text, and the cell's next line for a row.
        let commented = row.text.trim_start_matches([' ', '#']);
        if commented.starts_with('"') && quoting(commented, self.separator) == Quoting::Broken {
            let message = "the comment opens a quotation, so it may go on in the next line";
            return Err(Diagnostic::new(message, "delete the row"));
        }
        Ok(())
    }

    /// A machine's row has none of the cells that are read if it was pasted with another separator,
    /// stands in quotes as a whole, or has been shifted.
    fn check_note(&self, row: &Row) -> Result<(), Diagnostic> {
        if row.cells.len() > self.header.len() {
            return self.check_width(&row.cells);
        }
        if row.cells.len() >= self.width {
            return Ok(());
        }
        let texts = [row.text, row.cells.get(0).unwrap_or_default()];
        for separator in SEPARATORS {
            let mut rows = texts.iter().filter_map(|t| Rows::new(t, separator).next());
            if rows.any(|other| self.sound(&other.cells).is_some()) {
                let message = "the row has another separator than the header, or stands in quotes";
                return Err(Diagnostic::new(message, "save all rows alike"));
            }
        }
        Ok(())
    }
}

/// Such as `#REF!`, `#NAME?` or `#N/A`, in any of a spreadsheet's languages.
fn is_formula_error(cell: &str) -> bool {
    let is_shouted = !cell.contains(|c: char| c.is_lowercase() || c.is_whitespace());
    is_shouted && (cell.ends_with(['!', '?']) || ["#N/A", "#NV", "#N/D", "#N/B"].contains(&cell))
}
