//! A call of `csr-warden enroll`. If it takes another name than the kubelet, `kubeadm join` reports
//! success and no Node appears.

use crate::kubelet::finding::Findings;
use crate::kubelet::placeholder::{is_unknown, quoted, reveal};
use crate::kubelet::registration::NAME_FLAG;
use crate::kubelet::{Code, Severity, TextPlace};

/// kubeadm's unit has these two after others, which hold only paths.
pub(super) const STOCK: [&str; 2] = ["$KUBELET_KUBEADM_ARGS", "$KUBELET_EXTRA_ARGS"];
const PATHS_ONLY: [&str; 2] = ["$KUBELET_KUBECONFIG_ARGS", "$KUBELET_CONFIG_ARGS"];

/// What decides the node name among some arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Naming {
    /// The last `--hostname-override`.
    name: Option<String>,
    /// The variables after it, any of which may hold another.
    variables: Vec<String>,
}

impl Naming {
    pub(super) fn of<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut naming = Self::default();
        let mut arguments = arguments.into_iter();
        let mut awaits_value = false;
        while let Some(word) = arguments.next() {
            let (flag, value) = word
                .split_once('=')
                .map_or((word, None), |(flag, value)| (flag, Some(value)));
            // In braces a variable is one word, and so not the same as without. One that a script
            // fills in is its own.
            let variable = if is_unknown(word) {
                format!("{} of the script", reveal(word))
            } else {
                word.into()
            };
            let is_value =
                std::mem::replace(&mut awaits_value, word.starts_with("--") && value.is_none())
                    && variable.starts_with("${");
            if flag.replace('_', "-").strip_prefix("--") == Some(NAME_FLAG) {
                naming = Self {
                    name: value.or_else(|| arguments.next()).map(str::to_lowercase),
                    variables: Vec::new(),
                };
            } else if variable.starts_with('$')
                && !is_value
                && !PATHS_ONLY.contains(&variable.as_str())
            {
                naming.variables.push(variable);
            }
        }
        naming
    }

    pub(super) fn has_name(&self) -> bool {
        self.name.is_some()
    }

    fn describe(&self) -> String {
        let last = self
            .name
            .as_ref()
            .map_or("the hostname".into(), |name| quoted(name).to_string());
        self.variables
            .iter()
            .rev()
            .map(|name| quoted(name).to_string())
            .chain([last])
            .collect::<Vec<_>>()
            .join(" or else ")
    }
}

#[derive(Clone, Debug)]
pub(super) struct Enrollment {
    place: TextPlace,
    naming: Naming,
}

impl Enrollment {
    /// `words` are a whole command.
    pub(super) fn of(words: &[&str], place: TextPlace) -> Option<Self> {
        let [program, "enroll", rest @ ..] = words else {
            return None;
        };
        let flags = rest.iter().copied().skip_while(|word| *word != "--");
        (program
            .trim_start_matches(['-', '+', '!', ':'])
            .rsplit('/')
            .next()
            == Some("csr-warden"))
        .then(|| Self {
            place,
            naming: Naming::of(flags),
        })
    }

    /// For a script, whose own variables say nothing of the kubelet's.
    pub(super) fn is_literal(&self) -> bool {
        self.naming.variables.is_empty()
    }

    pub(super) fn compare(&self, kubelets: &Naming, findings: &mut Findings) {
        let is_open = |naming: &Naming| {
            let is_specifier = |name: &str| reveal(name).starts_with('%');
            let names =
                [&self.naming, kubelets].map(|naming| naming.name.as_deref().unwrap_or_default());
            !names.into_iter().all(is_specifier)
                && naming
                    .name
                    .as_deref()
                    .is_some_and(|name| is_unknown(name) || name.contains('$'))
        };
        let ours = &self.naming;
        let both_named = self.naming.has_name() && kubelets.has_name();
        if ours == kubelets
            || (both_named
                && ours.variables == kubelets.variables
                && (is_open(ours) || is_open(kubelets)))
        {
            return;
        }
        let is_certain = both_named
            && !is_unknown(ours.name.as_deref().unwrap_or_default())
            && ours.variables.is_empty()
            && kubelets.variables.is_empty();
        let (severity, verb) = if is_certain {
            (Severity::Error, "gets")
        } else {
            (Severity::Warning, "may get")
        };
        let message = format!(
            "enroll takes the node name from {}, and the kubelet from {}, so the kubelet {verb} a \
             certificate for another name",
            ours.describe(),
            kubelets.describe()
        );
        findings.add(
            severity,
            Code::NameMismatch,
            self.place,
            message,
            "give enroll the kubelet's own arguments after --, in the same order",
        );
    }
}
