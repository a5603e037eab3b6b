//! An Ed25519 host key that signs proofs in memory, for any time.

use aws_lc_rs::digest::{SHA256, SHA512, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lab::{Value, json};

pub(super) struct HostKey(Ed25519KeyPair);

fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts
        .iter()
        .flat_map(|part| [&(part.len() as u32).to_be_bytes(), *part].concat())
        .collect()
}

impl HostKey {
    pub(super) fn generate() -> Self {
        Self(Ed25519KeyPair::generate().unwrap())
    }

    fn blob(&self) -> Vec<u8> {
        strings(&[b"ssh-ed25519", self.0.public_key().as_ref()])
    }

    pub(super) fn public(&self) -> String {
        format!("ssh-ed25519 {}", BASE64_STANDARD.encode(self.blob()))
    }

    pub(super) fn prove(&self, request: &str, time: i64) -> Value {
        let body: String = request
            .lines()
            .filter(|line| !line.starts_with("-----"))
            .collect();
        let hash = hex::encode(digest(&SHA256, &BASE64_STANDARD.decode(body).unwrap()));
        let statement = format!("csr-warden attestation 1\nssh\n{hash}\n{time}\n");

        let about = strings(&[b"attestation@csr-warden.io", b"", b"sha512"]);
        let hash = strings(&[digest(&SHA512, statement.as_bytes()).as_ref()]);
        let signature = self.0.sign(&[b"SSHSIG", about.as_slice(), &hash].concat());
        let signature = strings(&[&strings(&[b"ssh-ed25519", signature.as_ref()])]);
        let blob = [
            b"SSHSIG\0\0\0\x01",
            strings(&[&self.blob()]).as_slice(),
            &about,
            &signature,
        ]
        .concat();
        json!({"v": 1, "method": "ssh", "time": time, "signature": BASE64_STANDARD.encode(blob)})
    }
}
