//! Finding the settings in Cluster API, Karpenter, kind and Talos files, and in ConfigMaps.

use csr_warden::kubelet::Code::*;

use super::try_lint;
use super::{assert_marked, assert_only_warns, indented, lint};

const ROLE: &str = "node-labels: node-role.kubernetes.io/edge= # here";
const OTHERS: &str =
    "apiVersion: v1\nkind: Secret\nstringData: {kubelet: --max-pods=x}\n---\nnot: [yaml\n---\n";

pub(super) fn workers(spec: &str) -> String {
    let header = "apiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: KubeadmConfigTemplate\nspec:\n  template:\n";
    format!("{header}    spec:\n{}", indented(spec, 6))
}

fn node_class(alias: &str, user_data: &str) -> String {
    let header = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nspec:\n";
    format!(
        "{header}  amiSelectorTerms: [{{alias: {alias}@latest}}]\n  userData: |\n{}",
        indented(user_data, 4)
    )
}

#[test]
fn every_cluster_api_kind_is_read_among_other_objects() {
    for (kind, path) in [
        ("KubeadmConfig", "spec joinConfiguration"),
        (
            "KubeadmConfigTemplate",
            "spec template spec joinConfiguration",
        ),
        (
            "KubeadmControlPlane",
            "spec kubeadmConfigSpec initConfiguration",
        ),
        (
            "KubeadmControlPlaneTemplate",
            "spec template spec kubeadmConfigSpec joinConfiguration",
        ),
    ] {
        let keys = path
            .split(' ')
            .chain(["nodeRegistration", "kubeletExtraArgs"])
            .rev();
        let body = keys.fold(ROLE.to_owned(), |body, key| {
            format!("{key}:\n{}", indented(&body, 2))
        });
        let text = format!(
            "{OTHERS}apiVersion: controlplane.cluster.x-k8s.io/v1beta1\nkind: {kind}\n{body}"
        );
        assert_marked(&text, RestrictedLabel, "node-role");
    }
    let class = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nspec:\n  patches:\n  - definitions:\n    \
        - selector: {kind: KubeadmConfigTemplate}\n      jsonPatches:\n      - op: add\n        \
        path: /spec/template/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs/-\n        \
        value: {name: max-pods, value: lots} # here\n";
    assert_marked(class, InvalidValue, "--max-pods");
}

#[test]
fn a_cluster_api_objects_files_and_commands_are_read() {
    let unit = "/etc/systemd/system/kubelet.service.d/20.conf";
    let cases = [
        (
            "files:\n- path: /etc/default/kubelet\n  content: |\n    # a\n\n    KUBELET_EXTRA_ARGS=--port=x # here",
            InvalidValue,
        ),
        (
            &format!(
                "files:\n- path: {unit}\n  content: |\n    Environment=KUBELET_EXTRA_ARGS=-v2 # here"
            ),
            IgnoredText,
        ),
        (
            "files:\n- path: /p/kubeletconfiguration0+strategic.json\n  content: '{\"maxPods\": \"9\"}' # here",
            WrongShape,
        ),
        (
            "preKubeadmCommands:\n- set -e\n- \"echo \\\"KUBELET_EXTRA_ARGS=--v=2\n  --port=x\\\" >/etc/default/kubelet\" # here",
            InvalidValue,
        ),
        (
            "preKubeadmCommands:\n- echo 'maxPods: 9' >> /var/lib/kubelet/config.yaml # here",
            WrongShape,
        ),
        (
            "preKubeadmCommands: echo KUBELET_EXTRA_ARGS=--v=2 > /etc/default/kubelet # here",
            WrongShape,
        ),
        (
            "joinConfiguration:\nnodeRegistration: {name: a} # here",
            UnknownField,
        ),
        ("files: {path: /etc/default/kubelet} # here", WrongShape),
        (
            "files:\n- path: /etc/default/kubelet\n  contents: KUBELET_EXTRA_ARGS=--v=2 # here",
            UnknownField,
        ),
        ("joinConfiguration:\n  files: [] # here", UnknownField),
        (
            "joinConfiguration: {nodeRegistration: {name: a}}\njoinConfiguration: {} # here",
            Reassigned,
        ),
        (
            "preKubeadmCommands: [a]\npreKubeadmCommands: [b] # here",
            Reassigned,
        ),
        (
            "joinConfiguration:\n  keyOfAFork: {}\n  nodeRegistation: {} # here",
            UnknownField,
        ),
        (
            "joinConfiguration:\n  kubeletExtraArgs: {v: '2'} # here",
            UnknownField,
        ),
        (
            "joinConfiguration:\n  nodeRegistration:\n    kubeletExtraArgs: [{name: v, value: '2'}] # here",
            WrongShape,
        ),
    ];
    for (spec, code) in cases {
        assert_marked(&workers(spec), code, "");
    }
}

