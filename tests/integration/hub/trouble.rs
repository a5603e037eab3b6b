//! One cluster's trouble is its own, and equal sources are read once.

use std::time::Duration;

use lab::Proxy;

use super::*;
use crate::manifests::monitoring::{Prometheus, metrics_in};
use crate::manifests::{items, read};
use crate::sources::stand_in::{TOKEN, netbird};

/// Less than the deadline of one call to an API server, so it allows for no wait on one that hangs.
const AT_ONCE: Duration = Duration::from_secs(8);

#[test]
fn a_flood_a_hang_and_a_bad_policy_delay_no_other_cluster_and_a_standby_takes_over() {
    let mut fleet = Fleet::start(by_label(), POLICY);
    let broken = json!({"namespace": "default", "name": "fox", "policy": "broken.yaml"});
    fleet.entries.as_array_mut().unwrap().insert(0, broken);
    let [dog, cat] = ["dog", "cat"].map(|name| fleet.add(name, "192.0.2.1"));
    fleet.capi.add_cluster("fox", &cat.kubeconfig());
    let start = || {
        fleet
            .hub()
            .file("broken.yaml", &POLICY.replace("{}", "{cluster: dog}"))
            .start()
    };
    let first = start();
    first.wait_metric("csr_warden_leader", &[], 2.0);
    let second = start();
    assert!(
        fleet
            .capi
            .wait_reason("fox", "PolicyInvalid")
            .contains("is read for default/fox")
    );
    let expect_prompt = || {
        let request = dog.submit(&serving("192.0.2.1"));
        assert!(
            lab::wait_for_within("a prompt verdict", AT_ONCE, || dog.verdict(&request)).approved
        );
    };

    let pem = Csr::bootstrap("stranger").pem();
    std::thread::scope(|scope| {
        let flood = scope.spawn(|| {
            (0..500).for_each(|_| _ = cat.submit(&Csr::bootstrap("stranger").with_pem(&pem)))
        });
        while !flood.is_finished() {
            expect_prompt();
        }
    });
    cat.signal_api_server("STOP");
    fleet.capi.wait_reason("cat", "Unreachable");
    expect_prompt();
    for hub in [&first, &second] {
        assert_eq!(
            ["/readyz", "/healthz"].map(|path| hub.get(path).unwrap().0),
            [200; 2]
        );
    }
    cat.signal_api_server("CONT");

    first.kill();
    second.wait_metric("csr_warden_leader", &[], 2.0);
    for (cluster, name) in [(&dog, "dog"), (&cat, "cat")] {
        expect_served(cluster, "192.0.2.1");
        fleet.capi.wait_reason(name, "Guarding");
    }
}

#[test]
fn equal_sources_share_one_watch_and_one_list_and_prometheus_has_each_cluster() {
    let peers = netbird::start([netbird::peer("w1", "100.64.0.1", "192.0.2.1", "nodes")]);
    let vpn = json!({"netbird": {"url": peers.url, "tokenFile": "token", "groups": ["nodes"], "joinBy": "connectionIP", "interval": "1h"}});
    let fleet = Fleet::start(by_label(), &format!("{POLICY}enrich: {{vpn: {vpn}}}"));
    let clusters = ["dog", "cat"].map(|name| fleet.add(name, "192.0.2.1"));
    fleet.capi.add_bare_cluster("fox", json!({}));
    let proxy = Proxy::start(&fleet.management);
    let hub = fleet
        .hub()
        .file("token", TOKEN)
        .kubeconfig(proxy.kubeconfig())
        .start();
    for name in ["dog", "cat"] {
        fleet.capi.wait_reason(name, "Guarding");
    }
    assert_eq!(peers.requests().len(), 1);
    let calls = proxy.calls().into_iter().map(|call| call.path);
    let is_whole_list = |path: &String| {
        path.contains("/machines?")
            && !path.contains("watch=")
            && !path.contains("limit=1&")
            && !path.ends_with("limit=1")
    };
    assert_eq!(calls.filter(is_whole_list).count(), 1);
    for cluster in &clusters {
        expect_served(cluster, "100.64.0.1");
    }

    let prometheus = Prometheus::scraping(&hub.address(), &[""]);
    let dashboard = read("manifests/chart/files/dashboard.json");
    let filled = [
        ("$job", "csr-warden"),
        ("$cluster", "dog"),
        ("$namespace", "default"),
        ("$__rate_interval", "10m"),
    ];
    let dashboard = filled.iter().fold(dashboard, |text, (variable, value)| {
        text.replace(variable, value)
    });
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let rows = |panel: &Value| -> Vec<_> {
        items(&panel["targets"])
            .map(|target| {
                prometheus
                    .wait_series(target["expr"].as_str().unwrap())
                    .len()
            })
            .collect()
    };
    assert_eq!(rows(&dashboard["panels"][0]), [3, 2, 2, 2, 2, 2]);
    for title in ["Leaders", "Memory", "CPU cores", "Replicas by version"] {
        assert_eq!(
            rows(
                items(&dashboard["panels"])
                    .find(|panel| panel["title"] == title)
                    .unwrap()
            ),
            [1]
        );
    }
    let alerts = prometheus.wait_series(r#"ALERTS{alertname="CsrWardenClusterUnguarded"}"#);
    assert_eq!(
        Vec::from_iter(alerts.iter().map(|alert| &alert["metric"]["cluster"])),
        ["fox"]
    );
    let mut own = metrics_in(&hub.get("/metrics").unwrap().1);
    own.retain(|metric| metric.starts_with("csr_warden_hub"));
    assert_eq!(metrics_in(&read("docs/hub.md")), own);
}
