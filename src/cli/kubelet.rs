use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, STRONG};
use super::{Failure, Status};
use crate::cluster::{Dump, Objects, Target};
use crate::fleet::{Entry, Fleet, Health, Inventory, Purpose, Resolution};
use crate::inventory::kinds::ObjectSource;
use crate::inventory::{Loaded, gather, read_policy};
use crate::kubelet::{self, Discovery, Format, Join, KubeadmApi, Kubelet, Report, Severity};
use crate::limits;
use crate::names::HostName;
use crate::policy::{Policy, Rule};
use crate::text::{Quoted, count, list, printable};

/// Write or check the configuration that a kubelet joins with
#[derive(clap::Subcommand)]
pub enum Command {
    Render(Box<RenderArgs>),
    Lint(LintArgs),
}

/// Print a machine's join configuration: its node name, labels, taints and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    csr-warden kubelet render --policy policy.yaml --format kubeadm dog-1\n  \
    csr-warden kubelet render --policy policy.yaml --format nodeadm --rule ingress -- --registry-qps=0")]
pub struct RenderArgs {
    /// The policy file
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_POLICY")]
    policy: PathBuf,
    /// What will read the output
    #[arg(long, value_enum)]
    format: Reader,
    /// The machine's name, or one of its node names or hostnames
    #[arg(required_unless_present = "rule", conflicts_with = "rule")]
    machine: Option<String>,
    /// Render for this rule's machines that are not made yet
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Leave out the join taint, for a controller that may not write Nodes
    #[arg(long)]
    no_join_taint: bool,
    #[command(flatten)]
    target: Target,
    /// More flags for the kubelet
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
    /// The variable to set
    #[arg(long, value_name = "NAME", default_value = "KUBELET_EXTRA_ARGS", help_heading = "For env")]
    variable: String,
    /// The config's version; v1beta4 needs kubeadm 1.31
    #[arg(long, value_name = "VERSION", value_parser = ["v1beta3", "v1beta4"], default_value = "v1beta4")]
    #[arg(help_heading = "For kubeadm")]
    kubeadm_api: String,
    /// The API server to join
    #[arg(long, value_name = "HOST:PORT", help_heading = "For kubeadm")]
    api_server: Option<String>,
    /// The bootstrap token
    #[arg(long, env = "CSR_WARDEN_JOIN_TOKEN", hide_env_values = true, help_heading = "For kubeadm")]
    token: Option<String>,
    /// The hash of the cluster CA's public key
    #[arg(long, value_name = "sha256:HEX", help_heading = "For kubeadm")]
    ca_cert_hash: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Reader {
    /// A systemd environment file
    Env,
    /// A JoinConfiguration
    Kubeadm,
    /// A NodeConfig, for Amazon Linux 2023
    Nodeadm,
    /// A machine config patch
    Talos,
}

/// Show the arguments that a kubelet would really get from a file, and explain each fault
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    csr-warden kubelet lint user-data.txt\n  \
    cat /var/lib/kubelet/kubeadm-flags.env /etc/default/kubelet | csr-warden kubelet lint -")]
pub struct LintArgs {
    /// How to print the report
    #[arg(short, long, value_enum, default_value_t)]
    output: output::Format,
    /// An environment file, NodeConfig, user data, or kubeadm, kubelet or Talos config (- is standard input)
    file: PathBuf,
}

pub async fn run(command: Command) -> Result<Status, Failure> {
    match command {
        Command::Render(args) => render(*args).await,
        Command::Lint(args) => lint(&args),
    }
}

async fn render(args: RenderArgs) -> Result<Status, Failure> {
    let Some(name) = &args.machine else {
        let policy = read_policy(&args.policy)?;
        let rule =
            policy.rules.iter().find(|rule| Some(&rule.name) == args.rule.as_ref()).ok_or_else(|| {
                let known = list(policy.rules.iter().map(|rule| Quoted(&rule.name)), "and");
                format!(
                    "the policy has no rule {}, only {known}",
                    Quoted(args.rule.as_deref().unwrap_or_default())
                )
            })?;
        return print_rendered(&args, &policy, rule, None);
    };
    let inventory = inventory(&args).await?;
    let entry = find(&inventory.fleet, name)?;
    let rule = entry.rule.as_ref().ok_or_else(|| {
        format!("machine {} fits no rule, so it would get no certificate", Quoted(&entry.machine.name))
    })?;
    for name in &entry.node_names {
        if let Resolution::Ambiguous(..) = inventory.fleet.resolve(name.as_str(), Purpose::Identity) {
            output::warning(&format!(
                "two machines have the node name {name}, so neither gets a certificate for it"
            ));
        }
    }
    print_rendered(&args, &inventory.policy, rule, Some(entry))
}

/// Reaches for a cluster only when a source is in one.
async fn inventory(args: &RenderArgs) -> Result<Inventory, Failure> {
    let loaded = Loaded::read(&args.policy)?;
    let objects = match loaded.policy.sources.iter().any(|source| ObjectSource::new(&source.kind).is_some()) {
        true => Objects::Live(args.target.connect().await?),
        false => Objects::Dumped(Dump::default()),
    };
    let (inventory, skipped) = gather(loaded, &objects).await;
    output::warnings(&skipped);
    for (source, health) in inventory.sources() {
        if let Health::Failing { error, .. } = health {
            output::warning(&format!(
                "source {} is failing, so its names are missing here: {error}",
                source.name
            ));
        }
    }
    Ok(inventory)
}

fn find<'f>(fleet: &'f Fleet, given: &str) -> Result<&'f Entry, String> {
    let name: HostName = given.parse().map_err(|bad| format!("{bad}"))?;
    let by_name = |entry: &Entry| HostName::parse(&entry.machine.name).as_ref() == Some(&name);
    let by_node_name = |entry: &Entry| entry.node_names.contains(&name);
    let by_hostname = |entry: &Entry| entry.machine.hostnames.contains(&name);
    for fits in [&by_name as &dyn Fn(&Entry) -> bool, &by_node_name, &by_hostname] {
        let found: Vec<&Entry> = fleet.entries().iter().filter(|entry| fits(entry)).collect();
        let live: Vec<&Entry> = found.iter().copied().filter(|entry| !entry.machine.deleting).collect();
        match if live.is_empty() { found } else { live }.as_slice() {
            [] => {}
            [only] => return Ok(only),
            several => {
                let names = list(several.iter().map(|entry| Quoted(&entry.machine.name)), "and");
                return Err(format!("{} fits more than one machine: {names}", Quoted(given)));
            }
        }
    }
    let hint = match fleet.namesake(name.as_str()) {
        Some(near) => format!("did you mean {}?", Quoted(&near.machine.name)),
        None => "for a machine that is not made yet, use --rule".into(),
    };
    Err(format!("no source has a machine {}\n  hint: {hint}", Quoted(given)))
}

