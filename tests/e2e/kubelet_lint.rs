//! Values that a kubelet refuses only once it has a container runtime.

use csr_warden::kubelet::examine;
use lab::{Cluster, Runtime};

#[test]
fn lint_refuses_what_stops_a_kubelet_late_in_its_start() {
    lab::sealed(|sealed| {
        let (cluster, runtime) = (Cluster::start(), Runtime::start(sealed));
        let cases = [
            ("--node-ip=192.0.2.1,192.0.2.2", "bad --node-ip"),
            ("--cloud-provider=aws", "cloud provider"),
            ("--kube-reserved=memory=1GB", "quantities must match"),
            ("--system-reserved=disk=1Gi", "cannot reserve"),
            (
                "--eviction-hard=memory.free<1Gi",
                "unsupported eviction signal",
            ),
            ("--eviction-hard=memory.available<101%", "must be <= 100%"),
            ("--authorization-mode=webhook", "unknown authorization mode"),
        ];
        for (number, (flag, says)) in cases.into_iter().enumerate() {
            assert_eq!(
                examine(&format!("KUBELET_EXTRA_ARGS={flag}"), None)
                    .unwrap()
                    .report
                    .errors,
                1,
                "{flag}"
            );
            let name = format!("dog-{number}");
            let credentials =
                cluster.user_kubeconfig(&format!("system:node:{name}"), "system:nodes");
            let kubelet = runtime.kubelet(&cluster, &name, &format!("203.0.113.1{number}"));
            let line = kubelet
                .credentials(&credentials)
                .args(&[flag])
                .start()
                .wait_log("command failed");
            assert!(line.contains(says), "{flag}: {line}");
        }
    });
}
