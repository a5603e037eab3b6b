//! Machines that nobody listed keys for: each proves itself by its own token, or by its address.

use lab::{ClusterApi, KubeadmCluster, Network, json, sealed, until};

use super::*;
use crate::block;

struct Site {
    operator: Workstation,
    capi: ClusterApi,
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
            capi: ClusterApi::install(&cluster),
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

impl Site {
    /// With a token, it is one of a MachineDeployment. Without, it is one of a MachinePool.
    fn add_machine(&self, name: &str, token_id: Option<&str>) {
        let (group, number) = name.split_once('-').unwrap();
        self.capi.add_machine(group, number, None, token_id);
        let pool = if group == "pool" { "shared" } else { "" };
        let labels = json!({"cluster.x-k8s.io/cluster-name": "dog", "pool": pool});
        let patch = json!({"metadata": {"labels": labels}, "spec": {"clusterName": "dog", "providerID": null}});
        self.cluster.patch(&self.capi.path("Machine", name), &patch);
    }

    fn install(&self) {
        self.add_machine("cp-1", None);
        self.capi.give_address("cp-1", "192.0.2.11");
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
        self.capi.give_address("pool-1", "192.0.2.31");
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
        self.capi.give_address("pool-2", "2001:db8::33");
        let second = self.boot_with_enroll("pool-2", 33);
        cluster.expect_joined("pool-2", &cluster.start_join(&second, &line));
        let certificates = operator.run("csr-warden certs --policy policy.yaml pool-2 -o json");
        assert_eq!(
            lab::yaml(&certificates)[0]["proof"],
            json!({"method": "address", "key": "2001:db8::33"})
        );
        assert!(!thief.journal().contains("enrolled"));

        self.capi.give_address("own-2", "192.0.2.22");
        self.capi.give_address("pool-2", "192.0.2.33");
        [first, second]
    }
}
