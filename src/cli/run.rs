use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use super::daemon::{Daemon, address, bind};
use super::{Exit, Failure};
use crate::cluster::Target;
use crate::controller::{
    Certificate, Cluster, ClusterSpec, Options, OwnCertificate, Ports, Process, Webhook, WebhookKey,
};

/// Run the controller
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden run --policy policy.yaml --dry-run")]
pub(super) struct Args {
    /// The policy file; it and its machine files reload when they change
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_POLICY")]
    policy: PathBuf,
    /// Judge and log, but write nothing
    #[arg(long, env = "CSR_WARDEN_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
    /// Write only while holding the Lease csr-warden
    #[arg(long, env = "CSR_WARDEN_LEADER_ELECT", value_parser = BoolishValueParser::new())]
    leader_elect: bool,
    /// Report it when the API server does not keep other approvers out, as the chart has it do
    #[arg(long, env = "CSR_WARDEN_EXPECT_ENFORCEMENT", value_parser = BoolishValueParser::new())]
    expect_enforcement: bool,
    /// The namespace of the Lease and the RevocationSet [default: the pod's or the context's]
    #[arg(long, value_name = "NS", env = "CSR_WARDEN_LEASE_NAMESPACE")]
    lease_namespace: Option<String>,
    /// Where to serve the admission webhook, at /nodes
    #[arg(long, value_name = "ADDR", env = "CSR_WARDEN_WEBHOOK_LISTEN", value_parser = address)]
    #[arg(requires = "webhook_identity")]
    webhook_listen: Option<SocketAddr>,
    /// The webhook's certificate chain, in PEM; it reloads when it changes
    #[arg(
        long,
        value_name = "FILE",
        env = "CSR_WARDEN_WEBHOOK_CERT",
        group = "webhook_identity",
        requires_all = ["webhook_listen", "webhook_key"]
    )]
    webhook_cert: Option<PathBuf>,
    /// The webhook's private key, in PEM
    #[arg(
        long,
        value_name = "FILE",
        env = "CSR_WARDEN_WEBHOOK_KEY",
        requires = "webhook_cert"
    )]
    webhook_key: Option<PathBuf>,
    /// In place of those two, make a key, and keep its certificate in the caBundle of this MutatingWebhookConfiguration
    #[arg(
        long,
        value_name = "NAME",
        env = "CSR_WARDEN_WEBHOOK_CONFIGURATION",
        group = "webhook_identity"
    )]
    #[arg(requires_all = ["webhook_listen", "webhook_host"])]
    webhook_configuration: Option<String>,
    /// The name or address in that certificate
    #[arg(
        long,
        value_name = "HOST",
        env = "CSR_WARDEN_WEBHOOK_HOST",
        requires = "webhook_configuration"
    )]
    webhook_host: Option<String>,
    /// Have the webhook taint new Nodes only while the policy has node or join settings
    #[arg(long, env = "CSR_WARDEN_WEBHOOK_IF_NEEDED", value_parser = BoolishValueParser::new())]
    webhook_if_needed: bool,
    #[command(flatten)]
    daemon: Daemon,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(args: Args) -> Result<Exit, Failure> {
    let mut key = None;
    let mut own_certificate = None;
    if let (Some(configuration), Some(host)) = (args.webhook_configuration, &args.webhook_host) {
        let (certificate, config) = OwnCertificate::make(configuration, host)?;
        key = Some(WebhookKey::Own(config));
        // A dry run writes nothing.
        own_certificate = Some(certificate).filter(|_| !args.dry_run);
    }
    let spec = ClusterSpec {
        hub: None,
        target: args.target,
        policy: args.policy,
        options: Options {
            dry_run: args.dry_run,
            leader_elect: args.leader_elect,
            expect_enforcement: args.expect_enforcement,
            namespace: args.lease_namespace,
            own_certificate,
            webhook_if_needed: args.webhook_if_needed,
        },
    };
    let cluster = Cluster::open(spec).await?;
    if let (Some(chain), Some(key_file)) = (&args.webhook_cert, &args.webhook_key) {
        let certificate = Certificate::open(chain, key_file).await?;
        key = Some(WebhookKey::Given(Box::new(certificate)));
    }
    let webhook = match (args.webhook_listen, key) {
        (Some(address), Some(key)) => Some(Webhook {
            key,
            listener: bind(address, "--webhook-listen").await?,
        }),
        _ => None,
    };
    let ports = Ports {
        metrics: bind(args.daemon.listen, "--listen").await?,
        webhook,
    };
    let process = Process::start(args.daemon.log_format, args.daemon.log_level)?;
    if let Err(error) = process.guard(cluster, ports).await {
        process.exit_with(&error);
    }
    process.finish();
    Ok(Exit::Fine)
}
