//! JSON patches, as a ClusterClass, kustomize, kind, kubeadm and Talos take them.

use crate::kubelet::lint::syntax::traced::{self, Copied};
use crate::kubelet::lint::syntax::tree::{Node, Value};
use crate::kubelet::lint::syntax::yaml;
use crate::text::{Diagnostic, limits};

/// For each operation that sets something, a document with only that in it.
pub(super) fn targets(operations: &Node, copied: &mut Copied) -> Result<Vec<Node>, Diagnostic> {
    let mut documents = Vec::new();
    for operation in operations
        .items()
        .iter()
        .filter(|item| matches!(item.get("op").text(), "add" | "replace"))
    {
        let path = operation.get("path");
        let template = operation.at("valueFrom.template");
        let variable = operation.at("valueFrom.variable");
        let value = if !template.is_null() {
            match yaml::parse(&template.traced, copied) {
                Ok(value) if !value.is_null() => value,
                _ => continue,
            }
        } else if !variable.is_null() {
            Node::new(
                Value::Text(traced::string(&traced::masked(&variable.traced))),
                variable.place,
            )
        } else {
            operation.get("value").clone()
        };
        let steps: Vec<&str> = path
            .text()
            .split('/')
            .skip(1)
            .take(limits::YAML_DEPTH)
            .collect();
        documents.push(steps.iter().rev().fold(value, |inner, step| {
            let key = Node::new(
                Value::Text(step.replace("~1", "/").replace("~0", "~")),
                path.place,
            );
            let is_index = *step == "-" || step.parse::<usize>().is_ok();
            Node::new(
                if is_index {
                    Value::List(vec![inner])
                } else {
                    Value::Map(vec![(key, inner)])
                },
                path.place,
            )
        }));
    }
    Ok(documents)
}
