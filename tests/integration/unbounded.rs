//! For tests of what a `nodes` source gives where no `withinNetworks` stands in the way.

use lab::{Value, json};

/// The policy with a bound that holds every address, in each rule that has none. A policy with no
/// `nodes` source is left as it is.
pub(crate) fn unbounded(policy: &str) -> String {
    if !policy.contains("nodes: {") && !policy.contains("\"nodes\":") {
        return policy.into();
    }
    let mut rules = lab::yaml(policy)["rules"].take();
    if rules.as_array().is_none_or(Vec::is_empty) {
        rules = json!([{"name": "default"}]);
    }
    for rule in rules.as_array_mut().unwrap() {
        let bound = &mut rule["serving"]["withinNetworks"];
        if *bound == Value::Null {
            *bound = json!(["0.0.0.0/0", "::/0"]);
        }
    }
    // The other keys stay as they are written, since the order of sources matters.
    let mut text = String::new();
    let mut is_in_rules = false;
    for line in policy.lines() {
        if line.starts_with(char::is_alphabetic) {
            is_in_rules = line.starts_with("rules:");
        }
        if !is_in_rules {
            text += &format!("{line}\n");
        }
    }
    format!("{text}rules: {rules}\n")
}
