//! The two replicas, and what is done to them and to their sources.

use std::sync::{Arc, RwLock};
use std::thread::{scope, sleep};
use std::time::Duration;

use lab::{Action, Call, Cluster, Proxy, Verdict, WallClock, Warden, json};

use super::Dice;
use super::history::{Fault, Recorder, Run, Time, Write, now};
use super::oracle::is_late;
use super::sources::Sources;
use crate::sources::stand_in;

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/csr-warden";
/// The shortest fault, in seconds. A pause of this length shows, and outlasts `maxStale`.
const BRIEF: usize = 3;

/// Calls wait for as long as this is locked for writing.
type Gate = Arc<RwLock<()>>;

struct Replica {
    run: Run,
    warden: Warden,
    proxy: Proxy,
    gate: Gate,
}

pub(super) struct Replicas<'a> {
    cluster: &'a Cluster,
    sources: &'a Sources,
    recorder: &'a Recorder,
    dice: Dice,
    running: Vec<Replica>,
    clocks: [WallClock; 2],
}

impl<'a> Replicas<'a> {
    pub(super) fn start(
        cluster: &'a Cluster,
        sources: &'a Sources,
        recorder: &'a Recorder,
        dice: Dice,
    ) -> Self {
        let clocks = [0, 0].map(WallClock::new);
        let mut replicas = Self {
            cluster,
            sources,
            recorder,
            dice,
            running: Vec::new(),
            clocks,
        };
        replicas.running = vec![replicas.spawn(0), replicas.spawn(1)];
        replicas
    }

    /// Its proxy records each verdict, and loses the reply to one in twenty.
    fn spawn(&self, replica: usize) -> Replica {
        let (run, proxy, gate) = (
            Run {
                replica,
                started: now(),
            },
            Proxy::start(self.cluster),
            Gate::default(),
        );
        let (recorder, passage) = (self.recorder.clone(), gate.clone());
        proxy.intercept(move |call: &Call| {
            let mut action = Action::Forward;
            if let (Some(name), Some(Verdict { reason, .. })) =
                (call.decides(), Verdict::of(&call.body))
                && !name.starts_with(super::proofs::PREFIX)
            {
                let writes = &mut recorder.history().writes;
                writes.push(Write {
                    at: now(),
                    by: run,
                    request: name.parse().unwrap(),
                    reason,
                });
                if writes.len().is_multiple_of(20) {
                    action = Action::LoseReply;
                }
            }
            drop(passage.read());
            action
        });
        let warden = Warden::new(crate::BINARY, self.cluster).policy(&self.sources.policy());
        let warden = warden
            .kubeconfig(proxy.kubeconfig())
            .clock(&self.clocks[replica]);
        let warden = warden
            .args(&["--leader-elect", "--lease-namespace", "default"])
            .spawn();
        Replica {
            run,
            warden,
            proxy,
            gate,
        }
    }

    pub(super) fn assert_running(&self) {
        self.running
            .iter()
            .for_each(|replica| assert_eq!(replica.warden.exit_status(), None));
    }

    /// Deals rounds of faults for so long. The first is always whole, and has only brief ones. Later, some outlast
    /// the Lease and every deadline. `upheaval` happens during each pause.
    pub(super) fn suffer(&mut self, seconds: Time, upheaval: &dyn Fn()) {
        use Fault::*;
        self.await_recovery();
        for round in 0.. {
            // Only its deadline ends a stalled list, so that is never brief.
            let polled = if round % 2 == 0 {
                FailPolled
            } else {
                StallPolled
            };
            let outages =
                self.dice
                    .shuffled([None, Some(StallWatched), Some(FailWatched), Some(polled)]);
            for (fault, outage) in [Skew, Pause, Kill, Blackhole].into_iter().zip(outages) {
                if round > 0 && now() > seconds {
                    return;
                }
                let is_long = round > 0 && self.dice.one_in(4);
                let length = BRIEF + if is_long { 10 + self.dice.below(40) } else { 0 };
                let length = Duration::from_secs(length as u64);
                self.during_outage(outage, |this| {
                    this.inject(fault, length, round == 0, upheaval)
                });
                self.await_recovery();
            }
        }
    }

