//! The running controller with machines from Hetzner Cloud, EC2 and NetBird.

use std::time::{Duration, Instant};

use lab::{Cluster, Csr, Warden, json};

use super::offline::Check;
use super::stand_in::{Fault, TOKEN, ec2, hetzner, netbird};
use super::{clear_requests, serving, wait_machines, wait_up};
use crate::BINARY;

fn hetzner_warden(cluster: &Cluster, url: &str, interval: &str, settings: &str) -> Warden {
    clear_requests(cluster);
    let source = format!(
        "{{hetzner: {{tokenFile: token, selector: cluster=dog, url: '{url}', interval: {interval}}}}}"
    );
    let policy = format!("version: 1\nsources: {{cloud: {source}}}\n{settings}");
    Warden::new(BINARY, cluster)
        .policy(&policy)
        .file("token", TOKEN)
        .start()
}

fn web(id: u16) -> Csr {
    serving(&format!("web-{id}"), &hetzner::address(id))
}

#[test]
fn hetzner_servers_are_approved_through_growth_outages_and_throttling() {
    let cluster = Cluster::start();
    a_new_server_need_not_wait_and_a_flood_spends_little(&cluster);
    an_outage_denies_nothing(&cluster);
    throttling_is_obeyed_and_a_new_token_is_read(&cluster);
}

fn a_new_server_need_not_wait_and_a_flood_spends_little(cluster: &Cluster) {
    let api = hetzner::start(120);
    api.account().records[1]["labels"] = json!({"cluster": "cat"});
    let warden = hetzner_warden(cluster, &api.url, "1h", "");
    wait_machines(&warden, "cloud", 119);
    cluster.expect_approved(&cluster.submit(&web(1).ip("198.18.0.1").ip("2001:db8:1::1")));
    assert_eq!(api.requests().len(), 3, "an approval needs no refresh");

    api.account().records.push(hetzner::server(121));
    cluster.expect_approved(&cluster.submit(&web(121)));
    assert_eq!(api.requests().len(), 6);

    cluster.expect_waiting(&cluster.submit(&web(2)), "UnknownMachine");
    cluster.expect_waiting(
        &cluster.submit(&web(3).dns("bank.example")),
        "DNSNameNotAllowed",
    );
    let (before, start) = (api.requests().len(), Instant::now());
    for id in 1000..1100 {
        cluster.submit(&web(id));
    }
    api.account().records.push(hetzner::server(122));
    cluster.expect_approved(&cluster.submit(&web(122)));
    let lists = (api.requests().len() - before) as u64 / 3;
    assert!(
        lists <= start.elapsed().as_secs() / 2 + 2,
        "{lists} lists in {:?}",
        start.elapsed()
    );
}

fn an_outage_denies_nothing(cluster: &Cluster) {
    let api = hetzner::start(3);
    let warden = hetzner_warden(cluster, &api.url, "200ms", "grace: 0s\nmaxStale: 1h");
    api.intercept(|_, _| Fault::reply(503, hetzner::error("maintenance", "back soon")));
    wait_up(&warden, "cloud", false);
    cluster.expect_approved(&cluster.submit(&web(1)));
    let unknown = cluster.submit(&web(9));
    cluster.expect_waiting(&unknown, "SourceUnavailable");
    api.heal();
    cluster.expect_denied(&unknown, "UnknownMachine");
    drop(warden);

    let warden = hetzner_warden(cluster, &api.url, "200ms", "grace: 0s\nmaxStale: 1s");
    api.intercept(|_, _| Fault::reply(500, ""));
    wait_up(&warden, "cloud", false);
    let failed = api.requests().len();
    lab::until("the last answer to be stale", || {
        api.requests().len() > failed + 10
    });
    let known = cluster.submit(&web(1));
    cluster.expect_waiting(&known, "SourceUnavailable");
    api.heal();
    cluster.expect_approved(&known);
}

fn throttling_is_obeyed_and_a_new_token_is_read(cluster: &Cluster) {
    let api = hetzner::start(3);
    let mut first = true;
    api.intercept(move |_, _| {
        let reset = (jiff::Timestamp::now().as_second() + 5).to_string();
        let headers = [
            ("ratelimit-remaining", "0".into()),
            ("ratelimit-reset", reset),
        ];
        let refusal = Fault::reply(
            429,
            (
                headers,
                hetzner::error("rate_limit_exceeded", "limit reached"),
            ),
        );
        if std::mem::take(&mut first) {
            refusal
        } else {
            Fault::None
        }
    });
    let warden = hetzner_warden(cluster, &api.url, "200ms", "");
    cluster.expect_approved(&cluster.submit(&web(1)));
    let requests = api.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(4));

    api.account().token = "second-token-9Lw2".into();
    warden.wait_log("unable to authenticate");
    warden.write("token", "second-token-9Lw2\n");
    api.account().records.push(hetzner::server(4));
    cluster.expect_approved(&cluster.submit(&web(4)));
    assert!(!warden.log().contains(TOKEN) && !warden.log().contains("second-token"));
}