fn print_rendered(
    args: &RenderArgs,
    policy: &Policy,
    rule: &Rule,
    machine: Option<&Entry>,
) -> Result<Status, Failure> {
    let format = match args.format {
        Reader::Env => Format::Env { variable: args.variable.clone() },
        Reader::Kubeadm => Format::Kubeadm {
            api: if args.kubeadm_api == "v1beta3" { KubeadmApi::V1beta3 } else { KubeadmApi::V1beta4 },
            discovery: Discovery {
                api_server: args.api_server.clone(),
                token: args.token.clone(),
                ca_cert_hash: args.ca_cert_hash.clone(),
            },
        },
        Reader::Nodeadm => Format::Nodeadm,
        Reader::Talos => Format::Talos,
    };
    let join =
        Join { policy, rule, machine, flags: &args.flags, controller_writes_nodes: !args.no_join_taint };
    let rendered = kubelet::render(join, &format).map_err(|refusal| {
        format!("{}\n  hint: {}", printable(&refusal.message), printable(&refusal.hint))
    })?;
    rendered.warnings.iter().for_each(|warning| output::warning(&printable(warning)));
    rendered.notes.iter().for_each(|note| output::note(&printable(note)));
    output::print(&rendered.text).map(|()| Status::Fine)
}

fn lint(args: &LintArgs) -> Result<Status, Failure> {
    let text = output::read_input(&args.file, limits::KUBELET_FILE_BYTES)?;
    let report = kubelet::lint(&text).map_err(|fault| fault.in_file(&args.file, &text))?;
    match args.output {
        output::Format::Text => output::print(&show(&report, &args.file, &text))?,
        output::Format::Json => output::json(&to_json(&report))?,
    }
    Ok(Status::fine_if(report.errors == 0))
}

fn show(report: &Report, path: &Path, text: &str) -> String {
    let mut blocks: Vec<String> = report.kubelets.iter().map(show_kubelet).collect();
    blocks.extend(report.findings.iter().map(|finding| {
        let (style, word) =
            if finding.severity == Severity::Error { (BAD, "error") } else { (DOUBTFUL, "warning") };
        format!(
            "{style}{word}[{:?}]:{style:#} {}",
            finding.code,
            finding.diagnostic.clone().in_file(path, text)
        )
    }));
    let total = format!("{}, {}", count(report.errors, "error"), count(report.warnings, "warning"));
    blocks.push(match report.errors + report.warnings {
        0 => format!("{GOOD}no faults{GOOD:#}"),
        all if all > report.findings.len() => format!("{total}; {} are shown", report.findings.len()),
        _ => total,
    });
    blocks.join("\n\n") + "\n"
}

fn show_kubelet(Kubelet { source, arguments, node }: &Kubelet) -> String {
    let from = if source.is_empty() { "this file".into() } else { printable(source) };
    let mut lines = vec![format!(
        "{STRONG}From {from} the kubelet gets {}{STRONG:#}",
        count(arguments.len(), "argument")
    )];
    // Quotes show where an argument with spaces ends.
    lines.extend(arguments.iter().map(|argument| match argument.is_empty() || argument.contains(' ') {
        true => format!("  '{}'", printable(argument)),
        false => format!("  {}", printable(argument)),
    }));
    let labels: Vec<String> = node.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let taints: Vec<String> = node.taints.iter().map(ToString::to_string).collect();
    let facts = [
        ("name", node.name.clone().unwrap_or_default()),
        ("labels", labels.join(", ")),
        ("taints", taints.join(", ")),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    lines.extend(facts.map(|(what, value)| format!("{FAINT}Node {what}:{FAINT:#} {value}")));
    lines.join("\n")
}

fn to_json(report: &Report) -> Value {
    let kubelets = report.kubelets.iter().map(|Kubelet { source, arguments, node }| {
        let labels: Map<_, _> = node.labels.iter().map(|(key, value)| (key.to_string(), value.as_str().into())).collect();
        let taints: Vec<String> = node.taints.iter().map(ToString::to_string).collect();
        json!({"source": source, "arguments": arguments, "nodeName": node.name, "labels": labels, "taints": taints})
    });
    let findings = report.findings.iter().map(|finding| {
        let fault = &finding.diagnostic;
        json!({
            "severity": finding.severity, "code": finding.code, "line": fault.line, "column": fault.column,
            "message": fault.message, "fix": fault.hint,
        })
    });
    json!({
        "format": report.format, "kubelets": Value::from_iter(kubelets), "findings": Value::from_iter(findings),
        "errors": report.errors, "warnings": report.warnings,
    })
}
