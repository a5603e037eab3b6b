//! What a policy would do to a cluster as it is now, and what another would do differently.

pub(crate) mod bypass;
mod claimable;
pub(crate) mod diff;
pub(crate) mod enforcement;
mod forecast;
pub(crate) mod init;
pub(crate) mod input;
mod nodes_by_machine;
pub(crate) mod report;

pub(crate) use forecast::kubelet_request;
pub use forecast::{Forecast, Sans, serving_request};
pub(crate) use report::{Audit, Topic};
pub use report::{Failure, Item, Report, Summary};

use std::collections::BTreeMap;

use crate::audit::bypass::Bypass;
use crate::decision::{Decision, Verdict};
use crate::fleet::{Contested, Health};
use crate::join::{self, Change, Circumstances, Hold, Surroundings};
use crate::ledger::{JoinedAround, LedgerCache};
use crate::policy::Signer;
use crate::text::{Quoted, printable};
use enforcement::Fault;
pub(crate) use input::Input;
use nodes_by_machine::NodesByMachine;

/// `judged` holds each of [`Forecast::all`] with its decision. `more` are findings about the install.
pub(crate) fn examine<'a>(
    input: Input,
    cache: &LedgerCache,
    more: Vec<Item>,
    judged: impl IntoIterator<Item = (&'a Forecast<'a>, Decision)>,
) -> Audit {
    let machines = NodesByMachine::take(input);
    let mut failures = Vec::new();
    let mut notes = Vec::new();
    let mut requests = 0;
    for (forecast, decision) in judged {
        requests += 1;
        notes.extend(early(forecast));
        let passes = if forecast.is_stand_in() {
            decision.machine.is_some()
        } else {
            decision.verdict == Verdict::Approve
        };
        if !passes {
            failures.push(Failure::new(forecast, decision));
        }
    }

    let (changes, mut causes): (Vec<_>, BTreeMap<_, _>) = node_changes(input).unzip();
    let retired: Vec<_> = retired_nodes(input, cache).collect();
    causes.extend(
        retired
            .iter()
            .map(|item| ((item.kind, item.subject.clone()), "retired".into())),
    );
    let findings = (failing_sources(input)
        .chain(bypasses(input))
        .chain(conflicts(input)))
    .chain(retired)
    .chain(joined_around(input, cache))
    .chain(more)
    .chain(machines.twins())
    .chain(changes);
    let findings = findings.collect();
    notes.extend(
        machines
            .absent_machines()
            .chain(machines.unused_rules())
            .chain(claimable::find(input)),
    );
    let summary = Summary {
        nodes: input.cluster.nodes.len(),
        machines: input.inventory.fleet.entries().len(),
        requests,
    };
    Audit {
        report: Report::new(summary, failures, findings, notes),
        causes,
    }
}

fn early(forecast: &Forecast) -> Option<Item> {
    let name = &forecast.node.meta.name;
    let judged = if forecast.is_stand_in() {
        "its node name"
    } else {
        "its names"
    };
    let message = format!(
        "Node {} reports no IP address yet, so only {judged} could be judged",
        Quoted(name)
    );
    (forecast.signer == Signer::Serving && forecast.sans.addresses.is_empty())
        .then(|| Item::new(Topic::NoAddress, name, message).fix("audit again when it has one"))
}

fn failing_sources(input: Input<'_>) -> impl Iterator<Item = Item> {
    input
        .inventory
        .source_health()
        .filter_map(|(source, health)| {
            let Health::Failing { error, .. } = health else {
                return None;
            };
            Some(Item::new(
                Topic::FailingSource,
                &source.name,
                format!("source {} is failing: {error}", source.name),
            ))
        })
}

fn bypasses(input: Input<'_>) -> impl Iterator<Item = Item> {
    let policy = &input.inventory.policy;
    let unproven = if policy.asks_for_proofs() {
        ". client.attestation stops no one until then"
    } else {
        ""
    };
    let first = if policy.signers.contains(&Signer::Client) {
        ""
    } else {
        "add `signers: [serving, client]` to the policy, and "
    };
    let item = move |bypass: &Bypass| {
        let fix = format!(
            "{first}install or upgrade the chart with enforce.enabled unset or true. Before \
             Kubernetes 1.30: {}",
            bypass.removal()
        );
        Item::new(Topic::Bypass, &bypass.binding, bypass.problem() + unproven).fix(fix)
    };
    input.bypasses.iter().map(item)
}

