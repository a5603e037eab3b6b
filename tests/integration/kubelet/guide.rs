//! The Hetzner guide's templates and policy. An end-to-end test follows its commands.

use lab::json;

use super::{assert_only_warns, lint};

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

#[test]
fn the_hubs_policy_is_the_shipped_one_for_any_cluster() {
    let values = lab::yaml(block("secretMounts:"));
    let text = values["files"]["hetzner.yaml"].as_str().unwrap();
    let mut shipped = lab::yaml(include_str!("../../../policies/cluster-api-hetzner.yaml"));
    shipped["sources"]["capi"]["clusterApi"] = json!({});
    shipped["enrich"]["hosts"]["hetznerHosts"] = json!({});
    assert_eq!(lab::yaml(&text.replace("{cluster}", "dog")), shipped);
}