    /// A late denial needs a leader and every source.
    fn await_recovery(&self) {
        let before = self.recorder.history().writes.len();
        lab::until("a late denial after the faults", || {
            self.assert_running();
            self.recorder.history().writes[before..]
                .iter()
                .any(|write| is_late(&write.reason))
        });
    }

    fn during_outage(&mut self, outage: Option<Fault>, meanwhile: impl FnOnce(&mut Self)) {
        let Some(outage) = outage else {
            return meanwhile(self);
        };
        let (
            Sources {
                watched, polled, ..
            },
            gate,
        ) = (self.sources, Gate::default());
        let (passage, closed) = (gate.clone(), gate.write());
        match outage {
            Fault::StallWatched => {
                watched.intercept(move |_| {
                    drop(passage.read());
                    Action::Forward
                });
                watched.freeze_watches();
            }
            Fault::FailWatched => watched.cut_off(),
            Fault::StallPolled => polled.intercept(|_, _| stand_in::Fault::Stall),
            _ => polled.intercept(|_, _| stand_in::Fault::reply(503, "")),
        }
        let began = now();
        meanwhile(self);
        // A replica that has just come back meets the outage too.
        sleep(Duration::from_millis(2500));
        self.recorder.fault(outage, None, began);
        drop(closed);
        watched.heal();
        polled.heal();
    }

    fn inject(&mut self, fault: Fault, length: Duration, is_hurried: bool, upheaval: &dyn Fn()) {
        let leader = self.leader();
        let Replica {
            run,
            warden,
            proxy,
            gate,
        } = &self.running[leader];
        let hold = || {
            let began = now();
            match fault {
                Fault::Pause => scope(|scope| {
                    scope.spawn(|| sleep(length));
                    upheaval();
                }),
                // The clocks stay wrong until the next skew.
                Fault::Skew => sleep(length - Duration::from_secs(BRIEF as u64)),
                _ => sleep(length),
            }
            self.recorder.fault(fault, Some(*run), began);
        };
        match fault {
            Fault::Pause => {
                warden.signal("STOP");
                hold();
                warden.signal("CONT");
            }
            Fault::Blackhole => {
                let _closed = gate.write();
                proxy.freeze_watches();
                hold();
                proxy.end_watches();
            }
            Fault::Skew => {
                let ahead = self
                    .dice
                    .pick(&[90, -90, 7200, -7200, 400 * 86400])
                    .unwrap();
                self.clocks[leader].set(ahead);
                self.clocks[1 - leader].set(-ahead);
                hold();
            }
            _ => {
                warden.kill();
                hold();
                let (both, frees_lease) = (self.dice.one_in(2), self.dice.one_in(2));
                self.restart(leader, both, frees_lease || is_hurried);
            }
        }
    }

    /// With `both`, no replica is left that remembers a source's last answer.
    fn restart(&mut self, dead: usize, both: bool, frees_lease: bool) {
        if both {
            self.running[1 - dead].warden.kill();
        }
        let lease = self.cluster.get(LEASE);
        // That saves the wait for it to expire. The version keeps it from being taken from a new holder.
        if frees_lease && self.holder(&lease) == Some(dead) {
            let version = &lease["metadata"]["resourceVersion"];
            let free =
                json!({"metadata": {"resourceVersion": version}, "spec": {"holderIdentity": null}});
            self.cluster.call("PATCH", LEASE, Some(&free));
        }
        for replica in (0..2).filter(|replica| both || *replica == dead) {
            self.running[replica] = self.spawn(replica);
        }
    }

    fn leader(&self) -> usize {
        lab::wait_for("a leader", || self.holder(&self.cluster.find(LEASE)?))
    }

    fn holder(&self, lease: &lab::Value) -> Option<usize> {
        let identity = lease["spec"]["holderIdentity"].as_str()?;
        self.running
            .iter()
            .position(|replica| replica.warden.log().contains(identity))
    }
}
