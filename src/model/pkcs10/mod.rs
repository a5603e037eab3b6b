//! Walks a whole PKCS#10 request (RFC 2986). x509-parser's own reader stops at the first extension
//! request, while the signer merges them all.

mod der;
mod signature;

use std::collections::HashSet;
use std::net::IpAddr;

use x509_parser::asn1_rs::{Oid, oid};
use x509_parser::objects::{oid_registry, oid2abbrev};

use self::der::*;
use super::{Content, Malformed};
use crate::text::{Quoted, limits};

const COMMON_NAME: &[u8] = &oid!(raw 2.5.4.3);
const ORGANIZATION: &[u8] = &oid!(raw 2.5.4.10);
const EXTENSION_REQUEST: &[u8] = &oid!(raw 1.2.840.113549.1.9.14);
/// Go ignores it, but a signer built on OpenSSL reads it like the standard one.
const MICROSOFT_EXTENSION_REQUEST: &[u8] = &oid!(raw 1.3.6.1.4.1.311.2.1.14);
const KEY_USAGE: &[u8] = &oid!(raw 2.5.29.15);
const SUBJECT_ALT_NAME: &[u8] = &oid!(raw 2.5.29.17);
const BASIC_CONSTRAINTS: &[u8] = &oid!(raw 2.5.29.19);

/// UTF8String, PrintableString, T61String and IA5String, which agree on ASCII.
const TEXT_TAGS: [u8; 4] = [0x0c, 0x13, 0x14, 0x16];
const KEY_CERT_SIGN: u8 = 0x04;

/// Reads a DER request and verifies its signature.
pub fn parse_der(der: &[u8]) -> Result<Content, Malformed> {
    let mut request = DerCursor::only(der, SEQUENCE)?;
    let signed = request.element()?.whole;
    let algorithm = request.take(SEQUENCE)?;
    let signature = request.bits()?;
    request.end()?;

    let mut content = Content::default();
    let mut info = DerCursor::only(signed, SEQUENCE)?;
    info.take(INTEGER)?;
    read_subject(info.take(SEQUENCE)?, &mut content)?;
    let key = info.take(SEQUENCE)?;
    read_attributes(info.take(CONTEXT_0)?, &mut content)?;
    info.end()?;

    content.weakness = signature::verify(key, algorithm, signed, signature)?;
    Ok(content)
}

/// The subject and the SubjectPublicKeyInfo alone, with no check of the rest.
pub(super) fn subject_and_key(der: &[u8]) -> Result<(Content, &[u8]), Malformed> {
    let (mut info, mut content) = (
        DerCursor::only(der, SEQUENCE)?.take(SEQUENCE)?,
        Content::default(),
    );
    info.take(INTEGER)?;
    read_subject(info.take(SEQUENCE)?, &mut content)?;
    Ok((content, info.element()?.whole))
}

fn read_subject(mut subject: DerCursor, content: &mut Content) -> Result<(), Malformed> {
    while !subject.is_empty() {
        let mut group = subject.take(SET)?;
        while !group.is_empty() {
            let mut attribute = group.take(SEQUENCE)?;
            let (kind, value) = (attribute.oid()?, attribute.element()?);
            attribute.end()?;
            let text = || String::from_utf8_lossy(value.content).into_owned();
            match kind {
                COMMON_NAME if TEXT_TAGS.contains(&value.tag) => content.common_names.push(text()),
                ORGANIZATION if TEXT_TAGS.contains(&value.tag) => {
                    content.organizations.push(text())
                }
                COMMON_NAME | ORGANIZATION => content
                    .other_subject
                    .push(format!("non-text {}", name_of(kind))),
                _ => content.other_subject.push(name_of(kind)),
            }
        }
    }
    Ok(())
}

fn read_attributes(mut attributes: DerCursor, content: &mut Content) -> Result<(), Malformed> {
    let mut seen = HashSet::new();
    while !attributes.is_empty() {
        let mut attribute = attributes.take(SEQUENCE)?;
        let (kind, mut values) = (attribute.oid()?, attribute.take(SET)?);
        attribute.end()?;
        let kind = if kind == MICROSOFT_EXTENSION_REQUEST {
            EXTENSION_REQUEST
        } else {
            kind
        };
        if !seen.insert(kind) {
            return Err(Malformed(format!(
                "it repeats the attribute {}",
                name_of(kind)
            )));
        }
        if kind == EXTENSION_REQUEST {
            read_extensions(values.take(SEQUENCE)?, content)?;
            values
                .end()
                .map_err(|_| "its extension request holds more than one list")?;
        }
    }
    Ok(())
}

fn read_extensions(mut extensions: DerCursor, content: &mut Content) -> Result<(), Malformed> {
    let mut seen = HashSet::new();
    while !extensions.is_empty() {
        let mut extension = extensions.take(SEQUENCE)?;
        let kind = extension.oid()?;
        extension.optional(BOOLEAN)?;
        let value = extension.take(OCTET_STRING)?.0;
        extension.end()?;
        if !seen.insert(kind) {
            return Err(Malformed(format!(
                "it repeats the extension {}",
                name_of(kind)
            )));
        }
        match kind {
            SUBJECT_ALT_NAME => read_sans(DerCursor::only(value, SEQUENCE)?, content)?,
            BASIC_CONSTRAINTS => {
                let is_ca = DerCursor::only(value, SEQUENCE)?.optional(BOOLEAN)?;
                content.wants_ca |= is_ca.is_some_and(|flag| flag.0 != [0]);
            }
            KEY_USAGE => {
                let bits = DerCursor::only(value, BIT_STRING)?.0;
                content.wants_ca |= bits.get(1).is_some_and(|first| first & KEY_CERT_SIGN != 0);
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_sans(mut sans: DerCursor, content: &mut Content) -> Result<(), Malformed> {
    for _ in 0..limits::SANS {
        if sans.is_empty() {
            break;
        }
        let san = sans.element()?;
        let text = || String::from_utf8_lossy(san.content).into_owned();
        match (san.tag, address(san.content)) {
            (0x82, _) => content.dns_names.push(text()),
            (0x87, Some(address)) => content.addresses.push(address),
            (0x87, None) => content
                .other_sans
                .push(format!("an address of {} bytes", san.content.len())),
            (0x81, _) => content
                .other_sans
                .push(format!("the email address {}", Quoted(text()))),
            (0x86, _) => content
                .other_sans
                .push(format!("the URI {}", Quoted(text()))),
            (tag, _) => content
                .other_sans
                .push(format!("a name with the ASN.1 tag {tag:#04x}")),
        }
    }
    sans.end().map_err(|_| {
        Malformed(format!(
            "it has more than the limit of {} SANs",
            limits::SANS
        ))
    })
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(|v6| IpAddr::from(v6).to_canonical()))
        .ok()
}

fn name_of(kind: &[u8]) -> String {
    // Printing an identifier costs the square of its length.
    let oid = Oid::new(kind.get(..32).unwrap_or(kind).into());
    oid2abbrev(&oid, oid_registry()).map_or_else(|_| oid.to_id_string(), String::from)
}
