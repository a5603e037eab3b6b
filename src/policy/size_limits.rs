//! Counts a policy's parts before any is compiled, since a short text can ask for gigabytes.

use serde_json::Value;

use crate::model::items_at;
use crate::text::{Diagnostic, limits};

pub(super) fn check(policy: &Value) -> Result<(), Diagnostic> {
    let entries = |key| {
        policy
            .get(key)
            .and_then(Value::as_object)
            .map_or(0, serde_json::Map::len)
    };
    let rules = items_at(policy, "/rules");
    let regexes = |rule: &Value| {
        usize::from(rule.pointer("/match/name").is_some())
            + items_at(rule, "/serving/withinNames").len()
    };
    let templates =
        |rule| items_at(rule, "/nodeNames").len() + items_at(rule, "/serving/dnsNames").len();
    let counts = [
        (
            entries("sources") + entries("enrich"),
            limits::SOURCES,
            "sources",
            "join some of them",
        ),
        (
            rules.len(),
            limits::RULES,
            "rules",
            "let one rule match many machines, by their labels",
        ),
        (
            rules.iter().map(regexes).sum(),
            limits::REGEXES,
            "regular expressions",
            "join some with \"|\"",
        ),
        (
            rules.iter().map(templates).max().unwrap_or(0),
            limits::TEMPLATES,
            "templates in one rule",
            "move names to the machines' hostnames",
        ),
    ];
    match counts.into_iter().find(|(count, limit, ..)| count > limit) {
        Some((count, limit, what, hint)) => Err(Diagnostic::new(
            format!("the policy has {count} {what}, over the limit of {limit}"),
            hint,
        )),
        None => Ok(()),
    }
}
