use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::output::{self, BAD, DOUBTFUL, FAINT, Format, GOOD, STRONG};
use super::{Exit, Failure, dumps};
use crate::attest::{Decided, proof_noted_in};
use crate::cluster::{Objects, Query, Target};
use crate::decision::{Answers, ClusterFacts, Decision, Facts, Ledger, Reason, Verdict, Violation};
use crate::evidence::decide_all;
use crate::fleet::{Health, Inventory};
use crate::ledger::LedgerCache;
use crate::model::{Csr, Object, Outcome, Request};
use crate::policy::Signer;
use crate::sources::{Loaded, gather};
use crate::text::{Quoted, list, printable, quoted};

/// Judge CSRs as the controller would, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    kubectl get csr,nodes,services -o yaml | csr-warden check --policy policy.yaml -\n  \
    csr-warden check --policy policy.yaml --live csr-8b2kd")]
pub struct Args {
    /// The policy file
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_POLICY")]
    policy: PathBuf,
    /// How to print the verdicts
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Read from the cluster: the named CSRs, or else the pending ones
    #[arg(long)]
    live: bool,
    /// What `kubectl get -o yaml` or `-o json` printed (- is standard input); with --live, names of CSRs
    #[arg(value_name = "FILE|NAME", required_unless_present = "live")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    name: &'a str,
    verdict: Verdict,
    reason: Reason,
    message: &'a str,
    machine: &'a Option<String>,
    rule: &'a Option<String>,
    violations: &'a [Violation],
}

pub(super) fn row<'a>((request, decision): (&'a Request, &'a Decision)) -> Row<'a> {
    let Decision {
        verdict,
        message,
        machine,
        rule,
        violations,
        ..
    } = decision;
    Row {
        name: &request.name,
        verdict: *verdict,
        reason: decision.reason,
        message,
        machine,
        rule,
        violations,
    }
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let loaded = Loaded::read(&args.policy)?;
    let (objects, csrs) = if args.live {
        from_cluster(&args).await?
    } else {
        from_files(&args.inputs)?
    };
    let (cluster, clock) = (objects.facts().await?, objects.clock().await?);
    let (inventory, skipped) = gather(loaded, &objects).await;
    warn_of_sources(&inventory, &skipped);
    if csrs.is_empty() {
        output::warning(if args.live {
            "no CSR is pending"
        } else {
            "the input holds no CSR"
        });
    }

    let requests: Vec<_> = csrs.iter().map(|csr| &*csr.request).collect();
    let cache = read_ledger(&objects, clock.now()).await?;
    let facts = Facts {
        ledger: Some(Ledger::just_read(&cache)),
        ..Facts::new(&inventory, &cluster, clock.now())
    };
    let mut answers = Answers::default();
    if requests.iter().any(|request| request.proof.is_some()) {
        let challenged = |csr: Decided| {
            csr.challenge()
                .map(|_| (csr.meta().name.clone(), Ok(Some(csr))))
        };
        answers
            .challenges
            .extend(objects.list(&Query::csrs(), challenged).await?);
    }
    let decisions = decide_all(&requests, facts, answers).await;
    if !args.live && !csrs.is_empty() {
        output::warnings(&gaps(&requests, &inventory, &cluster));
    }
    let judged = requests.iter().copied().zip(&decisions);
    match args.output {
        Format::Text => output::print(&judged.map(show).collect::<Vec<_>>().join("\n"))?,
        Format::Json => output::json(&judged.map(row).collect::<Vec<_>>())?,
    }
    let asks_as = |request: &&Request, node: &str| {
        request.requesting_node() == Some(node)
            || request
                .body
                .content()
                .is_ok_and(|content| content.node_name() == Some(node))
    };
    require_readable(&cache, |node| {
        requests.iter().any(|request| asks_as(request, node))
    })?;
    Ok(Exit::fine_if(decisions.iter().all(|d| {
        matches!(d.verdict, Verdict::Approve | Verdict::Ignore)
    })))
}

pub(super) fn warn_of_sources(inventory: &Inventory, skipped: &[String]) {
    output::warnings(skipped);
    output::warnings(&inventory.warnings());
    warn_of_failing_sources(inventory);
}

pub(super) fn warn_of_failing_sources(inventory: &Inventory) {
    for (source, health) in inventory.source_health() {
        if let Health::Failing { error, .. } = health {
            output::warning(&format!("source {} is failing: {error}", source.name));
        }
    }
}

