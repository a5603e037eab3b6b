//! `diff` of two hub files: their entries, and then the policies of those that both have.

use serde_json::{Value, json};

use super::show::Report;
use super::{Args, Comparison, Format, compare, conclude};
use crate::cli::hub_view::HubView;
use crate::cli::inputs::Inputs;
use crate::cli::output::{self, STRONG};
use crate::cli::{Exit, Failure};
use crate::policy::{ClusterName, HubEntry, HubFile};

/// A cluster, or all that an entry fits, with its entry in each file.
struct Pair<'a> {
    title: String,
    cluster: ClusterName,
    entries: [&'a HubEntry; 2],
}

pub(super) async fn run(args: &Args) -> Result<Exit, Failure> {
    let old = HubView::open(&args.old, &args.target)?;
    let new = HubView::open(&args.new, &args.target)?;
    let files = [&old.hub.file, &new.hub.file];
    let entries = entry_changes(files);

    let mut comparisons = Vec::new();
    for Pair {
        title,
        cluster,
        entries: [before, after],
    } in pairs(files, args.live.then_some(&new)).await?
    {
        let loaded = [old.policy(&cluster, before)?, new.policy(&cluster, after)?];
        let inputs = if args.live {
            Inputs::connect(&new.target(&cluster, after).await?).await?
        } else {
            Inputs::read_dumps(&args.dumps)?
        };
        comparisons.push((title, compare(loaded, &inputs, args).await?));
    }

    let differs =
        !entries.is_empty() || comparisons.iter().any(|(_, each)| !each.changes.is_empty());
    let has_gaps = comparisons.iter().any(|(_, each)| !each.gaps.is_empty());
    let reports = comparisons
        .iter()
        .map(|(title, Comparison { changes, gaps })| (title, Report { changes, gaps }));
    let lines: String = entries.iter().map(|line| format!("{line}\n")).collect();
    match args.output {
        Format::Text => {
            output::print(&lines)?;
            for (title, report) in reports {
                output::print(&format!("{STRONG}== {title}{STRONG:#}\n{}", report.text()))?;
            }
        }
        Format::Markdown => {
            if !lines.is_empty() {
                output::print(&format!("# Entries\n\n```\n{lines}```\n\n"))?;
            }
            for (title, report) in reports {
                output::print(&format!("# `{title}`\n\n{}\n", report.markdown()))?;
            }
        }
        Format::Json => {
            let clusters =
                reports.map(|(title, report)| json!({"cluster": title, "diff": report.json()}));
            let same = !differs && !has_gaps;
            output::json(
                &json!({"same": same, "entries": entries, "clusters": Value::from_iter(clusters)}),
            )?;
        }
    }
    conclude(differs, has_gaps)
}

/// Of the Clusters that are there if `live` is given, and else of the entries.
async fn pairs<'a>(
    [old, new]: [&'a HubFile; 2],
    live: Option<&HubView>,
) -> Result<Vec<Pair<'a>>, Failure> {
    let mut pairs = Vec::new();
    if let Some(view) = live {
        for (cluster, labels) in view.clusters().await? {
            if let (Some(before), Some(after)) = (
                old.entry_for(&cluster, &labels),
                new.entry_for(&cluster, &labels),
            ) {
                let (title, entries) = (cluster.to_string(), [before, after]);
                pairs.push(Pair {
                    title,
                    cluster,
                    entries,
                });
            }
        }
        return Ok(pairs);
    }
    for after in &new.entries {
        // A new entry for one cluster takes it from any entry that has none of its own.
        let cluster = after.example();
        let before = twin(old, after).or_else(|| old.entry_for(&cluster, &Default::default()));
        if let Some(before) = before {
            let (title, entries) = (after.to_string(), [before, after]);
            pairs.push(Pair {
                title,
                cluster,
                entries,
            });
        }
    }
    Ok(pairs)
}

fn twin<'a>(file: &'a HubFile, entry: &HubEntry) -> Option<&'a HubEntry> {
    file.entries.iter().find(|other| other.fits_same_as(entry))
}

fn entry_changes([old, new]: [&HubFile; 2]) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in old
        .entries
        .iter()
        .filter(|entry| twin(new, entry).is_none())
    {
        lines.push(format!("the entry for {entry} is gone"));
    }
    for entry in &new.entries {
        let Some(before) = twin(old, entry) else {
            lines.push(format!(
                "the entry for {entry} is new, with {}",
                output::shown(&entry.policy)
            ));
            continue;
        };
        match (before.dry_run, entry.dry_run) {
            (false, true) => lines.push(format!(
                "{entry} becomes a dry run, and is no longer enforced"
            )),
            (true, false) => lines.push(format!("{entry} is no longer a dry run")),
            _ => {}
        }
        if before.kubeconfig != entry.kubeconfig {
            lines.push(format!("{entry} has another kubeconfig"));
        }
    }
    let order = |file: &HubFile, other: &HubFile| -> Vec<String> {
        let kept = file
            .entries
            .iter()
            .filter(|entry| twin(other, entry).is_some());
        kept.map(HubEntry::to_string).collect()
    };
    if order(old, new) != order(new, old) {
        lines.push(
            "the entries have another order, so a Cluster that fits two may get the other policy"
                .into(),
        );
    }
    lines
}
