//! The decision and the ledger on a stage in memory, with its own clock, store and admission.

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use csr_warden::decision::{Answers, Bootstraps, Decision, Facts, Ledger, Live, Verdict, judge};
use csr_warden::ledger::{self, Issued, LedgerCache, Order, RevocationSet, Stored, Surroundings};
use csr_warden::model::Csr;
use csr_warden::policy::LedgerSettings;
use jiff::{SignedDuration, Timestamp};
use lab::{Ca, Identity, Value, json};

use super::{Ask, Command, MACHINES, Mishap, POLICY, Play, Stage, node_names};
use crate::deciding::world::World;

const OURS: &str = "MachineVerified";

#[test]
fn no_revoked_key_comes_back_and_no_other_node_is_locked_out() {
    let lives = std::env::var("PROPTEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    let mut counts = BTreeMap::<_, usize>::new();
    for seed in 0..lives {
        println!("seed {seed}");
        let mut play = Play::begin(InMemory::new(), seed);
        if seed == 0 {
            play.tell_one_story();
        }
        for _ in 0..30 {
            play.take_any_step();
        }
        for (what, count) in play.counts {
            *counts.entry(what).or_default() += count;
        }
    }
    assert!(
        counts.len() == 8 && counts.values().all(|count| *count >= 20),
        "too few to mean anything: {counts:?}"
    );
}

struct InMemory {
    now: Timestamp,
    ca: Ca,
    world: World,
    /// Each NodeIdentity's `spec`.
    records: BTreeMap<String, Value>,
    set: RevocationSet,
    version: u64,
    /// The CSRs that have been issued.
    requests: Vec<Value>,
    cache: LedgerCache,
    bootstraps: Bootstraps,
}

fn world(machines: Vec<Value>) -> World {
    let policy = format!("sources: {{rack: {{file: {{path: rack}}}}}}\n{POLICY}");
    World::new(&policy, &[("rack", &json!(machines).to_string())], &[])
}

fn settings() -> Option<LedgerSettings> {
    Some(LedgerSettings {
        max_nodes: std::num::NonZero::<usize>::MIN,
        ..LedgerSettings::default()
    })
}

impl InMemory {
    fn new() -> Self {
        Self {
            now: crate::deciding::world::now(),
            ca: Ca::new(),
            world: world(Vec::new()),
            records: BTreeMap::new(),
            set: RevocationSet::default(),
            version: 0,
            requests: Vec::new(),
            cache: LedgerCache::default(),
            bootstraps: Bootstraps::default(),
        }
    }

    fn stored(&self, node: &str) -> Box<Stored> {
        let metadata = json!({"name": node, "resourceVersion": self.version.to_string()});
        let object = json!({"metadata": metadata, "spec": self.records[node]});
        Stored::of(serde_json::from_str(&object.to_string()).unwrap(), self.now)
    }

    /// Writes or deletes an object, and shows that to the controller.
    fn put(&mut self, node: &str, spec: Option<Value>) {
        self.version += 1;
        match spec {
            Some(spec) => {
                self.records.insert(node.into(), spec);
                self.cache.store(node, self.stored(node), self.now);
            }
            None => {
                self.records.remove(node);
                self.cache.remove(node, self.now);
            }
        }
    }

    fn read(&self, node: &str) -> ledger::Identity {
        ledger::Identity::read(&self.records.get(node).unwrap_or(&json!({})).to_string()).unwrap()
    }

    fn receive(&mut self, request: &Value) {
        let csr: Csr = serde_json::from_value(request.clone()).unwrap();
        self.bootstraps.note_proof(&csr.request);
        let status = serde_json::from_value(request["status"].clone()).unwrap();
        assert!(
            self.cache
                .receive(Issued::read(&csr, &status, OURS).unwrap())
        );
    }

    /// Does what the leader does, until there is nothing left to do.
    fn settle(&mut self) {
        self.cache.recover(&self.set, self.now);
        for _ in 0..10 {
            let nodes = self.world.cluster.nodes.clone();
            let inventory = self.world.inventory.clone();
            let around = Surroundings {
                inventory: &inventory,
                nodes: &nodes,
                now: self.now,
            };
            while self.cache.has_arrivals() {
                self.cache.enter(settings(), around, |_, _| {});
            }
            self.set = self.cache.revocation_set(&self.set, self.now);
            let survey = self.cache.survey(settings(), around);
            if survey.to_write.is_empty() && survey.to_delete.is_empty() {
                return;
            }
            for node in survey.to_write {
                let news = self.cache.news(&node);
                let mut identity = self.read(&node);
                identity.update(&node, &news, settings(), around);
                self.cache.written(&node, &news, self.now);
                self.put(&node, Some(json!(identity)));
            }
            for (node, _) in survey.to_delete {
                self.put(&node, None);
            }
        }
        panic!(
            "the ledger is written again and again: {:#}",
            json!(self.records)
        );
    }

    /// As the admission policy has it.
    fn admits(&self, node: &str, with: &Identity) -> bool {
        let entry = &json!(self.set)[node];
        let is_listed = entry["certificates"]
            .as_array()
            .is_some_and(|listed| listed.contains(&json!(with.sha256())));
        entry.is_null() || (entry["refuse"] == "unlisted" && is_listed)
    }

    fn object(&self, ask: &Ask) -> Value {
        let mut object = ask.csr.object();
        object["metadata"]["creationTimestamp"] = json!(self.now);
        if let Some(with) = &ask.with {
            let id = format!("X509SHA256={}", with.sha256());
            object["spec"]["extra"] = json!({"authentication.kubernetes.io/credential-id": [id]});
        }
        object
    }

    /// Whether or not admission would have let the request in, since it may have been made earlier.
    fn decide(&self, ask: &Ask) -> Decision {
        let csr: Csr = serde_json::from_value(self.object(ask)).unwrap();
        let facts = Facts::new(&self.world.inventory, &self.world.cluster, self.now);
        let live = Live {
            confirmed_at: Some(self.now),
            unconfirmed_sources: &[],
            bootstraps: Some(&self.bootstraps),
            waited_on: None,
        };
        let facts = Facts {
            ledger: Some(Ledger::just_read(&self.cache)),
            live: Some(live),
            ..facts
        };
        let mut answers = Answers::default();
        for name in MACHINES.into_iter().flat_map(node_names) {
            answers.nodes.insert(
                name.parse().unwrap(),
                Ok(self.world.cluster.nodes.get(&name).cloned()),
            );
        }
        judge(&csr.request, facts, &answers).decision
    }

    #[track_caller]
    fn expect(&self, ask: &Ask, wanted: Verdict) {
        let Decision {
            verdict, message, ..
        } = self.decide(ask);
        let with = ask.with.as_ref().map(Identity::sha256);
        assert_eq!(
            verdict,
            wanted,
            "{} with {with:?}: {message}\n{:#}",
            ask.node,
            json!(self.records)
        );
    }

    fn issue(&mut self, ask: &Ask, reason: &str) -> Identity {
        let certificate = self.ca.sign(&ask.node, &ask.key, self.now);
        let mut request = self.object(ask);
        request["status"] = json!({
            "conditions": [{"type": "Approved", "reason": reason, "lastUpdateTime": self.now}],
            "certificate": BASE64_STANDARD.encode(&certificate.cert),
        });
        self.receive(&request);
        self.requests.push(request);
        self.settle();
        certificate
    }
}

impl Stage for InMemory {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn tick(&mut self) {
        self.now += SignedDuration::from_secs(2);
    }

    fn age(&mut self) {
        self.now += SignedDuration::from_hours(150 * 24);
        self.delete_requests();
        self.settle();
    }

    fn list_machines(&mut self, machines: Vec<Value>) {
        self.world.inventory = world(machines).inventory;
        self.settle();
    }

    fn register(&mut self, node: &str, provider_id: &str) {
        let object = json!({"metadata": {"name": node, "creationTimestamp": self.now}, "spec": {"providerID": provider_id}});
        self.world
            .cluster
            .nodes
            .entry(node.into())
            .or_insert_with(|| serde_json::from_value(object).unwrap());
        self.settle();
    }

    fn delete_nodes(&mut self, machine: &str) {
        self.world
            .cluster
            .nodes
            .retain(|node, _| !node_names(machine).contains(node));
    }

    fn old_certificate(&mut self, node: &str) -> Identity {
        self.ca
            .sign(node, &lab::Csr::renewal(node).pem_and_key().1, self.now)
    }

    fn expect_issued(&mut self, ask: &Ask) -> Identity {
        self.expect(ask, Verdict::Approve);
        self.issue(ask, OURS)
    }

    fn expect_denied(&mut self, ask: &Ask) {
        self.expect(ask, Verdict::Deny);
    }

    fn expect_waiting(&mut self, ask: &Ask) {
        self.expect(ask, Verdict::Wait);
    }

    fn approve_elsewhere(&mut self, ask: &Ask) -> Option<Identity> {
        let is_admitted = ask
            .with
            .as_ref()
            .is_none_or(|with| self.admits(&ask.node, with));
        is_admitted.then(|| self.issue(ask, "AutoApproved"))
    }

    fn expect_writes(&mut self, node: &str, with: &Identity, may_write: bool) {
        let state = || json!({"set": self.set, "records": self.records});
        assert_eq!(
            self.admits(node, with),
            may_write,
            "{node} with {}\n{:#}",
            with.sha256(),
            state()
        );
    }

    fn run(&mut self, command: Command, machine: &str) {
        let order = Order {
            at: self.now,
            rejoin: command == Command::RevokeAndRejoin,
            ..Order::default()
        };
        for node in node_names(machine) {
            let mut identity = self.read(&node);
            match command {
                Command::Undo if identity.revocations.is_empty() => continue,
                Command::Undo => identity.undo(&order),
                Command::Revoke | Command::RevokeAndRejoin => identity.revoke(&order),
            }
            self.set.set(&node, identity.refusal(self.now));
            self.put(&node, Some(json!(identity)));
        }
        if command != Command::Undo {
            self.delete_nodes(machine);
        }
        self.tick();
        self.settle();
    }

    fn suffer(&mut self, mishap: Mishap, machine: &str, while_down: bool) {
        if matches!(mishap, Mishap::LoseSet | Mishap::LoseBoth) {
            self.set = RevocationSet::default();
        }
        for node in node_names(machine) {
            let Some(mut spec) = self.records.get(&node).cloned() else {
                continue;
            };
            match mishap {
                Mishap::LoseSet => {}
                Mishap::LoseRecords | Mishap::LoseBoth => self.put(&node, None),
                Mishap::DamageRecords | Mishap::MendRecords => {
                    spec["state"] =
                        json!((mishap == Mishap::DamageRecords).then_some("quarantined"));
                    self.put(&node, Some(spec));
                }
            }
        }
        if while_down {
            self.restart()
        } else {
            self.settle()
        }
    }

    fn await_eviction(&mut self, _: &str) {}

    /// A list brings the CSRs by name, and so in no order of time.
    fn restart(&mut self) {
        let listed: HashMap<_, _> = self
            .records
            .keys()
            .map(|node| (node.clone(), self.stored(node)))
            .collect();
        self.cache = LedgerCache::default();
        self.bootstraps = Bootstraps::default();
        self.cache.replace(listed, self.now);
        self.cache.recover(&self.set, self.now);
        let mut requests: Vec<_> = self.requests.iter().cloned().enumerate().collect();
        requests.sort_by_key(|(index, _)| (index * 7) % 11);
        for (_, request) in requests {
            self.receive(&request);
        }
        self.settle();
    }

    fn delete_requests(&mut self) {
        self.requests.clear();
    }
}
