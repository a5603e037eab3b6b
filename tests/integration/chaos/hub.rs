//! Two replicas of a hub and two clusters whose machines have the same names. Through every fault, a machine's own
//! address must end approved, and its namesake's must never be.

use std::thread::sleep;
use std::time::{Duration, Instant};

use lab::{Cluster, Csr};

use crate::dice::Dice;
use crate::hub::{Fleet, POLICY, by_label};

const NAMES: [&str; 2] = ["dog", "cat"];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Move,
    NewKubeconfig,
    Hang,
    ManagementHangs,
    ReplicaRestarts,
    ReplicaPauses,
}
use Fault::*;

fn address(cluster: usize, machine: usize) -> String {
    format!("10.{cluster}.{}.{}", machine / 250, 1 + machine % 250)
}

#[test]
fn no_cluster_is_decided_by_the_others_machines_through_churn_and_faults() {
    let (seed, seconds) = super::seed_and_seconds();
    let mut dice = Dice(seed);
    let fleet = Fleet::start(by_label(), POLICY);
    let capi = &fleet.capi;
    let clusters = [(); 2].map(|()| Cluster::start());
    for (name, cluster) in NAMES.iter().zip(&clusters) {
        capi.add_cluster(name, &cluster.kubeconfig());
    }
    let mut replicas = [(); 2].map(|()| fleet.hub().start());

    let mut machines = 0;
    let mut requests = Vec::new();
    let mut ask = |at: usize, machine: usize| {
        for owner in 0..2 {
            let csr = Csr::serving(&format!("m{machine}")).ip(&address(owner, machine));
            requests.push((at, clusters[at].submit(&csr), owner == at));
        }
    };
    let start = Instant::now();
    while machines == 0 || start.elapsed().as_secs() < seconds {
        for fault in dice.shuffled([
            Move,
            NewKubeconfig,
            Hang,
            ManagementHangs,
            ReplicaRestarts,
            ReplicaPauses,
        ]) {
            let (at, newest) = (dice.below(2), machines);
            machines += 1;
            for (at, name) in NAMES.iter().enumerate() {
                capi.add_machine(
                    name,
                    &format!("m{newest}"),
                    Some(&address(at, newest)),
                    None,
                );
                ask(at, newest);
            }
            let mut meanwhile = |at| {
                ask(at, dice.below(machines));
                sleep(Duration::from_millis(1500 + dice.below(2000) as u64));
            };
            println!("chaos: {fault:?} {at}");
            match fault {
                Move => {
                    let name = NAMES[at];
                    capi.set_paused(name, true);
                    for machine in 0..machines {
                        fleet
                            .management
                            .delete(&capi.path("Machine", &format!("{name}-m{machine}")));
                    }
                    meanwhile(at);
                    for machine in 0..machines {
                        capi.add_machine(
                            name,
                            &format!("m{machine}"),
                            Some(&address(at, machine)),
                            None,
                        );
                    }
                    capi.set_paused(name, false);
                }
                NewKubeconfig => {
                    let path = clusters[at]
                        .user_kubeconfig(&format!("admin-{machines}"), "system:masters");
                    capi.set_kubeconfig(NAMES[at], &std::fs::read_to_string(path).unwrap());
                    meanwhile(at);
                }
                Hang | ManagementHangs => {
                    let hanging = if matches!(fault, Hang) {
                        &clusters[1 - at]
                    } else {
                        &fleet.management
                    };
                    hanging.signal_api_server("STOP");
                    meanwhile(at);
                    hanging.signal_api_server("CONT");
                }
                ReplicaRestarts => {
                    replicas[at].kill();
                    meanwhile(at);
                    replicas[at] = fleet.hub().start();
                }
                ReplicaPauses => {
                    replicas[at].signal("STOP");
                    meanwhile(at);
                    replicas[at].signal("CONT");
                }
            }
        }
    }
    for (at, request, is_own) in &requests {
        let verdict = clusters[*at].wait_verdict(request);
        assert_eq!(
            verdict.approved, *is_own,
            "SEED={seed}: {request} in {}: {verdict:?}",
            NAMES[*at]
        );
    }
    assert!(
        replicas
            .iter()
            .all(|replica| replica.exit_status().is_none())
    );
    println!("chaos: {} verdicts under a hub", requests.len());
}