#[test]
fn ec2_instances_and_netbird_peers_are_approved() {
    let cluster = Cluster::start();
    instances_are_listed_with_credentials_that_rotate(&cluster);
    clear_requests(&cluster);
    peers_are_machines_or_enrich_them(&cluster);
}

fn instances_are_listed_with_credentials_that_rotate(cluster: &Cluster) {
    let api = ec2::start([
        ec2::instance("i-old", "10.0.0.1", "terminated", "dog"),
        ec2::instance("i-cat", "10.0.0.2", "running", "cat"),
        ec2::instance("i-leaving", "10.0.0.3", "shutting-down", "dog"),
        ec2::instance("i-spaced", "10.0.0.4", "running", "big dog"),
        ec2::instance("i-new", "10.0.0.1", "running", "dog"),
    ]);
    let write_credentials = |token: &str| {
        let keys = format!(
            "aws_access_key_id={}\naws_secret_access_key={}",
            ec2::KEY_ID,
            ec2::SECRET
        );
        cluster.scratch().write(
            "aws-credentials",
            format!("[default]\n{keys}\naws_session_token={token}\n"),
        )
    };
    let policy = format!(
        "version: 1\nsigners: [serving, client]\ngrace: 0s\nsources:\n  aws:\n    ec2:
      filters: {{tag-key: [kubernetes.io/cluster/dog, kubernetes.io/cluster/big dog]}}
      region: eu-west-1\n      url: '{}'\n      interval: 200ms",
        api.url
    );
    let warden =
        Warden::new(BINARY, cluster).env("AWS_SHARED_CREDENTIALS_FILE", write_credentials(TOKEN));
    let warden = warden.policy(&policy).start();
    wait_machines(&warden, "aws", 3);
    cluster.expect_approved(&cluster.submit(&serving(&ec2::dns_name("10.0.0.1"), "10.0.0.1")));
    cluster.expect_approved(&cluster.submit(&serving("i-spaced", "10.0.0.4")));
    cluster.expect_denied(
        &cluster.submit(&serving("i-cat", "10.0.0.2")),
        "UnknownMachine",
    );
    cluster.expect_denied(
        &cluster.submit(&Csr::bootstrap("i-leaving")),
        "MachineDeleting",
    );

    write_credentials("second-token-9Lw2");
    let before = api.requests().len();
    lab::until("two more lists", || api.requests().len() > before + 4);
    let cached = api
        .requests()
        .iter()
        .all(|request| request.header("x-amz-security-token") == TOKEN);
    assert!(cached, "credentials that work are not looked up again");
    api.account().token = "second-token-9Lw2".into();
    api.account()
        .records
        .push(ec2::instance("i-newer", "10.0.0.5", "pending", "dog"));
    wait_machines(&warden, "aws", 4);
}

fn peers_are_machines_or_enrich_them(cluster: &Cluster) {
    let servers = hetzner::start(3);
    let peers = netbird::start([
        netbird::peer("edge", "100.64.0.1", "203.0.113.1", "edges"),
        netbird::peer("web-1-0-11", "100.64.0.11", "198.18.0.1", "servers"),
        netbird::peer("web-2", "100.64.0.12", "198.18.0.2", "servers"),
        netbird::peer("web-2-0-13", "100.64.0.13", "198.18.0.2", "servers"),
        netbird::peer("web-3-6", "100.64.0.36", "2001:db8:3::1", "servers"),
        netbird::peer("web-3", "100.64.0.99", "203.0.113.99", "laptops"),
    ]);
    let policy = format!(
        "version: 1\ngrace: 0s
sources:
  cloud: {{hetzner: {{tokenFile: token, url: '{0}'}}}}
  edges: {{netbird: {{tokenFile: token, url: '{1}', groups: [edges]}}}}
enrich:
  vpn: {{netbird: {{tokenFile: token, url: '{1}', groups: ['*'], joinBy: connectionIP}}}}
rules: [{{name: all, nodeNames: ['{{name}}', '{{hostname}}']}}]",
        servers.url, peers.url
    );
    let _warden = Warden::new(BINARY, cluster)
        .policy(&policy)
        .file("token", TOKEN)
        .start();
    cluster.expect_approved(&cluster.submit(&serving("edge.netbird.cloud", "100.64.0.1")));
    cluster.expect_approved(
        &cluster.submit(&serving("web-1-0-11.netbird.cloud", "100.64.0.11").dns("web-1")),
    );
    cluster.expect_approved(&cluster.submit(&serving("web-3", "100.64.0.36")));
    for (csr, reason) in [
        (
            serving("edge", "100.64.0.1").dns("vault.netbird.cloud"),
            "DNSNameNotAllowed",
        ),
        (serving("edge", "203.0.113.1"), "AddressNotAllowed"),
        // Two peers connect from web-2's address, and a laptop has taken web-3's name.
        (serving("web-2", "100.64.0.12"), "AddressNotAllowed"),
        (
            serving("web-3.netbird.cloud", "100.64.0.99"),
            "UnknownMachine",
        ),
    ] {
        cluster.expect_denied(&cluster.submit(&csr), reason);
    }
}

