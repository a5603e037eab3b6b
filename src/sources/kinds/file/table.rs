//! Machine files in CSV, as spreadsheets save them.

use std::sync::Arc;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::bounds::{bounded, too_many};
use super::starter::{self, Sample, squeezed};
use crate::model::Machine;
use crate::policy::source::{ColumnOrPath, Field, Fields, NAMED_FIELDS};
use crate::sources::fields::Time;
use crate::text::{BadValue, Diagnostic, Quoted, count, limits, quoted};

const COLUMNS: &str = "the columns are name, hostnames, addresses, networks, providerID, createdAt, bootstrapUser, \
                       bootstrapToken, sshHostKeys, tpmEKs and label:KEY";
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows may stand above the header.
const TITLE_ROWS: usize = 20;

type Rows<'a> = Reader<&'a [u8]>;

struct Layout {
    separator: u8,
    header: StringRecord,
    /// Each field with the index of its column.
    columns: Fields<usize>,
    /// The other columns may hold anything.
    is_mapped: bool,
}

/// A table whose header row has been found.
struct Table<'t> {
    separator: u8,
    /// The rows above the header.
    titles: Vec<StringRecord>,
    header: StringRecord,
    /// The rows below it.
    body: Rows<'t>,
}

/// A header with no rows is an error, since a cut-off file looks the same.
pub fn read_table(
    text: &str,
    fields: Option<&Fields<ColumnOrPath>>,
) -> Result<Vec<Arc<Machine>>, Diagnostic> {
    let text = text.trim_start_matches('\u{feff}');
    let at = |row: &StringRecord, fault: Diagnostic| fault.on_line(line_of(text, row));
    let mut table = find_table(text, fields)?;
    let layout = Layout {
        separator: table.separator,
        columns: columns(text, &table.header, fields).map_err(|fault| at(&table.header, fault))?,
        header: table.header,
        is_mapped: fields.is_some(),
    };
    let header = &layout.header;
    layout
        .check_quotes(header)
        .map_err(|fault| at(header, fault))?;

    // Sorting a whole file moves rows above its header, where they would pass for titles.
    for row in &table.titles {
        if let Ok(machine) = layout.machine(row)
            && !machine.addresses.is_empty()
        {
            let message = "a machine's row stands above the header";
            let fault = Diagnostic::new(message, "move the header to the top");
            return Err(at(row, fault));
        }
    }

    let mut machines = Vec::new();
    for row in table.body.records() {
        let row = row.map_err(|error| Diagnostic::new(error.to_string(), COLUMNS))?;
        layout.check_quotes(&row).map_err(|fault| at(&row, fault))?;
        if layout.passes_over(&row) {
            continue;
        }
        if machines.len() == limits::MACHINES {
            return Err(too_many());
        }
        let machine = layout.machine(&row).and_then(bounded);
        machines.push(machine.map_err(|fault| at(&row, fault))?);
    }
    if machines.is_empty() {
        let message = "no row follows the header, as if the file were cut off";
        let hint =
            "add a row for each machine; for none at all, use a YAML file with \"machines: []\"";
        return Err(at(header, Diagnostic::new(message, hint)));
    }
    Ok(machines)
}

/// Tries each separator, and takes the one under which the name's column comes first.
fn find_table<'t>(
    text: &'t str,
    fields: Option<&Fields<ColumnOrPath>>,
) -> Result<Table<'t>, Diagnostic> {
    let name = match fields.and_then(|fields| fields.first(&Field::Name)) {
        Some(ColumnOrPath(title)) => title,
        None => "name",
    };
    let table = SEPARATORS
        .into_iter()
        .filter_map(|separator| find_header(text, separator, name))
        .min_by_key(|table| start(text, &table.header));
    if let Some(table) = table {
        return Ok(table);
    }
    if text.trim().is_empty() {
        return Err(Diagnostic::new("the file is empty", COLUMNS));
    }
    let message = format!("no header row has a {} column", Quoted(name));
    let hint = match fields {
        Some(_) => "mend fields.name in the policy",
        None => COLUMNS,
    };
    let fault = Diagnostic::new(message, hint).on_line(1);
    Err(starter::offer(fault, starter_line(text)))
}

fn columns(
    text: &str,
    header: &StringRecord,
    fields: Option<&Fields<ColumnOrPath>>,
) -> Result<Fields<usize>, Diagnostic> {
    if header.len() > limits::COLUMNS {
        let message = format!(
            "the file has more than the limit of {} columns",
            limits::COLUMNS
        );
        return Err(Diagnostic::new(message, COLUMNS));
    }
    match fields {
        Some(fields) => named_columns(header, fields),
        None => own_columns(header).map_err(|fault| starter::offer(fault, starter_line(text))),
    }
}

