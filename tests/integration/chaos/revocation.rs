//! Machines' lives on a real API server, with the chart, the `revoke` command and two replicas.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lab::{Action, CSRS, Cluster, Identity, Proxy, Value, Verdict, Warden, json, until};

use crate::lives::{Ask, Command, Mishap, POLICY, Play, Stage, node_names};

const IDENTITIES: &str = "/apis/csr-warden.io/v1/nodeidentities";
const SET: &str = "/apis/csr-warden.io/v1/namespaces/csr-warden/revocationsets/csr-warden";
/// A time that the CRD takes, and that csr-warden cannot hold.
const UNREADABLE_TIME: &str = "9999-12-31T23:59:59Z";

#[test]
fn no_revoked_key_comes_back_and_no_other_node_is_locked_out_on_a_real_api_server() {
    let (seed, seconds) = super::seed_and_seconds();
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut play = Play::begin(Real::start(), seed);
    play.tell_one_story();
    while Instant::now() < end {
        play.take_any_step();
    }
    println!("chaos: {:#?}", play.counts);
    assert!(
        play.counts["refused revoked keys"] >= 10 && play.counts["renewals"] >= 3,
        "too few to mean anything"
    );
}

struct Replica {
    warden: Warden,
    proxy: Proxy,
}

struct Real {
    replicas: Vec<Replica>,
    policy: PathBuf,
    /// Each inventory has a number of its own of machines that do nothing, by which its arrival shows.
    lists: usize,
    commands: usize,
    cluster: Cluster,
}

impl Real {
    fn start() -> Self {
        let cluster = Cluster::builder().signer().start();
        let machines = cluster.scratch().write("machines.yaml", "machines: []");
        let policy = format!(
            "version: 1\nsources: {{rack: {{file: {{path: {}}}}}}}\n{POLICY}",
            json!(machines)
        );
        crate::manifests::install(&cluster, &json!({"policy": policy}));
        let policy = cluster.scratch().write("policy.yaml", policy);
        let mut real = Self {
            replicas: Vec::new(),
            policy,
            lists: 0,
            commands: 0,
            cluster,
        };
        real.start_replicas();
        real
    }

    fn start_replicas(&mut self) {
        for _ in 0..2 {
            let proxy = Proxy::start(&self.cluster);
            let warden = Warden::new(crate::BINARY, &self.cluster).kubeconfig(proxy.kubeconfig());
            let warden = warden.policy(&std::fs::read_to_string(&self.policy).unwrap());
            let warden = warden
                .args(&["--leader-elect", "--lease-namespace", "csr-warden"])
                .start();
            warden.wait_metric(
                "csr_warden_watch_up",
                &[("resource", "nodeidentities")],
                1.0,
            );
            self.replicas.push(Replica { warden, proxy });
        }
    }

    fn stop_replicas(&mut self) {
        for replica in self.replicas.drain(..).rev() {
            replica.warden.terminate();
        }
    }

    fn intercept(&self, hook: impl Fn(&lab::Call) -> Action + Send + Sync + Copy + 'static) {
        for replica in &self.replicas {
            replica.proxy.intercept(hook);
        }
    }

    /// `None` if admission refuses it.
    fn submit(&self, ask: &Ask) -> Option<String> {
        let Some(with) = &ask.with else {
            return Some(self.cluster.submit(&ask.csr));
        };
        let reply = self
            .cluster
            .as_holder(with)
            .call("POST", CSRS, Some(&ask.csr.new_object()));
        assert!(
            reply.is_success() || reply.body.to_string().contains("has been revoked"),
            "{reply:?}"
        );
        reply.body["metadata"]["name"].as_str().map(String::from)
    }

    fn certificate(&self, ask: &Ask, name: &str) -> Identity {
        let identity = Identity {
            cert: self.cluster.wait_certificate(name),
            key: ask.key.clone(),
        };
        // A later step may delete the CSRs, and a certificate that is in neither place is lost with no fault of ours.
        // A large record is written only now and then.
        let is_recorded = || {
            self.cluster
                .get(IDENTITIES)
                .to_string()
                .contains(&identity.sha256())
        };
        lab::wait_for_within("the record", Duration::from_secs(150), || {
            is_recorded().then_some(())
        });
        identity
    }

    fn records(&self, machine: &str) -> Vec<String> {
        let paths = node_names(machine).map(|node| format!("{IDENTITIES}/{node}"));
        paths
            .into_iter()
            .filter(|path| self.cluster.find(path).is_some())
            .collect()
    }
}

impl Stage for Real {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn tick(&mut self) {
        sleep(Duration::from_secs(2));
    }

    fn list_machines(&mut self, mut machines: Vec<Value>) {
        self.lists += 3;
        machines.extend((0..self.lists).map(|number| json!({"name": format!("idle-{number}")})));
        let new = self
            .cluster
            .scratch()
            .write("machines.new", json!({"machines": machines}).to_string());
        std::fs::rename(new, self.cluster.scratch().join("machines.yaml")).unwrap();
        for replica in &self.replicas {
            replica
                .warden
                .wait_metric("csr_warden_machines", &[], machines.len() as f64);
        }
    }

    fn register(&mut self, node: &str, provider_id: &str) {
        let object = json!({"metadata": {"name": node}, "spec": {"providerID": provider_id}});
        self.cluster.call("POST", "/api/v1/nodes", Some(&object));
        until("its record", || {
            self.cluster.find(&format!("{IDENTITIES}/{node}")).is_some()
        });
    }