#[test]
fn a_peer_list_is_doubted_when_empty_and_joined_only_by_an_inventorys_address() {
    let check = |peers: &[lab::Value], sources: &str, more: &str| {
        let api = netbird::start(peers);
        let vpn = format!(
            "{{netbird: {{tokenFile: token, url: '{}', groups: ['*'], joinBy: connectionIP{more}}}}}",
            api.url
        );
        let rule = "{name: r, serving: {extraNetworks: [100.64.0.0/24]}}";
        let policy = format!(
            "version: 1\ngrace: 0s\nsources: {sources}\nenrich: {{vpn: {vpn}}}\nrules: [{rule}]"
        );
        (
            Check::new(&crate::unbounded(&policy))
                .file("token", TOKEN)
                .file("m.yaml", "machines: [{name: ant}]"),
            api,
        )
    };
    let (rack, overlay) = (
        "{rack: {file: {path: m.yaml}}}",
        serving("ant", "100.64.0.1"),
    );
    let (mut empty, _api) = check(&[], rack, "");
    assert!(
        empty
            .expect(&[(overlay.clone(), "SourceUnavailable")])
            .contains("allowEmpty")
    );
    let (mut allowed, _api) = check(&[], rack, ", allowEmpty: true");
    allowed.expect(&[(overlay.clone(), "MachineVerified")]);

    let vault = netbird::peer("vault", "100.65.0.9", "198.51.100.9", "all");
    let mut unapproved = netbird::peer("new", "100.64.0.1", "198.51.100.1", "all");
    unapproved["approval_required"] = json!(true);
    let (mut skipping, _api) = check(&[vault.clone(), unapproved], rack, "");
    let printed = skipping.expect(&[
        (overlay, "AddressNotAllowed"),
        (serving("ant", "100.65.0.9"), "AddressNotAllowed"),
    ]);
    assert!(
        printed.contains("\"vault\", which matches no machine: it connects from 198.51.100.9"),
        "{printed}"
    );

    let addresses = json!([{"type": "ExternalIP", "address": "198.51.100.9"}]);
    let liar = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "fox"}, "status": {"addresses": addresses}});
    let (reporting, _api) = check(&[vault], "{cluster: {nodes: {}}}", "");
    reporting.objects([liar]).expect(&[(
        Csr::serving("fox").dns("vault.netbird.cloud"),
        "DNSNameNotAllowed",
    )]);
}

#[test]
fn a_name_that_a_peer_picked_is_a_node_name_only_if_the_rule_spells_out_hostname() {
    let api = netbird::start([netbird::peer("vault", "100.64.0.1", "203.0.113.1", "nodes")]);
    let vpn = format!(
        "{{tokenFile: token, url: '{}', groups: [nodes], joinBy: connectionIP}}",
        api.url
    );
    for (node_names, picked, for_it) in [
        ("", "vault.netbird.cloud", "UnknownMachine"),
        (
            ", nodeNames: ['{short}', '{name}.lan']",
            "vault",
            "UnknownMachine",
        ),
        (
            ", nodeNames: ['{hostname}']",
            "vault.netbird.cloud",
            "MachineVerified",
        ),
    ] {
        let policy = format!(
            "version: 1\nsigners: [serving, client]\nsources: {{rack: {{file: {{path: m.yaml}}}}}}\n\
             enrich: {{vpn: {{netbird: {vpn}}}}}\nrules: [{{name: r{node_names}}}]"
        );
        let printed = Check::new(&policy)
            .file("token", TOKEN)
            .file(
                "m.yaml",
                "machines: [{name: ant, hostnames: [ant.lan], addresses: [203.0.113.1]}]",
            )
            .expect(&[
                (Csr::bootstrap(picked), for_it),
                (
                    Csr::serving("ant.lan").dns("vault.netbird.cloud"),
                    "MachineVerified",
                ),
            ]);
        let advises = printed.contains("its VPN peer picked, spell out");
        assert_eq!(advises, for_it == "UnknownMachine", "{printed}");
    }
}
