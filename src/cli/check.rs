use std::path::PathBuf;

use super::inputs::{Inputs, require_readable, warn_of_failing_sources};
use super::output::{self, Format};
use super::{Exit, Failure, dumps, verdict};
use crate::attest::Decided;
use crate::cli::hub_view::PolicyChoice;
use crate::cluster::{Objects, Query, Target};
use crate::decision::{Answers, ClusterFacts, Facts, Ledger, Verdict};
use crate::evidence::decide_all;
use crate::fleet::Inventory;
use crate::model::{Csr, Object, Outcome, Request};
use crate::policy::Signer;
use crate::text::Quoted;

/// Judge CSRs as the controller would, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl get csr,nodes,services -o yaml | csr-warden check --policy policy.yaml -\n  \
    csr-warden check --policy policy.yaml --live csr-8b2kd")]
pub(super) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    /// How to print the verdicts
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Read from the cluster: the named CSRs, or else the pending ones
    #[arg(long)]
    live: bool,
    /// What `kubectl get -o yaml` or `-o json` printed (- is standard input); with --live, names of
    /// CSRs
    #[arg(value_name = "FILE|NAME", required_unless_present = "live")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(mut args: Args) -> Result<Exit, Failure> {
    let loaded = args.policy.load(&mut args.target).await?;
    let (inputs, csrs) = if args.live {
        from_cluster(&args).await?
    } else {
        from_files(&args.inputs)?
    };
    let inputs = inputs.without_progress();
    let cluster = inputs.cluster_facts().await?;
    let clock = inputs.objects.clock().await?;
    let gathered = inputs.gather(loaded).await;
    let inventory = &gathered.inventory;
    gathered.warn_of_records();
    warn_of_failing_sources(inventory);
    if csrs.is_empty() {
        output::warning(if args.live {
            "no CSR is pending"
        } else {
            "the input holds no CSR"
        });
    }

    let requests: Vec<_> = csrs.iter().map(|csr| &*csr.request).collect();
    let cache = inputs.ledger(clock.now()).await?;
    let facts = Facts {
        ledger: Some(Ledger::just_read(&cache)),
        ..Facts::new(inventory, &cluster, clock.now())
    };
    let mut answers = Answers::default();
    if requests.iter().any(|request| request.proof.is_some()) {
        let challenged = |csr: Decided| {
            csr.challenge()
                .map(|_| (csr.meta().name.clone(), Ok(Some(csr))))
        };
        answers
            .challenges
            .extend(inputs.objects.read(&Query::csrs(), challenged).await?);
    }
    let decisions = decide_all(&requests, facts, answers).await;
    if !args.live && !csrs.is_empty() {
        output::warnings(&gaps(&requests, inventory, &cluster));
    }
    let judged = requests.iter().copied().zip(&decisions);
    match args.output {
        Format::Text => output::print(&judged.map(verdict::show).collect::<Vec<_>>().join("\n"))?,
        Format::Json => output::json(&judged.map(verdict::row).collect::<Vec<_>>())?,
    }
    require_readable(&cache, |node| {
        requests.iter().any(|request| concerns(request, node))
    })?;
    let all_pass = decisions
        .iter()
        .all(|decision| matches!(decision.verdict, Verdict::Approve | Verdict::Ignore));
    Ok(Exit::fine_if(all_pass))
}

/// Whether the request comes from this node, or asks for its name.
fn concerns(request: &Request, node: &str) -> bool {
    request.requesting_node() == Some(node)
        || request
            .body
            .content()
            .is_ok_and(|content| content.node_name() == Some(node))
}

/// What a dump was probably meant to hold. Without it, a verdict can differ from the controller's.
fn gaps(requests: &[&Request], inventory: &Inventory, cluster: &ClusterFacts) -> Vec<String> {
    let policy = &inventory.policy;
    let mut gaps =
        Vec::from_iter(dumps::empty_sources(inventory).map(|gap| gap + ", or use --live"));
    let bootstraps = requests
        .iter()
        .any(|request| request.requesting_node().is_none());
    if cluster.nodes.is_empty() && policy.signers.contains(&Signer::Client) && bootstraps {
        let hint = "add the Nodes, or use --live";
        gaps.push(format!(
            "the input holds no Node, so no machine counts as having joined; {hint}"
        ));
    }
    gaps
}

fn from_files(paths: &[PathBuf]) -> Result<(Inputs, Vec<Csr>), Failure> {
    let dump = dumps::read(paths).map_err(|mut error| {
        if error.path.as_os_str() != "-" && matches!(error.path.try_exists(), Ok(false)) {
            error.diagnostic.hint =
                "check the path or, if this is the name of a CSR, add --live".into();
        }
        error
    })?;
    let csrs = dump.all(&Query::csrs())?;
    Ok((Inputs::of(Objects::Dumped(dump)), csrs))
}

async fn from_cluster(args: &Args) -> Result<(Inputs, Vec<Csr>), Failure> {
    let inputs = Inputs::connect(&args.target).await?;
    // `kubectl get -o name` puts the kind and a slash first.
    let names = args.inputs.iter().map(|name| {
        name.file_name()
            .unwrap_or(name.as_os_str())
            .to_string_lossy()
    });
    let names: Vec<_> = names.collect();
    let wanted = |csr: &Csr| match names.as_slice() {
        [] => csr.outcome == Outcome::Pending,
        names => names.iter().any(|name| *name == csr.meta.name),
    };
    let csrs = inputs
        .objects
        .read(&Query::csrs(), |csr| Some(csr).filter(wanted))
        .await?;
    if names.is_empty() {
        return Ok((inputs, csrs));
    }
    let mut in_order = Vec::new();
    for name in &names {
        let Some(csr) = csrs.iter().find(|csr| csr.meta.name == *name) else {
            let hint = "`kubectl get csr` lists the names; with none, every pending CSR is judged";
            return Err(format!(
                "the cluster has no CSR named {}\n  hint: {hint}",
                Quoted(name)
            )
            .into());
        };
        in_order.push(csr.clone());
    }
    Ok((inputs, in_order))
}
