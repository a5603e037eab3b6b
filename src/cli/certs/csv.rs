//! Certificates as CSV, with the names that JSON has for its fields.

use std::fmt::Display;

use super::probe::Probed;
use super::rows::Row;
use crate::cli::Failure;
use crate::text::printable;

const COLUMNS: [&str; 15] = [
    "node",
    "machine",
    "signer",
    "state",
    "issuedAt",
    "notBefore",
    "notAfter",
    "dnsNames",
    "addresses",
    "requester",
    "approvedBy",
    "proofMethod",
    "proofKey",
    "serial",
    "sha256",
];
const PROBE_COLUMNS: [&str; 3] = ["probeResult", "probeAddress", "probeDetail"];

pub(super) fn certificates(rows: &[Row]) -> Result<String, Failure> {
    write(&COLUMNS, rows.iter().map(cells))
}

pub(super) fn probes(rows: &[Probed]) -> Result<String, Failure> {
    let with_probe = |Probed { row, probe }: &Probed| {
        let mut cells = cells(row);
        cells.extend([
            probe.result.as_str().into(),
            cell(probe.address),
            probe.detail.into(),
        ]);
        cells
    };
    write(
        &[COLUMNS.as_slice(), &PROBE_COLUMNS].concat(),
        rows.iter().map(with_probe),
    )
}

fn cells(row: &Row) -> Vec<String> {
    vec![
        row.node.into(),
        cell(row.machine),
        row.signer.as_str().into(),
        cell(row.state),
        cell(row.issued_at),
        cell(row.not_before),
        cell(row.not_after),
        row.dns_names.join(" "),
        row.addresses.join(" "),
        cell(row.requester),
        cell(row.approved_by),
        cell(row.proof.map(|proof| &proof.method)),
        cell(row.proof.map(|proof| &proof.key)),
        cell(row.serial),
        cell(row.sha256),
    ]
}

fn cell(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn write(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<String, Failure> {
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(Vec::new());
    writer.write_record(header)?;
    for row in rows {
        writer.write_record(row.iter().map(|cell| as_text(cell)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that starts like a formula, and a requester chooses its names.
fn as_text(cell: &str) -> String {
    let text = printable(cell);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
