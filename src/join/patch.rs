//! An edit to a Node, and the patches that make it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::model::{Node, NodeTaint, kubelet_may_set};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    /// `None` removes a label.
    pub labels: BTreeMap<String, Option<String>>,
    /// The whole list, if it changes: Kubernetes does not merge taints.
    pub taints: Option<Vec<NodeTaint>>,
    pub provider_id: Option<String>,
}

impl Edit {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A JSON merge patch, which fails if the Node has changed at all.
    pub fn versioned_patch(&self, node: &Node) -> Value {
        let spec: Map<_, _> = self
            .spec()
            .map(|(field, value)| (field.into(), value))
            .collect();
        let version = &node.meta.resource_version;
        json!({"metadata": {"resourceVersion": version, "labels": self.labels}, "spec": spec})
    }

    /// A JSON patch, which fails only if what the edit rests on has changed. A kubelet that
    /// rewrites its Node without pause wins every race for the version, but cannot change these
    /// fields back and forth.
    pub fn guarded_patch(&self, node: &Node) -> Value {
        let op =
            |op: &str, path: &str, value: Value| json!({"op": op, "path": path, "value": value});
        let label = |key: &str| format!("/metadata/labels/{}", key.replace('/', "~1"));
        // A test for null passes when the field is absent.
        let mut ops = vec![
            op("test", "/metadata/uid", json!(node.meta.uid)),
            op("test", "/spec/providerID", json!(node.provider_id)),
            op(
                "test",
                "/spec/taints",
                json!(Some(&node.taints).filter(|taints| !taints.is_empty())),
            ),
        ];
        if node.meta.labels.is_empty() {
            ops.push(op("test", "/metadata/labels", Value::Null));
            ops.push(op("add", "/metadata/labels", json!({})));
        }
        let keys = node
            .meta
            .labels
            .keys()
            .chain(self.labels.keys().map(String::as_str));
        for key in keys.filter(|key| !kubelet_may_set(key)) {
            ops.push(op("test", &label(key), json!(node.meta.labels.get(key))));
        }
        for (key, value) in &self.labels {
            // Removing a label that is gone would fail, so it is added first.
            ops.push(op(
                "add",
                &label(key),
                json!(value.as_deref().unwrap_or_default()),
            ));
            if value.is_none() {
                ops.push(json!({"op": "remove", "path": label(key)}));
            }
        }
        ops.extend(
            self.spec()
                .map(|(field, value)| op("add", &format!("/spec/{field}"), value)),
        );
        ops.into()
    }

    fn spec(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let taints = self.taints.as_ref().map(|taints| ("taints", json!(taints)));
        taints.into_iter().chain(
            self.provider_id
                .as_ref()
                .map(|id| ("providerID", json!(id))),
        )
    }
}
