//! One request's verdict, as `check` and `test` print it.

use serde::Serialize;

use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, STRONG};
use crate::attest::ProvenBy;
use crate::decision::{Decision, Reason, Verdict, Violation};
use crate::model::Request;
use crate::text::{Quoted, list, printable};

#[derive(Serialize)]
pub(super) struct Row<'a> {
    name: &'a str,
    verdict: Verdict,
    reason: Reason,
    message: &'a str,
    machine: &'a Option<String>,
    rule: &'a Option<String>,
    violations: &'a [Violation],
}

pub(super) fn row<'a>((request, decision): (&'a Request, &'a Decision)) -> Row<'a> {
    let Decision {
        verdict,
        message,
        machine,
        rule,
        violations,
        ..
    } = decision;
    Row {
        name: &request.name,
        verdict: *verdict,
        reason: decision.reason,
        message,
        machine,
        rule,
        violations,
    }
}

pub(super) fn show((request, decision): (&Request, &Decision)) -> String {
    let verdict = &decision.verdict;
    let reason = decision.reason;
    let style = match verdict {
        Verdict::Approve => GOOD,
        Verdict::Deny => BAD,
        Verdict::Wait => DOUBTFUL,
        Verdict::Ignore => STRONG,
    };
    let mut lines = vec![format!(
        "{STRONG}{}{STRONG:#}: {style}{verdict} {reason}{style:#}",
        printable(&request.name)
    )];
    let mut fact =
        |label: &str, value: String| lines.push(format!("  {FAINT}{label:<9}{FAINT:#} {value}"));
    fact("requester", printable(&request.username));
    if let (Ok(content), false) = (request.body.content(), *verdict == Verdict::Ignore) {
        let names = content
            .common_names
            .iter()
            .chain(&content.dns_names)
            .map(|name| Quoted(name).to_string());
        fact(
            "asks for",
            list(
                names.chain(content.addresses.iter().map(ToString::to_string)),
                "and",
            ),
        );
    }
    if let (Some(machine), Some(rule)) = (&decision.machine, &decision.rule) {
        fact("machine", format!("{machine} (rule {rule})"));
    }
    if let Some(proof) =
        ProvenBy::noted_in(&decision.message).filter(|_| *verdict == Verdict::Approve)
    {
        fact("proven by", proof.to_string());
    }
    for check in decision.checks.iter() {
        if decision
            .violations
            .iter()
            .all(|violation| violation.reason != check)
        {
            lines.push(format!("  {GOOD}pass{GOOD:#}      {}", check.check()));
        }
        for violation in decision
            .violations
            .iter()
            .filter(|violation| violation.reason == check)
        {
            let message =
                output::paragraph(&format!("{}: {}", violation.reason, violation.message), 12);
            lines.push(format!("  {BAD}FAIL{BAD:#}      {message}"));
        }
    }
    if let Some(at) = decision.recheck_at {
        lines.push(format!(
            "  {FAINT}{:<9}{FAINT:#} {at:.0}, or when the evidence changes",
            "next look"
        ));
    }
    lines.join("\n") + "\n"
}
