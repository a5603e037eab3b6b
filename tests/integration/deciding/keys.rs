//! Every key and hash that the API server accepts, made by OpenSSL.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::Scratch;

use super::der::pem;
use super::encoding::sending;
use super::world::{APPROVED, World};

const CURVE: &str = "ec -pkeyopt ec_paramgen_curve:";

/// Node `ant`'s request. `how` follows `openssl req -newkey`.
pub(super) fn signed(how: &str) -> String {
    let scratch = Scratch::new();
    let mut openssl = Command::new("openssl");
    openssl
        .args(["req", "-new", "-nodes", "-config", "/dev/null", "-keyout"])
        .arg(scratch.join("key"));
    openssl.args([
        "-subj",
        "/O=system:nodes/CN=system:node:ant",
        "-addext",
        "subjectAltName=DNS:ant",
    ]);
    lab::run(openssl.arg("-newkey").args(how.split(' ')), "")
}

pub(super) fn sound() -> Vec<String> {
    let curves = ["P-256", "P-384", "P-521"].map(|curve| format!("{CURVE}{curve}"));
    let rsa = [
        "rsa:2048",
        "rsa:2048 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest",
    ];
    let keys = curves.into_iter().chain(rsa.map(String::from));
    keys.flat_map(|key| [256, 384, 512].map(|bits| format!("{key} -sha{bits}")))
        .chain(["ed25519".into()])
        .collect()
}

#[test]
fn every_sound_key_passes_and_its_signature_is_checked() {
    let world = World::rack("", "[{name: ant}]");
    // These are by OpenSSL 3.5 or later, which few systems have.
    let ml_dsa = [
        include_str!("ml-dsa/44.csr"),
        include_str!("ml-dsa/65.csr"),
        include_str!("ml-dsa/87.csr"),
    ];
    let ml_dsa = ml_dsa.map(|text| ("ML-DSA".into(), text.into()));
    for (how, text) in sound()
        .into_iter()
        .map(|how| (how.clone(), signed(&how)))
        .chain(ml_dsa)
    {
        let body: String = text.lines().filter(|line| !line.starts_with('-')).collect();
        let mut forged = BASE64_STANDARD.decode(body).unwrap();
        *forged
            .iter_mut()
            .nth_back(if how == "ML-DSA" { 1000 } else { 0 })
            .unwrap() ^= 1;
        println!("{how}");
        world.expect(&[
            (sending(text), APPROVED),
            (
                sending(pem(&forged)),
                "Deny MalformedRequest | does not verify",
            ),
        ]);
    }
}

#[test]
fn weak_keys_and_hashes_are_named() {
    let cases = [
        ("rsa:1024 -sha256", "Deny WeakKey | RSA of 1024 bits"),
        ("rsa:2047 -sha512", "Deny WeakKey | RSA of 2047 bits"),
        ("rsa:2048 -sha1", "Deny WeakKey | SHA-1"),
        (
            "rsa:2048 -sha1 -sigopt rsa_padding_mode:pss",
            "Deny WeakKey | SHA-1",
        ),
        ("rsa:2048 -md5", "Deny WeakKey | MD5"),
        (&format!("{CURVE}P-256 -sha1"), "Deny WeakKey | SHA-1"),
        (&format!("{CURVE}P-521 -sha1"), "Deny WeakKey | SHA-1"),
        (&format!("{CURVE}P-224 -sha256"), "Deny WeakKey | P-224"),
        (
            &format!("{CURVE}secp256k1 -sha256"),
            "Deny MalformedRequest | curve is unsupported",
        ),
        (
            "ed448",
            "Deny MalformedRequest | not RSA, ECDSA, Ed25519 or ML-DSA",
        ),
    ];
    World::rack("", "[{name: ant}]")
        .expect(&cases.map(|(how, outcome)| (sending(signed(how)), outcome)));
}
