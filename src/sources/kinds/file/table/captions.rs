//! Totals and headings among the rows. Read as machines, they would let any token join under a name
//! such as `total` or `workers`.

use std::cell::OnceCell;

use csv::StringRecord;

use super::header::squeezed;
use super::layout::{Layout, is_address};
use super::rows::Rows;
use crate::model::is_filler;
use crate::policy::source::Field;

const TOTALS: [&str; 5] = ["total", "totals", "subtotal", "grandtotal", "sum"];

/// The ways of writing a name that a caption has, and few machines have.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Letters alone, with a capital: `Summe`, `Workers`.
    Word,
    Number,
}

impl Style {
    fn of(name: &str) -> Option<Self> {
        if name.chars().all(char::is_alphabetic) && name.contains(char::is_uppercase) {
            Some(Self::Word)
        } else if is_figure(name) {
            Some(Self::Number)
        } else {
            None
        }
    }
}

/// Tells captions from the machines that have no address, by those that have one.
pub(super) struct Captions<'t> {
    text: &'t str,
    layout: &'t Layout,
    /// How the rows with an address are named. Most tables never need it.
    machine_styles: OnceCell<Vec<Option<Style>>>,
}

impl<'t> Captions<'t> {
    pub(super) fn new(text: &'t str, layout: &'t Layout) -> Self {
        Self {
            text,
            layout,
            machine_styles: OnceCell::new(),
        }
    }

    pub(super) fn contains(&self, row: &StringRecord) -> bool {
        if row.iter().any(is_address) || self.has_machine_values(row) {
            return false;
        }
        let name = self.layout.name(row);
        let is_total = TOTALS.contains(&squeezed(name).as_str());
        let style = Style::of(name);
        if !is_total && style.is_none() {
            return false;
        }
        let machine_styles = self.machine_styles();
        if machine_styles.is_empty() {
            // In a table of names alone, only a plain `sum` or `total` may be a machine.
            return is_total && (name.contains(char::is_uppercase) || row.iter().any(is_figure));
        }
        is_total || !machine_styles.contains(&style)
    }

    /// Such as a host name, a providerID or a key.
    fn has_machine_values(&self, row: &StringRecord) -> bool {
        self.layout.cells(row).any(|(field, cell)| {
            !matches!(field, Field::Name | Field::Label(_)) && !is_figure(cell) && !is_filler(cell)
        })
    }

    fn machine_styles(&self) -> &[Option<Style>] {
        self.machine_styles.get_or_init(|| {
            let mut styles = Vec::new();
            for row in Rows::new(self.text, self.layout.separator) {
                let style = Style::of(self.layout.name(&row.cells));
                if !styles.contains(&style) && !row.is_comment() && self.layout.is_addressed(&row) {
                    styles.push(style);
                }
            }
            styles
        })
    }
}

fn is_figure(cell: &str) -> bool {
    let is_part = |c: char| c.is_ascii_digit() || ",. ".contains(c);
    cell.starts_with(|c: char| c.is_ascii_digit()) && cell.chars().all(is_part)
}
