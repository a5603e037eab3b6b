//! Everything that a signer would see is judged, however the request spells it.

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Cluster, Csr, Warden};

use super::der::*;
use super::keys;
use super::world::{APPROVED, Ask, World, serving};

const MACHINES: &str = "[{name: ant, addresses: [192.0.2.1]}, {name: bee}]";
const MICROSOFT_EXTENSION_REQUEST: &[u8] = &[0x2b, 6, 1, 4, 1, 0x82, 0x37, 2, 1, 14];

pub(super) fn sending(pem: String) -> Ask {
    serving("ant", "").with(|ask| ask.pem = Some(pem))
}

fn expect(cases: Vec<(String, &str)>) {
    let cases: Vec<_> = cases
        .into_iter()
        .map(|(pem, outcome)| (sending(pem), outcome))
        .collect();
    World::rack("", MACHINES).expect(&cases);
}

fn named(name: &str) -> Der {
    sans(&[dns(name)])
}

fn with_attributes(attributes: &[Der]) -> String {
    pem(&request(&ant(), attributes))
}

fn with_extensions(extensions: &[Der]) -> String {
    with_attributes(&[asking(extensions)])
}

fn with_subject(subject: &[Der]) -> String {
    pem(&request(subject, &[asking(&[named("ant")])]))
}

fn sound() -> Der {
    request(&ant(), &[asking(&[named("ant")])])
}

fn second_attribute() -> String {
    with_attributes(&[
        asking(&[named("ant")]),
        asking(&[extension(&[0x55, 29, 19], sequence(&[]))]),
    ])
}

/// Go reads the line with the colon as a header, and so takes the second request for the block's
/// content.
fn behind_a_header() -> String {
    let hidden = with_extensions(&[named("bee")]);
    let decoy = format!(
        "{}-----END CERTIFICATE REQUEST-----: x\n",
        BASE64_STANDARD.encode(sound())
    );
    hidden.replacen('\n', &format!("\n{decoy}"), 1)
}

#[test]
fn no_san_hides_in_a_second_attribute_value_or_extension() {
    let own = sequence(&[named("ant")]);
    let other = sequence(&[named("bee")]);
    let password = attribute(
        &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 7],
        &[tagged(0x0c, b"x")],
    );
    let critical = sequence(&[
        tagged(6, SAN),
        tagged(1, &[0xff]),
        tagged(4, &sequence(&[dns("bee")])),
    ]);
    expect(vec![
        (
            with_attributes(&[password.clone(), asking(&[named("ant")])]),
            APPROVED,
        ),
        (
            with_attributes(&[password.clone(), password]),
            "Deny MalformedRequest | repeats the attribute",
        ),
        (
            second_attribute(),
            "Deny MalformedRequest | repeats the attribute",
        ),
        (
            with_attributes(&[asking(&[named("ant")]), asking(&[named("bee")])]),
            "Deny MalformedRequest",
        ),
        (
            with_attributes(&[attribute(EXTENSION_REQUEST, &[own, other.clone()])]),
            "Deny MalformedRequest | more than one list",
        ),
        (
            with_attributes(&[
                asking(&[named("ant")]),
                attribute(MICROSOFT_EXTENSION_REQUEST, &[other]),
            ]),
            "Deny MalformedRequest",
        ),
        (
            with_extensions(&[named("ant"), named("bee")]),
            "Deny MalformedRequest | repeats the extension",
        ),
        (
            with_extensions(&[
                named("ant"),
                extension(&[0x55, 29, 0x80, 17], sequence(&[dns("bee")])),
            ]),
            "Deny MalformedRequest",
        ),
        (
            with_extensions(&[extension(
                SAN,
                [sequence(&[dns("ant")]), dns("bee")].concat(),
            )]),
            "Deny MalformedRequest",
        ),
        (
            with_extensions(&[critical]),
            "Deny DNSNameNotAllowed | \"bee\"",
        ),
    ]);
}

#[test]
fn every_part_of_the_subject_counts() {
    let nodes = part(O, "system:nodes");
    let node = part(CN, "system:node:ant");
    let plus = |more: Der| with_subject(&[ant(), vec![set(&[more])]].concat());
    let wide: Vec<u8> = "system:masters"
        .bytes()
        .flat_map(|byte| [0, byte])
        .collect();
    expect(vec![
        (
            with_subject(&[set(&[nodes.clone(), node.clone()])]),
            APPROVED,
        ),
        (
            with_subject(&[set(&[nodes, part(O, "system:masters")]), set(&[node])]),
            "Deny InvalidSubject | system:masters",
        ),
        (
            plus(part(CN, "system:node:bee")),
            "Deny InvalidSubject | system:node:bee",
        ),
        (plus(part(CN, "system:node:ant")), "Deny InvalidSubject"),
        (
            plus(part(&[0x55, 4, 11], "ops")),
            "Deny InvalidSubject | also has OU",
        ),
        (
            plus(sequence(&[tagged(6, O), tagged(0x1e, &wide)])),
            "Deny InvalidSubject | non-text O",
        ),
        (with_subject(&[]), "Deny InvalidSubject"),
    ]);
}

