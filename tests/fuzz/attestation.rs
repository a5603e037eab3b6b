//! The parsers of keys, proofs, challenges and a TPM's replies: none panics, and no bytes make a
//! signature.

#![no_main]

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Random lengths hardly ever fit, so the parts between the bytes 0xff get theirs here.
fn strings(bytes: &[u8]) -> Vec<u8> {
    bytes.split(|byte| *byte == 0xff).flat_map(string).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut halves = bytes.splitn(2, |byte| *byte == 0xfe).map(strings);
    let key = halves.next().unwrap_or_default();
let rest = halves.next().unwrap_or_default();
    let about = strings(b"attestation@csr-warden.io\xff\xffsha512");
    let signature = [
        b"SSHSIG\0\0\0\x01",
        &string(&key)[..],
        &about,
        &string(&rest),
    ]
    .concat();
    let private = string(&[&[0; 8][..], &key].concat());
    let file = [
        b"openssh-key-v1\0",
        &strings(b"none\xffnone\xff")[..],
        &[0, 0, 0, 1],
        &string(&rest),
        &private,
    ]
    .concat();
    let public_area = string(bytes).split_off(2);
    [bytes, &signature, &file, &public_area]
        .into_iter()
        .for_each(csr_warden::fuzz);
});
