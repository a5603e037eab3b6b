use std::path::PathBuf;

use super::output::{self, shown};
use super::{Exit, Failure};
use crate::cluster::Target;
use crate::decision::Reason;
use crate::enroll::{self, Issued, Keys, KubeletFlags};
use crate::model::Method;
use crate::text::Quoted;

/// On a machine, before its kubelet: prove which one it is, and get the kubelet its first certificate
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  csr-warden enroll --method tpm -- --hostname-override=worker-1"
)]
pub struct Args {
    /// What to prove it with; auto tries the TPM, then the host key
    #[arg(long, value_parser = ["auto", "tpm", "ssh"], default_value = "auto", env = "CSR_WARDEN_METHOD")]
    method: String,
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

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let flags = KubeletFlags::new(&args.flags);
    let bootstrap = (args.bootstrap_kubeconfig).unwrap_or_else(|| {
        flags.path(
            "bootstrap-kubeconfig",
            "/etc/kubernetes/bootstrap-kubelet.conf",
        )
    });
    if matches!(bootstrap.try_exists(), Ok(false)) {
        output::note(&format!(
            "there is no {}, so nothing is to be done",
            shown(&bootstrap)
        ));
        return Ok(Exit::Fine);
    }
    let (node, folder) = (
        flags.node_name()?,
        args.cert_dir
            .unwrap_or_else(|| flags.path("cert-dir", "/var/lib/kubelet/pki")),
    );
    if enroll::has_certificate(
        &node,
        &folder,
        &flags.path("kubeconfig", "/etc/kubernetes/kubelet.conf"),
    ) {
        output::note(&format!("node {node} has its certificate already"));
        let pair = enroll::current_pair(&folder)?;
        let missing = args
            .write_kubeconfig
            .filter(|path| pair.exists() && !path.exists());
        missing
            .map(|path| enroll::write_kubeconfig(&path, &bootstrap, &pair))
            .transpose()?;
        return Ok(Exit::Fine);
    }

    let method = Method::ALL
        .into_iter()
        .find(|method| method.as_str() == args.method);
    let provers = args.keys.provers(method, output::warning)?;
    enroll::check_writable(&folder)?;
    let client = Target {
        kubeconfig: Some(bootstrap.clone()),
        context: None,
    }
    .connect()
    .await?;
    let Issued {
        certificate,
        key,
        reason,
    } = match enroll::obtain(&client, &node, &provers, &output::note).await {
        Ok(issued) => issued,
        Err(enroll::Failure::Local(why)) => return Err(why.into()),
        Err(enroll::Failure::Refused(why) | enroll::Failure::Unwanted(why)) => {
            output::error(&format!("node {node} was refused: {why}"));
            return Ok(Exit::NotFine);
        }
    };
    if reason != Reason::MachineVerified.as_str() {
        let fix = "turn on enforce, or remove that approver";
        output::warning(&format!(
            "the approval's reason is {}, so csr-warden did not check the proof; {fix}",
            Quoted(reason)
        ));
    }
    let pair = enroll::write_certificate(&folder, &certificate, &key)?;
    args.write_kubeconfig
        .map(|path| enroll::write_kubeconfig(&path, &bootstrap, &pair))
        .transpose()?;
    output::print(&format!("enrolled as node {node}: {}\n", shown(&pair))).map(|()| Exit::Fine)
}
