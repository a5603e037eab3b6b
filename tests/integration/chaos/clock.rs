//! Ages are measured on the API server's clock, whatever the controller's says.

use jiff::Timestamp;
use lab::{Cluster, Csr, WallClock, Warden, json};

const POLICY: &str = "\
version: 1
signers: [serving, client]
grace: 20m
sources: {rack: {file: {path: machines.csv}}}
rules:
  - {name: quick, match: {name: 'quick.*'}, client: {rejoinAfter: 1s}}
  - {name: slow, client: {rejoinAfter: 20m}}
";

#[test]
fn a_wrong_clock_neither_ends_a_wait_early_nor_prolongs_it() {
    let cluster = Cluster::start();
    for ahead in [7200, -7200] {
        let [quick, slow, late] = ["quick", "slow", "late"].map(|name| format!("{name}{ahead}"));
        let [rejoin, takeover] = [&quick, &slow].map(|name| {
            let down = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Timestamp::now()});
            cluster.post(
                "/api/v1/nodes",
                &json!({"metadata": {"name": name}, "status": {"conditions": [down]}}),
            );
            cluster.submit(&Csr::bootstrap(name))
        });
        let early = cluster.submit(&Csr::serving(&late).dns(&late));

        let (clock, machines) = (WallClock::new(ahead), format!("name\n{quick}\n{slow}\n"));
        let warden = Warden::new(crate::BINARY, &cluster)
            .policy(POLICY)
            .file("machines.csv", &machines);
        let warden = warden.clock(&clock).start();
        let logged: Timestamp = warden
            .wait_log("starting")
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let error = logged.duration_since(Timestamp::now()).as_secs() - i64::from(ahead);
        assert!(
            error.abs() < 600,
            "the clock is not {ahead} s ahead: {logged}"
        );

        cluster.expect_waiting(&early, "UnknownMachine");
        cluster.expect_waiting(&takeover, "NodeExists");
        cluster.expect_approved(&rejoin);
        warden.write("machines.csv", &format!("{machines}{late}\n"));
        cluster.expect_approved(&early);
        assert_eq!(cluster.verdict(&takeover), None);
    }
}
