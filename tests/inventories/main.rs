//! Tests with the real programs that hold or export an inventory. moto is a third party's imitation of EC2.

mod exports;
mod moto;
mod netbox;
#[path = "../integration/sources/offline.rs"]
#[expect(dead_code, reason = "no test here has cluster objects")]
mod offline;

use lab::Csr;

/// The binary under test.
const BINARY: &str = env!("CARGO_BIN_EXE_csr-warden");

fn serving(node: &str, address: &str) -> Csr {
    Csr::serving(node).dns(node).ip(address)
}

/// The page's block that holds this text.
fn block(page: &'static str, holding: &str) -> &'static str {
    let mut blocks = page.split("```").skip(1).step_by(2);
    blocks
        .find(|block| block.contains(holding))
        .expect(holding)
        .split_once('\n')
        .unwrap()
        .1
}

fn policy(rest: &str) -> String {
    format!("version: 1\ngrace: 0s\nsigners: [serving, client]\n{rest}")
}
