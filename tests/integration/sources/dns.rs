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

fn policy(server: &str, timeout: &str) -> String {
    format!(
        "version: 1\ngrace: 0s\nsources: {{rack: {{file: {{path: machines.yaml}}}}}}
dns: {{servers: ['{server}'], timeout: {timeout}}}
rules: [{{name: dhcp, serving: {{extraNetworks: [10.0.0.0/24, '2001:db8::/64'], verifyDNS: true}}}}]"
    )
}

fn start(cluster: &Cluster, server: &str, timeout: &str) -> Warden {
    Warden::new(BINARY, cluster)
        .policy(&policy(server, timeout))
        .file("machines.yaml", MACHINES)
        .start()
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
    let records = [
        ("a.corp.example", "10.0.0.1"),
        ("a.corp.example", "2001:db8::1"),
        ("b.corp.example", "10.0.0.2"),
    ];
    let mut dns = Dns::start(&records);
    let _warden = start(cluster, &dns.address(), "10s");
    cluster.expect_approved(&cluster.submit(&listed()));
    cluster.expect_denied(
        &cluster.submit(&serving("stranger.corp.example", "10.0.0.9")),
        "UnknownMachine",
    );
    cluster
        .expect_approved(&cluster.submit(&serving("a.corp.example", "10.0.0.1").ip("2001:db8::1")));
    cluster.expect_denied(
        &cluster.submit(&serving("b.corp.example", "10.0.0.1")),
        "DNSMismatch",
    );
    // No such name is an answer.
    cluster.expect_denied(
        &cluster.submit(&serving("c.corp.example", "10.0.0.3")),
        "DNSMismatch",
    );
    let log = dns.log();
    assert!(
        log.contains("a.corp.example") && !log.contains("listed") && !log.contains("stranger"),
        "{log}"
    );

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
    let stuck: Vec<_> = (100..250)
        .map(|n| cluster.submit(&serving("a.corp.example", &format!("10.0.0.{n}"))))
        .collect();
    silent.recv(&mut [0; 512]).unwrap();
    cluster.expect_approved(&cluster.submit(&listed()));
    cluster.submit(&serving("b.corp.example", "10.0.0.2"));
    let mut question = [0; 512];
    while !question.windows(3).any(|label| label == b"\x01b\x04") {
        silent
            .recv(&mut question)
            .expect("another requester's name is asked in spite of the stuck ones");
    }
    let verdicts = cluster.verdicts();
    assert!(stuck.iter().all(|name| verdicts[name].is_none()));
    drop(warden);

    clear_requests(cluster);
    let _warden = start(cluster, &address, "200ms");
    cluster.expect_waiting(
        &cluster.submit(&serving("a.corp.example", "10.0.0.1")),
        "DNSUnavailable",
    );
}

/// No real server gives these replies on request, so a socket does: to `a`, `b`, `c` and `d`, in that order.
#[test]
fn a_referral_or_an_unknown_code_is_a_failure_and_another_names_record_confirms_nothing() {
    let record = |owner: &[u8], kind: u8, data: &[u8]| {
        [
            owner,
            &[0, kind, 0, 1, 0, 0, 0, 60, 0, data.len() as u8],
            data,
        ]
        .concat()
    };
    let (asked, other) = (&[0xc0, 12][..], &b"\x01x\x00"[..]);
    let replies = [
        (0, [0, 1], record(b"\x00", 2, other)),
        (12, [0, 0], Vec::new()),
        (
            0,
            [2, 0],
            [
                record(asked, 1, &[10, 0, 0, 9]),
                record(other, 1, &[10, 0, 0, 1]),
            ]
            .concat(),
        ),
        (
            0,
            [2, 0],
            [record(asked, 5, other), record(other, 1, &[10, 0, 0, 1])].concat(),
        ),
    ];
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let (server, mut query) = (socket.local_addr().unwrap(), [0; 512]);
    std::thread::spawn(move || {
        while let Ok((_, peer)) = socket.recv_from(&mut query) {
            let (code, [answers, authorities], records) =
                &replies[usize::from(query[13].to_ascii_lowercase() - b'a')];
            let question = &query[12..][..b"\x01a\x04corp\x07example\x00".len() + 4];
            let header = [
                query[0],
                query[1],
                0x81,
                0x80 | code,
                0,
                1,
                0,
                *answers,
                0,
                *authorities,
                0,
                0,
            ];
            socket
                .send_to(&[&header, question, records].concat(), peer)
                .unwrap();
        }
    });
    let cases = [
        ("a", "DNSUnavailable"),
        ("b", "DNSUnavailable"),
        ("c", "DNSMismatch"),
        ("d", "MachineVerified"),
    ];
    let printed =
        super::offline::Check::new(&policy(&server.to_string(), "10s"))
            .file("machines.yaml", MACHINES)
            .expect(&cases.map(|(name, reason)| {
                (serving(&format!("{name}.corp.example"), "10.0.0.1"), reason)
            }));
    assert!(
        printed.contains("only refers to others") && printed.contains("unknown code 12"),
        "{printed}"
    );
}
