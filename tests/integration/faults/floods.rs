//! What one requester sends costs the controller a bounded amount, and holds up nobody else.

use std::time::Instant;

use lab::{Action, CSRS, Cluster, Csr, Proxy, json};

use super::{bootstrap, cluster, sound, warden};
use crate::controller::{DECISIONS, PENDING, policy};

const UNWRITABLE: &str = "csr_warden_unwritable_requests_total";

/// With the same key each time, which saves making one.
fn signed(csr: Csr) -> Csr {
    csr.clone().with_pem(&csr.pem())
}

fn wide(csr: Csr) -> Csr {
    signed((0..2048).fold(csr, |csr, n| csr.dns(&format!("x{n}.example"))))
}

fn submit_each(cluster: &Cluster, count: usize, csr: impl Fn(usize) -> Csr + Sync) {
    let share = |first| {
        (first..count)
            .step_by(4)
            .for_each(|n| _ = cluster.submit(&csr(n)))
    };
    std::thread::scope(|scope| (0..4).for_each(|first| _ = scope.spawn(move || share(first))));
}

fn fetches(proxy: &Proxy) -> usize {
    proxy
        .calls()
        .iter()
        .filter(|call| !call.is_write() && call.path.starts_with(&format!("{CSRS}/")))
        .count()
}

#[test]
fn no_name_stops_a_list_and_one_too_long_to_write_to_is_counted_once() {
    let (cluster, csr) = (cluster(), signed(sound(1)));
    // They end the first page, the same page at twice its size, and a later one.
    let long = [99, 199, 499];
    let name = |n| {
        format!(
            "{n:03}{}",
            "x".repeat(if long.contains(&n) { 70_000 } else { 0 })
        )
    };
    submit_each(&cluster, 520, |n| csr.clone().name(&name(n)));
    let odd =
        ["a b?c#d&e=é", &"é".repeat(1000)].map(|name| cluster.submit(&csr.clone().name(name)));
    let warden = warden(&cluster).start();

    cluster.expect_approved(&cluster.submit(&bootstrap(2)));
    warden.wait_metric(DECISIONS, &[("verdict", "Approve")], 520.0);
    warden.wait_metric(UNWRITABLE, &[], 3.0);
    let verdicts = cluster.verdicts();
    let pending = verdicts.iter().filter(|(_, verdict)| verdict.is_none());
    assert_eq!(
        Vec::from_iter(pending.map(|(name, _)| name.clone())),
        long.map(name)
    );
    assert!(odd.iter().all(|name| verdicts[name].is_some()));

    cluster.stop_api_server();
    cluster.start_api_server();
    cluster.expect_approved(&cluster.submit(&bootstrap(3)));
    assert_eq!(warden.metric(UNWRITABLE, &[]), Some(3.0));
    assert!(warden.log().lines().all(|line| line.len() < 3000));
}

#[test]
fn a_write_that_the_request_itself_makes_impossible_is_tried_once_and_any_other_until_it_works() {
    let cluster = cluster();
    let proxy = Proxy::start(&cluster);
    let [odd, plain] = [1, 2].map(|n| cluster.submit(&sound(n)));
    cluster.patch(
        &format!("{CSRS}/{odd}"),
        &json!({"metadata": {"annotations": {"note": "x"}}}),
    );
    proxy.intercept(|call| {
        if call.decides().is_some() {
            Action::Fail(422)
        } else {
            Action::Forward
        }
    });
    let warden = warden(&cluster).kubeconfig(proxy.kubeconfig()).start();
    let attempts = |name: &str| {
        proxy
            .calls()
            .iter()
            .filter(|call| call.decides() == Some(name))
            .count()
    };

    lab::until("four attempts", || attempts(&plain) >= 4);
    proxy.heal();
    cluster.expect_approved(&plain);
    assert_eq!(
        (attempts(&odd), warden.metric(UNWRITABLE, &[])),
        (1, Some(1.0))
    );
}

