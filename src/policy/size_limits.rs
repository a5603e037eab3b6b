//! Counts a policy's parts before any is compiled, since a short text can ask for gigabytes.

use serde_json::Value;

use crate::model::items_at;
use crate::text::{Diagnostic, limits};

pub(super) fn check(policy: &Value) -> Result<(), Diagnostic> {
    let sources = entries_under(policy, "sources") + entries_under(policy, "enrich");
    at_most(sources, limits::SOURCES, "sources", "join some of them")?;

    let rules = items_at(policy, "/rules");
    let hint = "let one rule match many machines, by their labels";
    at_most(rules.len(), limits::RULES, "rules", hint)?;

    let regexes = rules.iter().map(regexes_in).sum();
    let hint = "join some with \"|\"";
    at_most(regexes, limits::REGEXES, "regular expressions", hint)?;

    let templates = rules.iter().map(templates_in).max().unwrap_or(0);
    let hint = "move names to the machines' hostnames";
    at_most(templates, limits::TEMPLATES, "templates in one rule", hint)
}

fn at_most(count: usize, limit: usize, what: &str, hint: &str) -> Result<(), Diagnostic> {
    if count > limit {
        let message = format!("the policy has {count} {what}, over the limit of {limit}");
        return Err(Diagnostic::new(message, hint));
    }
    Ok(())
}

fn entries_under(policy: &Value, key: &str) -> usize {
    match policy.get(key) {
        Some(Value::Object(entries)) => entries.len(),
        _ => 0,
    }
}

fn regexes_in(rule: &Value) -> usize {
    let in_match = usize::from(rule.pointer("/match/name").is_some());
    in_match + items_at(rule, "/serving/withinNames").len()
}

fn templates_in(rule: &Value) -> usize {
    items_at(rule, "/nodeNames").len() + items_at(rule, "/serving/dnsNames").len()
}
