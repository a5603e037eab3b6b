//! The `file` source. A bad value is an error here, because a person can fix it.

mod mapped;
mod records;
mod starter;
mod table;
mod tree;

use std::collections::BTreeSet;
use std::path::Path;

pub use tree::read_tree;
pub(crate) use tree::{SshKeys, TpmKeys};

use crate::model::{HostName, Machine, Snapshot, is_filler};
use crate::policy::source::{Field, FileSettings};
use crate::sources::last_good::LastGood;
use crate::sources::text_file::{Decoded, read_lossy};
use crate::text::document::Document;
use crate::text::{Diagnostic, FileError, Quoted, is_whole_token, limits, mask_tokens, quoted};

const SAVE_AS_UTF8: &str = "save it as UTF-8";
const SECRET_WORDS: [&str; 9] = [
    "pass",
    "secret",
    "token",
    "credential",
    "private",
    "apikey",
    "api key",
    "api_key",
    "api-key",
];
const TOKEN_TITLES: [&str; 4] = [
    "bootstraptoken",
    "bootstrap token",
    "bootstrap_token",
    "bootstrap-token",
];

/// Why a file gave no machines.
enum Unread {
    /// Other `records` and `fields` may read it.
    Shape(Diagnostic),
    Content(Diagnostic),
}

impl From<Diagnostic> for Unread {
    fn from(fault: Diagnostic) -> Self {
        Self::Content(fault)
    }
}

impl Unread {
    fn on_line(self, line: usize) -> Self {
        match self {
            Self::Shape(fault) => Self::Shape(fault.on_line(line)),
            Self::Content(fault) => Self::Content(fault.on_line(line)),
        }
    }
}

/// Reads a `.csv` or `.tsv` file as a table, and any other as YAML, which JSON is too.
pub fn read(path: &Path) -> Result<Snapshot, FileError> {
    FileSettings {
        path: path.into(),
        ..FileSettings::default()
    }
    .read(&LastGood::default())
}

impl FileSettings {
    pub(crate) fn read(&self, last_good: &LastGood) -> Result<Snapshot, FileError> {
        let Decoded { text, is_damaged } = match &self.text {
            Some(text) => Decoded {
                text: text.clone(),
                is_damaged: false,
            },
            None => read_lossy(&self.path, limits::INVENTORY_BYTES)?,
        };
        last_good.parse(&self.path, text, |text| {
            let may_hold_tokens = self.may_hold_tokens(text);
            let mut snapshot = self.parse(text);
            if is_damaged {
                snapshot = refuse_damage(snapshot, text);
            }
            if may_hold_tokens {
                snapshot = snapshot.and_then(refuse_stray_tokens);
            }
            snapshot.map_err(|fault| {
                let quotable = if self.may_hold_secrets(text) {
                    ""
                } else {
                    text
                };
                fault.in_file(&self.path, quotable)
            })
        })
    }

    /// The machines in `text`, which stands for the file.
    pub fn parse(&self, text: &str) -> Result<Snapshot, Diagnostic> {
        let mut snapshot = match self.machines_in(text) {
            Ok(snapshot) => snapshot,
            Err(Unread::Content(fault)) => return Err(fault),
            Err(Unread::Shape(fault)) => return Err(starter::offer(fault, self, text)),
        };
        drop_copies(&mut snapshot);
        warn_of_filler_users(&mut snapshot);
        for warning in &mut snapshot.warnings {
            *warning = mask_tokens(warning);
        }
        Ok(snapshot)
    }

    fn machines_in(&self, text: &str) -> Result<Snapshot, Unread> {
        if self.is_table() {
            table::read(text, self.fields.as_ref())
        } else if self.records.is_some() || self.fields.is_some() {
            let document = Document::from_yaml(text, mapped::SHAPE)?;
            mapped::read(&document, self.records.as_ref(), self.fields.as_ref())
        } else {
            read_tree(text).map_err(Unread::Shape)
        }
    }

