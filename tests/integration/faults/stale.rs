//! Evidence that is older than the question decides nothing.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lab::{Action, Cluster, Csr, Proxy, Warden, json};

use super::{cluster, sound, warden};
use crate::sources::stand_in::{TOKEN, hetzner};

const MOMENT: Duration = Duration::from_secs(3);

#[test]
fn a_denial_waits_for_every_source_to_answer_again() {
    let cluster = cluster();
    a_list_older_than_the_machine_denies_nothing(&cluster);
    a_watch_that_only_looks_current_denies_nothing(&cluster);
}

fn a_list_older_than_the_machine_denies_nothing(cluster: &Cluster) {
    let api = hetzner::start(1);
    let source = format!(
        "{{hetzner: {{tokenFile: token, url: '{}', interval: 1h}}}}",
        api.url
    );
    let policy = format!("version: 1\ngrace: 0s\nsources: {{cloud: {source}}}");
    let _warden = Warden::new(crate::BINARY, cluster)
        .policy(&policy)
        .file("token", TOKEN)
        .start();
    api.account().records.push(hetzner::server(2));
    cluster.expect_approved(&cluster.submit(&Csr::serving("web-2").dns("web-2")));
    cluster.expect_denied(
        &cluster.submit(&Csr::serving("web-3").dns("web-3")),
        "UnknownMachine",
    );
}

fn a_watch_that_only_looks_current_denies_nothing(cluster: &Cluster) {
    let proxy = Proxy::start(cluster);
    proxy.intercept(|call| {
        if call.is_watch() && call.path.starts_with("/api/v1/nodes") {
            Action::Stall
        } else {
            Action::Forward
        }
    });
    let policy = &crate::unbounded("version: 1\ngrace: 0s\nsources: {cluster: {nodes: {}}}");
    let _warden = Warden::new(crate::BINARY, cluster)
        .policy(policy)
        .kubeconfig(proxy.kubeconfig())
        .start();
    proxy.intercept(|_| Action::Forward);
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "new"}}));
    cluster.expect_approved(&cluster.submit(&Csr::serving("new").dns("new")));
}

#[test]
fn files_are_current_before_anything_is_decided() {
    let cluster = cluster();
    let warden = warden(&cluster).start();
    cluster.expect_approved(&cluster.submit(&sound(0)));

    warden.signal("STOP");
    warden.write("machines.csv", "name,addresses\nnew,192.0.2.200\n");
    let [removed, added] =
        [sound(1), Csr::serving("new").dns("new")].map(|csr| cluster.submit(&csr));
    lab::holds_for("nothing is decided", MOMENT, || {
        cluster.verdict(&removed).is_none()
    });
    warden.signal("CONT");
    cluster.expect_denied(&removed, "UnknownMachine");
    cluster.expect_approved(&added);

    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..1200).take_while(|_| !done.load(Ordering::Relaxed)) {
                warden.write(
                    "machines.csv",
                    &format!("name,label:round\nrestless,{round}\n"),
                );
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        let verdict =
            cluster.wait_verdict(&cluster.submit(&Csr::serving("restless").dns("restless")));
        assert!(
            !done.swap(true, Ordering::Relaxed) && verdict.reason == "MachineVerified",
            "{verdict:?}"
        );
    });
}
