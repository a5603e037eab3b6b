//! Deals the steps of machines' lives, and after each tries the keys of every host that there has been.

use std::collections::BTreeMap;

use lab::{Csr, Identity, json};

use super::host_key::HostKey;
use super::truth::{Door, Host, Truth};
use super::{Ask, Command, MACHINES, Mishap, Stage, node_names};
use crate::dice::Dice;

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Join,
    JoinElsewhere,
    RenewElsewhere,
    Run(Command),
    Replace,
    Evict,
    Lose { mishap: Mishap, while_down: bool },
    Damage { while_down: bool, then: Mishap },
    Restart,
    DeleteRequests,
    Age,
}

/// Every kind of step, with those that drive a life forward more than once. In this order they tell one whole story.
const STEPS: [Step; 24] = [
    Step::Join,
    Step::RenewElsewhere,
    Step::Evict,
    Step::Run(Command::Revoke),
    Step::Join,
    Step::Damage {
        while_down: true,
        then: Mishap::MendRecords,
    },
    Step::JoinElsewhere,
    Step::Run(Command::RevokeAndRejoin),
    Step::Lose {
        mishap: Mishap::LoseBoth,
        while_down: false,
    },
    Step::Join,
    Step::DeleteRequests,
    Step::Lose {
        mishap: Mishap::LoseRecords,
        while_down: true,
    },
    Step::Join,
    Step::Lose {
        mishap: Mishap::LoseSet,
        while_down: true,
    },
    Step::Run(Command::Revoke),
    Step::Run(Command::Undo),
    Step::Damage {
        while_down: false,
        then: Mishap::LoseRecords,
    },
    Step::Restart,
    Step::Age,
    Step::Replace,
    Step::Run(Command::RevokeAndRejoin),
    Step::Join,
    Step::Lose {
        mishap: Mishap::LoseRecords,
        while_down: false,
    },
    Step::Age,
];

pub(crate) struct Play<S> {
    stage: S,
    dice: Dice,
    truths: [Truth; MACHINES.len()],
    host_keys: [HostKey; MACHINES.len()],
    /// How often each expectation was met.
    pub counts: BTreeMap<&'static str, usize>,
}

fn renewal(node: &str, with: &Identity) -> Ask {
    let (pem, key) = Csr::renewal(node).pem_and_key();
    Ask {
        node: node.into(),
        csr: Csr::renewal(node).with_pem(&pem),
        key,
        with: Some(with.clone()),
    }
}

impl<S: Stage> Play<S> {
    /// The first machine has a Node from before the ledger.
    pub(crate) fn begin(stage: S, seed: u64) -> Self {
        let host_keys = MACHINES.map(|_| HostKey::generate());
        let mut play = Self {
            stage,
            dice: Dice(seed),
            truths: Default::default(),
            host_keys,
            counts: BTreeMap::new(),
        };
        play.list_machines(None);
        let node = MACHINES[0].to_owned();
        let keys = vec![(play.stage.old_certificate(&node), play.stage.now())];
        let host = Host {
            node,
            bootstrap: None,
            keys,
            is_known_as_former: false,
            was_forgotten: false,
            is_recorded: false,
        };
        play.truths[0].joined(host, play.stage.now());
        play.register(0);
        play
    }

    pub(crate) fn tell_one_story(&mut self) {
        for step in STEPS {
            self.take(step, 0);
        }
    }

    pub(crate) fn take_any_step(&mut self) {
        let step = self.dice.pick(&STEPS).unwrap();
        let machine = usize::from(self.dice.one_in(4));
        self.take(step, machine);
    }

