//! Kubelet settings that stand where nothing reads them, usually through a slip of indentation.

use crate::kubelet::Code;
use crate::kubelet::finding::Findings;
use crate::kubelet::lint::syntax::tree::Node;
use crate::kubelet::placeholder::quoted;
use crate::text::list;

/// Mappings whose keys are the user's own words, or which are judged key by key.
const PASSED_OVER: [&str; 12] = [
    "annotations",
    "config",
    "env",
    "environment",
    "extraArgs",
    "extraConfig",
    "files",
    "kubeletExtraArgs",
    "labels",
    "metadata",
    "nodeAnnotations",
    "nodeLabels",
];

/// `homes` pairs a key with each dotted path at which it counts. Anywhere else in `root` it is an
/// error, and so is a repeat of any key on the way there.
pub(super) fn report(root: &Node, homes: &[(&str, &str)], findings: &mut Findings) {
    walk(root, "", homes, findings);
}

fn walk(node: &Node, prefix: &str, homes: &[(&str, &str)], findings: &mut Findings) {
    for item in node.items() {
        walk(item, prefix, homes, findings);
    }
    let steps = || {
        homes
            .iter()
            .filter_map(|(_, home)| home.strip_prefix(prefix)?.split('.').next())
    };
    node.no_repeats_among(|key| steps().any(|step| step == key), findings);
    for (key, value) in node.fields() {
        let path = format!("{prefix}{}", crate::text::clip(key.text().into(), 64));
        let paths = || {
            homes
                .iter()
                .filter(|(name, _)| *name == key.text())
                .map(|(_, path)| *path)
        };
        if paths().next().is_some() && !paths().any(|home| home == path) {
            let message = format!(
                "{} is in the wrong place, so it does nothing",
                quoted(&path)
            );
            findings.error(
                Code::UnknownField,
                key.place,
                message,
                format!("move it to {}", list(paths(), "or")),
            );
        } else if !PASSED_OVER.contains(&key.text()) {
            walk(value, &format!("{path}."), homes, findings);
        }
    }
}
