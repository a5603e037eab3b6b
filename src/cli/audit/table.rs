//! An audit's report as text. Rows with one cause stand together, and a crowd of them is folded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anstyle::Style;

use super::proofs::{self, NodeProof};
use crate::audit::enforcement::SUBJECT;
use crate::audit::{Audit, Failure, Item, Report, Topic};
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
    /// Each already fitted to the terminal.
    details: Vec<String>,
    /// The same for rows that differ only in names and addresses.
    cause: String,
}

pub(super) fn show(audit: &Audit, proofs: &[NodeProof], enforced: &[&str], all: bool) -> String {
    let notes = items("NOTE", DOUBTFUL, &audit.report.notes, audit, all);
    let enforced = match enforced {
        [] => String::new(),
        signers => format!(
            "enforced: no other approver can decide {} requests\n",
            list(signers, "or")
        ),
    };
    [
        problems(audit, all),
        notes,
        proofs::show(proofs, all),
        enforced,
        summary(&audit.report),
    ]
    .concat()
}

/// The failures and the findings.
pub(in crate::cli) fn problems(audit: &Audit, all: bool) -> String {
    let alike = |a: &Failure, b: &Failure| a.node == b.node && a.message == b.message;
    let rows = audit.report.failures.chunk_by(alike).filter_map(|same| {
        let first @ Failure {
            node,
            verdict,
            message,
            rule,
            violations,
            ..
        } = same.first()?;
        let signers: Vec<_> = same.iter().map(|failure| failure.signer).collect();
        let cells = vec![
            first.reason.to_string(),
            printable(node),
            signers.join(","),
            verdict.to_string(),
        ];
        let causes: BTreeSet<_> = violations.iter().map(|violation| violation.cause).collect();
        Some(Row {
            cells,
            details: vec![paragraph(message, 4)],
            cause: format!("{rule:?}{causes:?}"),
        })
    });
    table(
        &["REASON", "NODE", "SIGNER", "VERDICT"],
        BAD,
        rows.collect(),
        all,
    ) + &items("FINDING", BAD, &audit.report.findings, audit, all)
}

fn items(title: &str, style: Style, items: &[Item], audit: &Audit, all: bool) -> String {
    let row = |Item {
                   kind,
                   subject,
                   message,
                   fix,
               }: &Item| {
        // A command stays on one line, so that it can be copied.
        let fit = |fix: String| {
            if *kind == Topic::Bypass || subject == SUBJECT {
                fix
            } else {
                paragraph(&fix, 4)
            }
        };
        let details = [paragraph(message, 4)]
            .into_iter()
            .chain(fix.iter().map(|fix| fit(format!("fix: {fix}"))));
        let cause = audit
            .causes
            .get(&(*kind, subject.clone()))
            .or(fix.as_ref())
            .cloned()
            .unwrap_or_default();
        Row {
            cells: vec![format!("{kind:?}"), printable(subject)],
            details: details.collect(),
            cause,
        }
    };
    table(
        &[title, "ABOUT"],
        style,
        items.iter().map(row).collect(),
        all,
    )
}

fn table(header: &[&str], style: Style, rows: Vec<Row>, all: bool) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let groups = by_cause(rows);
    let shown = |rows: &[Row]| {
        if all || rows.len() <= CROWD {
            rows.len()
        } else {
            SAMPLES
        }
    };
    let parts: Vec<_> = groups
        .iter()
        .map(|rows| rows.split_at(shown(rows)))
        .collect();
    let mut widths: Vec<_> = header.iter().map(|title| title.len()).collect();
    for row in parts.iter().flat_map(|(shown, _)| *shown) {
        for (width, cell) in widths.iter_mut().zip(&row.cells) {
            *width = cell.len().min(WIDEST_COLUMN).max(*width);
        }
    }
    let line = |cells: &[String], first: Style, rest: Style| {
        let cells = cells
            .iter()
            .zip(&widths)
            .enumerate()
            .map(|(column, (cell, width))| {
                let style = if column == 0 { first } else { rest };
                let width = if column + 1 == widths.len() {
                    0
                } else {
                    width + 2
                };
                format!("{style}{cell:width$}{style:#}")
            });
        cells.collect::<String>()
    };

    let mut lines = vec![line(
        &header.iter().map(ToString::to_string).collect::<Vec<_>>(),
        FAINT,
        FAINT,
    )];
    for (shown, folded) in parts {
        for row in shown {
            lines.push(line(&row.cells, style, STRONG));
            lines.extend(row.details.iter().map(|detail| format!("    {detail}")));
        }
        if !folded.is_empty() {
            let more = folded.len();
            let names = list(folded.iter().filter_map(|row| row.cells.get(1)), "and");
            let rest = format!("{style}... {more} more like these{style:#}");
            lines.push(format!("{rest}: {names} (audit --all lists them)"));
        }
    }
    lines.join("\n") + "\n\n"
}

/// Keeps the rows' order within a cause. Causes of one reason or kind stand together.
fn by_cause(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let mut kinds = HashMap::new();
    let mut causes = HashMap::new();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, row) in rows.into_iter().enumerate() {
        let kind = *kinds.entry(row.cells.first().cloned()).or_insert(index);
        let cause = *causes.entry((kind, row.cause.clone())).or_insert(index);
        groups.entry((kind, cause)).or_default().push(row);
    }
    groups.into_values().collect()
}

fn summary(report: &Report) -> String {
    let nodes = report.summary.nodes;
    let failing = report.failing_nodes();
    let (style, word) = if report.ok {
        (GOOD, "ok")
    } else {
        (BAD, "FAIL")
    };
    let all = count(nodes, "Node");
    let whose = if nodes == 1 || failing == 1 {
        "its"
    } else {
        "their"
    };
    let forecast = match (nodes, failing) {
        (0, _) => "the cluster has no Node".into(),
        (_, 0) => format!("{nodes} of {all} would get {whose} next certificates"),
        _ => format!("{failing} of {all} would not get {whose} next certificates"),
    };
    let findings = count(report.findings.len(), "finding");
    let notes = count(report.notes.len(), "note");
    if failing == 0 && !report.ok {
        format!("{style}{word}{style:#}: {findings} to mend, though {forecast}; {notes}\n")
    } else {
        format!("{style}{word}{style:#}: {forecast}; {findings}, {notes}\n")
    }
}
