//! Finding the settings in shell scripts and systemd drop-ins.

use csr_warden::kubelet::Code::*;

use super::try_lint;
use super::{assert_error, assert_marked, assert_only_warns, lint};

#[test]
fn each_way_to_write_the_flags_gives_the_same_arguments() {
    for script in [
        "echo 'KUBELET_EXTRA_ARGS=--v=2 --port=1' > /etc/default/kubelet",
        "echo \"KUBELET_EXTRA_ARGS=\\\"--v=2 --port=1\\\"\" | sudo tee -a /etc/sysconfig/kubelet >/dev/null",
        "printf 'KUBELET_EXTRA_ARGS=--v=%s --port=%d\\n' 2 1 >>/etc/default/kubelet",
        "cat <<-'END' | tee /etc/default/kubelet\n\tKUBELET_EXTRA_ARGS=--v=2 --port=1\n\tEND\nOPTS=--other",
        "sudo bash -c 'cat > /etc/default/kubelet' <<END\nKUBELET_EXTRA_ARGS=--v=2 \\\n --port=1\nEND",
        "A=--v=2\nA=\"$A --port=1\"\nF=/etc/default/kubelet\necho KUBELET_EXTRA_ARGS=\"${A}\" > $F",
        "{ echo [Service]; echo 'Environment=\"KUBELET_EXTRA_ARGS=--v=2 --port=1\"'; } > /a/kubelet.service.d/b.conf",
        "/etc/eks/bootstrap.sh dog \\\n  --kubelet-extra-args '--v=2 --port=1' # it's done",
        "sudo -u root tee /etc/default/kubelet <<< 'KUBELET_EXTRA_ARGS=--v=2 --port=1'",
        "echo $'# it\\'s mine\\nKUBELET_EXTRA_ARGS=--v=2\\t--port=1' >| /etc/default/kubelet",
        "echo KUBELET_EXTRA_ARGS=--v=2 --port=1 > /tmp/a\nsudo install -m 644 /tmp/a /etc/default/kubelet",
        "function f { echo -n KUBELET_ARGS=--v=2 >/etc/default/kubelet; echo ' --port=1' >>/etc/default/kubelet; }",
        "( echo -n KUBELET_ARGS=--v=2; echo ' --port=1' ) > /etc/default/kubelet",
        "{ echo -n KUBELET_ARGS=--v=2; echo ' --port=1'; } | sudo tee /etc/default/kubelet",
        "echo KUBELET_ARGS=--v=2 --port=1 | dd of=/etc/default/kubelet",
        "install -m 644 /dev/stdin /etc/default/kubelet <<< 'KUBELET_ARGS=--v=2 --port=1'",
        "printf '[Service]\\nEnvironment=\"KUBELET_ARGS=--v=2 --port=1\"' > a.conf\nmv a.conf /a/kubelet.service.d/",
        "echo KUBELET_ARGS=--v=2 --port=1 | sed s/NODE_IP/$IP/ > /etc/default/kubelet",
        "(( A = 1 << 3 ))\necho KUBELET_ARGS=--v=2 --port=1 > /etc/default/kubelet",
        "> /etc/default/kubelet\necho KUBELET_ARGS=--v=x\necho KUBELET_ARGS=--v=2 --port=1 >> /etc/default/kubelet",
        "A=--v=2\nA+=' --port=1'\n[ $1 = --kubelet-extra-args ]\n/etc/eks/bootstrap.sh a --kubelet-extra-args \"$A\"",
        "A=\"--kubelet-extra-args '--v=2 --port=1'\"\neval /etc/eks/bootstrap.sh a $A",
        "sed -i 's/^KUBELET_EXTRA_ARGS=/&--v=2 --port=1 /' /etc/default/kubelet",
    ] {
        let text = format!("#!/bin/bash\nDOCKER_OPTS=--debug\nB=\"${{B:-{{\\}}}}\"\n{script}\n");
        assert_only_warns(&text, &[]);
        assert_eq!(
            lint(&text).kubelets[0].arguments,
            ["--v=2", "--port=1"],
            "{text}"
        );
    }
}

#[test]
fn a_fault_is_placed_in_the_script() {
    let cases = [
        (
            "cat >/etc/default/kubelet <<'END'\nKUBELET_EXTRA_ARGS=--node-ip=${IP} # here\nEND",
            Unexpanded,
        ),
        (
            "A=--port=x # here\n/etc/eks/bootstrap.sh dog --kubelet-extra-args \"$A\"",
            InvalidValue,
        ),
        (
            "A='--v=2 --port=1' # here\n/etc/eks/bootstrap.sh dog --kubelet-extra-args $A",
            IgnoredText,
        ),
        (
            "/etc/eks/bootstrap.sh dog --kubelet-extra-args --v=2 \\\n --port=1 # here",
            IgnoredText,
        ),
        (
            "echo KUBELET_ARGS=-v2 >/etc/default/kubelet\necho KUBELET_ARGS= >>/etc/default/kubelet # here",
            Reassigned,
        ),
        (
            "cat >/tmp/a <<END\nkind: KubeletConfiguration\nmaxPods: $N\nport: x # here\nEND",
            WrongShape,
        ),
    ];
    for (script, code) in cases {
        assert_marked(&format!("set -e\nIP=$(hostname -i)\n{script}\n"), code, "");
    }
}

