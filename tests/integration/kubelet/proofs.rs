//! `render` writes what a proof by token or by address needs, and `lint` notices what would defeat it.

use crate::commands::Desk;

const POLICY: &str = "
version: 1
signers: [serving, client]
sources: {rack: {file: {path: machines.yaml}}, capi: {clusterApi: {cluster: dog}}}
rules:
  - {name: made, match: {source: capi}}
  - name: pool
    client: {attestation: [address, ssh], callback: {networks: [192.0.2.0/24], port: 900}}
";

fn desk() -> Desk {
    let policy = POLICY
        .replace(", capi: {clusterApi: {cluster: dog}}", "")
        .replace("  - {name: made, match: {source: capi}}\n", "");
    Desk::new()
        .with("both.yaml", POLICY)
        .with("policy.yaml", policy)
        .with(
            "machines.yaml",
            "machines: [{name: ant, bootstrapToken: aaaaaa}]",
        )
}

#[test]
fn render_names_the_methods_the_port_and_the_token() {
    let render = |args: &str| desk().run(&format!("kubelet render {args}"));
    render("--policy policy.yaml --format systemd --rule pool")
        .expect(0, &["METHOD=ssh,address\n", "PORT=900\n"]);
    render("--policy policy.yaml --format systemd ant").expect(0, &["METHOD=address\n"]);
    render("--policy policy.yaml --format kubeadm ant")
        .expect(0, &["whose ID is aaaaaa", "TCP port 900"]);
    render("--policy policy.yaml --format kubeadm ant --token aaaaaa.0123456789abcdef")
        .expect(0, &[]);
    render("--policy policy.yaml --format kubeadm ant --token bbbbbb.0123456789abcdef")
        .expect(2, &["whose ID is aaaaaa"]);
    render("--policy both.yaml --format kubeadm --rule made").expect(0, &["leave discovery out"]);
}

#[test]
fn lint_notices_a_shared_token_and_a_port_that_anyone_can_take() {
    let config = |kind: &str, home: &str, discovery: &str| {
        let spec = format!("{{joinConfiguration: {{discovery: {discovery}}}}}");
        format!(
            "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: {kind}\nspec: {}",
            home.replace('@', &spec)
        )
    };
    let template = |discovery| config("KubeadmConfigTemplate", "{template: {spec: @}}", discovery);
    let token = "{bootstrapToken: {token: aaaaaa.s3cret0123456789}}";
    let drop_in = desk()
        .run("kubelet render --policy policy.yaml --format systemd ant")
        .out;
    let script = |line: &str| {
        format!(
            "#!/bin/sh\n{line}\ncat > /etc/systemd/system/kubelet.service.d/20.conf <<'EOF'\n{drop_in}EOF\n"
        )
    };
    for (text, is_weak) in [
        (template(token), true),
        (
            template("{tlsBootstrapToken: aaaaaa.s3cret0123456789}"),
            true,
        ),
        (
            template("{file: {kubeConfigPath: /etc/discovery.conf}}"),
            true,
        ),
        (
            template("{bootstrapToken: {apiServerEndpoint: 'api:6443'}}"),
            false,
        ),
        (
            config("KubeadmControlPlane", "{kubeadmConfigSpec: @}", token),
            true,
        ),
        (config("KubeadmConfig", "@", token), false),
        (drop_in.clone(), false),
        (drop_in.replace("900", "9000"), true),
        (
            script("sysctl -w net.ipv4.ip_unprivileged_port_start=80"),
            true,
        ),
        (
            script("sysctl -w net.ipv4.ip_unprivileged_port_start=901"),
            false,
        ),
    ] {
        let ran = desk().with("file", &text).run("kubelet lint -o json file");
        assert!(
            ran.status != Some(2) && !ran.out.contains("s3cret"),
            "{ran:?}"
        );
        assert_eq!(ran.out.contains("WeakProof"), is_weak, "{text}\n{ran:?}");
    }
}

#[test]
fn a_policy_cannot_half_ask_for_an_address() {
    for (old, new, cause) in [
        (
            ", callback: {networks: [192.0.2.0/24], port: 900}",
            "",
            "no networks",
        ),
        ("[192.0.2.0/24]", "[]", "no networks"),
        ("900", "1024", "any user of a machine"),
        ("900", "0", "port 0"),
        ("address, ", "", "does nothing without the method address"),
    ] {
        desk()
            .with("bad.yaml", POLICY.replace(old, new))
            .run("validate bad.yaml")
            .expect(1, &[cause]);
    }
    let pool = POLICY.replace(
        "{name: made, match: {source: capi}}",
        "{name: listed, match: {source: rack}}",
    );
    let desk = desk()
        .with("old.yaml", &pool)
        .with("new.yaml", pool.replace("0/24", "0/23"));
    desk.run("diff old.yaml new.yaml")
        .expect(1, &["address in 192.0.2.0/23, on port 900"]);
}