#[test]
fn a_name_that_a_command_sets_is_hidden_from_kubeadm() {
    let command = "preKubeadmCommands:\n\
        - echo \"KUBELET_EXTRA_ARGS=--hostname-override=$(hostname).vpn.example\" > /etc/default/kubelet";
    let named = |name: &str| {
        workers(&format!(
            "{command}\njoinConfiguration: {{nodeRegistration: {{name: '{name}'}}}}"
        ))
    };
    assert_only_warns(&workers(command), &[NameMismatch]);
    assert_only_warns(&named("{{ v1.local_hostname }}"), &[NameMismatch]);
    assert_only_warns(&named("{{ v1.local_hostname }}.vpn.example"), &[]);
}

#[test]
fn an_ec2_node_class_is_read_for_its_ami_family() {
    let config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet: {config: {maxPods: 9}} # here\n";
    let mime = format!(
        "Content-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: application/node.eks.aws\n\n{config}--B\n"
    );
    assert_marked(
        &node_class("al2023", &mime.replace("maxPods", "max-pods")),
        UnknownField,
        "maxPods",
    );
    assert_marked(&node_class("al2", &mime), IgnoredText, "no nodeadm");
    let script = "#!/bin/bash\n/etc/eks/bootstrap.sh a --kubelet-extra-args --v=2 # here";
    assert_marked(&node_class("al2023", script), IgnoredText, "bootstrap.sh");
    let write = "echo KUBELET_EXTRA_ARGS=--v=2 > /etc/sysconfig/kubelet";
    assert_only_warns(&node_class("al2023", write), &[IgnoredText]);
    assert_only_warns(&node_class("custom", write), &[]);
    let sound = node_class("al2023", "#!/bin/bash\necho hello");
    assert_only_warns(&sound, &[]);
    assert_marked(
        &format!("{sound}  kubelet: {{kubeReserved: {{memory: 1GB}}}} # here\n"),
        InvalidValue,
        "1Gi",
    );
    assert_marked(
        &format!("{sound}  kubelet: {{evictionSoft: {{pid.available: 5%}}}} # here\n"),
        InvalidValue,
        "grace",
    );
}

#[test]
fn config_maps_and_kinds_patches_are_read() {
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kubelet-config}\ndata:\n  kubelet: |\n    \
        apiVersion: kubelet.config.k8s.io/v1beta1\n    kind: KubeletConfiguration\n    cgroupDriver: Systemd # here\n";
    assert_marked(map, InvalidValue, "write systemd");
    assert_eq!(lint(map).findings[0].diagnostic.column, 19);
    let join = "kind: ConfigMap\ndata:\n  join: |\n    kind: JoinConfiguration\n    nodeRegistration: {name: a_b} # here\n";
    assert_marked(join, InvalidNodeName, "a_b");
    let kind = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes:\n- kubeadmConfigPatches:\n  - |\n";
    let patch =
        format!("kind: InitConfiguration\nnodeRegistration:\n  kubeletExtraArgs:\n    {ROLE}");
    assert_marked(
        &format!("{kind}{}", indented(&patch, 4)),
        RestrictedLabel,
        "node-role",
    );
    // kind's own config has a higher upper threshold than the kubelet's default.
    assert_only_warns(
        &format!("{kind}    kind: KubeletConfiguration\n    imageGCLowThresholdPercent: 90\n"),
        &[],
    );
}

