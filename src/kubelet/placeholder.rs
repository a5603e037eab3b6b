//! Text that something fills in before the kubelet starts, such as `{{ name }}` or a shell's `$IP`.
//!
//! Its characters are moved into a private Unicode plane. There they mean nothing to YAML, a shell
//! or systemd, so a placeholder passes through every layer of a file in one piece, and can still be
//! shown as it was written.

use crate::text::Quoted;

const PLANE: std::ops::Range<u32> = 0xF_0000..0xF_FFFE;

pub(super) fn mask(c: char) -> char {
    char::from_u32(PLANE.start + c as u32)
        .filter(|masked| is_masked(*masked))
        .unwrap_or(c)
}

pub(super) fn is_masked(c: char) -> bool {
    PLANE.contains(&(c as u32))
}

/// Whether any of it is a placeholder.
pub(super) fn is_unknown(text: &str) -> bool {
    text.contains(is_masked)
}

pub(super) fn reveal(text: &str) -> String {
    text.chars()
        .filter_map(|c| {
            if is_masked(c) {
                char::from_u32(c as u32 - PLANE.start)
            } else {
                Some(c)
            }
        })
        .collect()
}

pub(super) fn quoted(text: impl AsRef<str>) -> Quoted<String> {
    Quoted(reveal(text.as_ref()))
}
