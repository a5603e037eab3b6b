//! Host names and node names.

use std::borrow::Borrow;
use std::net::Ipv4Addr;
use std::sync::Arc;

use crate::text::BadValue;

const LABEL_BYTES: usize = 63;
pub(crate) const NAME_BYTES: usize = 253;

/// A host name in the form in which names compare: lower case, with no final dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName(Arc<str>);

impl HostName {
    /// `None` for a wildcard or a malformed name. Underscores pass, since real zones have them.
    pub fn parse(text: &str) -> Option<Self> {
        let name = text.strip_suffix('.').unwrap_or(text);
        let allowed = |b: u8| b.is_ascii_alphanumeric() || b == b'_';
        let is_valid = |label: &str| label.len() <= LABEL_BYTES && is_label(label, allowed);
        if name.len() > NAME_BYTES || !name.split('.').all(is_valid) {
            return None;
        }
        Some(Self(name.to_ascii_lowercase().into()))
    }
}

crate::text::as_text!(HostName);

crate::text::parsed!(HostName, |text| {
    let hint = "use letters, digits and hyphens between dots, at most 63 to a label and 253 in all";
    Self::parse(text).ok_or_else(|| BadValue::new(text, "a host name", hint))
});

impl AsRef<str> for HostName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for HostName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// The first DNS label. An IP literal has none.
pub fn first_label(name: &str) -> Option<&str> {
    if name.parse::<Ipv4Addr>().is_ok() {
        return None;
    }
    name.split('.').next()
}

/// What a host is called before it has a name.
pub fn is_localhost(name: &str) -> bool {
    first_label(name) == Some("localhost")
}

/// Whether Kubernetes takes this as a Node's name: an RFC 1123 subdomain in lower case.
pub fn is_node_name(name: &str) -> bool {
    let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit();
    name.len() <= NAME_BYTES && name.split('.').all(|label| is_label(label, allowed))
}

/// Some `allowed` bytes, with hyphens only between them.
fn is_label(label: &str, allowed: fn(u8) -> bool) -> bool {
    !label.is_empty()
        && label.trim_matches('-') == label
        && label.bytes().all(|b| b == b'-' || allowed(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_one_final_dot_do_not_matter() {
        assert_eq!(
            HostName::parse("Build-07.Corp.").unwrap().as_str(),
            "build-07.corp"
        );
    }

    #[test]
    fn malformed_names_are_refused() {
        let long = "a".repeat(64);
        for name in [
            "", ".", "a..", "a..b", "*.a", "-a", "a-", "a b", "a\0b", "\u{212a}", "::1", &long,
        ] {
            assert_eq!(HostName::parse(name), None, "{name:?}");
        }
    }

    #[test]
    fn node_names_are_stricter() {
        assert!(is_node_name("dog-1.example") && is_node_name("192.0.2.1"));
        for name in ["", "Dog", "dog.", "a_b"] {
            assert!(!is_node_name(name), "{name:?}");
        }
    }
}