fn line_of(text: &str, row: &StringRecord) -> usize {
    let before = text.bytes().take(start(text, row));
    1 + before.filter(|byte| *byte == b'\n').count()
}

fn rows(text: &str, separator: u8) -> Rows<'_> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All);
    builder.from_reader(text.as_bytes())
}

/// The header is the first row that has a cell called `name`.
fn find_header<'t>(text: &'t str, separator: u8, name: &str) -> Option<Table<'t>> {
    let name = squeezed(name);
    let mut body = rows(text, separator);
    let mut titles = Vec::new();
    while titles.len() <= TITLE_ROWS {
        let row = body.records().next()?.ok()?;
        if row.iter().any(|cell| squeezed(cell) == name) {
            return Some(Table {
                separator,
                titles,
                header: row,
                body,
            });
        }
        titles.push(row);
    }
    None
}

/// Goes by the first of the widest rows at the top, and the row after it.
fn starter_line(text: &str) -> Option<String> {
    let tops = SEPARATORS.map(|separator| {
        let top = rows(text, separator)
            .into_records()
            .take(TITLE_ROWS + 2)
            .filter_map(Result::ok);
        Vec::from_iter(top.filter(|row| !row.as_slice().is_empty() && row.len() <= limits::COLUMNS))
    });
    let pairs = tops
        .iter()
        .flat_map(|top| top.iter().zip(top.iter().skip(1)));
    let lines = pairs.filter_map(|(header, row)| {
        let sample = |(title, value): (&str, _)| Sample {
            title: title.into(),
            place: title.into(),
            value,
        };
        Some((
            header.len(),
            starter::fields(&Vec::from_iter(header.iter().zip(row).map(sample)), false)?,
        ))
    });
    lines
        .min_by_key(|(width, _)| std::cmp::Reverse(*width))
        .map(|(_, line)| line)
}

/// A row's position includes the line ends before it.
fn start(text: &str, row: &StringRecord) -> usize {
    let from = row
        .position()
        .map_or(0, |position| position.byte() as usize);
    from + text
        .bytes()
        .skip(from)
        .take_while(|byte| b"\r\n".contains(byte))
        .count()
}

/// An unknown column is an error: a misspelt `bootstrapUser` would otherwise let any token in.
fn own_columns(header: &StringRecord) -> Result<Fields<usize>, Diagnostic> {
    let mut columns = Fields::default();
    for (index, title) in header
        .iter()
        .enumerate()
        .filter(|(_, title)| !squeezed(title).is_empty())
    {
        let label = title
            .split_once(':')
            .filter(|(word, key)| squeezed(word) == "label" && !key.is_empty());
        let named = || {
            NAMED_FIELDS
                .into_iter()
                .find(|(name, _)| squeezed(name) == squeezed(title))
        };
        let field = label
            .map(|(_, key)| Field::Label(key.trim().into()))
            .or_else(|| Some(named()?.1));
        let Some(field) = field
            .filter(|field| !matches!(field, Field::Labels | Field::InfraName | Field::NodeRef))
        else {
            let hint = format!("{COLUMNS}; keep notes in a column such as label:note");
            return Err(Diagnostic::new(
                format!("unknown column {}", Quoted(title)),
                hint,
            ));
        };
        if columns.has(&field) {
            return Err(twice(title));
        }
        columns.0.push((field, index));
    }
    Ok(columns)
}

fn named_columns(
    header: &StringRecord,
    fields: &Fields<ColumnOrPath>,
) -> Result<Fields<usize>, Diagnostic> {
    let mut columns = Fields::default();
    for (field, ColumnOrPath(title)) in &fields.0 {
        let is_wanted = |(_, other): &(usize, &str)| squeezed(other) == squeezed(title);
        let mut matching = header.iter().enumerate().filter(is_wanted);
        let Some((index, _)) = matching.next() else {
            let title = Quoted(title);
            let message = format!("the column {title}, which fields names for {field}, is missing");
            let titles = header.iter().filter(|title| !title.is_empty());
            let hint = format!("use {}", quoted(titles, "or"));
            return Err(Diagnostic::new(message, hint));
        };
        if matching.next().is_some() {
            return Err(twice(title));
        }
        columns.0.push((field.clone(), index));
    }
    Ok(columns)
}

fn twice(title: &str) -> Diagnostic {
    Diagnostic::new(
        format!("the column {} stands twice", Quoted(title)),
        "keep one",
    )
}

fn spans_lines(cell: &str) -> Diagnostic {
    let message = format!("the cell {} spans lines", Quoted(cell));
    Diagnostic::new(message, "close its quotation mark, or join its lines")
}