    /// Then no line is quoted. A file that was made for something else may hold anything, and no mask
    /// fits every way in which a token can be misshapen.
    fn may_hold_secrets(&self, text: &str) -> bool {
        self.fields.is_some() || self.records.is_some() || has_any(text, &SECRET_WORDS)
    }

    fn may_hold_tokens(&self, text: &str) -> bool {
        let mut fields = self.fields.iter();
        fields.any(|fields| fields.has(&Field::BootstrapToken)) || has_any(text, &TOKEN_TITLES)
    }
}

/// In any letter case.
fn has_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}

/// A row that was pasted twice would otherwise be two machines, which take each other's certificates
/// away. Without an address, two equal records may well be two hosts.
fn drop_copies(snapshot: &mut Snapshot) {
    let mut seen = BTreeSet::new();
    let mut copies = Vec::new();
    snapshot.machines.retain(|machine| {
        let is_copy = !machine.addresses.is_empty() && !seen.insert(machine.clone());
        if is_copy {
            copies.push(machine.name.clone());
        }
        !is_copy
    });
    for name in copies {
        snapshot.add_warning(format!("{} is listed twice; delete one", Quoted(&name)));
    }
}

/// `none` may mean that anyone may bootstrap the machine, or that nobody may. The safe reading holds.
fn warn_of_filler_users(snapshot: &mut Snapshot) {
    let machines = snapshot.machines.iter();
    let machines = machines.filter(|m| m.bootstrap_user.as_deref().is_some_and(is_filler));
    let names = quoted(machines.map(|machine| &machine.name), "or");
    if !names.is_empty() {
        snapshot.add_warning(format!(
            "nobody may bootstrap {names}, whose bootstrapUser is a filler such as n/a; remove it \
             to let any bootstrapper in"
        ));
    }
}

/// In a file that is not UTF-8, only what is not read may have lost its letters.
fn refuse_damage(
    snapshot: Result<Snapshot, Diagnostic>,
    text: &str,
) -> Result<Snapshot, Diagnostic> {
    let is_damaged = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    let snapshot = snapshot.map_err(|mut fault| {
        let line = text.lines().nth(fault.line.saturating_sub(1));
        if line.is_some_and(is_damaged) {
            fault.hint = format!(
                "the line is not UTF-8, so {SAVE_AS_UTF8}, or {}",
                fault.hint
            );
        }
        fault
    })?;
    for machine in &snapshot.machines {
        let labels = machine.labels.iter().flat_map(|(key, value)| [key, value]);
        let user = machine.bootstrap_user.as_deref();
        let mut values = labels.chain(identifiers(machine)).chain(user);
        if let Some(value) = values.find(|value| is_damaged(value)) {
            let index = text.lines().position(|line| line.contains(value));
            let message = format!("{} is not UTF-8 text", Quoted(value));
            return Err(Diagnostic::new(message, SAVE_AS_UTF8).on_line(index.map_or(0, |n| n + 1)));
        }
    }
    Ok(snapshot)
}

fn identifiers(machine: &Machine) -> impl Iterator<Item = &str> {
    let others = [&machine.provider_id, &machine.infra_name, &machine.node_ref];
    let hostnames = machine.hostnames.iter().map(HostName::as_str);
    hostnames
        .chain(others.into_iter().filter_map(Option::as_deref))
        .chain([machine.name.as_str()])
}

/// A token that has slipped into the next column is a valid host name, and would be logged as one.
fn refuse_stray_tokens(snapshot: Snapshot) -> Result<Snapshot, Diagnostic> {
    for (number, machine) in (1..).zip(snapshot.machines.iter().chain(&snapshot.skipped)) {
        if identifiers(machine).any(is_whole_token) {
            let message = format!("machine {number} has a token outside its bootstrapToken");
            return Err(Diagnostic::new(message, "move it there"));
        }
    }
    Ok(snapshot)
}
