//! The types of RFC 4251, section 5, of which SSH's keys and signatures are made.

use crate::attest::number::unpadded;

const SIGN_BIT: u8 = 0x80;

/// Takes values off the front of some bytes.
pub(crate) struct SshReader<'a>(pub &'a [u8]);

impl<'a> SshReader<'a> {
    pub(crate) fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        let bytes = self.bytes(size_of::<u32>())?;
        Some(u32::from_be_bytes(bytes.try_into().ok()?))
    }

    pub(crate) fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.u32()?;
        self.bytes(length.try_into().ok()?)
    }

    /// An `mpint`, taken as positive and without its leading zeros.
    pub(crate) fn mpint(&mut self) -> Option<&'a [u8]> {
        self.string().map(unpadded)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Each part as a `string`.
pub(crate) fn strings(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend((part.len() as u32).to_be_bytes());
        bytes.extend(*part);
    }
    bytes
}

/// The content of the `mpint` for a positive number.
pub(crate) fn mpint(number: &[u8]) -> Vec<u8> {
    let mut bytes = unpadded(number).to_vec();
    if bytes.first().is_some_and(|first| first & SIGN_BIT != 0) {
        bytes.insert(0, 0);
    }
    bytes
}