#[test]
fn a_kind_nodes_labels_and_its_kubeadm_command_count() {
    let nodes = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes:\n";
    assert_marked(
        &format!("{nodes}- labels:\n    a: b\n    kubernetes.io/role: c # here\n"),
        RestrictedLabel,
        "",
    );
    let node = |role: &str, kind: &str| {
        format!(
            "- {{role: {role}, kubeadmConfigPatches: ['{{kind: {kind}Configuration, nodeRegistration: {{}}}}']}}\n"
        )
    };
    let sound = [
        node("worker", "Join"),
        node("control-plane", "Init"),
        node("control-plane", "Join"),
    ]
    .concat();
    assert_only_warns(&format!("{nodes}{sound}"), &[]);
    let swapped = [node("control-plane", "Join"), node("worker", "Init")].concat();
    assert_only_warns(&format!("{nodes}{swapped}"), &[IgnoredText, IgnoredText]);
}

#[test]
fn settings_in_a_neighbouring_kind_are_reported() {
    let object = |api: &str, kind: &str, spec: &str| {
        format!(
            "apiVersion: {api}\nkind: {kind}\nspec:\n  template:\n    spec:\n      {spec} # here\n"
        )
    };
    let pool =
        |version: &str, spec: &str| object(&format!("karpenter.sh/{version}"), "NodePool", spec);
    assert_marked(
        &pool("v1", "kubelet: {maxPods: 9}"),
        UnknownField,
        "EC2NodeClass",
    );
    assert_marked(
        &pool("v1beta1", "kubelet: {maxPods: x}"),
        WrongShape,
        "maxPods",
    );
    let machines = |spec: &str| object("cluster.x-k8s.io/v1beta2", "MachineDeployment", spec);
    assert_marked(
        &machines("joinConfiguration: {nodeRegistration: {}}"),
        UnknownField,
        "configRef",
    );
    assert!(
        try_lint(&[pool("v1", "taints: []"), machines("version: v1.34.3")].join("---\n")).is_err()
    );
}

#[test]
fn every_document_of_a_talos_config_is_read() {
    let first = "machine: {kubelet: {extraArgs: {max-pods: 9}}}\n---\n";
    let cases = [
        (
            "machine:\n  kubelet: {extraArgs: {max-pods: lots}} # here",
            InvalidValue,
        ),
        (
            "apiVersion: v1alpha1\nkind: KubeletConfig\nconfig: {maxPod: 9} # here",
            UnknownField,
        ),
        (
            "machine:\n  kubelet: {extraArgs: {feature-gates: {A: true}}} # here",
            WrongShape,
        ),
        (
            "machine:\n  kubelet: {nodeIP: {validSubnet: []}} # here",
            UnknownField,
        ),
        (
            "machine:\n  kubelet: {clusterDNS: 192.0.2.1} # here",
            WrongShape,
        ),
        ("machine: {}\ncluster:\n  kubelet: {} # here", UnknownField),
        (
            "machine:\n  kubelet:\n    extraConfig: {port: 1} # here",
            InvalidValue,
        ),
        (
            "- {op: add, path: /machine/kubelet/extraArgs, value: {port: x}} # here",
            InvalidValue,
        ),
    ];
    for (second, code) in cases {
        assert_marked(&format!("{first}{second}\n"), code, "");
    }
    let named = "apiVersion: v1alpha1\nkind: HostnameConfig\nhostname: dog.example\n---\n\
        apiVersion: v1alpha1\nkind: KubeNodeConfig\nregisterWithFQDN: true\ntaints: {a: NoSchedule}\n";
    assert_only_warns(named, &[]);
    assert_eq!(
        lint(named).kubelets[0].node.name.as_deref(),
        Some("dog.example")
    );
}

#[test]
fn damaged_yaml_is_refused_and_not_passed_over() {
    let text = workers("joinConfiguration: {nodeRegistration: {name: a}}");
    let pasted = try_lint(&text.replacen(": ", ":\u{a0}", 1)).unwrap_err();
    assert!(
        pasted.hint.contains("line 1 has a no-break space"),
        "{pasted:?}"
    );
    let fenced = try_lint(&format!("```yaml\n{text}a: |\n  set -e\n```\n")).unwrap_err();
    assert!(
        fenced.line == 1 && fenced.message.contains("not YAML"),
        "{fenced:?}"
    );
}

