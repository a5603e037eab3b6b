use std::sync::Arc;

use crate::cli::hub_view::PolicyChoice;
use crate::cli::inputs::{Inputs, failing_sources};
use crate::cli::{Exit, Failure, output};
use crate::cluster::{Dump, Objects, Target};
use crate::fleet::{Entry, Fleet, Inventory, Purpose, Resolution};
use crate::kubelet::{self, Discovery, Format, Join, KubeadmApi};
use crate::model::HostName;
use crate::policy::{Policy, Rule, SourceSpec};
use crate::sources::{self, read_policy};
use crate::text::{BadValue, Quoted, printable, quoted};

/// Print a machine's join configuration: its node name, labels, taints and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    csr-warden kubelet render --policy policy.yaml --format kubeadm dog-1\n  \
    csr-warden kubelet render --policy policy.yaml --format nodeadm --rule ingress -- --registry-qps=0")]
pub(crate) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    /// What will read the output
    #[arg(long, value_enum)]
    format: Consumer,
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
    #[arg(
        long,
        value_name = "NAME",
        default_value = "KUBELET_EXTRA_ARGS",
        help_heading = "For env"
    )]
    variable: String,
    /// The config's version; v1beta4 needs kubeadm 1.31
    #[arg(long, value_name = "VERSION", value_parser = ["v1beta3", "v1beta4"], default_value = "v1beta4")]
    #[arg(help_heading = "For kubeadm")]
    kubeadm_api: String,
    /// The API server to join
    #[arg(long, value_name = "HOST:PORT", help_heading = "For kubeadm")]
    api_server: Option<String>,
    /// The bootstrap token
    #[arg(
        long,
        env = "CSR_WARDEN_JOIN_TOKEN",
        hide_env_values = true,
        help_heading = "For kubeadm"
    )]
    token: Option<String>,
    /// The hash of the cluster CA's public key
    #[arg(long, value_name = "sha256:HEX", help_heading = "For kubeadm")]
    ca_cert_hash: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Consumer {
    /// A systemd environment file
    Env,
    /// A JoinConfiguration
    Kubeadm,
    /// A NodeConfig, for Amazon Linux 2023
    Nodeadm,
    /// A machine config patch
    Talos,
    /// The drop-in that runs `enroll` before the kubelet
    Systemd,
}

pub(super) async fn run(mut args: Args) -> Result<Exit, Failure> {
    let Some(name) = args.machine.clone() else {
        let policy = match args.policy.file() {
            Some(path) => Arc::new(read_policy(path)?),
            None => args.policy.load(&mut args.target).await?.policy,
        };
        let name = args.rule.as_deref().unwrap_or_default();
        let rule = policy
            .rules
            .iter()
            .find(|rule| rule.name == name)
            .ok_or_else(|| {
                let known = quoted(policy.rules.iter().map(|rule| &rule.name), "and");
                format!("the policy has no rule {}, only {known}", Quoted(name))
            })?;
        output::warnings(&policy.warnings);
        return print(&args, &policy, rule, None);
    };
    let inventory = inventory(&mut args).await?;
    let entry = find(&inventory.fleet, &name)?;
    let rule = entry.rule.as_ref().ok_or_else(|| {
        format!(
            "machine {} fits no rule, so it would get no certificate",
            Quoted(&entry.machine.name)
        )
    })?;
    for name in &entry.node_names {
        if let Resolution::Ambiguous(..) = inventory.fleet.resolve(name.as_str(), Purpose::Identity)
        {
            let outcome = "neither gets a certificate for it";
            output::warning(&format!(
                "two machines have the node name {name}, so {outcome}"
            ));
        }
    }
    print(&args, &inventory.policy, rule, Some(entry))
}

