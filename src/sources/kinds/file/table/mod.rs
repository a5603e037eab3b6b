//! Machine files in CSV, as spreadsheets save them.

mod captions;
mod header;
mod layout;
mod passed_over;
mod quotes;
mod rows;
mod widths;

use self::captions::Captions;
pub(super) use self::header::squeezed;
use self::header::{TITLE_ROWS, columns, find_table};
use self::layout::Layout;
use self::rows::{Row, Rows, SEPARATORS};
use super::Unread;
use super::records::{Shape, push_record, refuse_all_skipped};
use crate::model::Snapshot;
use crate::policy::source::{ColumnOrPath, Fields};
use crate::text::{Diagnostic, Quoted, limits};

/// A header with no rows is an error, since a cut-off file looks the same.
pub(super) fn read(text: &str, fields: Option<&Fields<ColumnOrPath>>) -> Result<Snapshot, Unread> {
    // Files that were joined have a byte order mark at each seam.
    let text = &text.replace('\u{feff}', "");
    let table = find_table(text, fields).map_err(Unread::Shape)?;
    let header = &table.header;
    let columns = columns(&header.cells, fields).map_err(|fault| match fields {
        Some(_) => Unread::Content(fault),
        None => Unread::Shape(fault),
    });
    let mut layout = Layout::new(
        table.separator,
        header.cells.clone(),
        columns.map_err(|fault| fault.on_line(header.line))?,
        Shape::of(fields),
    );
    if layout.header.len() > layout.width {
        let mut rows = Rows::new(text, table.separator).filter(|row| row.line > header.line);
        let is_cut = |row: Row| {
            (layout.width..layout.header.len()).contains(&row.cells.len()) && !row.is_empty()
        };
        layout.has_full_rows = !rows.any(is_cut);
    }

    for row in table.titles.iter().chain([header]) {
        layout.check_quotes(row).map_err(|f| f.on_line(row.line))?;
    }
    // Sorting a whole file moves rows above its header, where they would pass for titles.
    if let Some(row) = table.titles.iter().find(|row| layout.is_addressed(row)) {
        let message = "a machine's row stands above the header";
        let fault = Diagnostic::new(message, "move the header to the top");
        return Err(fault.on_line(row.line).into());
    }

    let mut snapshot = Snapshot::default();
    let captions = Captions::new(text, &layout);
    for row in table.body {
        add_row(&mut snapshot, &layout, &captions, &row)
            .map_err(|fault| fault.on_line(row.line))?;
    }
    refuse_all_skipped(&snapshot).map_err(Unread::Shape)?;
    if snapshot.machines.is_empty() {
        let message = "no row follows the header, as if the file were cut off";
        let hint = "add a row for each machine, and start none with #; for no machines at all, use \
                    a YAML file with \"machines: []\"";
        return Err(Diagnostic::new(message, hint).on_line(header.line).into());
    }
    Ok(snapshot)
}

fn add_row(
    snapshot: &mut Snapshot,
    layout: &Layout,
    captions: &Captions,
    row: &Row,
) -> Result<(), Diagnostic> {
    layout.check_quotes(row)?;
    if layout.passes_over(row)? {
        return Ok(());
    }
    if captions.contains(&row.cells) {
        snapshot.add_warning(format!(
            "skipped line {}: {} looks like a total or a heading; if it is a machine, give it an \
             address",
            row.line,
            Quoted(layout.name(&row.cells))
        ));
        return Ok(());
    }
    layout.check_width(&row.cells)?;
    layout.check_cells(&row.cells)?;
    push_record(snapshot, layout.fill(&row.cells)?, layout.shape, row.line)
}

/// Each row near the top that may be the header, with the row after it, as titles and values. The
/// widest come first.
pub(super) fn possible_headers(text: &str) -> Vec<Vec<(String, String)>> {
    let mut headers = Vec::new();
    for separator in SEPARATORS {
        let rows = Rows::new(text.trim_start_matches('\u{feff}'), separator);
        let rows = rows.filter(|row| !row.is_empty()).take(TITLE_ROWS + 2);
        let top = Vec::from_iter(rows.filter(|row| row.cells.len() <= limits::COLUMNS));
        for (header, row) in top.iter().zip(top.iter().skip(1)) {
            let pairs = header.cells.iter().zip(&row.cells);
            headers.push(Vec::from_iter(pairs.map(|(t, v)| (t.into(), v.into()))));
        }
    }
    headers.sort_by_key(|header| std::cmp::Reverse(header.len()));
    headers
}
