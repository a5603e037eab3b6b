//! A refusal shows where an operator looks first.

use lab::{Cluster, Csr, json};

use super::{impostor, sound, warden};

#[test]
fn a_refusal_of_a_nodes_request_leaves_one_event_on_its_node() {
    let cluster = Cluster::start();
    for name in ["ant", "bee"] {
        cluster.post("/api/v1/nodes", &json!({"metadata": {"name": name}}));
    }
    let _warden = warden(&cluster, "grace: 1h").start();
    cluster.expect_approved(&cluster.submit(&sound()));
    // This is a token's request, and not ant's own.
    cluster.expect_waiting(&cluster.submit(&Csr::bootstrap("ant")), "NodeExists");

    let first = cluster.submit(&impostor());
    let on_request = cluster.expect_waiting(&first, "AddressNotAllowed");
    let on_node = cluster.wait_event("bee", "AddressNotAllowed");
    assert_eq!(
        on_node.message,
        format!("serving request {first} waits: {}", on_request.message)
    );
    for again in [impostor(), Csr::serving("bee").ip("192.0.2.9")] {
        cluster.expect_waiting(&cluster.submit(&again), "AddressNotAllowed");
    }
    let denied = cluster.submit(&Csr::serving("bee").dns("localhost"));
    assert_eq!(
        cluster.wait_event("bee", "ReservedIdentity").kind,
        "Warning"
    );

    lab::until("the other address's Event", || {
        cluster
            .events("bee")
            .iter()
            .any(|e| e.message.contains("192.0.2.9"))
    });
    assert_eq!(
        (cluster.events("ant").len(), cluster.events("bee").len()),
        (0, 3)
    );
    assert!(
        cluster
            .kubectl(&["describe", "node", "bee"])
            .contains(&format!("request {denied} was denied"))
    );
}
