//! Big-endian numbers and counted bytes, of which both SSH's and a TPM's structures are made.

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.bytes(2)?.try_into().ok().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.bytes(4)?.try_into().ok().map(u32::from_be_bytes)
    }

    /// SSH's `string`.
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let count = self.u32()?;
        self.bytes(count.try_into().ok()?)
    }

    /// SSH's `mpint`, without its leading zeros.
    pub fn number(&mut self) -> Option<&'a [u8]> {
        self.string().map(unpadded)
    }

    /// A TPM2B.
    pub fn sized(&mut self) -> Option<&'a [u8]> {
        let count = self.u16()?;
        self.bytes(count.into())
    }

    pub fn end(&self) -> Option<()> {
        self.0.is_empty().then_some(())
    }
}

/// Each part as an SSH `string`.
pub fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts
        .iter()
        .flat_map(|part| [&(part.len() as u32).to_be_bytes(), *part].concat())
        .collect()
}

/// A TPM2B.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

pub fn unpadded(number: &[u8]) -> &[u8] {
    number
        .split_at(number.iter().take_while(|byte| **byte == 0).count())
        .1
}

pub fn padded(number: &[u8], width: usize) -> Option<Vec<u8>> {
    Some([&vec![0; width.checked_sub(number.len())?], number].concat())
}
