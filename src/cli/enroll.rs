//! `csr-warden enroll`.

use std::path::{Path, PathBuf};

use super::output::{self, shown};
use super::{Exit, Failure};
use crate::decision::Reason;
use crate::enroll::{self, EnrollError, Keys, KubeletFlags, Prover};
use crate::model::{KeyKind, Method};
use crate::text::Quoted;

// Where kubeadm puts them.
const BOOTSTRAP_KUBECONFIG: &str = "/etc/kubernetes/bootstrap-kubelet.conf";
const KUBECONFIG: &str = "/etc/kubernetes/kubelet.conf";
const CERT_DIR: &str = "/var/lib/kubelet/pki";

/// On a machine, before its kubelet: prove which one it is, and get the kubelet its first certificate
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  csr-warden enroll --method tpm -- --hostname-override=worker-1"
)]
pub(super) struct Args {
    /// What to prove it with, in order; auto is the TPM, then the host key
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "auto",
        env = "CSR_WARDEN_METHOD"
    )]
    method: Vec<Choice>,
    /// Where to listen, for the method address: the rule's client.callback.port
    #[arg(long, default_value_t = Method::DEFAULT_PORT, value_parser = privileged_port, env = "CSR_WARDEN_PORT")]
    port: u16,
    #[command(flatten)]
    keys: Keys,
    /// The kubeconfig with the token [default: the kubelet's, or /etc/kubernetes/bootstrap-kubelet.conf]
    #[arg(long, value_name = "FILE")]
    bootstrap_kubeconfig: Option<PathBuf>,
    /// Where the kubelet keeps its certificates [default: the kubelet's, or /var/lib/kubelet/pki]
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// Write the kubelet's kubeconfig too, as one with rotateCertificates: false needs
    #[arg(long, value_name = "FILE")]
    write_kubeconfig: Option<PathBuf>,
    /// The kubelet's flags, for its node name and its paths
    #[arg(last = true, value_name = "KUBELET_FLAG")]
    flags: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Auto,
    Tpm,
    Ssh,
    Address,
}

fn privileged_port(text: &str) -> Result<u16, &'static str> {
    let port = text
        .parse()
        .ok()
        .filter(|port| Method::PRIVILEGED_PORTS.contains(port));
    port.ok_or("it must be from 1 to 1023, where only root can listen")
}

pub(super) async fn run(args: Args) -> Result<Exit, Failure> {
    let flags = KubeletFlags::new(&args.flags);
    let bootstrap = match &args.bootstrap_kubeconfig {
        Some(path) => path.clone(),
        None => flags.path("bootstrap-kubeconfig", BOOTSTRAP_KUBECONFIG),
    };
    if matches!(bootstrap.try_exists(), Ok(false)) {
        let path = shown(&bootstrap);
        output::note(&format!("there is no {path}, so nothing is to be done"));
        return Ok(Exit::Fine);
    }

    let node = flags.node_name()?;
    let folder = match &args.cert_dir {
        Some(path) => path.clone(),
        None => flags.path("cert-dir", CERT_DIR),
    };
    if !enroll::has_certificate(&node, &folder, &flags.path("kubeconfig", KUBECONFIG)) {
        return get_certificate(&args, &node, &folder, &bootstrap).await;
    }

    output::note(&format!("node {node} has its certificate already"));
    let pair = enroll::current_pair(&folder)?;
    if let Some(kubeconfig) = &args.write_kubeconfig
        && pair.exists()
        && !kubeconfig.exists()
    {
        enroll::write_kubeconfig(kubeconfig, &bootstrap, &pair)?;
    }
    Ok(Exit::Fine)
}

/// A method that this machine cannot use is passed over with a warning, as long as it can use another.
async fn provers(args: &Args) -> Result<Vec<Prover>, Failure> {
    let mut provers = Vec::new();
    let mut errors = Vec::new();
    for choice in &args.method {
        let opened = match choice {
            Choice::Auto => args.keys.provers(None, output::warning),
            Choice::Tpm => args.keys.provers(Some(KeyKind::Tpm), output::warning),
            Choice::Ssh => args.keys.provers(Some(KeyKind::Ssh), output::warning),
            Choice::Address => Prover::listening(args.port)
                .await
                .map(|prover| vec![prover]),
        };
        match opened {
            Ok(opened) => provers.extend(opened),
            Err(error) => errors.push(error),
        }
    }
    let fatal = if provers.is_empty() {
        errors.pop()
    } else {
        None
    };
    for error in errors {
        output::warning(&error.to_string());
    }
    match fatal {
        Some(error) => Err(error.into()),
        None => Ok(provers),
    }
}

async fn get_certificate(
    args: &Args,
    node: &str,
    folder: &Path,
    bootstrap: &Path,
) -> Result<Exit, Failure> {
    let provers = provers(args).await?;
    enroll::check_writable(&enroll::current_pair(folder)?)?;
    if let Some(kubeconfig) = &args.write_kubeconfig {
        enroll::check_writable(kubeconfig)?;
    }
    let client = enroll::connect(bootstrap, &output::note).await?;

    let issued = match enroll::obtain(&client, node, &provers, &output::note).await {
        Ok(issued) => issued,
        Err(EnrollError::Local(error)) => return Err(error.into()),
        Err(refusal) => {
            output::error(&format!("node {node} was refused: {refusal}"));
            return Ok(Exit::NotFine);
        }
    };
    if issued.reason != Reason::MachineVerified.as_str() {
        output::warning(&format!(
            "the approval's reason is {}, so csr-warden did not check the proof; turn on enforce, \
             or remove that approver",
            Quoted(&issued.reason)
        ));
    }

    let pair = enroll::write_certificate(folder, &issued.certificate, &issued.key)?;
    if let Some(kubeconfig) = &args.write_kubeconfig {
        enroll::write_kubeconfig(kubeconfig, bootstrap, &pair)?;
    }
    output::print(&format!("enrolled as node {node}: {}\n", shown(&pair)))?;
    Ok(Exit::Fine)
}
