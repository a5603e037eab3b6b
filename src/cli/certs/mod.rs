mod csv;
mod probe;
mod rows;

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;

use super::output;
use super::progress::during;
use super::{Exit, Failure};
use crate::cli::hub_view::PolicyChoice;
use crate::cluster::{Objects, Target};
use crate::fleet::Health;
use crate::ledger::{Certificate, Identity, NodeIdentity, State, Surroundings};
use crate::model::Node;
use crate::policy::Span;
use crate::sources::gather;
use crate::text::{Quoted, nearest, quoted};
use rows::Row;

/// List the kubelet certificates that have been issued, or look at what the kubelets serve
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    csr-warden certs --policy policy.yaml --since 90d\n  \
    csr-warden certs --policy policy.yaml --retired -o csv\n  \
    csr-warden certs --policy policy.yaml --probe worker-1")]
pub(super) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    /// Only those of these nodes or machines
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Only those issued within this time, such as 90d
    #[arg(long, value_name = "TIME", value_parser = span)]
    since: Option<Span>,
    /// Only those in use that expire within this time, and unrecorded Nodes; exit 1 if there is one
    #[arg(long, value_name = "TIME", value_parser = span)]
    expiring: Option<Span>,
    /// Only those that are still valid, though their machine is gone or replaced, and unrecorded Nodes; exit 1 if there is one
    #[arg(long)]
    retired: bool,
    /// Shake hands with each kubelet; exit 1 unless all serve a certificate that verifies
    #[arg(long, conflicts_with_all = ["since", "retired"])]
    probe: bool,
    /// With --probe, the CA of serving certificates, in PEM [default: the kubeconfig's]
    #[arg(long, value_name = "FILE", requires = "probe")]
    ca_file: Option<PathBuf>,
    /// How to print them
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

fn span(text: &str) -> Result<Span, String> {
    text.parse()
        .map_err(|error: crate::text::BadValue| error.to_string())
}

pub(super) async fn run(mut args: Args) -> Result<Exit, Failure> {
    let loaded = args.policy.load(&mut args.target).await?;
    let objects = Objects::Live(args.target.connect().await?);
    let stored = match during("reading the ledger", objects.identities(|object| object)).await {
        Ok(Some(stored)) => stored,
        _ if args.probe => Vec::new(),
        Ok(None) => return Err(NO_LEDGER.into()),
        Err(error) => return Err(error.into()),
    };
    let mut identities = Vec::new();
    let mut unreadable = Vec::new();
    for NodeIdentity { meta, identity, .. } in stored {
        match identity {
            Ok(identity) => identities.push((meta.name, identity)),
            Err(error) => {
                output::warning(&format!(
                    "NodeIdentity {} cannot be read: {error}",
                    meta.name
                ));
                unreadable.push(meta.name);
            }
        }
    }
    if loaded.policy.ledger.is_none() && !args.probe {
        output::warning(
            "this policy has `ledger: false`, so a controller that runs with it records nothing new",
        );
    }
    let cluster = during("reading the Nodes", objects.facts()).await?;
    let (inventory, _) = during("asking the sources", gather(loaded, &objects)).await;
    for (source, health) in inventory.source_health() {
        if let Health::Failing { error, .. } = health {
            let failing = format!("source {} is failing: {error}", source.name);
            if args.retired {
                return Err(format!("cannot tell which machines have left: {failing}").into());
            }
            output::warning(&failing);
        }
    }
    let around = Surroundings {
        inventory: &inventory,
        nodes: &cluster.nodes,
        now: objects.clock().await?.now(),
    };
    identities
        .iter_mut()
        .for_each(|(node, identity)| identity.assess(node, around));
    args.check_names(&identities, around)?;
    if args.probe {
        return probe::run(&args, &objects, &identities, &cluster, around).await;
    }

    let mut rows = Vec::new();
    for (node, identity) in &identities {
        let wanted = identity
            .certificates
            .iter()
            .filter(|it| args.wants(node, identity, it, around));
        rows.extend(wanted.map(|it| Row::recorded(node, it, identity.state_of(it, around.now))));
    }
    rows.extend(unrecorded(&args, &identities, around));
    rows.sort_by_key(|row| row.node);
    match args.output {
        Format::Text if rows.is_empty() => output::note("the ledger has no such certificate"),
        Format::Text => output::print(&rows::table(&rows, around.now))?,
        Format::Json => output::json(&rows)?,
        Format::Csv => output::print(&csv::certificates(&rows)?)?,
    }
    let is_a_question = args.retired || args.expiring.is_some();
    if is_a_question && !unreadable.is_empty() {
        return Err(format!(
            "this leaves out the certificates of {}",
            quoted(&unreadable, "and")
        )
        .into());
    }
    Ok(Exit::fine_if(rows.is_empty() || !is_a_question))
}