#[test]
fn only_dns_names_and_addresses_are_sans_and_no_ca_is_made() {
    let beside = |san: Der| with_extensions(&[sans(&[dns("ant"), san])]);
    let also =
        |id: u8, value: Der| with_extensions(&[named("ant"), extension(&[0x55, 29, id], value)]);
    let mapped = "::ffff:192.0.2.1"
        .parse::<std::net::Ipv6Addr>()
        .unwrap()
        .octets();
    expect(vec![
        (beside(tagged(0x87, &mapped)), APPROVED),
        (
            beside(tagged(0x81, b"root@zoo")),
            "Deny InvalidSAN | root@zoo",
        ),
        (
            beside(tagged(0x86, b"spiffe://zoo/admin")),
            "Deny InvalidSAN | spiffe://zoo/admin",
        ),
        (
            beside(tagged(0x87, &[192, 0, 2, 1, 255, 255, 255, 0])),
            "Deny InvalidSAN | 8 bytes",
        ),
        (
            beside(tagged(0xa0, &tagged(6, CN))),
            "Deny InvalidSAN | 0xa0",
        ),
        (beside(tagged(0xa2, &dns("bee"))), "Deny InvalidSAN | 0xa2"),
        (
            beside(tagged(0xa4, &sequence(&ant()))),
            "Deny InvalidSAN | 0xa4",
        ),
        (beside(tagged(0x88, CN)), "Deny InvalidSAN | 0x88"),
        (
            beside(tagged(0x82, b"an\xfft")),
            "Deny InvalidSAN | malformed",
        ),
        (beside(dns("")), "Deny InvalidSAN | malformed"),
        (with_extensions(&[sans(&[])]), "Deny InvalidSAN | no SAN"),
        (also(19, sequence(&[])), APPROVED),
        (also(19, sequence(&[tagged(1, &[0])])), APPROVED),
        (
            also(19, sequence(&[tagged(1, &[0xff])])),
            "Deny ForbiddenExtension",
        ),
        (also(15, tagged(3, &[5, 0xa0])), APPROVED),
        (
            also(15, tagged(3, &[2, 0x84])),
            "Deny ForbiddenExtension | keyCertSign",
        ),
    ]);
}

#[test]
fn the_request_is_one_whole_pem_block() {
    let good = pem(&sound());
    expect(vec![
        (good.replace('\n', "\r\n"), APPROVED),
        (format!("Certificate Request:\n{good}\n"), APPROVED),
        (String::new(), "Deny MalformedRequest | not a PEM"),
        (
            good.replace(" REQUEST", ""),
            "Deny MalformedRequest | not a PEM",
        ),
        (
            good.repeat(2),
            "Deny MalformedRequest | more than one PEM block",
        ),
        (
            behind_a_header(),
            "Deny MalformedRequest | more than one PEM block",
        ),
        (
            good.replacen('\n', "\nProc-Type: 4\n\n", 1),
            "Deny MalformedRequest | not base64",
        ),
        (pem(&[sound(), vec![0]].concat()), "Deny MalformedRequest"),
    ]);
}

#[test]
fn a_request_that_is_cut_or_changed_in_any_byte_is_malformed() {
    let der = sound();
    let cut = (0..der.len()).map(|length| der[..length].to_vec());
    let changed = (0..der.len()).map(|at| [&der[..at], &[der[at] ^ 1], &der[at + 1..]].concat());
    expect(
        cut.chain(changed)
            .map(|der| (pem(&der), "Deny MalformedRequest"))
            .collect(),
    );
}

#[test]
fn what_a_real_api_server_lets_through_gets_the_same_verdict() {
    let cluster = Cluster::start();
    let _warden = Warden::new(crate::BINARY, &cluster)
        .policy("version: 1\nsources: {rack: {file: {path: machines.yaml}}}")
        .file("machines.yaml", &format!("machines: {MACHINES}"))
        .start();
    let odd = [
        (second_attribute(), "MalformedRequest"),
        (behind_a_header(), "MalformedRequest"),
        (pem(&sound()).repeat(2), "MalformedRequest"),
        (
            with_subject(&[vec![set(&[part(CN, "admin")])], ant()].concat()),
            "InvalidSubject",
        ),
        (
            with_extensions(&[sans(&[dns("ant"), tagged(0x88, CN)])]),
            "InvalidSAN",
        ),
        (keys::signed("rsa:1024 -sha256"), "WeakKey"),
        (keys::signed("rsa:2048 -sha1"), "WeakKey"),
    ];
    let cases = keys::sound()
        .into_iter()
        .map(|how| (keys::signed(&how), "MachineVerified"))
        .chain(odd);
    let sent: Vec<_> = cases
        .map(|(pem, reason)| (cluster.submit(&Csr::serving("ant").with_pem(&pem)), reason))
        .collect();
    for (name, reason) in sent {
        let verdict = lab::wait_for("a verdict", || cluster.verdict(&name));
        assert_eq!(
            (verdict.approved, verdict.reason.as_str()),
            (reason == "MachineVerified", reason),
            "{verdict:?}"
        );
    }
}