    fn take(&mut self, step: Step, machine: usize) {
        println!("{}: {} {step:?}", self.stage.now(), MACHINES[machine]);
        let name = MACHINES[machine];
        match step {
            Step::Join => self.join(machine),
            Step::JoinElsewhere => self.join_elsewhere(machine),
            Step::RenewElsewhere => self.renew_elsewhere(machine),
            Step::Run(command) => {
                self.stage.tick();
                self.stage.run(command, name);
                self.truths[machine].ran(command, self.stage.now());
                self.register(machine);
            }
            Step::Replace => {
                self.stage.delete_nodes(name);
                self.truths[machine].replaced();
                self.list_machines(None);
            }
            Step::Evict => {
                self.stage.delete_nodes(name);
                self.list_machines(Some(machine));
                self.stage.await_eviction(name);
                self.truths[machine].records_went();
                self.list_machines(None);
                self.register(machine);
            }
            Step::Lose { mishap, while_down } => self.lose(machine, mishap, while_down),
            Step::Damage { while_down, then } => self.damage(machine, while_down, then),
            Step::Restart => self.stage.restart(),
            Step::DeleteRequests => {
                self.stage.delete_requests();
                // Kubernetes does that after an hour, when no proof in them is fresh.
                for host in self.truths.iter_mut().flat_map(|truth| &mut truth.hosts) {
                    host.bootstrap = None;
                }
            }
            Step::Age => self.stage.age(),
        }
        for machine in 0..MACHINES.len() {
            self.try_former_hosts(machine);
            self.renew_rightful_host(machine);
        }
    }

    fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn provider_id(&self, machine: usize) -> String {
        format!("rack://{machine}-{}", self.truths[machine].generation)
    }

    fn list_machines(&mut self, left_out: Option<usize>) {
        let record = |machine: usize| {
            let keys = [self.host_keys[machine].public()];
            json!({"name": MACHINES[machine], "providerID": self.provider_id(machine), "sshHostKeys": keys})
        };
        let machines = (0..MACHINES.len())
            .filter(|machine| Some(*machine) != left_out)
            .map(record)
            .collect();
        self.stage.list_machines(machines);
    }

    /// The rightful host with its newest key, unless it is revoked or that has expired.
    fn running(&self, machine: usize) -> Option<(usize, String, Identity)> {
        let truth = &self.truths[machine];
        let index = truth.rightful.filter(|host| !truth.is_revoked(*host))?;
        let host = &truth.hosts[index];
        Some((
            index,
            host.node.clone(),
            host.working_keys(self.stage.now()).pop()?.clone(),
        ))
    }

    fn register(&mut self, machine: usize) {
        if let Some((_, node, _)) = self.running(machine) {
            self.stage.register(&node, &self.provider_id(machine));
        }
    }

    /// Under either name, and now and then with a proof that is dated ahead.
    fn bootstrap(&mut self, machine: usize) -> Ask {
        self.stage.tick();
        let node = node_names(MACHINES[machine])[usize::from(self.dice.one_in(3))].clone();
        let (pem, key) = Csr::bootstrap(&node).pem_and_key();
        let ahead = if self.dice.one_in(3) { 200 } else { 0 };
        let proof = self.host_keys[machine].prove(&pem, self.stage.now().as_second() + ahead);
        Ask {
            csr: Csr::bootstrap(&node).with_pem(&pem).proof(proof),
            node,
            key,
            with: None,
        }
    }

    fn host(&self, ask: Ask, certificate: Identity) -> Host {
        let keys = vec![(certificate, self.stage.now())];
        Host {
            node: ask.node.clone(),
            bootstrap: Some(ask),
            keys,
            is_known_as_former: false,
            was_forgotten: false,
            is_recorded: true,
        }
    }

    fn join(&mut self, machine: usize) {
        let ask = self.bootstrap(machine);
        match self.truths[machine].door(self.stage.now()) {
            Door::Open => {
                self.stage.delete_nodes(MACHINES[machine]);
                let certificate = self.stage.expect_issued(&ask);
                let host = self.host(ask, certificate);
                self.truths[machine].joined(host, self.stage.now());
                self.register(machine);
                self.count("joins");
            }
            Door::Shut => {
                self.stage.expect_denied(&ask);
                self.count("refused joins");
            }
            Door::Either => {}
        }
    }

    /// The revoked host has a token, and kubeadm's auto-approval is on.
    fn join_elsewhere(&mut self, machine: usize) {
        let truth = &self.truths[machine];
        if truth.door(self.stage.now()) != Door::Shut || truth.has_unused_leave() {
            return;
        }
        let ask = self.bootstrap(machine);
        let certificate = self.stage.approve_elsewhere(&ask).unwrap();
        // Its key is new, so a copy of its request could be the one that a person then allows.
        let host = Host {
            bootstrap: None,
            is_recorded: false,
            ..self.host(ask, certificate)
        };
        self.truths[machine].hosts.push(host);
    }

