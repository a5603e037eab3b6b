//! Render and lint against real kubeadm and kubelet binaries.

use std::process::Command;

use csr_warden::kubelet::KubeadmApi::{V1beta3, V1beta4};
use csr_warden::kubelet::flag_table::{self, ValueType};
use lab::{KUBERNETES, OLD_KUBERNETES, Scratch, kube_tool, tool};

use super::render::INGRESS;
use super::{dog, kubeadm, lint, render};

#[test]
fn kubeadm_validates_what_is_rendered() {
    let scratch = Scratch::new();
    for (version, api) in [
        (KUBERNETES, V1beta4),
        (KUBERNETES, V1beta3),
        (OLD_KUBERNETES, V1beta3),
    ] {
        let flags = ["--max-pods", "9", "--fail-swap-on", "--root-dir=/a \"b\"\\"];
        let whole = render(INGRESS, Some(&dog()), &kubeadm(api), &flags)
            .unwrap()
            .text;
        let bare = render("", None, &kubeadm(api), &[]).unwrap().text;
        for text in [
            format!("{whole}controlPlane: {{localAPIEndpoint: {{advertiseAddress: 192.0.2.1}}}}\n"),
            whole,
            bare,
        ] {
            let mut validate = Command::new(kube_tool(version, "kubeadm"));
            validate
                .args(["config", "validate", "--config"])
                .arg(scratch.write("join.yaml", &text));
            assert_eq!(lab::run(&mut validate, "").trim(), "ok", "{text}");
        }
    }
}

#[test]
fn lint_predicts_the_environment_file_that_kubeadm_writes() {
    let scratch = Scratch::new();
    let config = r#"
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration:
  name: dog.example
  criSocket: unix:///nonexistent.sock
  taints: [{key: a, effect: NoSchedule}]
  kubeletExtraArgs:
    - {name: root-dir, value: "a b\\c$d\té\u00a0\x01"}
    - {name: node-labels, value: z=1}
    - {name: node-labels, value: a=1}
    - {name: lock-file, value: '"a \"b\""'}
    - {name: --max-pods, value: "9"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0
"#;
    let mut init = Command::new(tool("kubeadm"));
    init.args(["init", "phase", "kubelet-start", "--dry-run", "--config"])
        .arg(scratch.write("init.yaml", config));
    lab::run(init.env("KUBEADM_INIT_DRYRUN_DIR", scratch.path()), "");
    let written = std::fs::read_to_string(scratch.join("kubeadm-flags.env")).unwrap();
    let mut real = lint(&written).kubelets.remove(0).arguments;
    real.retain(|argument| !argument.starts_with("--pod-infra-container-image="));
    assert_eq!(lint(config).kubelets[0].arguments, real);
}

#[test]
fn every_flag_of_the_kubelet_is_known_and_so_is_whether_it_takes_a_value() {
    for version in [KUBERNETES, OLD_KUBERNETES] {
        let help = lab::run(
            Command::new(kube_tool(version, "kubelet")).arg("--help"),
            "",
        );
        let usages: Vec<_> = help
            .lines()
            .filter_map(|line| line.get(6..)?.strip_prefix("--")?.split("  ").next())
            .collect();
        assert!(usages.len() > 100, "{help}");
        for usage in usages {
            let (name, value) = usage.split_once(' ').unwrap_or((usage, ""));
            // The help names a value for these two booleans.
            let is_switch = value.is_empty() || ["seccomp-default", "version"].contains(&name);
            assert_eq!(
                flag_table::value_type(name).map(|kind| kind == ValueType::Switch),
                Some(is_switch),
                "{usage}"
            );
        }
    }
}

#[test]
fn lint_refuses_the_arguments_that_the_kubelets_parser_refuses() {
    let cases = "--fail-swap-on false|--fail-swap-on=no|--fail-swap-on=F|-v 2|-v2|-node-ip=192.0.2.1|--max_pods 0x10|\
        --max-pods=|--max-pods|--node-labels=a,,b=c|--register-with-taints=|--register-with-taints=a|\
        --register-with-taints=a=:NoSchedule|--register-with-taints=a:NoSchedule,|\
        --register-with-taints=a:NoSchedule,a=b:NoSchedule|--kube-reserved=cpu|--kube-reserved=cpu=1,|\
        --eviction-hard=a=b|--sync-frequency=10|--sync-frequency=1h1.5m|--feature-gates=A|--address=x|-- x|\
        --container-runtime=remote";
    for case in cases.split('|') {
        // With --version it parses every flag, then exits without starting.
        let real = Command::new(tool("kubelet"))
            .arg("--version")
            .args(case.split(' '))
            .output()
            .unwrap();
        assert_eq!(
            lint(&format!("KUBELET_ARGS={case}")).errors == 0,
            real.status.success(),
            "{case}: {real:?}"
        );
    }
}
