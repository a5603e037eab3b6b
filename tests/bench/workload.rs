//! Numbered machines and their requests.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};

use lab::{CSRS, Cluster, Csr, Value, Warden, WardenBuilder};

pub(crate) const POLICY: &str = r#"
version: 1
signers: [serving]
sources: {rack: {file: {path: machines.yaml}}}
rules:
  - name: vpn
    nodeNames: ["{name}.netbird.cloud", "{name}"]
"#;

pub(crate) fn name(n: usize) -> String {
    format!("worker-{n}")
}

pub(crate) fn address(n: usize) -> String {
    Ipv4Addr::from_bits(Ipv4Addr::new(100, 64, 0, 1).to_bits() + n as u32).to_string()
}

pub(crate) fn machines(count: usize) -> String {
    let line = |n| {
        format!(
            "  - {{name: {}, addresses: [{}], labels: {{pool: p{}}}}}\n",
            name(n),
            address(n),
            n % 8
        )
    };
    format!("machines:\n{}", (0..count).map(line).collect::<String>())
}

pub(crate) fn warden(cluster: &Cluster, policy: &str, machine_count: usize) -> WardenBuilder {
    let warden = Warden::new(crate::BINARY, cluster)
        .policy(policy)
        .file("machines.yaml", &machines(machine_count));
    warden.args(&["--log-format", "json"])
}

/// Machine `n`'s serving request, with the address of machine `owner`.
pub(crate) fn serving(n: usize, owner: usize) -> Csr {
    Csr::serving(&name(n)).dns(&name(n)).ip(&address(owner))
}

/// Signed ahead of time, so that making keys is not what is measured.
pub(crate) fn prepared(requests: impl Iterator<Item = Csr>) -> Vec<Csr> {
    requests
        .map(|csr| csr.clone().with_pem(&csr.pem()))
        .collect()
}

pub(crate) fn in_parallel<T: Sync>(items: &[T], threads: usize, work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed)))
                    .for_each(&work)
            });
        }
    });
}

pub(crate) fn submit_all(cluster: &Cluster, requests: &[Csr]) {
    in_parallel(requests, 8, |csr| _ = cluster.submit(csr));
}

pub(crate) fn wait_decided(warden: &Warden, count: usize) {
    warden.wait_metric(
        "csr_warden_decision_latency_seconds_count",
        &[],
        count as f64,
    );
}

/// Deletes every CSR, after checking that this many were approved.
pub(crate) fn clear(cluster: &Cluster, approved: usize) {
    let deleted: Value = cluster.delete(CSRS);
    let verdicts = deleted["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(lab::Verdict::of);
    assert_eq!(
        verdicts.filter(|verdict| verdict.approved).count(),
        approved
    );
}
