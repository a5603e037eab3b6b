//! `kubelet lint` over a repository, and what it may print in a CI log.

use lab::{Scratch, Value};

use super::commands::kubelet;

#[test]
fn the_worst_file_decides_the_status_and_unrelated_files_are_passed_over() {
    let folder = Scratch::new();
    let [good, bad, other, unread] = [
        ("good", "A=--v=2"),
        ("bad", "A=--v=x"),
        ("other", "kind: Pod"),
        ("unread", "[settings.kubernetes]"),
    ]
    .map(|(name, text)| folder.write(name, text).display().to_string());
    for (first, second, status) in [
        (&good, &other, 0),
        (&bad, &good, 1),
        (&other, &other, 2),
        (&unread, &bad, 2),
    ] {
        assert_eq!(
            kubelet(&format!("lint {first} {second}"), "").status,
            status,
            "{first} {second}"
        );
    }
    let done = kubelet(&format!("lint -o json {unread} {good} {other} {bad}"), "");
    let report: Value = serde_json::from_str(&done.stdout).unwrap();
    let names = [
        &report["refused"][0]["file"],
        &report["files"][0]["file"],
        &report["passedOver"][0],
        &report["files"][1]["file"],
    ];
    assert_eq!(
        names.map(|name| name.as_str().unwrap()),
        [unread, good, other, bad]
    );
    assert_eq!(report["errors"], 1);
}

#[test]
fn json_escapes_control_and_direction_characters() {
    let value = "--root-dir=é\u{7f}\u{9b}\u{202e}\u{2066}\u{e0001}";
    let done = kubelet("lint -o json -", &format!("A={value}"));
    assert!(
        done.stdout
            .contains(r"é\u007f\u009b\u202e\u2066\udb40\udc01"),
        "{}",
        done.stdout
    );
    assert_eq!(
        serde_json::from_str::<Value>(&done.stdout).unwrap()["kubelets"][0]["arguments"][0],
        value
    );
}

#[test]
fn tokens_and_keys_are_not_printed() {
    let secret = "hunter2hunter2xx";
    for text in [
        format!(
            "kubeadm join --token abcdef.{secret}; echo KUBELET_ARGS=--v=x >/etc/default/kubelet"
        ),
        format!("{{kind: JoinConfiguration, nodeRegistration: [], certificateKey: {secret}}}"),
        format!("kind: JoinConfiguration\ndiscovery: {{token: abcdef.{secret}]"),
        format!("A=--v=x --storage-driver-password {secret} --manifest-url-header=X-Key:{secret}"),
    ] {
        for format in ["text", "json"] {
            let done = kubelet(&format!("lint -o {format} -"), &text);
            let printed = done.stdout + &done.stderr;
            assert!(done.status != 0 && !printed.contains(secret), "{printed}");
        }
    }
}

#[test]
fn a_label_called_secret_is_shown() {
    assert!(
        kubelet("lint -", "A=--node-labels=secret=true")
            .stdout
            .contains("--node-labels=secret=true")
    );
}
