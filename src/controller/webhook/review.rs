//! Answers an AdmissionReview. The answer always allows, and patches nothing but taints.
//! kube's types would fail the whole review over an object that does not parse, and so block its
//! creation.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::{Node, NodeTaint};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Admission<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Admission<'a> {
    uid: String,
    #[serde(default)]
    kind: ObjectType,
    #[serde(default)]
    operation: String,
    sub_resource: Option<String>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectType {
    group: String,
    kind: String,
}

#[derive(Deserialize)]
struct Outline {
    spec: Option<IgnoredAny>,
}

/// The commas outside strings. Once parsed, a value of three bytes can take hundreds.
pub(super) fn count_values(json: &[u8]) -> usize {
    let mut bytes = json.iter();
    let mut in_string = false;
    let mut count = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b',' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

impl<'a> Admission<'a> {
    pub(super) fn parse(body: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(body).map(|review: Review| review.request)
    }

    /// `None` unless a Node is being created.
    pub(super) fn new_node(&self) -> Option<Node> {
        let creates_node = self.operation == "CREATE"
            && self.kind.group.is_empty()
            && self.kind.kind == "Node"
            && self.sub_resource.as_deref().is_none_or(str::is_empty);
        serde_json::from_str(self.object.filter(|_| creates_node)?.get()).ok()
    }

    /// How much of the call the answer may have to repeat.
    pub(super) fn echoed_bytes(&self, node: Option<&Node>) -> usize {
        let texts = node.iter().flat_map(|node| &node.taints).flat_map(|taint| {
            [&taint.key, &taint.value, &taint.effect]
                .into_iter()
                .chain(&taint.time_added)
        });
        texts.chain([&self.uid]).map(String::len).sum()
    }

    /// With `taints`, they become the Node's whole list.
    pub(super) fn allow(&self, taints: Option<Vec<NodeTaint>>) -> Value {
        let response = match taints {
            None => json!({"uid": self.uid, "allowed": true}),
            Some(taints) => {
                let outline = self
                    .object
                    .and_then(|object| serde_json::from_str::<Outline>(object.get()).ok());
                let patch = match outline.and_then(|outline| outline.spec) {
                    Some(_) => json!([{"op": "add", "path": "/spec/taints", "value": taints}]),
                    None => json!([{"op": "add", "path": "/spec", "value": {"taints": taints}}]),
                };
                let patch = BASE64_STANDARD.encode(patch.to_string());
                json!({"uid": self.uid, "allowed": true, "patchType": "JSONPatch", "patch": patch})
            }
        };
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
