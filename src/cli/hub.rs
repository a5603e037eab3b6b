use std::path::{Path, PathBuf};

use super::daemon::{Daemon, bind};
use super::hub_view::{HubView, administrator};
use super::{Exit, Failure, output, release};
use crate::cluster::Target;
use crate::controller::{self, HubSettings, Process};
use crate::policy::ClusterName;

/// Guard many clusters from a management cluster
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden hub --config hub.yaml")]
pub(super) struct Args {
    /// The hub file; it and its policies reload when they change
    #[arg(
        long,
        alias = "hub",
        value_name = "FILE",
        env = "CSR_WARDEN_CONFIG",
        global = true
    )]
    config: Option<PathBuf>,
    #[command(flatten)]
    daemon: Daemon,
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a cluster out of the hub: enforcement first, then all else but the ledger
    #[command(after_help = "Examples:\n  \
        csr-warden hub leave prod/dog\n  \
        csr-warden hub leave --here --kubeconfig dog.kubeconfig")]
    Leave {
        /// NAMESPACE/NAME, or with --config the name of a cluster that Cluster API does not manage
        #[arg(required_unless_present = "here")]
        cluster: Option<ClusterName>,
        /// The kubeconfig is that of the cluster itself, and not of the management cluster
        #[arg(long, conflicts_with = "cluster")]
        here: bool,
        /// Let the hub guard it again
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Print what the hub would install in a cluster, for one whose kubeconfig may not do so
    #[command(after_help = "Example:\n  csr-warden hub manifests prod/dog --config hub.yaml")]
    Manifests {
        /// NAMESPACE/NAME, or the name of a cluster that Cluster API does not manage
        cluster: ClusterName,
        #[command(flatten)]
        target: Target,
    },
}

const NO_CONFIG: &str = "there is no hub file\n  hint: add --config hub.yaml";

pub(super) async fn run(args: Args) -> Result<Exit, Failure> {
    let config = args.config.as_deref();
    // The flags may stand before the subcommand too.
    let merged = |inner: Target| Target {
        kubeconfig: inner.kubeconfig.or(args.target.kubeconfig.clone()),
        context: inner.context.or(args.target.context.clone()),
        ..inner
    };
    match args.command {
        None => serve(config.ok_or(NO_CONFIG)?, args.daemon, &args.target).await,
        Some(Command::Leave {
            cluster,
            undo,
            target,
            ..
        }) => leave(config, cluster, undo, merged(target)).await,
        Some(Command::Manifests { cluster, target }) => {
            let view = HubView::open(config.ok_or(NO_CONFIG)?, &merged(target))?;
            let loaded = view.policy(&cluster, &view.entry(&cluster).await?)?;
            output::json(&controller::manifests(&loaded.policy))?;
            Ok(Exit::Fine)
        }
    }
}

async fn serve(config: &Path, daemon: Daemon, management: &Target) -> Result<Exit, Failure> {
    let settings = HubSettings::open(config, management.connect().await?)?;
    let listener = bind(daemon.listen, "--listen").await?;
    let process = Process::start(daemon.log_format, daemon.log_level)?;
    if let Err(error) = process.guard_fleet(settings, listener).await {
        process.exit_with(&error);
    }
    process.finish();
    Ok(Exit::Fine)
}

async fn leave(
    config: Option<&Path>,
    cluster: Option<ClusterName>,
    undo: bool,
    given: Target,
) -> Result<Exit, Failure> {
    let target = match cluster {
        None => given,
        // It need not have an entry any more.
        Some(cluster) if cluster.managed_in().is_some() => administrator(&given, &cluster).await?,
        Some(cluster) => {
            let hint =
                "write NAMESPACE/NAME or, if Cluster API does not manage it, add --config hub.yaml";
            let config =
                config.ok_or_else(|| format!("{cluster} has no namespace\n  hint: {hint}"))?;
            let view = HubView::open(config, &given)?;
            view.target(&cluster, &view.entry(&cluster).await?).await?
        }
    };
    let client = target.connect().await?;
    let tell = |kind: &str, name: &str| _ = output::print(&format!("deleted {kind} {name}\n"));
    controller::leave(&client, undo, tell).await?;
    if undo {
        output::print(
            "the mark is gone, so a hub with an administrator's kubeconfig guards the cluster again\n",
        )?;
        return Ok(Exit::Fine);
    }
    output::print("the cluster has left, and its other approvers decide again\n")?;
    release::release(client, false).await
}
