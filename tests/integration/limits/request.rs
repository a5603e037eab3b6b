use csr_warden::text::limits::*;
use lab::Csr;

use super::capped;
use crate::commands::{Desk, Ran};
use crate::deciding::der::*;

fn check(der: &[u8]) -> Ran {
    let desk = Desk::new().with(
        "dump",
        Csr::serving("ant").with_pem(&pem(der)).object().to_string(),
    );
    capped(&desk, "check --policy policy.yaml -o json dump")
}

fn with_sans(names: Vec<Der>) -> Der {
    request(&ant(), &[asking(&[sans(&names)])])
}

#[test]
fn a_request_past_a_limit_is_malformed() {
    let rsa = sequence(&[tagged(6, &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 1])]);
    let key = sequence(&[
        rsa.clone(),
        bits(&sequence(&[tagged(2, &[0x7f; 50_000]), tagged(2, &[3])])),
    ]);
    let info = sequence(&[tagged(2, &[0]), sequence(&ant()), key, tagged(0xa0, &[])]);
    for (der, words) in [
        (vec![0; 8 * REQUEST_BYTES], "limit of 128 KiB"),
        (with_sans(vec![dns("ant"); SANS + 1]), "limit of 2048 SANs"),
        (sequence(&[info, rsa, bits(&[1])]), "limit of 8192 bits"),
        (
            (0..5000).fold(Vec::new(), |inner, _| sequence(&[inner])),
            "not well-formed",
        ),
    ] {
        check(&der).expect(1, &["MalformedRequest", words]);
    }
}

#[test]
fn a_request_at_the_limit_is_judged_in_full() {
    check(&with_sans(vec![dns("ant"); SANS])).expect(0, &["Approve"]);
    let rows = check(&with_sans(
        (0..SANS).map(|n| dns(&format!("h{n}"))).collect(),
    ))
    .json();
    assert_eq!(rows[0]["violations"].as_array().unwrap().len(), SANS);
    assert!(rows[0]["message"].as_str().unwrap().len() <= MESSAGE_BYTES);
}