#[test]
fn writes_that_exclude_each_other_are_judged_apart() {
    let write = |level: u8| format!("echo KUBELET_EXTRA_ARGS=--v={level} >> /etc/default/kubelet");
    let one = write(1);
    let two = write(2);
    assert_only_warns(&format!("if a; then {one}; else {two}; fi"), &[]);
    assert_only_warns(
        &format!("a() {{\n{one}\n}}\nfunction b {{\n{two}\n}}\n{one}"),
        &[],
    );
    assert_marked(
        &format!("A=()\n{{\n{one}\n}}\n{two} # here"),
        Reassigned,
        "",
    );
}

#[test]
fn a_script_needs_no_first_line_to_be_one() {
    let write = "echo KUBELET_EXTRA_ARGS=--node-ip=$IP > /etc/default/kubelet";
    assert_eq!(lint(&format!("{{\n{write}\n}}")).format, "shell");
    assert!(try_lint("KUBELET_EXTRA_ARGS=--node-ip=$IP\nkubectl get nodes").is_err());
    assert_eq!(
        lint("{\n\"kind\": \"KubeletConfiguration\"}").format,
        "kubelet"
    );
}

#[test]
fn flags_in_a_file_that_the_unit_does_not_read_are_reported() {
    for path in [
        "/etc/default/kublet",
        "/etc/systemd/system/kubelet.service.d/20-mine",
    ] {
        assert_only_warns(
            &format!("echo KUBELET_EXTRA_ARGS=--v=2 > {path}"),
            &[IgnoredText],
        );
    }
}

#[test]
fn a_drop_in_is_read_by_the_rules_of_a_unit() {
    let unit = "[Service]\nEnvironment=\"KUBELET_A=--v=2 \\\n  --root-dir=/%H/100%%\"\nExecStart=\n\
        ExecStart=/usr/bin/kubelet $KUBELET_A $ELSEWHERE \\\n  --port=1\n";
    assert_only_warns(unit, &[]);
    assert_eq!(
        lint(unit).kubelets[0].arguments,
        ["--v=2", "--root-dir=/%H/100%", "$ELSEWHERE", "--port=1"]
    );
    let cases = [
        (
            "Environment=KUBELET_EXTRA_ARGS=--v=2 --port=1 # here",
            IgnoredText,
        ),
        ("KUBELET_EXTRA_ARGS=--v=2 # here", IgnoredText),
        (
            "ExecStart=/usr/bin/kubelet\nExecStart=/usr/bin/kubelet --v=2 # here",
            Reassigned,
        ),
        (
            "Environment='KUBELET_A=--v=2 --port=1'\nExecStart=/usr/bin/kubelet ${KUBELET_A} # here",
            SwallowedFlag,
        ),
        (
            "Environment=\"KUBELET_EXTRA_ARGS=--node-ip=${IP}\" # here",
            Unexpanded,
        ),
        (
            "ExecStart=/usr/bin/kubelet --v=2\n  --port=1 # here",
            IgnoredText,
        ),
    ];
    for (lines, code) in cases {
        assert_marked(&format!("[Service]\n{lines}\n"), code, "");
    }
}

#[test]
fn text_that_multiplies_or_nests_is_refused_at_a_limit() {
    let variables = format!("#!/bin/sh\nA=x\n{}", "A=$A$A\n".repeat(40));
    let aliases: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    let aliases = format!("kind: KubeletConfiguration\na0: &a0 x\n{aliases}");
    let shells = (0..10).fold(String::new(), |inner, n| {
        format!("bash <<E{n}\n{inner}E{n}\n")
    });
    for (text, limit) in [
        (variables, "limit of 1 MiB"),
        (aliases, "limit of 1 MiB"),
        (shells, "limit of 8 levels"),
    ] {
        assert!(
            try_lint(&text).unwrap_err().message.contains(limit),
            "{text}"
        );
    }
}

#[test]
fn code_or_prose_with_no_assignment_of_flags_is_no_environment_file() {
    for text in [
        "kubelet_extra_args = \"--node-labels=a=${var.b}\"",
        "kubelet_options = [\"--v=2\"]",
        "Pass it on as\n\n    kubeletArgs=flags",
    ] {
        assert_eq!(
            try_lint(text).unwrap_err().message,
            "this is not a kubelet's configuration"
        );
    }
    assert_error("KUBELET_EXTRA_ARGS --v=2", IgnoredText, 1, "");
    assert_error("KUBELET_EXTRA_ARGS = \"--v=x\"", InvalidValue, 1, "");
}

#[test]
fn a_write_that_replaces_the_file_drops_its_flags() {
    let write =
        |flags: &str| format!("echo \"KUBELET_EXTRA_ARGS={flags}\" > /etc/default/kubelet\n");
    assert_only_warns(&(write("--v=2") + &write("--node-ip=$IP")), &[Reassigned]);
    assert_only_warns(&(write("--v=2") + &write("--v=3 --port=1")), &[]);
    assert_only_warns(&(write("--v=2") + &write("$OLD --port=1")), &[]);
}
