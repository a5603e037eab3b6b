//! Machines that nobody listed keys for: each proves itself by its own token, or by its address.

use lab::{KubeadmCluster, Network, json, sealed, until};

use super::*;
use crate::block;

const MACHINES: &str = "cluster.x-k8s.io/v1beta2";
const CONFIGS: &str = "bootstrap.cluster.x-k8s.io/v1beta2";

struct Site {
    operator: Workstation,
    cluster: KubeadmCluster,
    network: Network,
}

#[test]
fn a_thief_with_one_machines_token_gets_no_other_machines_name() {
    sealed(|sealed| {
        let network = network(sealed);
        let cluster = KubeadmCluster::init(network.boot("cp-1", 11));
        let site = Site {
            operator: Workstation::new(&cluster),
            cluster,
            network,
        };
        site.install();
        let _worker = site.join_by_token();
        let _pool = site.join_by_address();

        let audit = site.operator.run("csr-warden audit --policy policy.yaml");
        for line in [
            "proven by token: own-2",
            "proven by address: pool-1 and pool-2",
            "could claim machine \"own-1\"",
        ] {
            assert!(audit.contains(line), "{audit}");
        }
    });
}

fn collection(api_version: &str, kind: &str) -> String {
    format!(
        "/apis/{api_version}/namespaces/default/{}s",
        kind.to_lowercase()
    )
}

impl Site {
    /// There is no Cluster API controller, so the test makes its objects.
    fn serve(&self, api_version: &str, kind: &str) {
        let (group, version) = api_version.split_once('/').unwrap();
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions =
            json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
        let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
        let crd = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
        self.cluster.post(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &crd,
        );
        until("the CRD", || {
            self.cluster.find(&collection(api_version, kind)).is_some()
        });
    }

    /// With a token, it is one of a MachineDeployment. Without, it is one of a MachinePool.
    fn add_machine(&self, name: &str, token_id: Option<&str>) {
        let reference = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": name});
        let machine = json!({
            "apiVersion": MACHINES, "kind": "Machine",
            "metadata": {"name": name, "labels": {"pool": if name.starts_with("pool") { "shared" } else { "" }}},
            "spec": {"clusterName": "dog", "bootstrap": {"configRef": token_id.map(|_| reference)}},
        });
        let uid = self
            .cluster
            .post(&collection(MACHINES, "Machine"), &machine)["metadata"]["uid"]
            .take();
        if let Some(id) = token_id {
            let owner =
                json!({"apiVersion": MACHINES, "kind": "Machine", "name": name, "uid": uid});
            let discovery = json!({"bootstrapToken": {"token": format!("{id}.0123456789abcdef")}});
            let config = json!({
                "apiVersion": CONFIGS, "kind": "KubeadmConfig", "metadata": {"name": name, "ownerReferences": [owner]},
                "spec": {"joinConfiguration": {"discovery": discovery}},
            });
            self.cluster
                .post(&collection(CONFIGS, "KubeadmConfig"), &config);
        }
    }

    fn give_address(&self, machine: &str, address: &str) {
        let status = json!({"status": {"addresses": [{"type": "InternalIP", "address": address}]}});
        self.cluster.patch(
            &format!("{}/{machine}", collection(MACHINES, "Machine")),
            &status,
        );
    }

    fn install(&self) {
        self.serve(MACHINES, "Machine");
        self.serve(CONFIGS, "KubeadmConfig");
        self.add_machine("cp-1", None);
        self.give_address("cp-1", "192.0.2.11");
        let sources = block(ATTESTATION, "clusterApi:");
        let rules =
            block(ATTESTATION, "callback:").replace("10.0.0.0/16", "192.0.2.0/24, '2001:db8::/64'");
        let rest = "  - {name: rest}";
        self.operator.write(
            "policy.yaml",
            &format!("version: 1\n{sources}{rules}{rest}"),
        );
        self.operator.write("machines.yaml", "");
        // The lab's pods have no IPv6, and its machines do.
        let install = &commands(OPERATIONS, "--create-namespace")[0];
        self.operator
            .run(&format!("{install} --set hostNetwork=true"));
        wait_guarded(&self.operator);
    }

    fn join_by_token(&self) -> Machine {
        let cluster = &self.cluster;
        self.add_machine("own-1", Some("token1"));
        self.add_machine("own-2", Some("token2"));
        let thief = self.network.boot("own-2", 99);
        let _attempt = cluster.start_join(&thief, &cluster.join_command("token1"));
        expect_refused(cluster, "token1", "BootstrapNotAllowed");
        let worker = self.network.boot("own-2", 22);
        join(cluster, &worker, "token2");
        expect_refused(cluster, "token1", "BootstrapNotAllowed");
        worker
    }

    fn boot_with_enroll(&self, name: &str, number: u8) -> Machine {
        let machine = self.network.boot(name, number);
        add_binary(&machine);
        add_drop_in(&self.operator, &machine);
        machine
    }

    fn join_by_address(&self) -> [Machine; 2] {
        let Self {
            operator, cluster, ..
        } = self;
        operator.follow(ATTESTATION, "--rule pool", &[0]);
        let service = "kubectl create service clusterip thief --tcp 977 --dry-run=client -o json \
                       | kubectl patch --local -f - -p '{\"spec\": {\"externalIPs\": [\"192.0.2.31\"]}}' -o json | kubectl create -f -";
        let refusal = operator.command(service).output().unwrap();
        assert!(
            String::from_utf8_lossy(&refusal.stderr).contains("calls machines on this port"),
            "{refusal:?}"
        );

        // The thief has the pool's token and runs `enroll` too, one address along.
        let line = cluster.join_command("shared");
        self.add_machine("pool-1", None);
        let thief = self.boot_with_enroll("pool-1", 32);
        let _attempt = cluster.start_join(&thief, &line);
        let first = self.boot_with_enroll("pool-1", 31);
        first.run("nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule inet wall in tcp dport 977 counter drop'");
        let join = cluster.start_join(&first, &line);
        until("the journal to give the reason", || {
            first.journal().contains("MachineUnreachable")
        });

        // The address comes late, and the controller is replaced while its call hangs.
        self.give_address("pool-1", "192.0.2.31");
        until("a call", || {
            !first.run("nft list table inet wall").contains("packets 0")
        });
        operator.run(
            "kubectl -n csr-warden delete pods -l app.kubernetes.io/component=controller --now",
        );
        first.run("nft delete table inet wall");
        cluster.expect_joined("pool-1", &join);
        assert!(first.journal().contains("enrolled as node pool-1"));

        self.add_machine("pool-2", None);
        self.give_address("pool-2", "2001:db8::33");
        let second = self.boot_with_enroll("pool-2", 33);
        cluster.expect_joined("pool-2", &cluster.start_join(&second, &line));
        let certificates = operator.run("csr-warden certs --policy policy.yaml pool-2 -o json");
        assert_eq!(
            lab::yaml(&certificates)[0]["proof"],
            json!({"method": "address", "key": "2001:db8::33"})
        );
        assert!(!thief.journal().contains("enrolled"));

        self.give_address("own-2", "192.0.2.22");
        self.give_address("pool-2", "192.0.2.33");
        [first, second]
    }
}
