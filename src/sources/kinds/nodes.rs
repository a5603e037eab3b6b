//! The `nodes` source: what kubelets say of themselves.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::join::independent_labels;
use crate::model::{Machine, Node, RECORD_PREFIX, Snapshot};
use crate::policy::{Capabilities, Selector, Settings, Unsound};
use crate::sources::Reader;
use crate::sources::objects::{ObjectSource, from_meta};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NodesSettings {
    /// A label selector as kubectl takes it.
    pub selector: Selector,
}

impl Settings for NodesSettings {
    fn prepare(&mut self, _: &Path, enriches: bool) -> Result<Capabilities, Unsound> {
        Unsound(
            "selects by a label of csr-warden's own record",
            "select by a label that you set",
        )
        .when(
            !enriches
                && self
                    .selector
                    .keys()
                    .any(|key| key.starts_with(RECORD_PREFIX)),
        )?;
        Ok(Capabilities {
            nodes: Some(self.selector.clone()),
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &NodesSettings) -> Reader {
    Reader::Objects(Box::new(ObjectSource::nodes(settings.selector.clone())))
}

/// The providerID is left out: a kubelet picks its own, and could pick another machine's.
pub fn part(selector: &Selector, node: &Node) -> Snapshot {
    let (mut part, name) = (Snapshot::default(), &node.meta.name);
    let mut machine = Machine {
        labels: independent_labels(node),
        ..from_meta(name, &node.meta, &mut part)
    };
    for entry in node.addresses.iter().take(crate::text::limits::SANS) {
        part.tolerate(
            name,
            machine.add_status_address(&entry.kind, &entry.address),
        );
    }
    if !selector.matches(&node.meta.labels) {
        return Snapshot {
            skipped: vec![machine.into()],
            ..Snapshot::default()
        };
    }
    part.push(machine);
    part.machines.shrink_to_fit();
    part
}
