//! The systemd drop-in that has a machine prove itself before its kubelet starts.

use super::{Format, Join, Rendered};
use crate::model::Method;
use crate::text::Quoted;

const PATH: &str = "/etc/systemd/system/kubelet.service.d/20-csr-warden.conf";
/// Beyond `grace`, for an API server that is not up yet and a slow TPM.
const SPARE_SECONDS: u64 = 600;

const STRONGEST_FIRST: [Method; 3] = [Method::Tpm, Method::Ssh, Method::Address];

/// For kubeadm's unit.
pub(crate) fn drop_in(
    Join {
        policy,
        rule,
        machine,
        ..
    }: Join,
) -> String {
    let client = &rule.client;
    let mut usable = Vec::new();
    for method in STRONGEST_FIRST {
        let has_key = machine.is_none_or(|entry| entry.keys().any(|key| key.method() == method));
        if client.attestation.contains(&method) && (has_key || method == Method::Address) {
            usable.push(method.as_str());
        }
    }
    // A method that cannot pass would cost each join a denial. Unless told, `enroll` tries both keys.
    let mut settings = String::new();
    if usable.len() == 1 || client.callback.is_some() {
        settings += &format!("Environment=CSR_WARDEN_METHOD={}\n", usable.join(","));
    }
    if let Some(callback) = &client.callback {
        settings += &format!("Environment=CSR_WARDEN_PORT={}\n", callback.port);
    }
    format!(
        "# {PATH}\n[Service]\n{settings}\
         ExecStartPre=/usr/bin/csr-warden enroll -- $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS\nTimeoutStartSec={}\n",
        policy.grace.as_secs() + SPARE_SECONDS
    )
}

/// Adds it as a comment, if the rule asks for a proof.
pub(super) fn append(join: Join, format: &Format, rendered: &mut Rendered) {
    if !join.rule.client.needs_proof() {
        return;
    }
    let asks = format!("rule {} has client.attestation", Quoted(&join.rule.name));
    match format {
        Format::Env { .. } | Format::Kubeadm { .. } => {
            rendered.text.extend(
                drop_in(join)
                    .lines()
                    .map(|line| format!("# {}\n", line.trim_start_matches("# "))),
            );
            rendered.notes.push(format!(
                "{asks}, so install the drop-in at the end too; --format systemd prints it alone"
            ));
            if let Some(callback) = &join.rule.client.callback {
                let port = callback.port;
                rendered.notes.push(format!(
                    "the machine's firewall must let csr-warden's pods reach TCP port {port}"
                ));
            }
        }
        Format::Nodeadm | Format::Talos => {
            rendered.warnings.push(format!(
                "{asks}, and this configuration does not run `csr-warden enroll`"
            ));
        }
    }
}
