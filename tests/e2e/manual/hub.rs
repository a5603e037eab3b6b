//! The Hetzner guide: the hub's own pod, in one kubeadm cluster, guards a second.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use lab::{ClusterApi, json, sealed};

use super::*;
use crate::block;

const GUIDE: &str = "docs/guides/cluster-api-hetzner.md";
const NODE: &str = "dog-md-1.netbird.cloud";

/// A stand-in for NetBird's list of peers. Gives its URL.
fn netbird() -> String {
    let listener = TcpListener::bind("192.0.2.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let peers = json!([{
        "id": "1", "name": "dog-md-1", "ip": "100.64.0.22", "connection_ip": "192.0.2.22", "dns_label": NODE,
        "groups": [{"id": "1", "name": "dog-nodes"}],
    }]);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{peers}"
            );
        }
    });
    url
}

/// Flux is not run. This takes the values from where its HelmRelease says, and installs as that says.
fn install_as_flux_would(operator: &Workstation) {
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(&operator.run("kubectl kustomize hub")).unwrap();
    let of_kind = |kind: &str| {
        objects
            .iter()
            .find(|object| object["kind"] == kind)
            .unwrap()
    };
    let (release, values) = (&of_kind("HelmRelease")["spec"], of_kind("ConfigMap"));
    assert_eq!(release["valuesFrom"][0]["name"], values["metadata"]["name"]);
    operator.write(
        "from-flux.yaml",
        values["data"]["values.yaml"].as_str().unwrap(),
    );
    let (name, chart, namespace) = (
        &release["releaseName"],
        &release["chart"]["spec"]["chart"],
        &release["targetNamespace"],
    );
    operator.run(&format!(
        "helm install {name} {chart} -n {namespace} -f from-flux.yaml --wait"
    ));
}

#[test]
fn a_hubs_pod_guards_a_second_cluster_where_a_kubelet_joins_under_its_netbird_name_and_a_stranger_cannot()
 {
    sealed(|sealed| {
        let network = network(sealed);
        let management = KubeadmCluster::init(network.boot("management", 11));
        let capi = ClusterApi::install(&management);
        let operator = Workstation::new(&management);
        let token_file = "tokenFile: /etc/netbird/token";
        let to_stand_in = format!(
            "{token_file}\n          url: {}\n          insecure: true",
            netbird()
        );
        operator.write(
            "hub/values.yaml",
            &block(GUIDE, "secretMounts:").replace(token_file, &to_stand_in),
        );
        operator.write("hub/release.yaml", &block(GUIDE, "kind: HelmRelease"));
        operator.write(
            "hub/kustomization.yaml",
            &block(GUIDE, "configMapGenerator:"),
        );
        operator.write("netbird-token", "nbp_example");
        operator.follow(GUIDE, "create secret", &[0, 0]);
        operator.follow(GUIDE, "csr-warden validate", &[0]);
        install_as_flux_would(&operator);

        let dog = KubeadmCluster::init(network.boot("dog-cp-1", 21));
        capi.add_machine("dog", "dog-cp-1", Some("192.0.2.21"), None);
        capi.add_machine("dog", "dog-md-1", Some("192.0.2.22"), Some("worker"));
        capi.add_cluster("dog", &dog.kubeconfig());
        capi.wait_reason("dog", "Guarding");

        let stranger = network.boot("stranger", 99);
        let _attempt = dog.start_join(
            &stranger,
            &format!("{} --node-name {NODE}", dog.join_command("stolen")),
        );
        expect_refused(&dog, "stolen", "BootstrapNotAllowed");
        let worker = network.boot("dog-md-1", 22);
        let join = dog.start_join(
            &worker,
            &format!("{} --node-name {NODE}", dog.join_command("worker")),
        );
        dog.expect_joined(NODE, &join);
        expect_refused(&dog, "stolen", "BootstrapNotAllowed");
        dog.expect_approved(&dog.submit(&lab::Csr::serving(NODE).dns(NODE).ip("100.64.0.22")));
        assert_eq!(
            dog.list("/api/v1/namespaces/csr-warden/pods"),
            [] as [Value; 0]
        );

        let printed = operator.follow(GUIDE, "get guardedclusters", &[0, 0]);
        assert!(
            printed.contains(&format!("proven by token: {NODE}")),
            "{printed}"
        );
    });
}
