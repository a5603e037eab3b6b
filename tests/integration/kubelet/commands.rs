//! Both commands through the binary: their streams and exit statuses.

use std::fs::File;

use lab::{Scratch, Value, json};

use super::render::INGRESS;

pub(super) struct Done {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `csr-warden kubelet` with `input` as standard input, beside a policy and its machines.
pub(super) fn kubelet(args: &str, input: &str) -> Done {
    let folder = Scratch::new();
    let rules = INGRESS.replace(
        "name: ingress",
        "name: ingress\n    match: {name: 'dog-.*'}",
    );
    folder.write(
        "policy.yaml",
        format!("version: 1\nsources: {{rack: {{file: {{path: machines.yaml}}}}}}{rules}"),
    );
    folder.write(
        "machines.yaml",
        "machines:\n- {name: dog-1, hostnames: [one.example, both.example], providerID: 'hcloud://1'}\n\
         - {name: dog-2, hostnames: [both.example]}\n- {name: cat}",
    );
    let mut command = lab::isolated(crate::BINARY);
    command
        .current_dir(folder.path())
        .env("CSR_WARDEN_POLICY", "policy.yaml")
        .arg("kubelet")
        .args(args.split(' '));
    let output = command
        .stdin(File::open(folder.write("input", input)).unwrap())
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Done {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

#[test]
fn lint_shows_the_real_arguments_then_each_fault_with_its_place_and_fix() {
    let done = kubelet(
        "lint input",
        "NODEADM_KUBELET_ARGS=\"--node-labels=\"a=b,c=d\" --registry-qps=0\"\n",
    );
    let expected = r#"From NODEADM_KUBELET_ARGS the kubelet gets 1 argument
  '--node-labels=a=b,c=d --registry-qps=0'

error[SwallowedFlag]: input, line 1, column 23: "--node-labels=a=b,c=d" swallows "--registry-qps=0": the kubelet gets them as one argument
     1 | NODEADM_KUBELET_ARGS="--node-labels="a=b,c=d" --registry-qps=0"
       |                       ^
  hint: remove the quotes inside the value: systemd takes one of them as the start of a quoted argument

1 error, 0 warnings
"#;
    assert_eq!(
        (done.status, &*done.stdout, &*done.stderr),
        (1, expected, "")
    );
}

#[test]
fn lint_exits_1_on_errors_0_on_warnings_and_2_when_it_cannot_look() {
    let node_config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {config: {registry-qps: 0}}}";
    let cases = [
        (node_config, 1, "the field is registryPullQPS"),
        (
            "A=--register-with-taints=a:NoSchedule --register-with-taints=b:NoSchedule",
            1,
            "error[DisplacedTaints]",
        ),
        (
            "A=--node-labels=node-role.kubernetes.io/ingress=",
            1,
            "error[RestrictedLabel]",
        ),
        (
            "KUBELET_EXTRA_ARGS=--hostname-override=dog.example",
            0,
            "warning[NameMismatch]",
        ),
        (
            "KUBELET_EXTRA_ARGS=--root-dir=\u{1b}[2J",
            0,
            "  --root-dir=\\u{1b}[2J\n\nno faults",
        ),
    ];
    for (input, status, says) in cases {
        let done = kubelet("lint -", input);
        assert!(
            done.status == status && done.stdout.contains(says),
            "{}: {}",
            done.status,
            done.stdout
        );
    }
    for (args, says) in [
        ("lint absent", "cannot read it"),
        ("lint policy.yaml", "not a kubelet's configuration"),
    ] {
        let done = kubelet(args, "");
        assert_eq!((done.status, &*done.stdout), (2, ""));
        assert!(done.stderr.contains(says), "{}", done.stderr);
    }
}

#[test]
fn what_render_prints_can_be_piped_to_lint() {
    for (format, machine) in [
        ("env", "dog-1"),
        ("kubeadm", "DOG-1"),
        ("nodeadm", "one.example"),
        ("talos", "dog-1.vpn.example"),
    ] {
        let rendered = kubelet(
            &format!("render --format {format} {machine} -- --max-pods 9"),
            "",
        );
        assert_eq!(rendered.status, 0, "{}", rendered.stderr);
        assert!(
            rendered
                .stderr
                .contains("may not set them: node-role.kubernetes.io/ingress"),
            "{}",
            rendered.stderr
        );
        let linted = kubelet("lint -o json -", &rendered.stdout);
        let report: Value = serde_json::from_str(&linted.stdout).unwrap();
        assert_eq!(
            (linted.status, &report["format"]),
            (0, &json!(format)),
            "{report}"
        );
        let got = &report["kubelets"][0];
        assert_eq!(
            (&got["nodeName"], &got["labels"]),
            (&json!("dog-1.vpn.example"), &json!({"pool": "edge"}))
        );
        assert_eq!(got["taints"][2], "csr-warden.io/joining:NoSchedule");
        assert!(
            got["arguments"]
                .as_array()
                .unwrap()
                .contains(&json!("--max-pods=9")),
            "{got}"
        );
    }
}

#[test]
fn a_rule_renders_without_a_name_and_options_shape_the_output() {
    let done = kubelet(
        "render --format env --rule ingress --variable ARGS --no-join-taint",
        "",
    );
    let taints = "dedicated=ingress:NoSchedule,example.com/cold:NoExecute";
    assert_eq!(
        done.stdout,
        format!("ARGS=\"--node-labels=pool=edge --register-with-taints={taints}\"\n")
    );

    let token = "a1b2c3.aaaabbbbccccdddd";
    let hash = format!("sha256:{}", "ab".repeat(32));
    let options = format!(
        "--kubeadm-api v1beta3 --api-server [2001:db8::1]:6443 --token {token} --ca-cert-hash {hash}"
    );
    let done = kubelet(&format!("render --format kubeadm dog-1 {options}"), "");
    let config = lab::yaml(&done.stdout);
    assert_eq!(config["apiVersion"], "kubeadm.k8s.io/v1beta3");
    assert_eq!(
        config["discovery"]["bootstrapToken"],
        json!({"apiServerEndpoint": "[2001:db8::1]:6443", "token": token, "caCertHashes": [hash]})
    );
    assert!(!done.stderr.contains("placeholders"), "{}", done.stderr);
}

#[test]
fn a_refusal_prints_no_configuration() {
    let cases = [
        ("dog-3", "no source has a machine \"dog-3\""),
        ("cat", "machine \"cat\" fits no rule"),
        (
            "both.example",
            "more than one machine: \"dog-1\" and \"dog-2\"",
        ),
        ("--rule egress", "no rule \"egress\", only \"ingress\""),
        ("dog-1 -- --node-ip=$(hostname)", "is not expanded"),
        (
            "dog-1 --no-join-taint -- --register-with-taints=csr-warden.io/joining:NoSchedule",
            "nothing would lift",
        ),
        (
            "dog-1 --token secret",
            "--token is not of the form abcdef.0123456789abcdef",
        ),
        (
            "dog-1 --api-server https://a.example:6443",
            "--api-server is not of the form",
        ),
    ];
    for (args, says) in cases {
        let done = kubelet(&format!("render --format kubeadm {args}"), "");
        assert_eq!((done.status, &*done.stdout), (2, ""), "{args}");
        assert!(
            done.stderr.contains(says) && !done.stderr.contains("secret"),
            "{}",
            done.stderr
        );
    }
}

#[test]
fn a_machine_is_not_rendered_while_a_source_is_failing() {
    let policy = "version: 1\nsources: {rack: {file: {path: machines.yaml}}, cloud: {hetzner: {tokenFile: absent}}}";
    let done = kubelet("render --policy input --format env dog-1", policy);
    assert_eq!((done.status, &*done.stdout), (2, ""));
    assert!(
        done.stderr.contains("source cloud is failing"),
        "{}",
        done.stderr
    );
    assert_eq!(
        kubelet("render --policy input --format env --rule default", policy).status,
        0
    );
}

#[test]
fn render_finds_a_machine_in_the_cluster() {
    let cluster = lab::Cluster::start();
    let folder = Scratch::new();
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "dog.example"}});
    let mut kubectl = std::process::Command::new(lab::tool("kubectl"));
    kubectl
        .arg("--cache-dir")
        .arg(folder.path())
        .arg("--kubeconfig")
        .arg(cluster.kubeconfig());
    lab::run(
        kubectl.args(["create", "--validate=false", "-f", "-"]),
        &node.to_string(),
    );
    // A machine from `nodes` has its Node's name, whatever the rule's templates say.
    let policy = &crate::unbounded(
        "version: 1\nsources: {cluster: {nodes: {}}}\nrules: [{name: a, nodeNames: ['{short}']}]",
    );
    let mut render = lab::isolated(crate::BINARY);
    render
        .args([
            "kubelet",
            "render",
            "--format",
            "env",
            "dog.example",
            "--kubeconfig",
        ])
        .arg(cluster.kubeconfig());
    render
        .arg("--policy")
        .arg(folder.write("policy.yaml", policy));
    assert_eq!(
        lab::run(&mut render, "").trim(),
        "KUBELET_EXTRA_ARGS=\"--hostname-override=dog.example\""
    );
}
