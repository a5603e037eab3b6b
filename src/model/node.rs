//! A Node, cut down as it is read to what decisions need.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::object::or_default;
use super::{Meta, Object, RECORD_PREFIX};

/// A Node, without its images, capacity or heartbeats.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "WireNode")]
pub struct Node {
    pub meta: Meta,
    pub provider_id: Option<String>,
    pub taints: Vec<NodeTaint>,
    pub addresses: Vec<NodeAddress>,
    /// `None` while it is Ready, and when nothing says since when it is not.
    pub not_ready_since: Option<Timestamp>,
}

/// Every field of a taint, so that one we do not own is written back as it was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTaint {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct NodeAddress {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

impl Object for Node {
    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl Node {
    /// A Node has not been down for longer than it has existed.
    pub(crate) fn down_since(&self) -> Option<Timestamp> {
        self.not_ready_since
            .and(self.not_ready_since.max(self.meta.creation_timestamp))
    }

    /// Whether csr-warden has recorded anything on it.
    pub(crate) fn has_record(&self) -> bool {
        self.meta
            .labels
            .keys()
            .any(|key| key.starts_with(RECORD_PREFIX))
    }

    /// All of it that a verdict reads, so that a change to the rest has nothing judged again.
    pub(crate) fn evidence(
        &self,
    ) -> (
        &str,
        Option<&str>,
        &[NodeAddress],
        Option<Timestamp>,
        [bool; 2],
    ) {
        let Self {
            meta,
            provider_id,
            addresses,
            not_ready_since,
            taints: _,
        } = self;
        let labels = [self.is_control_plane(), self.has_record()];
        (
            &meta.uid,
            provider_id.as_deref(),
            addresses,
            *not_ready_since,
            labels,
        )
    }

    /// NodeRestriction keeps a kubelet from setting either label.
    pub fn is_control_plane(&self) -> bool {
        [
            "node-role.kubernetes.io/control-plane",
            "node-role.kubernetes.io/master",
        ]
        .iter()
        .any(|label| self.meta.labels.contains_key(label))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireNode {
    metadata: Meta,
    #[serde(deserialize_with = "or_default")]
    spec: WireSpec,
    #[serde(deserialize_with = "or_default")]
    status: WireStatus,
}

#[derive(Default, Deserialize)]
struct WireSpec {
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    taints: Option<Vec<NodeTaint>>,
}

#[derive(Default, Deserialize)]
struct WireStatus {
    addresses: Option<Vec<NodeAddress>>,
    conditions: Option<Vec<Condition>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    /// Text, because a kubelet can write a year that would otherwise spoil the whole list of Nodes.
    last_transition_time: Option<String>,
}

impl Condition {
    /// The control plane sets `Unknown`, so its time is trusted. The kubelet sets `False`, by a
    /// clock that may be slow, so that counts no earlier than the write that brought it.
    fn down_since(&self, written: Option<Timestamp>) -> Option<Timestamp> {
        let since = self
            .last_transition_time
            .as_deref()?
            .parse::<Timestamp>()
            .ok();
        match self.status.as_str() {
            "False" => since.and(since.max(written)),
            "Unknown" => since,
            _ => None,
        }
    }
}

impl From<WireNode> for Node {
    fn from(
        WireNode {
            mut metadata,
            spec,
            status,
        }: WireNode,
    ) -> Self {
        let ready = status
            .conditions
            .iter()
            .flatten()
            .find(|condition| condition.r#type == "Ready");
        let written = metadata.status_written.take();
        Self {
            not_ready_since: ready.and_then(|ready| ready.down_since(written)),
            meta: metadata,
            provider_id: spec.provider_id.filter(|id| !id.is_empty()),
            taints: spec.taints.unwrap_or_default(),
            addresses: status.addresses.unwrap_or_default(),
        }
    }
}
