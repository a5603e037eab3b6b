//! The drop-in that `kubelet render` gives, and what `kubelet lint` makes of a call of `enroll`.

use super::*;

const BOTH: &str = "$KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS";

/// The severity of each `NameMismatch`.
#[track_caller]
fn lint(content: &str) -> Vec<String> {
    let scratch = Scratch::new();
    let (status, printed) = run(&["kubelet", "lint", text(&scratch.write("file", content))]);
    assert!(status < 2, "{content}\n{printed}");
    let lines = printed
        .lines()
        .filter(|line| line.contains("enroll takes the node name"));
    lines
        .map(|line| {
            if line.contains("error") {
                "error"
            } else {
                "warning"
            }
            .into()
        })
        .collect()
}

#[test]
fn render_gives_the_drop_in_only_when_the_rule_asks_for_a_proof() {
    let scratch = Scratch::new();
    scratch.write(
        "machines.yaml",
        listing(json!([{"name": "ant", "tpmEKs": ["ab".repeat(32)]}])),
    );
    let render = |client: &str, format: &str, who: &str| {
        let policy = scratch.write("policy.yaml", policy(client).replace("0s", "20m"));
        let (status, printed) = run(&[
            "kubelet",
            "render",
            "--policy",
            text(&policy),
            "--format",
            format,
            who,
        ]);
        assert_eq!(status, 0, "{printed}");
        printed
    };
    let asks = "attestation: [tpm, ssh]";
    let call = format!("ExecStartPre=/usr/bin/csr-warden enroll -- {BOTH}\n");
    let drop_in = render(asks, "systemd", "ant");
    assert!(
        drop_in.ends_with(&format!(
            "[Service]\nEnvironment=CSR_WARDEN_METHOD=tpm\n{call}TimeoutStartSec=1800\n"
        )),
        "{drop_in}"
    );
    assert_eq!(lint(&drop_in), [""; 0]);
    assert!(!render(asks, "systemd", "--rule=all").contains("METHOD"));
    for format in ["env", "kubeadm"] {
        assert!(render(asks, format, "ant").contains(&format!("\n# {call}")));
        assert!(!render("", format, "ant").contains("enroll"));
    }
    assert!(render(asks, "talos", "ant").contains("warning: rule \"all\" has client.attestation"));
}

#[test]
fn lint_notices_when_enroll_and_the_kubelet_would_disagree_on_the_name() {
    let unit = |enroll: &str, more: &str| {
        format!("[Service]\nExecStartPre=-/usr/bin/csr-warden enroll {enroll}\n{more}\n")
    };
    let named = |name: &str| {
        format!(
            "ExecStart=\nExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS {BOTH} --hostname-override={name}"
        )
    };
    let user_data = |enroll: &str| {
        let join = "apiVersion: kubeadm.k8s.io/v1beta4\n      kind: JoinConfiguration\n      nodeRegistration: {name: ant.vpn}";
        format!(
            "#cloud-config\nwrite_files:\n  - path: /run/join.yaml\n    content: |\n      {join}\nruncmd:\n  - csr-warden enroll {enroll}\n  - kubeadm join --config /run/join.yaml\n"
        )
    };
    let script = |end: &str| {
        let drop_in = unit(&format!("-- {BOTH}"), "");
        format!(
            "#!/bin/sh\ncat > /etc/systemd/system/kubelet.service.d/20.conf <<{end}\n{drop_in}EOF\n"
        )
    };
    for (content, wanted) in [
        (unit(&format!("--method ssh -- {BOTH}"), ""), None),
        (
            unit("-- ${KUBELET_KUBEADM_ARGS} $KUBELET_EXTRA_ARGS", ""),
            Some("warning"),
        ),
        (
            unit("-- --hostname-override=%H", &named("%l")),
            Some("warning"),
        ),
        (
            unit(
                &format!("-- {BOTH}"),
                &format!("ExecStart=/usr/bin/kubelet {BOTH} --node-ip ${{IP}}"),
            ),
            None,
        ),
        (
            unit(
                &format!("-- {BOTH}"),
                &format!("Environment=IP=--node-ip=::\nExecStart=/usr/bin/kubelet {BOTH} $IP"),
            ),
            None,
        ),
        (
            unit(
                &format!("-- {BOTH}"),
                &format!(
                    "Environment=KUBELET_CONFIG_ARGS=--hostname-override=a\nExecStart=/usr/bin/kubelet $KUBELET_CONFIG_ARGS {BOTH}"
                ),
            ),
            Some("warning"),
        ),
        (script("'EOF'"), None),
        (script("EOF"), Some("warning")),
        (unit("-- --hostname-override ANT", &named("ant")), None),
        (unit("-- --hostname-override=%H", &named("%H")), None),
        (unit("", ""), Some("warning")),
        (unit("-- $KUBELET_KUBEADM_ARGS", ""), Some("warning")),
        (
            unit("-- $KUBELET_EXTRA_ARGS $KUBELET_KUBEADM_ARGS", ""),
            Some("warning"),
        ),
        (unit(&format!("-- {BOTH}"), &named("ant")), Some("warning")),
        (
            unit("-- --hostname-override=bee", &named("ant")),
            Some("error"),
        ),
        (user_data("-- --hostname-override=ant.vpn"), None),
        (user_data("-- --hostname-override=$(hostname).vpn"), None),
        (user_data("-- --hostname-override=ant"), Some("error")),
        (user_data(""), Some("warning")),
    ] {
        assert_eq!(lint(&content), Vec::from_iter(wanted), "{content}");
    }
}