    fn delete_nodes(&mut self, machine: &str) {
        for node in node_names(machine) {
            self.cluster
                .call("DELETE", &format!("/api/v1/nodes/{node}"), None);
        }
    }

    fn old_certificate(&mut self, node: &str) -> Identity {
        self.cluster
            .ca()
            .client(&format!("system:node:{node}"), "system:nodes")
    }

    fn expect_issued(&mut self, ask: &Ask) -> Identity {
        let name = self
            .submit(ask)
            .expect("admission refused a node that is not revoked");
        self.cluster.expect_approved(&name);
        self.certificate(ask, &name)
    }

    fn expect_denied(&mut self, ask: &Ask) {
        let Some(name) = self.submit(ask) else { return };
        let Verdict {
            reason, message, ..
        } = self.cluster.wait_verdict(&name);
        assert!(
            ["CertificateRevoked", "AttestationFailed"].contains(&reason.as_str()),
            "{reason}: {message}"
        );
    }

    fn expect_waiting(&mut self, ask: &Ask) {
        let name = self
            .submit(ask)
            .expect("admission refused a node that is not revoked");
        self.cluster.expect_waiting(&name, "SourceUnavailable");
        self.cluster.delete(&format!("{CSRS}/{name}"));
    }

    fn approve_elsewhere(&mut self, ask: &Ask) -> Option<Identity> {
        self.intercept(|call| {
            if call.decides().is_some() {
                Action::Fail(500)
            } else {
                Action::Forward
            }
        });
        let name = self.submit(ask);
        name.iter().for_each(|name| self.cluster.decide(name, true));
        self.intercept(|_| Action::Forward);
        Some(self.certificate(ask, &name?))
    }

    /// A refusal must be there already. An acceptance may take the moment that recording takes.
    fn expect_writes(&mut self, node: &str, with: &Identity, may_write: bool) {
        let writes = || crate::ledger::may_write(&self.cluster, node, with);
        if may_write {
            until(&format!("{node} to write"), writes);
        } else {
            assert!(
                !writes(),
                "a revoked key of {node} writes: {}",
                with.sha256()
            );
        }
    }

    /// Every other time, the replicas' watches are behind meanwhile.
    fn run(&mut self, command: Command, machine: &str) {
        self.commands += 1;
        let is_behind = self.commands.is_multiple_of(2);
        if is_behind {
            self.replicas
                .iter()
                .for_each(|replica| replica.proxy.freeze_watches());
        }
        let mut revoke = lab::isolated(crate::BINARY);
        revoke
            .env("KUBECONFIG", self.cluster.kubeconfig())
            .args(["revoke", machine]);
        match command {
            Command::Revoke => revoke.arg("--policy").arg(&self.policy),
            Command::RevokeAndRejoin => revoke.arg("--rejoin").arg("--policy").arg(&self.policy),
            Command::Undo => revoke.args(["--undo", "--force"]),
        };
        lab::run(&mut revoke, "");
        if is_behind {
            let entries = || self.cluster.find(SET).map(|mut set| set["spec"].take());
            let before = entries();
            lab::holds_for("the set to stay", Duration::from_secs(3), || {
                entries() == before
            });
            self.replicas
                .iter()
                .for_each(|replica| replica.proxy.end_watches());
        }
    }

    fn suffer(&mut self, mishap: Mishap, machine: &str, while_down: bool) {
        if while_down {
            self.stop_replicas();
        }
        let entries = || {
            self.cluster.find(SET).map_or(0, |set| {
                set["spec"]["nodes"].as_object().map_or(0, |all| all.len())
            })
        };
        let entries_before = entries();
        for path in self.records(machine) {
            match mishap {
                Mishap::LoseSet => {}
                Mishap::LoseRecords | Mishap::LoseBoth => {
                    drop(self.cluster.call("DELETE", &path, None))
                }
                Mishap::DamageRecords | Mishap::MendRecords => {
                    let time = (mishap == Mishap::DamageRecords).then_some(UNREADABLE_TIME);
                    self.cluster
                        .patch(&path, &json!({"spec": {"nextExpiry": time}}));
                }
            }
        }
        if matches!(mishap, Mishap::LoseSet | Mishap::LoseBoth) {
            self.cluster.call("DELETE", SET, None);
        }
        if while_down {
            self.start_replicas();
        }
        let is_whole = |real: &Self| {
            let nodes = real
                .cluster
                .find(SET)
                .map(|set| set["spec"]["nodes"].clone())
                .unwrap_or_default();
            let mut names = nodes.as_object().into_iter().flat_map(|all| all.keys());
            names.clone().count() == entries_before
                && names.all(|node| {
                    real.cluster
                        .get(IDENTITIES)
                        .to_string()
                        .contains(nodes[node]["since"].as_str().unwrap())
                })
        };
        until("both copies to be whole again", || is_whole(self));
        // Admission has the set from a watch.
        sleep(Duration::from_millis(500));
    }

    fn await_eviction(&mut self, machine: &str) {
        let has_settled = |path: &String| {
            self.cluster.find(path).is_none_or(|record| {
                !(record["spec"]["revocations"].is_null() && record["spec"]["undone"].is_null())
            })
        };
        // The last record has room.
        let is_over = || {
            self.cluster.list(IDENTITIES).len() <= 1
                || self.records(machine).iter().all(has_settled)
        };
        lab::wait_for_within("the eviction", Duration::from_secs(150), || {
            is_over().then_some(())
        });
    }

    fn restart(&mut self) {
        self.stop_replicas();
        self.start_replicas();
    }

    fn delete_requests(&mut self) {
        self.cluster.delete(CSRS);
    }
}