    fn renew_elsewhere(&mut self, machine: usize) {
        let now = self.stage.now();
        let truth = &mut self.truths[machine];
        let formers: Vec<_> = (0..truth.hosts.len())
            .filter(|host| truth.rightful != Some(*host))
            .collect();
        let Some(host) = self.dice.pick(&formers).map(|host| &mut truth.hosts[host]) else {
            return;
        };
        let Some(key) = self.dice.pick(&host.working_keys(now)) else {
            return;
        };
        let key = if self.dice.one_in(2) {
            key.reencoded()
        } else {
            key.clone()
        };
        if let Some(renewed) = self.stage.approve_elsewhere(&renewal(&host.node, &key)) {
            host.keys.push((renewed, now));
        }
    }

    fn lose(&mut self, machine: usize, mishap: Mishap, while_down: bool) {
        self.stage.suffer(mishap, MACHINES[machine], while_down);
        if matches!(mishap, Mishap::LoseRecords | Mishap::LoseBoth) {
            self.truths[machine].records_went();
            if while_down {
                self.truths[machine].only_the_set_is_left();
            }
        }
    }

    fn damage(&mut self, machine: usize, while_down: bool, then: Mishap) {
        self.stage
            .suffer(Mishap::DamageRecords, MACHINES[machine], while_down);
        if let Some((_, node, key)) = self.running(machine) {
            self.stage.expect_writes(&node, &key, true);
            self.stage.expect_waiting(&renewal(&node, &key));
            self.count("waits");
        }
        for host in 0..self.truths[machine].hosts.len() {
            self.try_writes_if_revoked(machine, host);
        }
        self.lose(machine, then, false);
    }

    fn try_writes_if_revoked(&mut self, machine: usize, index: usize) {
        let truth = &self.truths[machine];
        if !truth.is_revoked(index) {
            return;
        }
        let host = &truth.hosts[index];
        for key in host
            .working_keys(self.stage.now())
            .into_iter()
            .rev()
            .take(3)
        {
            for key in [key.clone(), key.reencoded()] {
                self.stage.expect_writes(&host.node, &key, false);
                *self.counts.entry("refused writes").or_default() += 1;
            }
        }
    }

    /// Every revoked host tries to write. One that is revoked or a former one asks for a certificate in each way.
    fn try_former_hosts(&mut self, machine: usize) {
        let mut shut_out = Vec::new();
        for index in 0..self.truths[machine].hosts.len() {
            self.try_writes_if_revoked(machine, index);
            if self.truths[machine].is_revoked(index)
                || self.truths[machine].hosts[index].is_known_as_former
            {
                shut_out.push(index);
            }
        }
        let truth = &self.truths[machine];
        let Some(index) = self.dice.pick(&shut_out) else {
            return;
        };
        let host = &truth.hosts[index];
        let Some(key) = self.dice.pick(&host.working_keys(self.stage.now())) else {
            return;
        };
        let key = if self.dice.one_in(2) {
            key.reencoded()
        } else {
            key.clone()
        };
        self.stage.expect_denied(&renewal(&host.node, &key));

        // A replaced machine's host key is its successor's here, so only a later bootstrap spends its proof.
        let is_spent = truth.is_revoked(index) || truth.rightful.is_some();
        if let Some(copy) = host.bootstrap.as_ref().filter(|_| is_spent) {
            self.stage.expect_denied(copy);
            *self.counts.entry("refused copies").or_default() += 1;
        }
        let what = if truth.is_revoked(index) {
            "refused revoked keys"
        } else {
            "refused former keys"
        };
        self.count(what);
    }

    fn renew_rightful_host(&mut self, machine: usize) {
        let Some((index, node, key)) = self.running(machine) else {
            return;
        };
        self.stage.expect_writes(&node, &key, true);
        // A key that predates the ledger stays unrecorded for some steps.
        if !self.truths[machine].hosts[index].is_recorded && !self.dice.one_in(4) {
            return;
        }
        let renewed = self.stage.expect_issued(&renewal(&node, &key));
        self.stage.expect_writes(&node, &renewed, true);
        let host = &mut self.truths[machine].hosts[index];
        host.keys.push((renewed, self.stage.now()));
        host.is_recorded = true;
        self.count("renewals");
    }
}