#[test]
fn what_is_not_read_is_named() {
    let cases = [
        ("[settings.kubernetes]\nmax-pods = 9\n", "Bottlerocket"),
        (&node_class("bottlerocket", "[settings]"), "Bottlerocket"),
        ("kubelet-arg:\n- max-pods=9\n", "k3s or RKE2"),
        ("curl -sfL https://get.k3s.io | sh -\n", "k3s configuration"),
        (
            "apiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: RKE2ConfigTemplate\n",
            "RKE2",
        ),
        (
            "apiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: K0sWorkerConfigTemplate\n",
            "k0s",
        ),
        (
            "systemd: {units: [{dropins: [{contents: Environment=KUBELET_EXTRA_ARGS=-v2}]}]}",
            "Butane",
        ),
        (
            &workers(
                "ignition: {containerLinuxConfig: {additionalConfig: 'a: KUBELET_EXTRA_ARGS'}}",
            ),
            "Butane",
        ),
        (
            &workers("files: [{path: /etc/default/kubelet, encoding: base64, content: QT0K}]"),
            "encoded",
        ),
        (
            "apiVersion: k0s.k0sproject.io/v1beta1\nkind: ClusterConfig\n",
            "k0s",
        ),
        (
            "#!/bin/sh\nk0s install worker --kubelet-extra-args=--v=2",
            "k0s",
        ),
        (
            "storage: {files: [{contents: {inline: KUBELET_EXTRA_ARGS=-v2}}]}",
            "Butane",
        ),
        (
            "<powershell>\n& $Start -KubeletExtraArgs '--max-pods=9'\n</powershell>",
            "PowerShell",
        ),
        (
            "write_files: [{path: /etc/default/kubelet, content: !!binary S1VCRUxFVF9BPS12Mgo=}]",
            "encoded",
        ),
        (
            "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n",
            "eksctl",
        ),
        ("IyEvYmluL2Jhc2gKZWNobyBoZWxsbwo=\n", "encoded"),
    ];
    for (text, name) in cases {
        let refusal = try_lint(text).unwrap_err().message;
        assert!(refusal.contains(name), "{text}\n{refusal}");
    }
}

#[test]
fn settings_that_a_slip_hides_are_reported() {
    let eks = |kind: &str, spec: &str| {
        format!(
            "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: {kind}\nspec:\n  {spec} # here\n"
        )
    };
    let kind = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n";
    let part = "Content-Type: multipart/mixed; boundary=B\n\n--C\nContent-Type: application/node.eks.aws # here\n\n\
        kind: NodeConfig\nspec: {kubelet: {}}\n--B--";
    let cases = [
        (
            workers("joinConfiguration: {nodeRegistration: {}}")
                + "apiVersion: v1\nkind: Secret # here",
            Reassigned,
        ),
        (
            "kind: Secret\n...\nkind: KubeletConfiguration\nport: x # here".into(),
            WrongShape,
        ),
        (
            "kind: ConfigMap\nmetadata: {name: kubelet-config}\ndata:\n  kubelet: {port: 1} # here"
                .into(),
            WrongShape,
        ),
        (
            eks("EKSConfigTemplate", "kubeletExtraArgs: {v: '2'}"),
            UnknownField,
        ),
        (
            eks("NodeadmConfig", "kubeletExtraArgs: {v: '2'}"),
            UnknownField,
        ),
        (
            eks(
                "EKSConfig",
                "preBootstrapCommands: [echo KUBELET_ARGS=-v=x >/etc/sysconfig/kubelet]",
            ),
            InvalidValue,
        ),
        (format!("{kind}kubeadmConfigPatch: [] # here"), UnknownField),
        (node_class("al2023", part), IgnoredText),
    ];
    for (text, code) in cases {
        assert_marked(&text, code, "");
    }
    assert_only_warns(
        &format!("{kind}kubeadmConfigPatches: ['nodeRegistration: {{name: a}}']"),
        &[IgnoredText],
    );
}
