//! The time from creating one CSR to seeing it approved, on an idle cluster.

use std::time::{Duration, Instant};

use lab::{CSRS, Cluster};

use crate::measure::Target::AtMost;
use crate::measure::{median, report};
use crate::observer::Observer;
use crate::{ceiling, workload};

const ROUNDS: usize = 5;
const EACH_ROUND: usize = 60;

pub(crate) fn run() {
    let cluster = Cluster::start();
    let observer = Observer::new(&cluster, None);
    let round = |by_hand: bool| {
        let times = (0..EACH_ROUND).map(|n| {
            let (node, object) = (
                cluster.as_node(&workload::name(n)),
                workload::serving(n, n).new_object(),
            );
            std::thread::sleep(Duration::from_millis(20));
            let start = Instant::now();
            let created = node.post(CSRS, &object);
            if by_hand {
                cluster.put(
                    &ceiling::approval_path(&created),
                    &ceiling::approved(created),
                );
            }
            (observer.next_approval() - start).as_secs_f64() * 1000.0
        });
        let time = median(times);
        workload::clear(&cluster, EACH_ROUND);
        time
    };
    let with_warden = || {
        let _warden = workload::warden(&cluster, workload::POLICY, 1000).start();
        round(false)
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (round(true), with_warden())).collect();
    println!("  create to approved, seen by a watch; medians of {ROUNDS} rounds of {EACH_ROUND}");
    report(
        "a bare create and approve",
        median(rounds.iter().map(|round| round.0)),
        "ms",
        None,
    );
    report(
        "csr-warden",
        median(rounds.iter().map(|round| round.1)),
        "ms",
        None,
    );
    report(
        "  as a multiple of it",
        median(rounds.iter().map(|(bare, ours)| ours / bare)),
        "",
        Some(AtMost(1.25)),
    );
}
