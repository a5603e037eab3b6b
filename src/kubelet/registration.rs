//! What a kubelet's flags add up to: the name, labels and taints that it registers with.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::Findings;
use super::flag::Flag;
use super::flag_table::{self, ValueType};
use super::placeholder::{is_masked, is_unknown, quoted};
use super::{Code, TextPlace};
use crate::model::{LabelKey, LabelValue, Taint, is_node_name, kubelet_may_set};
use crate::text::list;

pub(crate) const NAME_FLAG: &str = "hostname-override";
pub(super) const LABELS_FLAG: &str = "node-labels";
pub(super) const TAINTS_FLAG: &str = "register-with-taints";

/// The longest label value, and so the longest name that fits in `kubernetes.io/hostname`.
const LABEL_CHARS: usize = 63;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registration {
    /// Without one, the kubelet takes the machine's hostname.
    pub name: Option<String>,
    pub labels: BTreeMap<LabelKey, LabelValue>,
    pub taints: Vec<Taint>,
}

impl Registration {
    /// `configured` is the config file's `registerWithTaints`, which the flag replaces.
    pub(super) fn of(flags: &[Flag], configured: Vec<Taint>, findings: &mut Findings) -> Self {
        let mut node = Self {
            taints: configured,
            ..Self::default()
        };
        let mut seen: BTreeMap<&str, &Flag> = BTreeMap::new();
        for flag in flags {
            let earlier = seen.insert(&flag.name, flag);
            match flag_table::value_type(&flag.name) {
                Some(ValueType::Labels) => node.add_labels(flag, findings),
                Some(ValueType::Taints) => node.replace_taints(flag, earlier.is_some(), findings),
                Some(kind) if kind.joins_with_commas() || kind == ValueType::Repeated => {}
                _ => {
                    if let Some(earlier) =
                        earlier.filter(|earlier| differ(earlier.value(), flag.value()))
                    {
                        let new = quoted(flag.value());
                        let old = quoted(earlier.value());
                        let message =
                            format!("--{} is repeated, and {new} replaces {old}", flag.name);
                        findings.warn(Code::RepeatedFlag, flag.place, message, "keep one of them");
                    }
                }
            }
        }
        if let Some(flag) = seen.get(NAME_FLAG) {
            node.set_name(flag.value(), flag.place, findings);
        }
        node
    }

    pub(super) fn set_name(&mut self, given: &str, place: TextPlace, findings: &mut Findings) {
        let name = given.trim().to_lowercase();
        if given.is_empty() || is_unknown(given) {
            return;
        } else if !is_node_name(&name) {
            let message = format!("{} cannot be a Node's name", quoted(given));
            let fix = "use letters, digits and hyphens between dots, with no final dot";
            return findings.error(Code::InvalidNodeName, place, message, fix);
        }
        if name.len() > LABEL_CHARS
            && !self
                .labels
                .keys()
                .any(|key| key.as_str() == "kubernetes.io/hostname")
        {
            let message = format!(
                "the node name {} has {} characters: the kubelet copies it into the label \
                 kubernetes.io/hostname, which holds {LABEL_CHARS}, so the Node cannot register",
                quoted(&name),
                name.len()
            );
            let fix = "use a shorter name, or add --node-labels=kubernetes.io/hostname=SHORT-NAME";
            findings.warn(Code::LongNodeName, place, message, fix);
        }
        self.name = Some(name);
    }

    pub(super) fn add_labels(&mut self, flag: &Flag, findings: &mut Findings) {
        for item in flag.value().split(',').filter(|item| !item.is_empty()) {
            let (key, value) = item.split_once('=').unwrap_or((item, ""));
            // Whatever fills it in, a key with this prefix is a role.
            let key = if key.starts_with("node-role.kubernetes.io/") && is_unknown(key) {
                "node-role.kubernetes.io/ROLE"
            } else {
                key
            };
            let value = if is_unknown(value) { "" } else { value };
            match (
                key.trim().parse::<LabelKey>(),
                value.trim().parse::<LabelValue>(),
            ) {
                _ if is_unknown(key) => {}
                (Err(bad), _) | (_, Err(bad)) => {
                    let message = format!(
                        "the kubelet refuses the label {}: {}",
                        quoted(item),
                        bad.problem
                    );
                    findings.error(Code::InvalidLabel, flag.place, message, bad.hint);
                }
                (Ok(key), _) if !kubelet_may_set(key.as_str()) => findings.error(
                    Code::RestrictedLabel,
                    flag.place,
                    format!("a kubelet may not set the label {key}, so it does not start"),
                    "move it to node.labels in the machine's rule, and the controller sets it",
                ),
                _ if is_unknown(item) => {}
                (Ok(key), Ok(value)) => {
                    if let Some(old) = self
                        .labels
                        .insert(key.clone(), value.clone())
                        .filter(|old| *old != value)
                    {
                        let message = format!(
                            "the label {key} is repeated, and \"{value}\" replaces \"{old}\""
                        );
                        findings.warn(Code::RepeatedFlag, flag.place, message, "keep one of them");
                    }
                }
            }
        }
    }

