//! Lint reads back exactly what render was given.

use std::collections::BTreeSet;

use csr_warden::model::Machine;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::try_lint;
use super::{formats, lint_alone as lint, render, taints};

/// Pieces that one of YAML, Go's quoting and systemd's passes treats specially.
fn awkward() -> impl Strategy<Value = String> {
    let pieces = [
        " ", "\"", "'", "\\", "#", ";", "=", ",", ": ", "%", "$1", "{", "&", "~", "é", "😀", "n",
        "no", "1e3", "-x",
    ];
    vec(prop::sample::select(pieces.to_vec()), 0..7).prop_map(|pieces| pieces.concat())
}

const WORD: &str = "[a-zA-Z0-9]([a-z0-9._]{0,3}[a-z0-9])?|true|null|0x1F|1_000|1\\.10";

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn names_labels_taints_and_awkward_values_survive(
        name in "[a-z0-9]{1,4}(\\.[a-z0-9]{1,4}){0,2}",
        labels in btree_map(WORD, WORD, 1..3),
        given_taints in btree_map(WORD, WORD, 0..3),
        values in [awkward(), awkward(), awkward()],
    ) {
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let given_taints: Vec<_> = given_taints.iter().map(|(key, value)| format!("{key}={value}:NoExecute")).collect();
        let policy = format!("rules: [{{name: a, node: {{taints: {given_taints:?}}}}}]");
        let mut flags = vec![format!("--node-labels={}", labels.join(","))];
        flags.extend(["root-dir", "lock-file", "resolv-conf"].iter().zip(&values).map(|(f, v)| format!("--{f}={v}")));
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        for format in formats() {
            let text = render(&policy, Some(&Machine::named(&name).unwrap()), &format, &flags).unwrap().text;
            let report = lint(&text);
            prop_assert_eq!(report.errors, 0, "{}", text);
            prop_assert_eq!(&taints(&report), &given_taints, "{}", text);
            let mut arguments: Vec<_> = report.kubelets[0].arguments.iter().map(String::as_str).collect();
            arguments.retain(|argument| !argument.starts_with("--register-with-taints="));
            arguments.sort_unstable();
            let named = format!("--hostname-override={name}");
            let expected: BTreeSet<&str> = flags.iter().copied().chain([named.as_str()]).collect();
            prop_assert_eq!(arguments, Vec::from_iter(expected), "{}", text);
        }
    }

    #[test]
    fn any_value_survives_or_is_refused_by_name(value in vec(any::<char>(), 0..4)) {
        let flag = format!("--root-dir={}", String::from_iter(value));
        for format in formats() {
            match render("", None, &format, &[&flag]) {
                Ok(rendered) => prop_assert_eq!(&lint(&rendered.text).kubelets[0].arguments, std::slice::from_ref(&flag)),
                Err(refusal) => prop_assert!(refusal.contains("--root-dir="), "{}", refusal),
            }
        }
    }

    #[test]
    fn a_damaged_file_is_reported_with_places_inside_it(at in any::<prop::sample::Index>(), piece in awkward()) {
        for format in formats() {
            let mut text = render(super::render::INGRESS, Some(&super::dog()), &format, &[]).unwrap().text;
            text.insert_str(at.index(text.len()), &piece);
            for finding in try_lint(&text).iter().flat_map(|report| &report.findings) {
                prop_assert!((1..=text.lines().count()).contains(&finding.diagnostic.line), "{:?}\n{}", finding, text);
            }
        }
    }
}
