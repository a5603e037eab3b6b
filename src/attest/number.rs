//! Big-endian numbers of any length, as both SSH and a TPM have them.

/// The number without its leading zeros.
pub(crate) fn unpadded(number: &[u8]) -> &[u8] {
    let zeros = number.iter().take_while(|byte| **byte == 0).count();
    number.split_at(zeros).1
}

/// The number with zeros before it, to `width` bytes. `None` if it is longer.
pub(crate) fn padded(number: &[u8], width: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; width.checked_sub(number.len())?];
    bytes.extend(number);
    Some(bytes)
}
