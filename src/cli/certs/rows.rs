//! Certificates as JSON, which is a public interface, and as a table.

use std::time::Duration;

use anstyle::Style;
use jiff::Timestamp;
use serde::Serialize;

use crate::cli::output::{BAD, DOUBTFUL, FAINT};
use crate::ledger::{Certificate, Proven, State};
use crate::model::Fingerprint;
use crate::policy::{Signer, Span};
use crate::text::{clip, list, printable};

/// The state of a Node whose certificates the ledger has not seen.
const UNRECORDED: &str = "unrecorded";
/// A cell that is wider pushes the rest of its row along, and no other.
const WIDEST_COLUMN: usize = 260;

/// What is not known is `null`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row<'a> {
    pub node: &'a str,
    pub machine: Option<&'a str>,
    pub signer: Signer,
    pub serial: Option<&'a str>,
    pub sha256: Option<Fingerprint>,
    pub not_before: Option<Timestamp>,
    pub not_after: Option<Timestamp>,
    pub dns_names: &'a [String],
    pub addresses: &'a [String],
    pub requester: Option<&'a str>,
    pub approved_by: Option<&'a str>,
    pub state: Option<&'static str>,
    pub issued_at: Option<Timestamp>,
    pub proof: Option<&'a Proven>,
}

impl<'a> Row<'a> {
    /// For the client certificate that a Node must have had.
    pub(super) fn unrecorded(node: &'a str, machine: Option<&'a str>) -> Self {
        Self {
            node,
            machine,
            signer: Signer::Client,
            serial: None,
            sha256: None,
            not_before: None,
            not_after: None,
            dns_names: &[],
            addresses: &[],
            requester: None,
            approved_by: None,
            state: Some(UNRECORDED),
            issued_at: None,
            proof: None,
        }
    }

    pub(super) fn recorded(node: &'a str, certificate: &'a Certificate, state: State) -> Self {
        let details = certificate.details.as_deref();
        Self {
            node,
            machine: certificate.machine.as_deref(),
            signer: certificate.signer,
            serial: details.map(|it| it.serial.as_str()),
            sha256: Some(certificate.sha256),
            not_before: details.map(|it| it.not_before),
            not_after: Some(certificate.not_after),
            dns_names: details.map_or(&[], |it| &it.dns_names),
            addresses: details.map_or(&[], |it| &it.addresses),
            requester: details.map(|it| it.requester.as_str()),
            approved_by: details.map(|it| it.approved_by.as_str()),
            state: Some(state.as_str()),
            issued_at: Some(certificate.issued_at),
            proof: details.and_then(|it| it.proof.as_ref()),
        }
    }
}

pub(super) fn table(rows: &[Row], now: Timestamp) -> String {
    let cells = |row: &Row| {
        let names = row
            .dns_names
            .iter()
            .chain(row.addresses)
            .map(|name| clip(name.clone(), WIDEST_COLUMN));
        let style = match row.state {
            Some("revoked") => BAD,
            Some("retired" | UNRECORDED) => DOUBTFUL,
            Some("expired" | "superseded") => FAINT,
            _ => Style::new(),
        };
        let cells = [
            Some(row.node.into()),
            row.machine.map(Into::into),
            Some(row.signer.as_str().into()),
            row.state.map(Into::into),
            row.issued_at.map(minute),
            row.not_after.map(|at| expiry(at, now)),
            row.approved_by.map(|by| {
                row.proof
                    .map_or(by.into(), |proof| format!("{by} ({})", proof.method))
            }),
            Some(list(names, "and")).filter(|names| !names.is_empty()),
        ];
        (style, cells)
    };
    let header = [
        "NODE",
        "MACHINE",
        "SIGNER",
        "STATE",
        "ISSUED (UTC)",
        "EXPIRES (UTC)",
        "APPROVED BY",
        "NAMES",
    ];
    columns(header, rows.iter().map(cells))
}

fn minute(at: Timestamp) -> String {
    at.strftime("%F %R").to_string()
}

/// With the time left, in its largest unit.
pub(super) fn expiry(at: Timestamp, now: Timestamp) -> String {
    let Ok(left) = u64::try_from(at.duration_since(now).as_secs()) else {
        return minute(at);
    };
    let unit = [24 * 60 * 60, 60 * 60, 60]
        .into_iter()
        .find(|unit| left >= *unit)
        .unwrap_or(1);
    format!(
        "{} (in {})",
        minute(at),
        Span(Duration::from_secs(left - left % unit))
    )
}

/// An empty cell shows as `-`.
pub(super) fn columns<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = (Style, [Option<String>; N])>,
) -> String {
    let shown = |cell: Option<String>| cell.map_or("-".into(), |text| printable(&text));
    let rows = rows.map(|(style, cells)| (style, cells.map(shown)));
    let rows: Vec<_> = [(FAINT, header.map(String::from))]
        .into_iter()
        .chain(rows)
        .collect();
    let mut widths = [0; N];
    for (_, cells) in &rows {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.chars().count().min(WIDEST_COLUMN).max(*width);
        }
    }
    let line = |(style, cells): &(Style, [String; N])| {
        let text: String = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        format!("{style}{}{style:#}\n", text.trim_end())
    };
    rows.iter().map(line).collect()
}
