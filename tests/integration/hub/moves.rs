//! A Cluster that is paused and moved.

use std::time::Duration;

use lab::holds_for;

use super::*;

#[test]
fn a_move_denies_nothing_retires_nothing_and_reopens_no_window() {
    let policy = POLICY.replace("name: vpn,", "name: vpn, client: {joinWindow: 3s},");
    let fleet = Fleet::start(by_label(), &policy);
    let (capi, dog) = (&fleet.capi, fleet.add("dog", "192.0.2.1"));
    dog.post("/api/v1/nodes", &json!({"metadata": {"name": "w1"}}));
    capi.add_machine("dog", "late", Some("192.0.2.2"), None);
    let hub = fleet.hub().start();
    expect_served(&dog, "192.0.2.1");

    capi.set_paused("dog", true);
    assert!(
        capi.wait_reason("dog", "SourceUnavailable")
            .contains("paused")
    );
    let first = fleet.management.get(&capi.path("Machine", "dog-late"));
    fleet.management.delete(&capi.path("Machine", ""));
    let early = dog.submit(&Csr::bootstrap("new"));
    expect_served(&dog, "192.0.2.1");
    dog.expect_approved(&dog.submit(&Csr::renewal("w1")));
    holds_for(
        "nothing is denied or retired",
        Duration::from_secs(4),
        || {
            dog.verdict(&early).is_none()
                && hub.metric("csr_warden_retired_nodes", &[]) == Some(0.0)
        },
    );

    // They come back with no status.
    for name in ["w1", "late", "new"] {
        capi.add_machine("dog", name, None, None);
    }
    capi.set_paused("dog", false);
    until("the pause to end", || {
        capi.readiness("dog").unwrap()["message"]
            .to_string()
            .contains("was paused")
    });
    expect_served(&dog, "192.0.2.1");
    for (number, name) in (1..).zip(["w1", "late", "new"]) {
        capi.give_address(&format!("dog-{name}"), &format!("192.0.2.{number}"));
    }
    capi.wait_reason("dog", "Guarding");
    let expect_closed = || {
        let message = dog
            .expect_denied(&dog.submit(&Csr::bootstrap("late")), "JoinWindowClosed")
            .message;
        assert!(
            message.contains(first["metadata"]["creationTimestamp"].as_str().unwrap()),
            "{message}"
        );
    };
    expect_closed();

    // A hub in the new management cluster has only what clusterctl puts back.
    assert!(hub.terminate().success());
    let mut fields = first["metadata"]["managedFields"].clone();
    fields[0]["manager"] = json!("capi-machineset");
    fleet.management.patch(
        &capi.path("Machine", "dog-late"),
        &json!({"metadata": {"managedFields": fields}}),
    );
    capi.set_paused("dog", true);
    fleet
        .management
        .patch(&capi.path("Machine", "dog-new"), &json!({"status": null}));
    let _hub = fleet.hub().start();
    expect_served(&dog, "192.0.2.1");
    let renewal = dog.submit(&Csr::serving("new").ip("192.0.2.3"));
    capi.set_paused("dog", false);
    holds_for(
        "it waits for its Machine's status",
        Duration::from_secs(4),
        || dog.verdict(&renewal).is_none(),
    );
    capi.give_address("dog-new", "192.0.2.3");
    dog.expect_approved(&renewal);
    expect_closed();
}
