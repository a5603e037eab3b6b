//! The Hetzner guide, followed as it is written.

use std::fs::{read, read_to_string};
use std::os::unix::fs::symlink;

use base64::prelude::*;
use lab::{Cluster, Csr, Scratch, json, tool};

use super::{assert_only_warns, lint};
use crate::sources::crds::CAPI_V1BETA2;

const GUIDE: &str = include_str!("../../../docs/guides/cluster-api-hetzner.md");

fn block(holding: &str) -> &'static str {
    let mut blocks = GUIDE.split("```").skip(1).step_by(2);
    blocks
        .find(|block| block.contains(holding))
        .expect(holding)
        .split_once('\n')
        .unwrap()
        .1
}

#[test]
fn every_kind_of_node_is_named_and_asks_for_a_serving_certificate() {
    let snippets = [
        block("kind: KubeadmControlPlane"),
        block("kind: KubeadmConfigTemplate"),
    ]
    .join("---\n");
    assert_only_warns(&snippets, &[]);
    let kubelets = lint(&snippets).kubelets;
    assert_eq!(kubelets.len(), 3);
    assert!(kubelets[0].source.starts_with("initConfiguration"));
    for kubelet in kubelets {
        let expected = [
            "--cloud-provider=external",
            "--hostname-override={{ v1.local_hostname }}.netbird.cloud",
            "--provider-id=hcloud://{{ v1.instance_id }}",
            "--rotate-server-certificates=true",
        ];
        assert_eq!(kubelet.arguments, expected);
    }
}

/// Steps 2 to 4, but for the audit, which would ask NetBird.
#[test]
fn the_commands_install_a_policy_whose_files_are_mounted_and_whose_account_reads_only_machines() {
    let management = Cluster::builder()
        .controllers(&["serviceaccount-token"])
        .start();
    let workload = Cluster::start();
    let folder = Scratch::new();
    let from_file = format!("--from-file=value={}", workload.kubeconfig().display());
    management.kubectl(&["create", "secret", "generic", "dog-kubeconfig", &from_file]);
    for name in ["policies", "manifests"] {
        symlink(
            format!("{}/{name}", env!("CARGO_MANIFEST_DIR")),
            folder.join(name),
        )
        .unwrap();
    }
    for name in ["kubectl", "helm"] {
        symlink(tool(name), folder.join(name)).unwrap();
    }
    let shell = |script: &str| {
        let path = format!(
            "{}:{}",
            folder.path().display(),
            std::env::var("PATH").unwrap()
        );
        let mut shell = lab::isolated("sh");
        shell
            .env("PATH", path)
            .env("HOME", folder.path())
            .env("KUBECONFIG", management.kubeconfig());
        lab::run(shell.args(["-ec", script]).current_dir(folder.path()), "")
    };
    shell(block("> dog/policy.yaml"));
    folder.write("dog/secrets/netbird/token", "nbp_example");
    folder.write("dog/management.yaml", block("kind: RoleBinding"));
    shell(block("apply -f dog/management.yaml"));
    let audit = "csr-warden audit --policy dog/local.yaml --kubeconfig dog/secrets/workload\n";
    shell(block("> dog/local.yaml").strip_suffix(audit).unwrap());
    // There is no kubelet to run a hook.
    shell(&block("helm install").replace("helm install", "helm install --no-hooks"));
    crate::manifests::mark_ready(&workload, "serving,client");
    let [serving, renewal] =
        [Csr::serving("dog").dns("dog"), Csr::renewal("dog")].map(|csr| workload.submit(&csr));
    let denial = json!({"status": {"conditions": [{"type": "Denied", "status": "True", "reason": "CSRValidationFailed"}]}});
    for csr in [serving, renewal] {
        lab::until("the provider's approver to be refused", || {
            workload
                .call(
                    "PATCH",
                    &format!("{}/{csr}/approval?dryRun=All", lab::CSRS),
                    Some(&denial),
                )
                .status
                == 403
        });
    }

    let get =
        |path: &str, name: &str| workload.get(&format!("{path}/namespaces/csr-warden/{name}"));
    let pod = &get("/apis/apps/v1", "deployments/csr-warden")["spec"]["template"]["spec"];
    let installed = lab::yaml(
        get("/api/v1", "configmaps/csr-warden")["data"]["policy.yaml"]
            .as_str()
            .unwrap(),
    );
    let local = lab::yaml(&read_to_string(folder.join("dog/local.yaml")).unwrap());
    let having = |list: &lab::Value, key: &str, value: &str| {
        list.as_array()
            .unwrap()
            .iter()
            .find(|item| item[key] == value)
            .expect(value)
            .clone()
    };
    for pointer in [
        "/sources/capi/clusterApi/kubeconfig",
        "/enrich/vpn/netbird/tokenFile",
    ] {
        let [mounted, saved] =
            [&installed, &local].map(|policy| policy.pointer(pointer).unwrap().as_str().unwrap());
        let (path, key) = mounted.rsplit_once('/').unwrap();
        let mount = having(&pod["containers"][0]["volumeMounts"], "mountPath", path);
        let volume = having(&pod["volumes"], "name", mount["name"].as_str().unwrap());
        let secret = get(
            "/api/v1",
            &format!(
                "secrets/{}",
                volume["secret"]["secretName"].as_str().unwrap()
            ),
        );
        assert_eq!(
            secret["data"][key],
            BASE64_STANDARD.encode(read(folder.join("dog").join(saved)).unwrap())
        );
    }
    let may = |what: &str| {
        shell(&format!(
            "kubectl --kubeconfig dog/secrets/management/kubeconfig auth can-i {what} || true"
        )) == "yes\n"
    };
    CAPI_V1BETA2.install(&management, None);
    assert!(may("list machines.cluster.x-k8s.io") && may("watch machines.cluster.x-k8s.io"));
    assert!(!may("get secrets"));
}
