//! Builds PKCS#10 byte by byte, for requests that no library will write.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};

pub(crate) type Der = Vec<u8>;

pub(crate) const CN: &[u8] = &[0x55, 4, 3];
pub(crate) const O: &[u8] = &[0x55, 4, 10];
pub(crate) const SAN: &[u8] = &[0x55, 29, 17];
pub(crate) const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14];

pub(crate) fn tagged(tag: u8, content: &[u8]) -> Der {
    let digits: Vec<u8> = content
        .len()
        .to_be_bytes()
        .into_iter()
        .skip_while(|byte| *byte == 0)
        .collect();
    let length = match content.len() {
        short @ ..128 => vec![short as u8],
        _ => [vec![0x80 | digits.len() as u8], digits].concat(),
    };
    [&[tag], &length[..], content].concat()
}

pub(crate) fn sequence(items: &[Der]) -> Der {
    tagged(0x30, &items.concat())
}

pub(crate) fn set(items: &[Der]) -> Der {
    tagged(0x31, &items.concat())
}

/// One attribute of a subject.
pub(crate) fn part(oid: &[u8], text: &str) -> Der {
    sequence(&[tagged(6, oid), tagged(0x0c, text.as_bytes())])
}

pub(crate) fn dns(name: &str) -> Der {
    tagged(0x82, name.as_bytes())
}

pub(crate) fn extension(oid: &[u8], value: Der) -> Der {
    sequence(&[tagged(6, oid), tagged(4, &value)])
}

pub(crate) fn sans(names: &[Der]) -> Der {
    extension(SAN, sequence(names))
}

pub(crate) fn attribute(oid: &[u8], values: &[Der]) -> Der {
    sequence(&[tagged(6, oid), set(values)])
}

pub(crate) fn asking(extensions: &[Der]) -> Der {
    attribute(EXTENSION_REQUEST, &[sequence(extensions)])
}

/// The subject of node `ant`.
pub(crate) fn ant() -> Vec<Der> {
    vec![
        set(&[part(O, "system:nodes")]),
        set(&[part(CN, "system:node:ant")]),
    ]
}

/// A request with a sound Ed25519 signature.
pub(crate) fn request(subject: &[Der], attributes: &[Der]) -> Der {
    let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let algorithm = sequence(&[tagged(6, &[0x2b, 0x65, 0x70])]);
    let key_info = sequence(&[algorithm.clone(), bits(key.public_key().as_ref())]);
    let info = sequence(&[
        tagged(2, &[0]),
        sequence(subject),
        key_info,
        tagged(0xa0, &attributes.concat()),
    ]);
    let signature = bits(key.sign(&info).as_ref());
    sequence(&[info, algorithm, signature])
}

pub(crate) fn bits(bytes: &[u8]) -> Der {
    tagged(3, &[&[0], bytes].concat())
}

pub(crate) fn pem(der: &[u8]) -> String {
    format!(
        "-----BEGIN CERTIFICATE REQUEST-----\n{}\n-----END CERTIFICATE REQUEST-----\n",
        BASE64_STANDARD.encode(der)
    )
}
