use futures::StreamExt;
use kube::Client;

use super::{Exit, Failure, output};
use crate::cluster::{Backoff, CallError, Objects, Query, ReadError, Target, bounded};
use crate::controller::patch_node;
use crate::join;
use crate::model::{JOIN_TAINT_KEY, Node};

/// Passes over the Nodes. Another is made only for those whose taints changed during the last.
const PASSES: u32 = 5;
const WRITES: usize = 16;

/// Lift the join taint from every Node, for when the controller is being removed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden release --dry-run")]
pub(super) struct Args {
    /// List the Nodes, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(args: Args) -> Result<Exit, Failure> {
    release(args.target.connect().await?, args.dry_run).await
}

pub(super) async fn release(client: Client, dry_run: bool) -> Result<Exit, Failure> {
    let nodes = held(&client).await?;
    if nodes.is_empty() {
        output::note(&format!("no Node has the taint {JOIN_TAINT_KEY}"));
    }
    if dry_run {
        for node in &nodes {
            output::print(&format!("would release {}\n", node.meta.name))?;
        }
        return Ok(Exit::Fine);
    }
    let mut failed = lift(&client, &nodes).await?;
    for pass in 1..PASSES {
        if failed.iter().all(|(_, error)| error.is_forbidden()) {
            break;
        }
        tokio::time::sleep(Backoff::millis(200, 800).after(pass)).await;
        failed = lift(&client, &held(&client).await?).await?;
    }
    for (name, error) in &failed {
        let advice = if error.is_forbidden() {
            "; grant patch on nodes (RBAC)"
        } else {
            ""
        };
        output::error(&format!("cannot release {name}: {error}{advice}"));
    }
    Ok(Exit::fine_if(failed.is_empty()))
}

async fn held(client: &Client) -> Result<Vec<Node>, ReadError> {
    let keep = |node: Node| join::has_join_taint(&node).then_some(node);
    Objects::Live(client.clone())
        .read(&Query::nodes(), keep)
        .await
}

/// Gives the Nodes that it could not write.
async fn lift(client: &Client, nodes: &[Node]) -> Result<Vec<(String, CallError)>, Failure> {
    let write = async |node: &Node| {
        let patch = join::release(node).guarded_patch(node);
        (
            node.meta.name.clone(),
            bounded(patch_node(client, &node.meta.name, &patch)).await,
        )
    };
    let mut writes = futures::stream::iter(nodes).map(write).buffered(WRITES);
    let mut failed = Vec::new();
    while let Some((name, result)) = writes.next().await {
        match result {
            Ok(()) => output::print(&format!("released {name}\n"))?,
            Err(error) if error.is_not_found() => {}
            Err(error) => failed.push((name, error)),
        }
    }
    Ok(failed)
}
