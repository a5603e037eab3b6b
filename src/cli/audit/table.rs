//! An audit's report as text. Rows with one cause stand together, and a crowd of them is folded.

use std::collections::HashMap;

use anstyle::Style;

use crate::audit::{Failure, Item, Report};
use crate::cli::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, paragraph};
use crate::text::{count, list, printable};

/// More rows than this with one cause are folded to the first few.
const CROWD: usize = 10;
const SAMPLES: usize = 3;
/// One long name does not push every row's other columns away.
const WIDEST_COLUMN: usize = 48;

struct Row {
    /// The first says what is wrong, and the second with whom.
    cells: Vec<String>,
    details: Vec<String>,
}

pub(super) fn show(report: &Report, all: bool) -> String {
    [problems(report, all), items("NOTE", DOUBTFUL, &report.notes, all), summary(report)].concat()
}

/// The failures and the findings.
pub(in crate::cli) fn problems(report: &Report, all: bool) -> String {
    let alike = |a: &Failure, b: &Failure| a.node == b.node && a.message == b.message;
    let rows = report.failures.chunk_by(alike).filter_map(|same| {
        let Failure { node, verdict, reason, message, .. } = same.first()?;
        let signers: Vec<_> = same.iter().map(|failure| failure.signer).collect();
        let cells = vec![reason.to_string(), printable(node), signers.join(","), verdict.to_string()];
        Some(Row { cells, details: vec![message.clone()] })
    });
    table(&["REASON", "NODE", "SIGNER", "VERDICT"], BAD, rows.collect(), all)
        + &items("FINDING", BAD, &report.findings, all)
}

fn items(title: &str, style: Style, items: &[Item], all: bool) -> String {
    let row = |Item { kind, subject, message, fix }: &Item| Row {
        cells: vec![format!("{kind:?}"), printable(subject)],
        details: [message.clone()].into_iter().chain(fix.iter().map(|fix| format!("fix: {fix}"))).collect(),
    };
    table(&[title, "ABOUT"], style, items.iter().map(row).collect(), all)
}

fn table(header: &[&str], style: Style, rows: Vec<Row>, all: bool) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let groups = by_cause(rows);
    let parts = groups
        .iter()
        .map(|rows| rows.split_at(if all || rows.len() <= CROWD { rows.len() } else { SAMPLES }));
    let parts: Vec<_> = parts.collect();
    let mut widths: Vec<_> = header.iter().map(|title| title.len()).collect();
    for row in parts.iter().flat_map(|(shown, _)| *shown) {
        widths
            .iter_mut()
            .zip(&row.cells)
            .for_each(|(width, cell)| *width = cell.len().min(WIDEST_COLUMN).max(*width));
    }
    let line = |cells: &[String], first: Style, rest: Style| {
        let cells = cells.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let style = if column == 0 { first } else { rest };
            let width = if column + 1 == widths.len() { 0 } else { width + 2 };
            format!("{style}{cell:width$}{style:#}")
        });
        cells.collect::<String>()
    };

    let mut lines = vec![line(&header.iter().map(ToString::to_string).collect::<Vec<_>>(), FAINT, FAINT)];
    for (shown, folded) in parts {
        for row in shown {
            lines.push(line(&row.cells, style, STRONG));
            // A command stays on one line, so that it can be copied.
            let fit = |text: &String| {
                if text.starts_with("fix: kubectl ") { text.clone() } else { paragraph(text, 4) }
            };
            lines.extend(row.details.iter().map(|detail| format!("    {}", fit(detail))));
        }
        if !folded.is_empty() {
            let names = list(folded.iter().filter_map(|row| row.cells.get(1)), "and");
            lines.push(format!(
                "{style}... {} more like these{style:#}: {names} (audit --all lists them)",
                folded.len()
            ));
        }
    }
    lines.join("\n") + "\n\n"
}

/// Keeps the rows' order within a cause. Causes of one reason or kind stand together.
fn by_cause(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let mut groups: Vec<Vec<Row>> = Vec::new();
    let (mut causes, mut kinds) = (HashMap::new(), HashMap::new());
    for row in rows {
        let (kind, next) = (row.cells.first().cloned(), kinds.len());
        kinds.entry(kind.clone()).or_insert(next);
        let index =
            *causes.entry((kind, row.details.first().map(|text| wording(text)))).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups.sort_by_key(|group| kinds.get(&group.first()?.cells.first().cloned()).copied());
    groups
}

/// A message without what differs from Node to Node: quoted names, addresses, numbers and the length of lists.
fn wording(message: &str) -> Vec<String> {
    let unescaped = message.replace("\\\\", "").replace("\\\"", "");
    let words = unescaped.split('"').step_by(2).flat_map(str::split_whitespace);
    let is_fixed = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.matches(':').count() < 2
            && !["and", "or", "more"].contains(word)
    };
    let mut words: Vec<_> = words.filter(is_fixed).map(String::from).collect();
    words.sort_unstable();
    words.dedup();
    words
}

fn summary(report: &Report) -> String {
    let (nodes, failing) = (report.summary.nodes, report.failing_nodes());
    let (style, word) = if report.ok { (GOOD, "ok") } else { (BAD, "FAIL") };
    let (all, whose) = (count(nodes, "Node"), if nodes == 1 || failing == 1 { "its" } else { "their" });
    let outlook = match (nodes, failing) {
        (0, _) => "the cluster has no Node".into(),
        (_, 0) => format!("{nodes} of {all} would get {whose} next certificates"),
        _ => format!("{failing} of {all} would not get {whose} next certificates"),
    };
    let (findings, notes) = (count(report.findings.len(), "finding"), count(report.notes.len(), "note"));
    format!("{style}{word}{style:#}: {outlook}; {findings}, {notes}\n")
}
