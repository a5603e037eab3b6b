//! `verifyDNS` against a real CoreDNS.

use std::net::UdpSocket;

use lab::{Cluster, Csr, Dns, PATIENCE, Warden};

use super::{clear_requests, serving};
use crate::BINARY;

const MACHINES: &str = "machines:
  - {name: a.corp.example}
  - {name: b.corp.example}
  - {name: c.corp.example}
  - {name: d.corp.example}
  - {name: listed.corp.example, addresses: [10.0.0.50]}";

fn start(cluster: &Cluster, server: &str, timeout: &str) -> Warden {
    let policy = format!(
        "version: 1\ngrace: 0s\nsources: {{rack: {{file: {{path: machines.yaml}}}}}}
dns: {{servers: ['{server}'], timeout: {timeout}}}
rules: [{{name: dhcp, serving: {{extraNetworks: [10.0.0.0/24, '2001:db8::/64'], verifyDNS: true}}}}]"
    );
    Warden::new(BINARY, cluster).policy(&policy).file("machines.yaml", MACHINES).start()
}

fn listed() -> Csr {
    serving("listed.corp.example", "10.0.0.50")
}

#[test]
fn dns_vouches_for_addresses_that_the_inventory_lacks() {
    let cluster = Cluster::start();
    answers_decide_and_failures_wait(&cluster);
    clear_requests(&cluster);
    a_stalled_resolver_delays_no_other_request(&cluster);
}

fn answers_decide_and_failures_wait(cluster: &Cluster) {
    let records =
        [("a.corp.example", "10.0.0.1"), ("a.corp.example", "2001:db8::1"), ("b.corp.example", "10.0.0.2")];
    let mut dns = Dns::start(&records);
    let _warden = start(cluster, &dns.address(), "10s");
    cluster.expect_approved(&cluster.submit(&listed()));
    cluster.expect_denied(&cluster.submit(&serving("stranger.corp.example", "10.0.0.9")), "UnknownMachine");
    cluster.expect_approved(&cluster.submit(&serving("a.corp.example", "10.0.0.1").ip("2001:db8::1")));
    cluster.expect_denied(&cluster.submit(&serving("b.corp.example", "10.0.0.1")), "DNSMismatch");
    // No such name is an answer.
    cluster.expect_denied(&cluster.submit(&serving("c.corp.example", "10.0.0.3")), "DNSMismatch");
    let log = dns.log();
    assert!(log.contains("a.corp.example") && !log.contains("listed") && !log.contains("stranger"), "{log}");

    dns.fail();
    let request = cluster.submit(&serving("d.corp.example", "10.0.0.4"));
    cluster.expect_waiting(&request, "DNSUnavailable");
    dns.serve(&[("d.corp.example", "10.0.0.4")]);
    cluster.expect_approved(&request);
}

fn a_stalled_resolver_delays_no_other_request(cluster: &Cluster) {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    let address = silent.local_addr().unwrap().to_string();
    // Longer than any wait here, so a request stuck behind a lookup would fail the test.
    let warden = start(cluster, &address, "10m");
    let stuck: Vec<_> =
        (100..250).map(|n| cluster.submit(&serving("a.corp.example", &format!("10.0.0.{n}")))).collect();
    silent.recv(&mut [0; 512]).unwrap();
    cluster.expect_approved(&cluster.submit(&listed()));
    cluster.submit(&serving("b.corp.example", "10.0.0.2"));
    let mut question = [0; 512];
    while !question.windows(3).any(|label| label == b"\x01b\x04") {
        silent.recv(&mut question).expect("another requester's name is asked in spite of the stuck ones");
    }
    let verdicts = cluster.verdicts();
    assert!(stuck.iter().all(|name| verdicts[name].is_none()));
    drop(warden);

    clear_requests(cluster);
    let _warden = start(cluster, &address, "200ms");
    cluster.expect_waiting(&cluster.submit(&serving("a.corp.example", "10.0.0.1")), "DNSUnavailable");
}
