//! What a Node is given by its machine's rule: labels, taints and a providerID.

mod change;
mod hold;
mod machine_of_node;
mod ownership;
mod patch;
mod plan;

use std::collections::HashMap;

use jiff::Timestamp;

pub use change::Change;
pub use hold::Hold;
pub use ownership::independent_labels;
pub use patch::Edit;
pub use plan::{Circumstances, Plan, Surroundings, plan_for};

use crate::fleet::Inventory;
use crate::model::{Effect, JOIN_TAINT_KEY, Node, NodeTaint, Taint};
use crate::policy::{NodeRule, Policy};
use crate::text::clip;

/// Whether the policy gives Nodes anything, or makes them wait for anything.
pub fn sets_nodes(policy: &Policy) -> bool {
    policy.join.wait_for_serving_certificate
        || policy
            .rules
            .iter()
            .any(|rule| rule.node != NodeRule::default())
}

pub fn has_join_taint(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == JOIN_TAINT_KEY)
}

/// The taints that a Node lacks as it is created. Whatever is in doubt, the join taint is among
/// them. A taint that is there with another value is left for the plan to correct, behind the join
/// taint.
pub fn taints_on_arrival(
    node: &Node,
    inventory: Option<&Inventory>,
    nodes: &HashMap<String, Node>,
    now: Timestamp,
) -> Vec<NodeTaint> {
    let rule = inventory.and_then(|inventory| {
        let machine = machine_of_node::find(node, inventory, Some(nodes), now)
            .ok()
            .filter(|machine| !machine.is_fallback(inventory))?;
        let is_sure = machine.contradiction(node, inventory).is_none()
            && machine.displacement(node, inventory, nodes, true).is_none();
        is_sure.then_some(&machine.rule.node)
    });
    let join = NodeTaint {
        key: JOIN_TAINT_KEY.into(),
        effect: Effect::NoSchedule.as_str().into(),
        ..NodeTaint::default()
    };
    let of_rule = rule
        .into_iter()
        .flat_map(|rule| rule.taints.iter().chain(&rule.startup_taints));
    let wanted = of_rule.map(on_node).chain([join]);
    wanted
        .filter(|wanted| !node.taints.iter().any(|taint| same_slot(taint, wanted)))
        .collect()
}

/// Which of its rule's labels a Node goes without, and why.
pub(crate) fn labels_left_out(
    node: &Node,
    inventory: &Inventory,
    now: Timestamp,
) -> Option<String> {
    const LONGEST_MESSAGE: usize = 1000;
    let mut values = inventory
        .policy
        .rules
        .iter()
        .flat_map(|rule| rule.node.labels.values());
    if !values.any(|value| value.is_template()) {
        return None;
    }
    let machine = machine_of_node::find(node, inventory, None, now).ok()?;
    let left_out = machine
        .entry
        .node_labels(&inventory.policy, machine.rule)
        .left_out;
    let lines = Vec::from_iter(
        left_out
            .iter()
            .map(|(key, why)| format!("the label {key} is left out: {why}")),
    );
    (!lines.is_empty()).then(|| clip(lines.join(". "), LONGEST_MESSAGE))
}

/// Lifts the join taint, and changes nothing else.
pub fn release(node: &Node) -> Edit {
    let rest = node
        .taints
        .iter()
        .filter(|taint| taint.key != JOIN_TAINT_KEY);
    Edit {
        taints: has_join_taint(node).then(|| rest.cloned().collect()),
        ..Edit::default()
    }
}

fn on_node(taint: &Taint) -> NodeTaint {
    NodeTaint {
        key: taint.key.as_str().into(),
        value: taint.value.as_str().into(),
        effect: taint.effect.as_str().into(),
        time_added: None,
    }
}

/// A Node holds one taint for each key and effect.
fn same_slot(a: &NodeTaint, b: &NodeTaint) -> bool {
    a.key == b.key && a.effect == b.effect
}

fn spelled(
    NodeTaint {
        key, value, effect, ..
    }: &NodeTaint,
) -> String {
    format!(
        "{key}{}{value}:{effect}",
        if value.is_empty() { "" } else { "=" }
    )
}
