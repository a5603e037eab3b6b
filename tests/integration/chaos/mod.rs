//! Two replicas judge a changing world through faults, and an oracle checks each verdict against what was true.
//!
//! `CHAOS_SEED` fixes the faults and the world's dice, though not how the two interleave. `CHAOS_SECONDS` prolongs
//! the run past its first round of faults.

mod clock;
mod faults;
mod history;
mod hub;
mod oracle;
mod proofs;
mod revocation;
mod sources;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use lab::{CSRS, Cluster, PATIENCE};

use crate::dice::Dice;
use faults::Replicas;
use history::{Ask, History, Recorder};
use oracle::Oracle;
use proofs::Newcomers;
use sources::Sources;
use world::World;

const STEP: Duration = Duration::from_millis(150);
/// However slow the machine, a run has this many steps.
const LEAST_STEPS: usize = 100;
const STEPS_PER_NEWCOMER: usize = 10;

fn seed_and_seconds() -> (u64, u64) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let (seed, seconds) = (setting("CHAOS_SEED", 1), setting("CHAOS_SECONDS", 0));
    println!("chaos: SEED={seed} CHAOS_SECONDS={seconds}");
    (seed, seconds)
}

#[test]
fn every_verdict_is_right_through_churn_and_faults() {
    let (seed, seconds) = seed_and_seconds();

    let (cluster, recorder) = (Cluster::start(), Recorder::default());
    let sources = Sources::start(&cluster);
    let world = Mutex::new(World::new(&cluster, &sources, &recorder, Dice(seed)));
    let mut replicas = Replicas::start(&cluster, &sources, &recorder, Dice(!seed));
    let mut newcomers = Newcomers::new(&cluster);
    scope(|scope| {
        let faults = scope.spawn(|| {
            replicas.suffer(seconds as f64, &|| {
                world.lock().unwrap().change_everything()
            })
        });
        for step in (0..).take_while(|step| *step < LEAST_STEPS || !faults.is_finished()) {
            world.lock().unwrap().step();
            if step % STEPS_PER_NEWCOMER == 0 {
                newcomers.look();
                newcomers.add();
            }
            sleep(STEP);
        }
    });
    world.lock().unwrap().ask_for_everything();

    let end = Instant::now() + PATIENCE;
    let (history, wrong) = loop {
        let (mut csrs, history) = (cluster.list(CSRS), recorder.history().clone());
        csrs.retain(|csr| {
            !csr["metadata"]["name"]
                .as_str()
                .unwrap()
                .starts_with(proofs::PREFIX)
        });
        let oracle = Oracle::new(&history, &csrs);
        let (wrong, overdue) = (oracle.wrong(), oracle.overdue());
        if !wrong.is_empty() || overdue.is_empty() || Instant::now() > end {
            break (
                history.clone(),
                if wrong.is_empty() { overdue } else { wrong },
            );
        }
        sleep(Duration::from_millis(500));
    };
    let figures = figures(&history);
    println!("chaos: {:.0} s, {figures:#?}", history::now());
    assert!(
        wrong.is_empty(),
        "SEED={seed}: {} wrong, such as\n\n{}",
        wrong.len(),
        wrong[..wrong.len().min(5)].join("\n\n")
    );
    lab::until("every newcomer to join", || newcomers.look());
    newcomers.assert_no_thief_got_in();
    println!(
        "chaos: {:?} joined by token and by address",
        newcomers.joined
    );
    replicas.assert_running();
    for (what, least) in [
        ("serving: MachineVerified", 20),
        ("serving: AddressNotAllowed", 10),
        ("serving: UnknownMachine", 1),
        ("bootstrap: MachineVerified", 1),
        ("faults", 7),
    ] {
        assert!(
            figures.get(what) >= Some(&least),
            "too few to mean anything: {what}"
        );
    }
}

fn figures(history: &History) -> BTreeMap<String, usize> {
    let mut figures = BTreeMap::from([
        ("changes".into(), history.moments.len() - 1),
        ("faults".into(), history.faults.len()),
        ("requests".into(), history.requests.len()),
        ("verdicts".into(), history.writes.len()),
    ]);
    let faults = history
        .faults
        .iter()
        .map(|injected| format!("fault: {:?}", injected.fault));
    let verdicts = history
        .writes
        .iter()
        .map(|write| match history.requests[write.request].ask {
            Ask::Serving { .. } => format!("serving: {}", write.reason),
            Ask::Bootstrap { .. } => format!("bootstrap: {}", write.reason),
        });
    faults
        .chain(verdicts)
        .for_each(|what| *figures.entry(what).or_default() += 1);
    figures
}
