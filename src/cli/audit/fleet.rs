//! `audit --hub`: every cluster in the hub's namespaces.

use serde::Serialize;

use super::{Args, Examined, Json, examine_cluster};
use crate::cli::hub_view::HubView;
use crate::cli::inputs::Inputs;
use crate::cli::output::{self, BAD, Format, STRONG};
use crate::cli::{Exit, Failure};
use crate::policy::{ClusterName, HubEntry, OnRefusal};
use crate::text::count;

enum Outcome {
    Examined(Examined),
    Unlisted,
    Failed(String),
}

const UNLISTED: &str = "no entry fits it, so the hub does not guard it";

#[derive(Serialize)]
struct Row<'a> {
    cluster: String,
    ok: bool,
    audit: Option<Json<'a>>,
    error: Option<&'a str>,
}

pub(super) async fn run(args: &Args, view: &HubView) -> Result<Exit, Failure> {
    let mut outcomes = Vec::new();
    for (cluster, labels) in view.clusters().await? {
        if args.output == Format::Text {
            output::print(&format!("{STRONG}== {cluster}{STRONG:#}\n"))?;
        }
        let outcome = match view.hub.file.entry_for(&cluster, &labels) {
            None => Outcome::Unlisted,
            Some(entry) => match examine_member(view, &cluster, entry).await {
                Ok(examined) => Outcome::Examined(examined),
                Err(error) => Outcome::Failed(error.to_string()),
            },
        };
        if args.output == Format::Text {
            output::print(&match &outcome {
                Outcome::Examined(examined) => examined.text(args.all) + "\n",
                Outcome::Unlisted => format!("{BAD}{UNLISTED}{BAD:#}\n\n"),
                Outcome::Failed(error) => format!("{BAD}not examined:{BAD:#} {error}\n\n"),
            })?;
        }
        outcomes.push((cluster, outcome));
    }

    let rows: Vec<_> = outcomes
        .iter()
        .map(|(cluster, outcome)| row(cluster, outcome))
        .collect();
    let passing = rows.iter().filter(|row| row.ok).count();
    match args.output {
        Format::Text => output::print(&format!(
            "{passing} of {} in order\n",
            count(rows.len(), "cluster")
        ))?,
        Format::Json => output::json(&rows)?,
    }
    match outcomes
        .iter()
        .filter(|(_, outcome)| matches!(outcome, Outcome::Failed(_)))
        .count()
    {
        0 => Ok(Exit::fine_if(passing == rows.len())),
        failed => Err(format!("{} could not be examined", count(failed, "cluster")).into()),
    }
}

pub(super) async fn examine_member(
    view: &HubView,
    cluster: &ClusterName,
    entry: &HubEntry,
) -> Result<Examined, Failure> {
    let loaded = view.policy(cluster, entry)?;
    let expects_enforcement = !entry.dry_run && loaded.policy.on_refusal == OnRefusal::Deny;
    let inputs = Inputs::connect(&view.target(cluster, entry).await?).await?;
    examine_cluster(loaded, inputs, expects_enforcement).await
}

fn row<'a>(cluster: &ClusterName, outcome: &'a Outcome) -> Row<'a> {
    let (examined, error) = match outcome {
        Outcome::Examined(examined) => (Some(examined), None),
        Outcome::Unlisted => (None, Some(UNLISTED)),
        Outcome::Failed(error) => (None, Some(error.as_str())),
    };
    Row {
        cluster: cluster.to_string(),
        ok: examined.is_some_and(|examined| examined.audit.report.ok),
        audit: examined.map(Examined::json),
        error,
    }
}
