//! A list of taints as the Kubernetes API writes them.

use super::syntax::tree::{Node, Value};
use crate::kubelet::finding::Findings;
use crate::kubelet::placeholder::is_unknown;
use crate::kubelet::registration::parse_taints;
use crate::model::Taint;

/// The sound ones, placeholders aside.
pub(super) fn read(list: &Node, what: &str, findings: &mut Findings) -> Vec<Taint> {
    let mut items = Vec::new();
    for item in list.list(
        what,
        "{key: dedicated, value: ingress, effect: NoSchedule}",
        findings,
    ) {
        item.only_keys(
            "a taint",
            &["key", "value", "effect", "timeAdded"],
            findings,
        );
        if let Value::Map(_) = item.value {
            let [key, value, effect] = ["key", "value", "effect"].map(|part| {
                item.get(part)
                    .string(&format!("a taint's {part}"), findings)
            });
            let equals = if value.is_empty() && !key.contains('=') {
                ""
            } else {
                "="
            };
            items.push((format!("{key}{equals}{value}:{effect}"), item.place));
        }
    }
    parse_taints(items, findings)
}

/// Whether it may hold more than `read` gives.
pub(super) fn has_placeholder(list: &Node) -> bool {
    list.all().iter().any(|node| is_unknown(node.text()))
}