pub(super) const NO_LEDGER: &str = "the cluster has no ledger\n  \
    hint: take `ledger: false` out of the policy and upgrade the chart, which installs its CRDs";

/// A row for each Node with no recorded certificate. It has one all the same, which may be retired or near its end.
fn unrecorded<'a>(
    args: &Args,
    identities: &[(String, Identity)],
    around: Surroundings<'a>,
) -> Vec<Row<'a>> {
    let recorded = identities
        .iter()
        .filter(|(_, identity)| !identity.certificates.is_empty());
    let recorded: HashSet<_> = recorded.map(|(node, _)| node).collect();
    let mut rows = Vec::new();
    for (name, node) in around.nodes {
        let machine = around
            .machine_of(name)
            .map(|entry| entry.machine.name.as_str());
        if !recorded.contains(name)
            && args.names(name, machine)
            && args.joined_in_time(node, around.now)
        {
            rows.push(Row::unrecorded(name, machine));
        }
    }
    rows
}

impl Args {
    fn names(&self, node: &str, machine: Option<&str>) -> bool {
        let is_it = |name: &String| {
            [Some(node), machine]
                .into_iter()
                .flatten()
                .any(|it| it.eq_ignore_ascii_case(name))
        };
        self.nodes.is_empty() || self.nodes.iter().any(is_it)
    }

    /// A mistyped name must not read as "no certificates".
    fn check_names(
        &self,
        identities: &[(String, Identity)],
        around: Surroundings,
    ) -> Result<(), String> {
        let recorded = identities
            .iter()
            .filter(|_| !self.probe)
            .flat_map(|(node, identity)| {
                identity
                    .certificates
                    .iter()
                    .filter_map(|it| it.machine.as_deref())
                    .chain([node.as_str()])
            });
        let listed = around
            .inventory
            .fleet
            .entries()
            .iter()
            .map(|entry| entry.machine.name.as_str());
        let known = recorded
            .chain(around.nodes.keys().map(String::as_str))
            .chain(listed);
        match self
            .nodes
            .iter()
            .find(|name| !known.clone().any(|it| it.eq_ignore_ascii_case(name)))
        {
            None => Ok(()),
            Some(name) => {
                let hint = nearest(name, known)
                    .map(|near| format!("\n  hint: did you mean {}?", Quoted(near)));
                Err(format!(
                    "no node or machine is named {}{}",
                    Quoted(name),
                    hint.unwrap_or_default()
                ))
            }
        }
    }

    fn ends_soon(&self, not_after: Timestamp, now: Timestamp) -> bool {
        self.expiring.is_some_and(|span| {
            now.checked_add(span.0)
                .is_ok_and(|limit| not_after <= limit)
        })
    }

    fn is_recent(&self, at: Timestamp, now: Timestamp) -> bool {
        self.since
            .is_none_or(|span| at.checked_add(span.0).is_ok_and(|end| end >= now))
    }

    fn joined_in_time(&self, node: &Node, now: Timestamp) -> bool {
        node.meta
            .creation_timestamp
            .is_none_or(|at| self.is_recent(at, now))
    }

    fn wants(
        &self,
        node: &str,
        identity: &Identity,
        it: &Certificate,
        around: Surroundings,
    ) -> bool {
        let (now, state) = (around.now, identity.state_of(it, around.now));
        let is_in_use = identity.current(it.signer) == Some(it)
            && (state == State::Valid || around.nodes.contains_key(node) || self.retired);
        self.names(node, it.machine.as_deref())
            && self.is_recent(it.issued_at, now)
            && (self.expiring.is_none() || (is_in_use && self.ends_soon(it.not_after, now)))
            && (!self.retired || state == State::Retired)
    }
}
