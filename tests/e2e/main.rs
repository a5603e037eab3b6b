//! Tests with a real kubelet and containerd, each in its own namespaces. They need root.

mod attestation;
mod chart;
mod enforce;
mod joining;
mod kubeadm;
mod kubelet_join;
mod kubelet_lint;
mod revocation;

/// The binary under test.
const BINARY: &str = env!("CARGO_BIN_EXE_csr-warden");

/// The runbook's block of commands that holds this text.
fn runbook(holding: &str) -> &'static str {
    let mut blocks = include_str!("../../docs/runbook.md")
        .split("```")
        .skip(1)
        .step_by(2);
    blocks
        .find(|block| block.contains(holding))
        .expect(holding)
        .split_once('\n')
        .unwrap()
        .1
}
