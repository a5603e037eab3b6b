//! The keys and values of labels and taints.

use super::is_node_name;
use crate::text::BadValue;

/// A label's or a taint's key, by Kubernetes' rules.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelKey(String);

/// A label's or a taint's value, by Kubernetes' rules. It may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelValue(String);

/// Every label of the ownership record on a Node starts with this.
pub const RECORD_PREFIX: &str = "csr-warden.node-restriction.kubernetes.io/";

const WORD_BYTES: usize = 63;
const WORD: &str =
    "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

fn is_word(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= WORD_BYTES
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

crate::text::parsed!(LabelKey, |text| {
    let is_valid = match text.split_once('/') {
        Some((prefix, name)) => is_node_name(prefix) && is_word(name),
        None => is_word(text),
    };
    if !is_valid {
        let hint = format!("use {WORD}, after an optional lower-case domain and '/'");
        return Err(BadValue::new(text, "a label or taint key", hint));
    }
    Ok(Self(text.into()))
});

crate::text::parsed!(LabelValue, |text| {
    if !text.is_empty() && !is_word(text) {
        let hint = format!("use {WORD}");
        return Err(BadValue::new(text, "a label or taint value", hint));
    }
    Ok(Self(text.into()))
});

impl LabelValue {
    /// A value with placeholders, which is not valid until a machine fills them.
    pub(crate) fn template(text: &str) -> Self {
        Self(text.into())
    }

    pub(crate) fn is_template(&self) -> bool {
        self.0.contains('{')
    }
}

crate::text::as_text!(LabelKey, LabelValue);

/// Whether NodeRestriction lets a kubelet put this label on its own Node.
pub fn kubelet_may_set(key: &str) -> bool {
    let Some((domain, name)) = key.split_once('/') else {
        return true;
    };
    let under = |parent: &str| {
        domain
            .strip_suffix(parent)
            .is_some_and(|s| s.is_empty() || s.ends_with('.'))
    };
    match domain {
        "kubernetes.io" => matches!(name, "hostname" | "os" | "arch"),
        "beta.kubernetes.io" => matches!(name, "os" | "arch" | "instance-type"),
        "topology.kubernetes.io" | "failure-domain.beta.kubernetes.io" => {
            matches!(name, "zone" | "region")
        }
        _ if under("kubelet.kubernetes.io") || under("node.kubernetes.io") => true,
        _ => !under("kubernetes.io") && !under("k8s.io"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kubernetes_domains_are_closed_to_kubelets() {
        for key in [
            "pool",
            "kubernetes.io/os",
            "a.node.kubernetes.io/x",
            "node.cluster.x-k8s.io/x",
        ] {
            assert!(kubelet_may_set(key), "{key}");
        }
        for key in [
            "node-role.kubernetes.io/x",
            "a.node-restriction.kubernetes.io/x",
            "k8s.io/x",
        ] {
            assert!(!kubelet_may_set(key), "{key}");
        }
    }

    #[test]
    fn keys_follow_kubernetes_syntax() {
        assert!("example.com/A_b".parse::<LabelKey>().is_ok());
        for key in ["", "/a", "a/", "a/b/c", "Example.com/a", "a b", "-a"] {
            assert!(key.parse::<LabelKey>().is_err(), "{key}");
        }
    }
}
