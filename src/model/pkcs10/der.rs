//! A strict cursor over DER. Nothing is skipped: what we do not understand, the signer might.

use x509_parser::asn1_rs::{Any, FromDer};

use super::Malformed;

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const OID: u8 = 0x06;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;
pub(super) const CONTEXT_0: u8 = 0xa0;

pub(super) struct Element<'a> {
    /// The first byte: class, form and number.
    pub tag: u8,
    pub content: &'a [u8],
    /// With its header.
    pub whole: &'a [u8],
}

#[derive(Clone, Copy)]
pub(super) struct DerCursor<'a>(pub &'a [u8]);

fn broken() -> Malformed {
    "it is not well-formed PKCS#10".into()
}

impl<'a> DerCursor<'a> {
    /// The content of the one element that `bytes` holds.
    pub(super) fn only(bytes: &'a [u8], tag: u8) -> Result<Self, Malformed> {
        let mut outer = Self(bytes);
        let inner = outer.take(tag)?;
        outer.end()?;
        Ok(inner)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn element(&mut self) -> Result<Element<'a>, Malformed> {
        let (rest, any) = Any::from_der(self.0).map_err(|_| broken())?;
        let whole = self.0.get(..self.0.len() - rest.len()).ok_or_else(broken)?;
        self.0 = rest;
        Ok(Element {
            tag: *whole.first().ok_or_else(broken)?,
            content: any.data,
            whole,
        })
    }

    pub(super) fn optional(&mut self, tag: u8) -> Result<Option<Self>, Malformed> {
        if self.0.first() != Some(&tag) {
            return Ok(None);
        }
        Ok(Some(Self(self.element()?.content)))
    }

    pub(super) fn take(&mut self, tag: u8) -> Result<Self, Malformed> {
        self.optional(tag)?.ok_or_else(broken)
    }

    /// An object identifier's bytes. A padded spelling is refused, so that equal bytes mean equal
    /// values.
    pub(super) fn oid(&mut self) -> Result<&'a [u8], Malformed> {
        let bytes = self.take(OID)?.0;
        let padded = bytes
            .split_inclusive(|byte| byte & 0x80 == 0)
            .any(|arc| arc.starts_with(&[0x80]));
        if padded { Err(broken()) } else { Ok(bytes) }
    }

    /// A bit string of whole bytes.
    pub(super) fn bits(&mut self) -> Result<&'a [u8], Malformed> {
        self.take(BIT_STRING)?
            .0
            .strip_prefix(&[0])
            .ok_or_else(broken)
    }

    pub(super) fn end(self) -> Result<(), Malformed> {
        if self.is_empty() {
            Ok(())
        } else {
            Err(broken())
        }
    }
}
