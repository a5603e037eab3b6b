//! The PKCS#10 walk: it never panics, and sees every name that x509-parser sees.

#![no_main]

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use csr_warden::model::{parse_der, parse_pem};
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509CertificationRequest};

const ED25519: [u8; 7] = [0x30, 5, 6, 3, 0x2b, 0x65, 0x70];
const EXTENSION_REQUEST: [u8; 11] = [6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14];
const SAN: [u8; 5] = [6, 3, 0x55, 29, 17];

fn tagged(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let header = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..128] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [header, content].concat()
}

/// Random bytes never carry a valid signature, so they go inside a signed request, at the depth `place` picks.
fn signed(place: u8, bytes: &[u8]) -> Vec<u8> {
    let asking = |extensions: &[u8]| {
        tagged(
            0x30,
            &[
                &EXTENSION_REQUEST,
                &tagged(0x31, &[&tagged(0x30, &[extensions])]),
            ],
        )
    };
    let (subject, attributes) = match place % 5 {
        0 => (bytes.to_vec(), Vec::new()),
        1 => (tagged(0x31, &[&tagged(0x30, &[bytes])]), Vec::new()),
        2 => (Vec::new(), bytes.to_vec()),
        3 => (Vec::new(), asking(bytes)),
        _ => (
            Vec::new(),
            asking(&tagged(
                0x30,
                &[&SAN, &tagged(4, &[&tagged(0x30, &[bytes])])],
            )),
        ),
    };
    let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let key_info = tagged(
        0x30,
        &[&ED25519, &tagged(3, &[&[0], key.public_key().as_ref()])],
    );
    let info = tagged(
        0x30,
        &[
            &[2, 1, 0],
            &tagged(0x30, &[&subject]),
            &key_info,
            &tagged(0xa0, &[&attributes]),
        ],
    );
    tagged(
        0x30,
        &[
            &info,
            &ED25519,
            &tagged(3, &[&[0], key.sign(&info).as_ref()]),
        ],
    )
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = (parse_pem(bytes), parse_der(bytes));
    let Some((place, rest)) = bytes.split_first() else {
        return;
    };
    let der = signed(*place, rest);
    let (Ok(ours), Ok((_, theirs))) = (parse_der(&der), X509CertificationRequest::from_der(&der))
    else {
        return;
    };

    let subject = ours.common_names.len() + ours.organizations.len() + ours.other_subject.len();
    assert!(
        subject
            >= theirs
                .certification_request_info
                .subject
                .iter_attributes()
                .count()
    );
    for extension in theirs.requested_extensions().into_iter().flatten() {
        let ParsedExtension::SubjectAlternativeName(sans) = extension else {
            continue;
        };
        for san in &sans.general_names {
            let seen = match san {
                GeneralName::DNSName(name) => ours.dns_names.iter().any(|ours| ours == name),
                GeneralName::IPAddress(_) => !ours.addresses.is_empty(),
                _ => false,
            };
            // A name that is not ASCII, or of another kind, refuses the request whatever else it holds.
            assert!(
                seen || !ours.other_sans.is_empty() || !ours.dns_names.concat().is_ascii(),
                "{san:?}"
            );
        }
    }
});
