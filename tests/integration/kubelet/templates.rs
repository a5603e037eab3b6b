//! Placeholders are unknown values, and all around them is judged.

use csr_warden::kubelet::Code::*;
use lab::Value;

use super::commands::kubelet;
use super::manifests::workers;
use super::{assert_marked, assert_only_warns, indented, lint};

fn with_args(args: &str) -> String {
    workers(&format!(
        "joinConfiguration:\n  nodeRegistration:\n    kubeletExtraArgs:\n{}",
        indented(args, 6)
    ))
}

#[test]
fn placeholders_get_one_note_and_no_finding() {
    let text = with_args(
        "node-ip: '{{ ds.meta_data[\"ip\"] }}'\nmax-pods: ${PODS:=9}\nport: {{ .Values.port | quote }}\n\
         {{- toYaml .Values.more | nindent 12 }}\nnode-labels: a=${A},${MORE}\nregister-with-taints: ${KEY}:NoSchedule",
    );
    let report: Value = serde_json::from_str(&kubelet("lint -o json -", &text).stdout).unwrap();
    assert_eq!(
        (&report["errors"], &report["warnings"]),
        (&0.into(), &0.into()),
        "{report}"
    );
    assert_eq!(
        report["kubelets"][0]["arguments"][0],
        "--max-pods=${PODS:=9}"
    );
    let [note] = report["notes"].as_array().unwrap().as_slice() else {
        panic!("{report}")
    };
    assert!(
        note["line"] == 9 && note["message"].as_str().unwrap().contains("${PODS:=9}"),
        "{note}"
    );
}

#[test]
fn what_stands_beside_a_placeholder_is_judged() {
    let cases = [
        (
            "node-labels: ${A},node-role.kubernetes.io/${ROLE}= # here",
            RestrictedLabel,
        ),
        ("register-with-taints: a=${B}:Never # here", InvalidTaint),
        (
            "{{- if .Values.a }}\nv: '1'\n{{- end }}\nport: '1'\nport: '2' # here",
            Reassigned,
        ),
        ("max-pod: '{{ pods }}' # here", UnknownFlag),
        ("kube-reserved: cpu=${CPU},memory=1GB # here", InvalidValue),
        (
            "{{- if .Values.a }}\nport: '1'\n{{- else }}\nport: x # here\n{{- end }}",
            InvalidValue,
        ),
        (
            "{{- if .Values.a }}\nport: x # here\n{{- else }}\nport: '1'\n{{- end }}",
            InvalidValue,
        ),
    ];
    for (args, code) in cases {
        assert_marked(&with_args(args), code, "");
    }
}

#[test]
fn a_loop_may_start_after_a_key() {
    let taints = "taints: {{ range .taints }}\n- key: {{ .Key }}\n  effect: Never\n{{- end }}";
    let text = workers(&format!(
        "joinConfiguration:\n  nodeRegistration:\n{}",
        indented(taints, 4)
    ));
    let report = lint(&text);
    assert!(
        report.errors == 1 && report.findings[0].code == InvalidTaint,
        "{report:?}"
    );
}

#[test]
fn a_stand_in_is_a_placeholder_only_if_a_command_replaces_it() {
    let text = with_args("node-ip: NODE_IP # here");
    assert_marked(&text, InvalidValue, "an IP address");
    let command = "preKubeadmCommands:\n- sed -i \"s@NODE_IP@$(hostname -i)@\" /run/kubeadm/kubeadm-join-config.yaml";
    assert_only_warns(&(text + &indented(command, 6)), &[]);
}

#[test]
fn a_placeholder_that_one_template_writes_for_another_is_one_value() {
    for placeholder in [
        "{{ `{{ ip }}` }}",
        r#"{{"{{"}} ip {{"}}"}}"#,
        r#"{{ "{{" }} ip }}"#,
        "{{ a | combine({'b': {'c': 1}}) | first }}",
        "'@NODE_IP@'",
        "__NODE_IP__",
    ] {
        let text = with_args(&format!(
            "node-ip: {placeholder}\nport: x # here\nv: '{{{{ level }}}}'"
        ));
        assert_marked(&text, InvalidValue, "--port");
    }
}

#[test]
fn two_ifs_may_set_the_same_flag() {
    assert_only_warns(
        &with_args("{{ if .a }}\nv: '1'\n{{ end }}\n{{ if not .a }}\nv: '2'\n{{ end }}"),
        &[],
    );
}

#[test]
fn content_that_is_not_at_hand_gets_the_note() {
    for (text, named) in [
        (
            &*workers("files: [{path: /etc/default/kubelet, contentFrom: {secret: {name: a}}}]"),
            "contentFrom",
        ),
        (
            "echo $A | base64 -d > /etc/default/kubelet",
            "the output of base64 -d",
        ),
        (
            "echo '  memory: 1Gi' >> /var/lib/kubelet/config.yaml",
            "appended to",
        ),
        (
            "/etc/eks/bootstrap.sh a --kubelet-extra-args '--node-labels=a=${AWS::Region}'",
            "AWS::Region",
        ),
    ] {
        let done = kubelet("lint -o json -", text);
        let report: Value = serde_json::from_str(&done.stdout).unwrap();
        assert!(
            done.status == 0 && report["notes"][0]["message"].to_string().contains(named),
            "{report}"
        );
    }
}