#[test]
fn large_requests_are_decided_and_listed_in_little_memory() {
    let cluster = cluster();
    let idle = warden(&cluster).start().peak_mib();
    let padded = sound(1).with_pem(&format!("{}{}", sound(1).pem(), "x".repeat(1400 << 10)));
    let ignored = sound(2).with_pem(&format!("{}{}", sound(2).pem(), "x".repeat(125 << 10)));
    submit_each(&cluster, 25, |_| padded.clone());
    submit_each(&cluster, 250, |_| ignored.clone().by("stranger", &[]));

    let warden = warden(&cluster).start();
    warden.wait_metric(
        DECISIONS,
        &[("verdict", "Deny"), ("reason", "MalformedRequest")],
        25.0,
    );
    warden.wait_metric(DECISIONS, &[("verdict", "Ignore")], 250.0);
    let grown = warden.peak_mib() - idle;
    assert!(
        grown < 30,
        "{grown} MiB more than when idle, for 85 MiB of JSON"
    );
}

#[test]
fn a_new_request_waits_for_no_list_unless_it_is_a_bootstrap() {
    let cluster = cluster();
    let proxy = Proxy::start(&cluster);
    let (open, gate) = std::sync::mpsc::channel::<()>();
    let gate = std::sync::Mutex::new(gate);
    let old = cluster.submit(&sound(0));
    proxy.intercept(move |call| {
        _ = call
            .path
            .starts_with(&format!("{CSRS}?limit=100"))
            .then(|| gate.lock().unwrap().recv());
        Action::Forward
    });
    let _warden = warden(&cluster).kubeconfig(proxy.kubeconfig()).start();
    lab::until("the list", || {
        proxy
            .calls()
            .iter()
            .any(|call| call.path.starts_with(&format!("{CSRS}?limit=100")))
    });

    let join = cluster.submit(&bootstrap(1));
    cluster.expect_approved(&cluster.submit(&sound(2)));
    assert_eq!(
        [&old, &join].map(|name| cluster.verdict(name)),
        [None, None]
    );
    drop(open);
    cluster.expect_approved(&old);
    cluster.expect_approved(&join);
}

#[test]
fn a_join_goes_ahead_of_the_denials_of_its_own_token() {
    let cluster = cluster();
    let proxy = Proxy::start(&cluster);
    let is_denial = |call: &lab::Call| call.body["status"]["conditions"][0]["type"] == "Denied";
    proxy.intercept(move |call| {
        if is_denial(call) {
            Action::Stall
        } else {
            Action::Forward
        }
    });
    let _warden = warden(&cluster).kubeconfig(proxy.kubeconfig()).start();
    let stranger = signed(Csr::bootstrap("stranger"));
    submit_each(&cluster, 200, |_| stranger.clone());
    lab::until("a denial", || proxy.calls().iter().any(is_denial));

    cluster.expect_approved(&cluster.submit(&bootstrap(1)));
    // A stalled write is given up after ten seconds, so a slow machine sees a few rounds of four.
    assert!(proxy.calls().iter().filter(|call| is_denial(call)).count() < 16);
}

#[test]
fn what_is_not_held_is_fetched_again_only_for_a_change_that_can_matter() {
    let cluster = cluster();
    let proxy = Proxy::start(&cluster);
    let warden = warden(&cluster)
        .policy(&policy("grace: 1h"))
        .file("machines.yaml", "machines: [{name: joined}]");
    let warden = warden.kubeconfig(proxy.kubeconfig()).start();
    let stranger = signed(Csr::bootstrap("stranger"));
    let early = cluster.submit(&bootstrap(1));
    cluster.expect_waiting(&early, "UnknownMachine");
    submit_each(&cluster, 600, |n| {
        stranger.clone().name(&format!("{n:02000}"))
    });
    warden.wait_metric(PENDING, &[], 601.0);

    // A few are fetched once more for their Event, when they have waited a moment.
    let before = lab::wait_for("the Events to be made", || {
        let earlier = fetches(&proxy);
        std::thread::sleep(std::time::Duration::from_secs(3));
        (fetches(&proxy) == earlier).then_some(earlier)
    });
    cluster.patch(
        "/api/v1/nodes/joined",
        &json!({"metadata": {"labels": {"n": "1"}}}),
    );
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "other"}}));
    warden.write("machines.yaml", "machines: [{name: joined}, {name: m1}]");
    cluster.expect_approved(&early);
    assert_eq!(fetches(&proxy) - before, 1);
}

