//! Something happens to a request between its judgement and the write.

use std::collections::HashSet;
use std::sync::Mutex;

use lab::{Action, Api, CSRS, Proxy, json};

use super::{Burst, cluster, impostor, sound, warden};

/// Plays the fault that a request is named after, just before its first write arrives.
fn interfere(api: &Api, name: &str) -> Action {
    let path = format!("{CSRS}/{name}");
    match name {
        "denied-by-another" => api.decide(name, false),
        "approved-by-another" => api.decide(name, true),
        "edited" => drop(api.patch(&path, &json!({"metadata": {"labels": {"edited": "yes"}}}))),
        "deleted" => drop(api.delete(&path)),
        "replaced" => {
            api.delete(&path);
            api.submit(&impostor(0).name(name));
        }
        "reply-lost" => return Action::LoseReply,
        "failed-once" => return Action::Fail(500),
        "hung" => return Action::Stall,
        _ => {}
    }
    Action::Forward
}

#[test]
fn a_verdict_is_written_only_to_the_request_that_was_judged_and_holds_up_no_other() {
    let cluster = cluster();
    let proxy = Proxy::start(&cluster);
    let (api, played) = (Api::clone(&cluster), Mutex::new(HashSet::new()));
    proxy.intercept(move |call| match call.decides() {
        Some("always-fails" | "retired")
            if call.body["status"]["conditions"][0]["type"] == "Approved" =>
        {
            Action::Fail(500)
        }
        Some(name) if played.lock().unwrap().insert(name.to_owned()) => interfere(&api, name),
        _ => Action::Forward,
    });
    let warden = warden(&cluster).kubeconfig(proxy.kubeconfig()).start();

    let recoverable = ["hung", "edited", "reply-lost", "failed-once"];
    for name in [
        "always-fails",
        "denied-by-another",
        "approved-by-another",
        "deleted",
        "replaced",
    ] {
        cluster.submit(&sound(0).name(name));
    }
    for name in recoverable {
        cluster.submit(&sound(0).name(name));
    }
    Burst::submit(&cluster, 5).expect_right_verdicts(&cluster);

    for name in recoverable {
        cluster.expect_approved(name);
    }
    cluster.expect_denied("denied-by-another", "ByHand");
    assert_eq!(cluster.wait_verdict("approved-by-another").reason, "ByHand");
    cluster.expect_denied("replaced", "AddressNotAllowed");
    assert_eq!(cluster.find(&format!("{CSRS}/deleted")), None);
    assert_eq!(cluster.verdict("always-fails"), None);
    warden.wait_metric_above("csr_warden_api_errors_total", &[], 0.0);

    // A write that is tried again rests on the evidence of that moment.
    cluster.submit(&sound(1).name("retired"));
    lab::until("a failed approval", || {
        proxy
            .calls()
            .iter()
            .any(|call| call.decides() == Some("retired"))
    });
    warden.write("machines.csv", "name,addresses\nm0,192.0.2.0\n");
    cluster.expect_denied("retired", "UnknownMachine");

    proxy.intercept(|_| Action::Forward);
    cluster.expect_approved("always-fails");
    for call in proxy.calls().iter().filter(|call| call.decides().is_some()) {
        assert!(
            call.body["metadata"]["resourceVersion"].is_string(),
            "an unconditional write: {call:?}"
        );
    }
}