/// Reaches for a cluster only when a source is in one.
async fn inventory(args: &mut Args) -> Result<Inventory, Failure> {
    let loaded = args.policy.load(&mut args.target).await?;
    let in_cluster =
        |source: &SourceSpec| matches!(source.kind.reader(), sources::Reader::Objects(_));
    let inputs = if loaded.policy.sources.iter().any(in_cluster) {
        Inputs::connect(&args.target).await?
    } else {
        Inputs::of(Objects::Dumped(Dump::default()))
    };
    let gathered = inputs.without_progress().gather(loaded).await;
    gathered.warn_of_records();
    if let Some((name, error)) = failing_sources(&gathered.inventory).next() {
        let doubt = "the machine's name and rule are in doubt";
        let hint = "mend the source, or use --rule, which reads none";
        return Err(
            format!("source {name} is failing, so {doubt}: {error}\n  hint: {hint}").into(),
        );
    }
    Ok(gathered.inventory)
}

#[derive(Debug, thiserror::Error)]
enum FindError {
    #[error("{0}")]
    BadName(BadValue),
    #[error("{} fits more than one machine: {machines}", Quoted(given))]
    Ambiguous { given: String, machines: String },
    #[error("no source has a machine {}\n  hint: {hint}", Quoted(given))]
    Unknown { given: String, hint: String },
}

/// Looks among the machines' names, then their node names, then their hostnames. A machine that is
/// being deleted counts only where no other fits.
fn find<'f>(fleet: &'f Fleet, given: &str) -> Result<&'f Entry, FindError> {
    let name: HostName = given.parse().map_err(FindError::BadName)?;
    let ways: [&dyn Fn(&Entry) -> bool; 3] = [
        &|entry| HostName::parse(&entry.machine.name).as_ref() == Some(&name),
        &|entry| entry.node_names.contains(&name),
        &|entry| entry.machine.hostnames.contains(&name),
    ];
    for fits in ways {
        let mut fitting: Vec<&Entry> = fleet.entries().iter().filter(|entry| fits(entry)).collect();
        if fitting.iter().any(|entry| !entry.machine.deleting) {
            fitting.retain(|entry| !entry.machine.deleting);
        }
        match fitting.as_slice() {
            [] => {}
            [only] => return Ok(only),
            several => {
                return Err(FindError::Ambiguous {
                    given: given.into(),
                    machines: quoted(several.iter().map(|entry| &entry.machine.name), "and"),
                });
            }
        }
    }
    let hint = match fleet.namesake(name.as_str()) {
        Some(near) => format!("did you mean {}?", Quoted(&near.machine.name)),
        None => "for a machine that is not made yet, use --rule".into(),
    };
    Err(FindError::Unknown {
        given: given.into(),
        hint,
    })
}

fn print(
    args: &Args,
    policy: &Policy,
    rule: &Rule,
    machine: Option<&Entry>,
) -> Result<Exit, Failure> {
    let join = Join {
        policy,
        rule,
        machine,
        flags: &args.flags,
        controller_writes_nodes: !args.no_join_taint,
    };
    let format = match args.format {
        Consumer::Systemd if !args.flags.is_empty() => {
            return Err(
                "the drop-in holds no flag for the kubelet; render those with --format \
                 env or kubeadm"
                    .into(),
            );
        }
        Consumer::Systemd => return output::print(&kubelet::drop_in(join)).map(|()| Exit::Fine),
        Consumer::Env => Format::Env {
            variable: args.variable.clone(),
        },
        Consumer::Kubeadm => Format::Kubeadm {
            api: if args.kubeadm_api == "v1beta3" {
                KubeadmApi::V1beta3
            } else {
                KubeadmApi::V1beta4
            },
            discovery: Discovery {
                api_server: args.api_server.clone(),
                token: args.token.clone(),
                ca_cert_hash: args.ca_cert_hash.clone(),
            },
        },
        Consumer::Nodeadm => Format::Nodeadm,
        Consumer::Talos => Format::Talos,
    };
    let rendered = kubelet::render(join, &format).map_err(|refusal| {
        format!(
            "{}\n  hint: {}",
            printable(&refusal.message),
            printable(&refusal.hint)
        )
    })?;
    for warning in &rendered.warnings {
        output::warning(&printable(warning));
    }
    for note in &rendered.notes {
        output::note(&printable(note));
    }
    output::print(&rendered.text).map(|()| Exit::Fine)
}