impl Layout {
    /// Those that are not empty.
    fn cells<'r>(&self, row: &'r StringRecord) -> impl Iterator<Item = (&Field, &'r str)> {
        let cells = self
            .columns
            .0
            .iter()
            .filter_map(|(field, index)| Some((field, row.get(*index)?)));
        cells.filter(|(_, cell)| !cell.is_empty())
    }

    fn passes_over(&self, row: &StringRecord) -> bool {
        let is_comment =
            self.columns.first(&Field::Name) == Some(&0) && row.as_slice().starts_with('#');
        let is_note = self.is_mapped && self.cells(row).next().is_none();
        row.as_slice().is_empty() || is_comment || is_note || *row == self.header
    }

    fn is_named(&self, index: usize) -> bool {
        self.header
            .get(index)
            .is_some_and(|title| title.contains(|c: char| !" _-".contains(c)))
    }

    /// Up to the last column that has a title.
    fn width(&self) -> usize {
        (0..self.header.len())
            .rfind(|index| self.is_named(*index))
            .map_or(0, |last| last + 1)
    }

    /// A quotation mark that is left open in a note would swallow the machines below it.
    fn check_quotes(&self, row: &StringRecord) -> Result<(), Diagnostic> {
        let is_row =
            |line: &str| 1 + line.bytes().filter(|b| *b == self.separator).count() >= self.width();
        let open = row
            .iter()
            .find(|cell| self.is_mapped && cell.split(['\n', '\r']).skip(1).any(is_row));
        open.map_or(Ok(()), |cell| Err(spans_lines(cell)))
    }

    fn check_width(&self, row: &StringRecord) -> Result<(), Diagnostic> {
        let needed = self.width();
        if row.len() < needed {
            let message = format!(
                "the row has {} and the header {needed}",
                count(row.len(), "cell")
            );
            return Err(Diagnostic::new(
                message,
                "if the file is not cut off, add a separator for each empty cell",
            ));
        }
        // A cell past the header has pushed the others out of their columns.
        let is_stray = |index: usize| {
            if self.is_mapped {
                index >= self.header.len()
            } else {
                !self.is_named(index)
            }
        };
        for (index, cell) in row.iter().enumerate() {
            if !cell.is_empty() && is_stray(index) {
                let message = format!("{} stands under no column", Quoted(cell));
                let hint = "put spaces between the values of a list, or name the column";
                return Err(Diagnostic::new(message, hint));
            }
        }
        Ok(())
    }

    fn machine(&self, row: &StringRecord) -> Result<Machine, Diagnostic> {
        self.check_width(row)?;
        let (_, name) = self
            .cells(row)
            .find(|(field, _)| **field == Field::Name)
            .ok_or_else(|| {
                Diagnostic::new("the row has no name", "fill in its name, or delete the row")
            })?;
        let mut machine = Machine::named(name)?;
        let mut labels = Vec::new();
        let mut keys = Vec::new();
        let mut token = None;
        for (field, cell) in self.cells(row) {
            let mut each = |add: fn(&mut Machine, &str) -> Result<(), BadValue>| {
                let values = cell.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
                values
                    .filter(|value| !value.is_empty())
                    .try_for_each(|value| add(&mut machine, value))
            };
            match field {
                Field::Name | Field::Labels => {}
                Field::Hostnames => each(Machine::add_hostname)?,
                Field::Addresses => each(Machine::add_address)?,
                Field::Networks => each(Machine::add_network)?,
                Field::Keys(kind) => keys.extend(kind.read_keys(cell)?),
                Field::BootstrapToken => _ = token.get_or_insert(cell),
                _ if cell.contains(['\n', '\r']) => return Err(spans_lines(cell)),
                Field::ProviderId => _ = machine.provider_id.get_or_insert(cell.into()),
                Field::CreatedAt => _ = machine.created_at.get_or_insert(cell.parse::<Time>()?.0),
                Field::BootstrapUser if machine.bootstrap_user.is_some() => {}
                Field::BootstrapUser => machine.set_bootstrap_user(cell)?,
                Field::InfraName => _ = machine.infra_name.get_or_insert(cell.into()),
                Field::NodeRef => _ = machine.node_ref.get_or_insert(cell.into()),
                Field::Label(key) => labels.push((key, cell)),
            }
        }
        match token {
            Some(token) => machine.set_bootstrap_token(token)?,
            None if self.columns.has(&Field::BootstrapToken) => machine.require_token(),
            None => {}
        }
        Ok(Machine {
            labels: labels.into_iter().rev().collect(),
            keys: Vec::into_boxed_slice(keys),
            ..machine
        })
    }
}
