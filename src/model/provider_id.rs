//! ProviderIDs, of which one machine can have several spellings.

use std::borrow::Cow;
use std::collections::HashMap;

/// Compares providerIDs, with the pairs of spellings that sources have told of.
#[derive(Debug, Default)]
pub struct ProviderIds {
    /// From the spelling that a source gives its machine to the other spelling.
    other: HashMap<String, String>,
    /// The reverse of `other`.
    usual: HashMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdMatch {
    Same,
    /// Another ID of the same scheme, and so another machine's.
    Different,
    Unrelated,
}

impl ProviderIds {
    pub fn new<'a>(pairs: impl Iterator<Item = &'a [String; 2]>) -> Self {
        let other: HashMap<_, _> = pairs
            .map(|[usual, other]| (usual.clone(), other.clone()))
            .collect();
        Self {
            usual: other
                .iter()
                .map(|(usual, other)| (other.clone(), usual.clone()))
                .collect(),
            other,
        }
    }

    /// The one form in which an ID compares.
    pub fn normal<'a>(&'a self, id: &'a str) -> Cow<'a, str> {
        let id = self.usual.get(id).map_or(id, String::as_str);
        match id.split_once("://") {
            Some((scheme, _))
                if ["azure", "vsphere"]
                    .iter()
                    .any(|s| scheme.eq_ignore_ascii_case(s)) =>
            {
                id.to_ascii_lowercase().into()
            }
            Some(("hrobot", number)) => format!("hcloud://bm-{number}").into(),
            _ => id.into(),
        }
    }

    pub fn compare(&self, machines: &str, nodes: &str) -> IdMatch {
        let machines = self.normal(machines);
        let nodes = self.normal(nodes);
        if machines == nodes {
            return IdMatch::Same;
        }
        let Some(nodes_scheme) = scheme(&nodes) else {
            return IdMatch::Unrelated;
        };
        let has_that_scheme = |id: &str| scheme(id) == Some(nodes_scheme);
        let other_spelling = self.other.get(&*machines);
        if has_that_scheme(&machines) || other_spelling.is_some_and(|id| has_that_scheme(id)) {
            IdMatch::Different
        } else {
            IdMatch::Unrelated
        }
    }
}

/// Metal3's legacy form, a host's UID, says nothing of the present one, and so counts as a scheme
/// of its own.
fn scheme(id: &str) -> Option<(&str, bool)> {
    id.split_once("://")
        .map(|(scheme, rest)| (scheme, scheme == "metal3" && !rest.contains('/')))
}

#[cfg(test)]
mod tests {
    use super::IdMatch::*;
    use super::*;

    #[test]
    fn spellings_of_one_id_are_the_same_and_only_its_own_scheme_tells_another() {
        let ids = ProviderIds::new([["metal3://ns/a/m".into(), "metal3://uid-a".into()]].iter());
        for (machines, nodes, id_match) in [
            ("azure:///RG/vm", "Azure:///rg/VM", Same),
            ("vsphere://AB", "vsphere://ab", Same),
            ("aws:///z/I-1", "aws:///z/i-1", Different),
            ("hrobot://1", "hcloud://bm-1", Same),
            ("hrobot://1", "hcloud://1", Different),
            ("hcloud://1", "k3s://1", Unrelated),
            ("one", "two", Unrelated),
            ("metal3://uid-a", "metal3://ns/a/m", Same),
            ("metal3://ns/a/m", "metal3://uid-b", Different),
            ("metal3://ns/b/m", "metal3://uid-b", Unrelated),
        ] {
            assert_eq!(
                ids.compare(machines, nodes),
                id_match,
                "{machines} and {nodes}"
            );
        }
    }
}