#[test]
fn what_had_to_be_forgotten_is_listed_again() {
    let cluster = cluster();
    let stranger = signed(Csr::bootstrap("stranger"));
    let warden = warden(&cluster)
        .policy(&policy("grace: 1h"))
        .file("machines.yaml", "machines: []")
        .start();
    let early = cluster.submit(&bootstrap(1));
    cluster.expect_waiting(&early, "UnknownMachine");
    submit_each(&cluster, 2600, |n| {
        stranger.clone().name(&format!("z{n:02000}"))
    });
    warden.wait_metric_above(DECISIONS, &[("verdict", "Wait")], 2600.0);
    assert!(warden.metric(PENDING, &[]).unwrap() < 2500.0);

    warden.write("machines.yaml", "machines: [{name: m1}]");
    cluster.expect_approved(&early);
}

#[test]
fn a_denial_counts_every_violation_that_it_has_no_room_for() {
    let cluster = cluster();
    let _warden = warden(&cluster).start();
    let message = cluster
        .expect_denied(
            &cluster.submit(&wide(Csr::serving("m1"))),
            "DNSNameNotAllowed",
        )
        .message;
    let more: usize = message.rsplit(' ').nth(1).unwrap().parse().unwrap();
    assert_eq!(
        message.matches(". Also, ").count() + 1 + more,
        2048,
        "{message}"
    );
}

#[test]
fn a_bootstrap_that_cannot_take_the_note_of_its_wait_is_never_approved() {
    let cluster = cluster();
    let mut full = Csr::bootstrap("joined").new_object();
    full["metadata"]["annotations"] = json!({"a": "x".repeat((256 << 10) - 1)});
    // Gives the token its right to ask.
    cluster.submit(&bootstrap(1));
    let full = cluster
        .as_user("system:bootstrap:abcdef", &["system:bootstrappers"])
        .post(CSRS, &full);
    warden(&cluster).start().wait_metric(UNWRITABLE, &[], 1.0);

    cluster.delete("/api/v1/nodes/joined");
    warden(&cluster).start().wait_metric(UNWRITABLE, &[], 1.0);
    assert_eq!(
        cluster.verdict(full["metadata"]["name"].as_str().unwrap()),
        None
    );
}

#[test]
fn a_bootstrap_that_had_no_turn_while_its_node_was_there_expires_with_it() {
    let cluster = cluster();
    let proxy = Proxy::start(&cluster);
    let (old, made) = (cluster.submit(&Csr::bootstrap("joined")), Instant::now());
    let is_list = |call: &lab::Call| call.path.starts_with(&format!("{CSRS}?limit=100"));
    proxy.intercept(move |call| {
        if is_list(call) {
            Action::Fail(500)
        } else {
            Action::Forward
        }
    });
    let _warden = warden(&cluster).kubeconfig(proxy.kubeconfig()).spawn();

    lab::until("the request to age", || made.elapsed().as_secs() > 33);
    cluster.expect_approved(&cluster.submit(&sound(1)));
    cluster.delete("/api/v1/nodes/joined");
    let new = cluster.submit(&Csr::bootstrap("joined"));
    cluster.expect_approved(&cluster.submit(&sound(2)));
    proxy.heal();
    cluster.expect_denied(&old, "RequestExpired");
    cluster.expect_approved(&new);
}

#[test]
fn the_newest_bootstrap_goes_first_though_a_list_of_its_tokens_flood_brings_it_first() {
    let cluster = cluster();
    let stranger = signed(Csr::bootstrap("stranger"));
    let old = cluster.submit(&Csr::bootstrap("m1").name("z-old"));
    submit_each(&cluster, 600, |n| {
        stranger.clone().name(&format!("m{n:02000}"))
    });
    let flooded = Instant::now();
    lab::until("the next second", || flooded.elapsed().as_secs() > 0);
    let new = cluster.submit(&Csr::bootstrap("m1").name("a-new"));

    let _warden = warden(&cluster)
        .policy(&policy("grace: 1h"))
        .file("machines.yaml", "machines: [{name: m1}]")
        .start();
    cluster.expect_approved(&new);
    assert_eq!(cluster.verdict(&old), None);
}