pub(super) async fn read_ledger(objects: &Objects, now: Timestamp) -> Result<LedgerCache, Failure> {
    Ok(objects
        .cache(now)
        .await
        .map_err(|error| format!("cannot tell which nodes are revoked: {error}"))?)
}

/// Fails if a NodeIdentity of these names cannot be read.
pub(super) fn require_readable(
    cache: &LedgerCache,
    matters: impl Fn(&str) -> bool,
) -> Result<(), Failure> {
    let mut unreadable: Vec<_> = cache
        .all_unreadable()
        .filter(|(node, _)| matters(node))
        .collect();
    unreadable.sort_by_key(|(node, _)| *node);
    let Some((_, cause)) = unreadable.first() else {
        return Ok(());
    };
    let nodes = quoted(unreadable.iter().map(|(node, _)| node), "and");
    let hint =
        "mend it with `kubectl edit nodeidentity`, or delete it: a revocation is then put back";
    Err(format!("the NodeIdentity of {nodes} cannot be read: {cause}\n  hint: {hint}").into())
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

fn from_files(paths: &[PathBuf]) -> Result<(Objects, Vec<Csr>), Failure> {
    let dump = dumps::read(paths).map_err(|mut error| {
        if error.path.as_os_str() != "-" && matches!(error.path.try_exists(), Ok(false)) {
            error.diagnostic.hint =
                "check the path or, if this is the name of a CSR, add --live".into();
        }
        error
    })?;
    let csrs = dump.all(&Query::csrs())?;
    Ok((Objects::Dumped(dump), csrs))
}

async fn from_cluster(args: &Args) -> Result<(Objects, Vec<Csr>), Failure> {
    let objects = Objects::Live(args.target.connect().await?);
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
    let mut csrs = objects
        .list(&Query::csrs(), |csr| Some(csr).filter(wanted))
        .await?;
    if !names.is_empty() {
        let find = |name| {
            csrs.iter()
                .find(|csr| csr.meta.name == name)
                .cloned()
                .ok_or(name)
        };
        let found: Result<_, _> = names.iter().map(|name| find(&**name)).collect();
        csrs = found.map_err(|name| {
            let hint = "`kubectl get csr` lists the names; with none, every pending CSR is judged";
            format!(
                "the cluster has no CSR named {}\n  hint: {hint}",
                Quoted(name)
            )
        })?;
    }
    Ok((objects, csrs))
}

pub(super) fn show((request, decision): (&Request, &Decision)) -> String {
    let (verdict, reason) = (&decision.verdict, decision.reason);
    let style = match verdict {
        Verdict::Approve => GOOD,
        Verdict::Deny => BAD,
        Verdict::Wait => DOUBTFUL,
        Verdict::Ignore => STRONG,
    };
    let mut lines = vec![format!(
        "{STRONG}{}{STRONG:#}: {style}{verdict} {reason}{style:#}",
        printable(&request.name)
    )];
    let mut fact =
        |label: &str, value: String| lines.push(format!("  {FAINT}{label:<9}{FAINT:#} {value}"));
    fact("requester", printable(&request.username));
    if let (Ok(content), false) = (request.body.content(), *verdict == Verdict::Ignore) {
        let names = content
            .common_names
            .iter()
            .chain(&content.dns_names)
            .map(|name| Quoted(name).to_string());
        fact(
            "asks for",
            list(
                names.chain(content.addresses.iter().map(ToString::to_string)),
                "and",
            ),
        );
    }
    if let (Some(machine), Some(rule)) = (&decision.machine, &decision.rule) {
        fact("machine", format!("{machine} (rule {rule})"));
    }
    if let Some(key) = proof_noted_in(&decision.message).filter(|_| *verdict == Verdict::Approve) {
        fact("proven by", format!("{} key {key}", key.method.as_str()));
    }
    for check in decision.checks.iter() {
        if decision
            .violations
            .iter()
            .all(|violation| violation.reason != check)
        {
            lines.push(format!("  {GOOD}pass{GOOD:#}      {}", check.check()));
        }
        for violation in decision
            .violations
            .iter()
            .filter(|violation| violation.reason == check)
        {
            let message =
                output::paragraph(&format!("{}: {}", violation.reason, violation.message), 12);
            lines.push(format!("  {BAD}FAIL{BAD:#}      {message}"));
        }
    }
    if let Some(at) = decision.recheck_at {
        lines.push(format!(
            "  {FAINT}{:<9}{FAINT:#} {at:.0}, or when the evidence changes",
            "next look"
        ));
    }
    lines.join("\n") + "\n"
}
