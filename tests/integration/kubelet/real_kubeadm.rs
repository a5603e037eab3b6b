//! The real kubeadm's opinion of each kubeadm file that a test makes a claim about.

use std::process::Command;

use csr_warden::kubelet::Code::*;
use csr_warden::kubelet::Severity;
use lab::{KUBERNETES, OLD_KUBERNETES, Scratch, kube_tool};

use super::commands::kubelet;
use super::{assert_error, assert_only_warns, lint_alone};

/// What lint does not judge is filled in: how a node finds its cluster, and a version, which
/// kubeadm would look up.
fn validates(version: &str, text: &str) -> bool {
    let endpoint = "localAPIEndpoint: {advertiseAddress: 192.0.2.1}";
    let discovery = "discovery: {file: {kubeConfigPath: 'https://api.invalid/config'}}";
    let mut text = text.to_owned();
    for (kind, key, line) in [
        ("Join", "\ndiscovery:", discovery),
        ("Init", "\nlocalAPIEndpoint:", endpoint),
    ] {
        let kind = format!("kind: {kind}Configuration\n");
        if !text.contains(key) {
            text = text.replace(&kind, &format!("{kind}{line}\n"));
        }
    }
    if text.contains("kind: InitConfiguration") && !text.contains("kubernetesVersion") {
        let api = text.lines().next().unwrap();
        text = format!(
            "{api}\nkind: ClusterConfiguration\nkubernetesVersion: v{version}\n---\n{text}"
        );
    }
    let text = text.replace("controlPlane: {}", &format!("controlPlane: {{{endpoint}}}"));
    let scratch = Scratch::new();
    let mut validate = Command::new(kube_tool(version, "kubeadm"));
    validate
        .args(["config", "validate", "--config"])
        .arg(scratch.write("config.yaml", text));
    validate.output().unwrap().status.success()
}

/// kubeadm refuses a file exactly when lint finds a fault in its form or in the node's name. Flags
/// and the KubeletConfiguration are for the kubelet to refuse.
#[track_caller]
pub(super) fn assert_agrees(text: &str) {
    let documents = text
        .split("---\n")
        .filter_map(|part| part.get(part.find("apiVersion: kubeadm.k8s.io/")?..));
    let own = documents.collect::<Vec<_>>().join("---\n");
    // One that stands inside another file is a piece or a patch.
    if own.contains("\nnodeRegistration") || own.contains("\ncontrolPlane") {
        let findings = lint_alone(&own).findings;
        let is_malformed = findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
            .any(|error| {
                [WrongShape, UnknownField, Reassigned, InvalidNodeName].contains(&error.code)
                    || error
                        .diagnostic
                        .message
                        .starts_with("\"--hostname-override=")
            });
        assert_eq!(
            validates(KUBERNETES, &own),
            !is_malformed,
            "{own}\n{findings:#?}"
        );
    }
}

fn join(version: &str, rest: &str) -> String {
    format!("apiVersion: kubeadm.k8s.io/{version}\nkind: JoinConfiguration\n{rest}\n")
}

#[test]
fn kubeadm_refuses_the_forms_that_lint_refuses() {
    let cases = [
        (
            "v1beta2",
            "nodeRegistration: {name: dog}",
            WrongShape,
            1,
            "no supported kubeadm",
        ),
        (
            "v1beta3",
            "nodeRegistration: {imagePullSerial: true}",
            UnknownField,
            3,
            "v1beta4",
        ),
        (
            "v1beta3",
            "nodeRegistration: {kubeletExtraArgs: {fail-swap-on: false}}",
            WrongShape,
            3,
            "in quotes",
        ),
        (
            "v1beta4",
            "nodeRegistration: {ignorePreflightErrors: Swap}",
            WrongShape,
            3,
            "a list",
        ),
        (
            "v1beta4",
            "nodeRegistration: {name: dog_1}",
            InvalidNodeName,
            3,
            "a Node's name",
        ),
        (
            "v1beta4",
            "nodeRegistration: {name: dog, name: cat}",
            Reassigned,
            3,
            "set again",
        ),
        (
            "v1beta4",
            "nodeRegistration:\ntaints: []",
            UnknownField,
            4,
            "nodeRegistration.taints",
        ),
        (
            "v1beta4",
            "controlPlane:\n  nodeRegistration: {}",
            UnknownField,
            4,
            "wrong place",
        ),
        (
            "v1beta4",
            "nodeRegistration: {}\nmaxPods: 9",
            UnknownField,
            4,
            "not a key of JoinConfiguration",
        ),
    ];
    for (version, rest, code, line, says) in cases {
        assert_error(&join(version, rest), code, line, says);
    }
    let sound = join(
        "v1beta4",
        "nodeRegistration: {imagePullSerial: no, taints: [{key: a, effect: NoSchedule, timeAdded: null}]}",
    );
    assert_only_warns(&sound, &[]);
    assert_error(
        &format!("{sound}---\n{sound}"),
        WrongShape,
        6,
        "a second JoinConfiguration",
    );
    let cluster = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n";
    assert_error(
        &format!("{cluster}nodeRegistration: {{}}\n"),
        UnknownField,
        4,
        "an InitConfiguration",
    );
    let config = "---\napiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
    assert_only_warns(&format!("{sound}{config}"), &[IgnoredText]);
}

#[test]
fn each_kubeadm_reads_the_api_versions_that_lint_says() {
    for version in [OLD_KUBERNETES, KUBERNETES] {
        for api in ["v1beta2", "v1beta3", "v1beta4"] {
            let text = join(api, "nodeRegistration: {name: dog}");
            let done = kubelet(&format!("lint --kubelet-version v{version} -"), &text);
            assert_eq!(
                done.status == 0,
                validates(version, &text),
                "{version} {api}: {}",
                done.stdout
            );
        }
    }
}
