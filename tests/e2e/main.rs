//! Tests with a real kubelet and containerd, each in its own namespaces. They need root.

mod attestation;
mod chart;
mod enforce;
mod joining;
mod kubeadm;
mod kubelet_join;
mod kubelet_lint;
mod manual;
mod revocation;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The binary under test.
const BINARY: &str = env!("CARGO_BIN_EXE_csr-warden");

/// The first block of code that holds this text, on a page of the manual.
#[track_caller]
fn block(page: &str, holding: &str) -> String {
    let text = std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let mut blocks = text.split("```").skip(1).step_by(2);
    let Some(block) = blocks.find(|block| block.contains(holding)) else {
        panic!("{page} has no block with {holding:?}");
    };
    textwrap::dedent(block.split_once('\n').unwrap().1)
}

fn runbook(holding: &str) -> String {
    block("docs/runbook.md", holding)
}
