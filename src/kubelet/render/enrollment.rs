//! The systemd drop-in that has a machine prove itself before its kubelet starts.

use super::{Format, Join, Rendered};
use crate::text::Quoted;

const PATH: &str = "/etc/systemd/system/kubelet.service.d/20-csr-warden.conf";
/// Beyond `grace`, for an API server that is not up yet and a slow TPM.
const SPARE_SECONDS: u64 = 600;

/// For kubeadm's unit.
pub(crate) fn drop_in(
    Join {
        policy,
        rule,
        machine,
        ..
    }: Join,
) -> String {
    let accepted = rule.client.attestation.iter();
    let usable: Vec<_> = accepted
        .filter(|method| machine.is_none_or(|entry| entry.keys().any(|key| key.method == **method)))
        .collect();
    // A method that cannot pass would cost each join a denial.
    let method = match usable.as_slice() {
        [only] => format!("Environment=CSR_WARDEN_METHOD={}\n", only.as_str()),
        _ => String::new(),
    };
    format!(
        "# {PATH}\n[Service]\n{method}\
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
        }
        Format::Nodeadm | Format::Talos => {
            rendered.warnings.push(format!(
                "{asks}, and this configuration does not run `csr-warden enroll`"
            ));
        }
    }
}
