//! A throw-away certificate authority.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair,
};

/// A certificate and its key, both in PEM.
#[derive(Clone)]
pub struct Identity {
    pub cert: String,
    pub key: String,
}

impl Identity {
    pub fn der(&self) -> Vec<u8> {
        let lines: String = self
            .cert
            .lines()
            .skip(1)
            .take_while(|line| !line.starts_with("-----"))
            .collect();
        BASE64_STANDARD.decode(lines).unwrap()
    }

    /// The hash of its DER in hex, as in an API server's credential ID.
    pub fn sha256(&self) -> String {
        digest(&SHA256, &self.der())
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }

    /// The same certificate under another credential ID: an ECDSA signature (r, s) has a second form, (r, n - s).
    pub fn reencoded(&self) -> Self {
        const P256_ORDER: (u128, u128) = (
            0xffffffff_00000000_ffffffff_ffffffff,
            0xbce6faad_a7179e84_f3b9cac2_fc632551,
        );
        let der = self.der();
        let certificate = split_element(&der).0;
        let signature = split_element(split_element(certificate).1).1;
        let signed = &certificate[..certificate.len() - signature.len()];
        let (r, rest) = split_element(split_element(&split_element(signature).0[1..]).0);
        let s = [&[0; 32], split_element(rest).0].concat();
        let [high, low] =
            [32, 16].map(|end| u128::from_be_bytes(s[s.len() - end..][..16].try_into().unwrap()));

        let (low, borrows) = P256_ORDER.1.overflowing_sub(low);
        let high = P256_ORDER.0 - high - u128::from(borrows);
        let mut s = [[0].as_slice(), &high.to_be_bytes(), &low.to_be_bytes()].concat();
        while s[0] == 0 && s[1] < 0x80 {
            s.remove(0);
        }
        let pair = element(0x30, &[element(2, r), element(2, &s)].concat());
        let der = element(
            0x30,
            &[signed, &element(3, &[&[0], pair.as_slice()].concat())].concat(),
        );
        let text = BASE64_STANDARD.encode(der);
        let cert = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
        Self {
            cert,
            key: self.key.clone(),
        }
    }
}

/// The content of the first DER element, and what follows it.
fn split_element(der: &[u8]) -> (&[u8], &[u8]) {
    let (length, start) = match der[1] {
        0x81 => (usize::from(der[2]), 3),
        0x82 => (usize::from(u16::from_be_bytes([der[2], der[3]])), 4),
        short => (usize::from(short), 2),
    };
    der[start..].split_at(length)
}

fn element(tag: u8, content: &[u8]) -> Vec<u8> {
    let [high, low] = u16::try_from(content.len()).unwrap().to_be_bytes();
    let header = match (high, low) {
        (0, ..0x80) => vec![tag, low],
        (0, _) => vec![tag, 0x81, low],
        _ => vec![tag, 0x82, high, low],
    };
    [&header, content].concat()
}

pub struct Ca(CertifiedIssuer<'static, KeyPair>);

impl Default for Ca {
    fn default() -> Self {
        Self::new()
    }
}

impl Ca {
    pub fn new() -> Self {
        let mut params = params("lab-ca", &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        Self(CertifiedIssuer::self_signed(params, key).unwrap())
    }

    pub fn cert(&self) -> String {
        self.0.pem()
    }

    pub fn key(&self) -> String {
        self.0.key().serialize_pem()
    }

    /// A server certificate for these DNS names and IP addresses.
    pub fn server(&self, names: &[&str]) -> Identity {
        self.issue(
            params("lab-server", names),
            ExtendedKeyUsagePurpose::ServerAuth,
        )
    }

    /// A client certificate that an API server reads as this user in this group.
    pub fn client(&self, user: &str, group: &str) -> Identity {
        let mut params = params(user, &[]);
        params
            .distinguished_name
            .push(DnType::OrganizationName, group);
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// A node's certificate of over a year that ends in so many hours, or has ended. With `names` it is for serving.
    pub fn ending(&self, node: &str, names: &[&str], hours: i64) -> Identity {
        let mut params = params(&format!("system:node:{node}"), names);
        params
            .distinguished_name
            .push(DnType::OrganizationName, "system:nodes");
        let end = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours);
        params.not_after = std::time::SystemTime::from(end).into();
        let usage = match names {
            [] => ExtendedKeyUsagePurpose::ClientAuth,
            _ => ExtendedKeyUsagePurpose::ServerAuth,
        };
        self.issue(params, usage)
    }

    /// What Kubernetes' signer gives a node's key at that time: a client certificate for a year.
    pub fn sign(&self, node: &str, key: &str, at: jiff::Timestamp) -> Identity {
        let mut params = params(&format!("system:node:{node}"), &[]);
        params.not_before =
            std::time::SystemTime::from(at - jiff::SignedDuration::from_mins(5)).into();
        params.not_after =
            std::time::SystemTime::from(at + jiff::SignedDuration::from_hours(365 * 24)).into();
        let cert = params
            .signed_by(&KeyPair::from_pem(key).unwrap(), &self.0)
            .unwrap()
            .pem();
        Identity {
            cert,
            key: key.into(),
        }
    }

    fn issue(&self, mut params: CertificateParams, usage: ExtendedKeyUsagePurpose) -> Identity {
        let key = KeyPair::generate().unwrap();
        params.extended_key_usages = vec![usage];
        Identity {
            cert: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

fn params(common_name: &str, names: &[&str]) -> CertificateParams {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(names).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    // A kubelet renews at 70-90% of the lifetime, so now must fall early in it.
    let year = i32::from(
        jiff::Timestamp::now()
            .to_zoned(jiff::tz::TimeZone::UTC)
            .year(),
    );
    params.not_before = rcgen::date_time_ymd(year - 1, 1, 1);
    params.not_after = rcgen::date_time_ymd(year + 10, 1, 1);
    params
}