fn joined_around<'a>(input: Input<'a>, cache: &'a LedgerCache) -> impl Iterator<Item = Item> {
    cache
        .joined_around(input.around_ledger())
        .into_iter()
        .map(|(node, join)| {
            Item::new(Topic::JoinedAround, node, join.problem(node)).fix(JoinedAround::fix(node))
        })
}

pub(crate) fn no_leader(namespace: &str, cause: &str) -> Item {
    let message = format!(
        "csr-warden is installed in namespace {}, and {cause}",
        Quoted(namespace)
    );
    let fix = format!(
        "look at its pods with `kubectl -n {} describe pods`",
        printable(namespace)
    );
    Item::new(Topic::NoLeader, namespace, message).fix(fix)
}

pub(crate) fn not_ready(namespace: &str, cause: &str) -> Item {
    let message = format!(
        "the controller in namespace {} is not ready: {cause}",
        Quoted(namespace)
    );
    let fix = format!(
        "see `kubectl -n {} describe guardedcluster`",
        printable(namespace)
    );
    Item::new(Topic::NotReady, namespace, message).fix(fix)
}

pub(crate) fn enforcement_fault(
    Fault {
        no_approver,
        problem,
        fix,
        ..
    }: Fault,
) -> Item {
    Item::new(
        if no_approver {
            Topic::Conflict
        } else {
            Topic::Bypass
        },
        enforcement::SUBJECT,
        problem,
    )
    .fix(fix)
}

/// The cluster and the inventory disagree.
fn retired_nodes<'a>(input: Input<'a>, cache: &'a LedgerCache) -> impl Iterator<Item = Item> {
    let around = input.around_ledger();
    input.cluster.nodes.iter().filter_map(move |(name, node)| {
        let problem = around.departure(node, cache.get(name).as_deref(), false)?;
        Some(Item::new(Topic::Conflict, name, problem).fix(around.remedy(node)))
    })
}

fn conflicts(input: Input<'_>) -> impl Iterator<Item = Item> {
    input
        .inventory
        .fleet
        .contested()
        .into_iter()
        .map(move |(conflict, what)| {
            let or = match what {
                Contested::Address => {
                    " or, if they really share it, add it to serving.sharedAddresses in \
                     the rule of each"
                }
                Contested::Name => {
                    " or, if they really share it, move it from the inventory to serving.dnsNames"
                }
                Contested::ProviderId => "",
                Contested::Key => " or, if one was cloned from the other, give it new host keys",
            };
            Item::new(
                Topic::Conflict,
                &conflict.value,
                conflict.describe(input.inventory),
            )
            .fix(format!("take it from one of them{or}"))
        })
}

/// What the controller would write to each Node, and what it would refuse to.
fn node_changes(input: Input<'_>) -> impl Iterator<Item = (Item, ((Topic, String), String))> {
    input.cluster.nodes.iter().flat_map(move |(name, node)| {
        let item = |topic, message, cause| {
            (
                Item::new(topic, name, message),
                ((topic, name.clone()), cause),
            )
        };
        let around = Surroundings {
            nodes: &input.cluster.nodes,
            rejoining: false,
        };
        let plan = join::plan_for(node, input.inventory, &Circumstances::at(input.now), around);
        let change = (!plan.changes.is_empty()).then(|| {
            let shared = plan
                .changes
                .iter()
                .filter(|change| !matches!(change, Change::SetProviderId(_)));
            item(
                Topic::NodeChange,
                format!("the controller would {}", plan.describe()),
                shared.map(Change::to_string).collect(),
            )
        });
        let is_stuck = |hold: &Hold| {
            join::has_join_taint(node) && *hold != Hold::AwaitingCertificate && !hold.is_brief()
        };
        let hold = plan.hold.filter(|hold| hold.is_fault() || is_stuck(hold));
        change
            .into_iter()
            .chain(hold.map(|hold| item(Topic::NodeHeld, hold.to_string(), hold.reason().into())))
    })
}
