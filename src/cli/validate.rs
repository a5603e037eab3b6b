use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::output::{self, GOOD};
use super::{Exit, Failure};
use crate::fleet::{Entry, Fleet, Health, Inventory};
use crate::model::Snapshot;
use crate::sources::Loaded;
use crate::text::{Quoted, count, quoted};

/// Check policies and their machine files, without a cluster
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  csr-warden validate policy.yaml\n  csr-warden validate --strict dog.yaml cat.yaml"
)]
pub struct Args {
    /// Policy files
    #[arg(required_unless_present = "policy", value_name = "FILE")]
    policies: Vec<PathBuf>,
    /// A policy file, given as the other commands take it
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Fail on a warning too, such as an address that two machines have
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let mut status = Ok(Exit::Fine);
    for path in args.policy.iter().chain(&args.policies) {
        let shown = output::shown(path);
        let reviewed = match Loaded::read(path) {
            Ok(loaded) => review(loaded).map_err(|fault| format!("{shown}: {fault}")),
            Err(error) if std::fs::File::open(path).is_err() || path.is_dir() => {
                if let Err(earlier) = std::mem::replace(&mut status, Err(error)) {
                    output::error(&earlier.to_string());
                }
                continue;
            }
            Err(error) => Err(error.to_string()),
        };
        let reviewed = reviewed.and_then(|(summary, warnings)| {
            output::warnings(&Vec::from_iter(
                warnings.iter().map(|warning| format!("{shown}: {warning}")),
            ));
            match warnings.len() {
                many @ 1.. if args.strict => Err(format!(
                    "{shown}: {}, and --strict takes none",
                    count(many, "warning")
                )),
                _ => Ok(summary),
            }
        });
        match reviewed {
            Ok(summary) => output::print(&format!("{shown}: {GOOD}ok{GOOD:#}, {summary}\n"))?,
            Err(fault) => {
                output::error(&fault);
                status = status.and(Ok(Exit::NotFine));
            }
        }
    }
    Ok(status?)
}

/// Only files are read: the other sources need a cluster or an API.
fn review(Loaded { policy, files }: Loaded) -> Result<(String, Vec<String>), String> {
    let health = files
        .iter()
        .map(|file| {
            if file.is_some() {
                Health::Up
            } else {
                Health::Untried
            }
        })
        .collect();
    let snapshot = Option::<Arc<Snapshot>>::unwrap_or_default;
    let snapshots: Vec<_> = files.into_iter().map(snapshot).collect();
    let inventory = Inventory {
        fleet: Arc::new(Fleet::new(&policy, &snapshots)),
        policy,
        health,
    };
    let Inventory { policy, fleet, .. } = &inventory;

    if let Some((entry, overflow)) = fleet
        .entries()
        .iter()
        .find_map(|entry| Some((entry, entry.overflow?)))
    {
        let (name, hint) = (Quoted(&entry.machine.name), "use fewer placeholders");
        return Err(format!(
            "machine {name} has no node name, because {overflow}\n  hint: {hint}"
        ));
    }

    let mut warnings = inventory.warnings();
    warnings.extend(
        snapshots
            .iter()
            .flat_map(|snapshot| snapshot.warnings.clone()),
    );
    let names = |fits: fn(&&Entry) -> bool| {
        quoted(
            fleet
                .entries()
                .iter()
                .filter(fits)
                .map(|entry| &entry.machine.name),
            "or",
        )
    };
    let ruleless = names(|entry| entry.rule.is_none());
    if !ruleless.is_empty() {
        warnings.push(format!("no rule fits {ruleless}"));
    }
    let nameless = names(|entry| entry.rule.is_some() && entry.node_names.is_empty());
    if !nameless.is_empty() {
        warnings.push(format!(
            "nodeNames give no name to {nameless}, from the files alone"
        ));
    }
    let ahead = inventory
        .file_records()
        .into_iter()
        .filter(|record| record.is_ahead)
        .map(|record| record.machine);
    let machines = fleet
        .entries()
        .iter()
        .map(|entry| &*entry.machine)
        .chain(ahead);
    let vast = machines.filter(|machine| machine.networks.iter().any(|network| network.is_vast()));
    let vast = quoted(BTreeSet::from_iter(vast.map(|machine| &machine.name)), "or");
    if !vast.is_empty() {
        warnings.push(format!(
            "the networks of {vast} hold almost any host; narrow them"
        ));
    }
    warnings.extend(
        fleet
            .conflicts()
            .iter()
            .map(|conflict| conflict.describe(&inventory)),
    );
    warnings.extend(inventory.doubts_ahead());

    let mut summary = format!(
        "{}, {}",
        count(policy.sources.len(), "source"),
        count(policy.rules.len(), "rule")
    );
    if inventory.health.iter().any(Health::is_up) {
        summary += &format!(", {} in files", count(fleet.entries().len(), "machine"));
    }
    Ok((summary, warnings))
}