    fn replace_taints(&mut self, flag: &Flag, repeated: bool, findings: &mut Findings) {
        let old = std::mem::replace(&mut self.taints, flag_taints(flag, findings));
        let fix = "list every taint in one place, with commas between them in the flag";
        match (lost(&old, &self.taints), repeated) {
            _ if is_unknown(flag.value()) => {}
            (Some(lost), true) => {
                let message = format!(
                    "a repeated --{TAINTS_FLAG} replaces the earlier list, and drops {lost}"
                );
                findings.error(Code::DisplacedTaints, flag.place, message, fix);
            }
            (Some(lost), false) => {
                let message = format!(
                    "--{TAINTS_FLAG} replaces the config's registerWithTaints, and drops {lost}"
                );
                findings.error(Code::DisplacedTaints, flag.place, message, fix);
            }
            (None, true) => {
                let message = format!("a repeated --{TAINTS_FLAG} replaces the earlier list");
                findings.warn(
                    Code::RepeatedFlag,
                    flag.place,
                    message,
                    "keep only the last",
                );
            }
            (None, false) => {}
        }
    }
}

/// Whether two values are certain not to be the same.
pub(super) fn differ(a: &str, b: &str) -> bool {
    a != b && !is_unknown(a) && !is_unknown(b)
}

pub(super) fn flag_taints(flag: &Flag, findings: &mut Findings) -> Vec<Taint> {
    let items = flag.value().split(',').filter(|_| !flag.value().is_empty());
    parse_taints(items.map(|item| (item.into(), flag.place)), findings)
}

/// The sound taints among `items`. Two with one key and effect are fatal, even when they are equal.
pub(super) fn parse_taints(
    items: impl IntoIterator<Item = (String, TextPlace)>,
    findings: &mut Findings,
) -> Vec<Taint> {
    let mut taints = Vec::new();
    let mut seen = BTreeSet::new();
    for (item, place) in items {
        let known = match item.rsplit(is_masked).next().filter(|_| is_unknown(&item)) {
            None => item.clone(),
            // Only an effect after the last placeholder is certain.
            Some(tail) => format!(
                "key:{}",
                tail.rsplit_once(':').map_or("", |(_, effect)| effect)
            ),
        };
        let (problem, fix) = match known.parse::<Taint>() {
            Ok(_) if is_unknown(&item) => continue,
            Err(_) if is_unknown(&item) && known.ends_with(':') => continue,
            Ok(taint) if seen.insert((taint.key.clone(), taint.effect)) => {
                taints.push(taint);
                continue;
            }
            Ok(_) => (
                "an earlier one has its key and effect".into(),
                "keep one of them".into(),
            ),
            Err(bad) => (bad.problem, bad.hint),
        };
        findings.error(
            Code::InvalidTaint,
            place,
            format!("the taint {} is refused: {problem}", quoted(&item)),
            fix,
        );
    }
    taints
}

/// The taints of `old` that `new` lacks, as prose.
pub(super) fn lost(old: &[Taint], new: &[Taint]) -> Option<String> {
    let kept: BTreeSet<&Taint> = new.iter().collect();
    Some(list(
        old.iter().filter(|taint| !kept.contains(taint)),
        "and",
    ))
    .filter(|lost| !lost.is_empty())
}

pub(super) fn comma_separated(taints: &[Taint]) -> String {
    taints
        .iter()
        .map(Taint::to_string)
        .collect::<Vec<_>>()
        .join(",")
}
