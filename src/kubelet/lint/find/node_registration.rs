//! kubeadm's `nodeRegistration`. kubeadm sorts the flags, joins them with spaces, and quotes the
//! whole as a Go string: that sees them through systemd's first pass, but not its second.

use std::collections::BTreeMap;

use super::installer::{go_escaped, leading_dashes, through_systemd};
use super::settings::{Settings, Writer};
use crate::kubelet::Code;
use crate::kubelet::field_table::Shape;
use crate::kubelet::finding::Findings;
use crate::kubelet::flag::Flag;
use crate::kubelet::lint::syntax::tree::{Node, Value};
use crate::kubelet::lint::{shape, taint_list};
use crate::kubelet::placeholder::{is_unknown, quoted};
use crate::kubelet::registration::{
    NAME_FLAG, TAINTS_FLAG, comma_separated, differ, flag_taints, lost,
};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

const OTHER_FIELDS: [(&str, Shape); 4] = [
    ("criSocket", Shape::Text),
    ("ignorePreflightErrors", Shape::List(&Shape::Text)),
    (
        "imagePullPolicy",
        Shape::Choice("Always IfNotPresent Never"),
    ),
    ("imagePullSerial", Shape::Boolean),
];

/// How `kubeletExtraArgs` must be written, with the API versions that want it so.
#[derive(Clone, Copy)]
pub(super) enum ArgsShape {
    Mapping(&'static str),
    List(&'static str),
    Either,
}

pub(super) fn read(
    registration: &Node,
    source: &str,
    shape: ArgsShape,
    is_control_plane: bool,
    findings: &mut Findings,
) -> Settings {
    let keys = [
        &["name", "taints", "kubeletExtraArgs"][..],
        &OTHER_FIELDS.map(|(key, _)| key),
    ]
    .concat();
    registration.only_keys("nodeRegistration", &keys, findings);
    for (key, shape) in OTHER_FIELDS {
        shape::check(
            registration.get(key),
            shape,
            &format!("nodeRegistration.{key}"),
            findings,
        );
    }
    let mut flags = extra_args(
        registration.get("kubeletExtraArgs"),
        shape,
        "kubeadm",
        findings,
    );
    let given = |flags: &[Flag], name: &str| flags.iter().rfind(|flag| flag.name == name).cloned();

    let name = registration.get("name");
    match (
        given(&flags, NAME_FLAG),
        name.string("nodeRegistration.name", findings),
    ) {
        (_, "") => {}
        (None, text) => flags.push(Flag {
            name: NAME_FLAG.into(),
            value: Some(text.into()),
            place: name.place,
        }),
        (Some(flag), text) if !differ(&flag.value().to_lowercase(), &text.to_lowercase()) => {}
        (Some(flag), text) => {
            let message = format!(
                "{NAME_FLAG} is {}, but nodeRegistration.name is {}",
                quoted(flag.value()),
                quoted(text)
            );
            findings.warn(
                Code::NameMismatch,
                flag.place,
                message,
                "set only nodeRegistration.name",
            );
        }
    }

    let listed = registration.get("taints");
    let taints = taint_list::read(listed, "nodeRegistration.taints", findings);
    if is_control_plane {
        // kubeadm puts these on the Node through the API, so they are no argument.
        let may_keep = taint_list::has_placeholder(listed)
            || taints
                .iter()
                .any(|taint| taint.key.as_str() == CONTROL_PLANE);
        if !taints.is_empty() && !may_keep {
            let message = format!(
                "this list replaces kubeadm's default, so the node gets no {CONTROL_PLANE} taint"
            );
            let fix = format!("add {{key: {CONTROL_PLANE}, effect: NoSchedule}}");
            findings.warn(Code::DisplacedTaints, listed.place, message, fix);
        }
    } else if let Some(flag) = given(&flags, TAINTS_FLAG) {
        let lost = lost(&taints, &flag_taints(&flag, &mut Findings::default()));
        if let Some(lost) = lost.filter(|_| !is_unknown(flag.value())) {
            let message =
                format!("{TAINTS_FLAG} replaces nodeRegistration.taints, and drops {lost}");
            findings.error(
                Code::DisplacedTaints,
                flag.place,
                message,
                "list every taint in one place",
            );
        }
    } else if !taints.is_empty() {
        flags.push(Flag {
            name: TAINTS_FLAG.into(),
            value: Some(comma_separated(&taints)),
            place: listed.place,
        });
    }
    Settings {
        writer: Writer::Kubeadm,
        ..joined(flags, source, findings)
    }
}

pub(super) fn joined(mut flags: Vec<Flag>, source: &str, findings: &mut Findings) -> Settings {
    flags.sort_by(|a, b| (&a.name, &a.value).cmp(&(&b.name, &b.value)));
    let entry = |flag: &Flag| {
        (
            go_escaped(&format!("--{}={}", flag.name, flag.value())),
            flag.place,
        )
    };
    let words = through_systemd(&flags.iter().map(entry).collect::<Vec<_>>(), "\"", findings);
    Settings::new("kubeadm", source, words).without_dashed_names()
}

pub(super) fn extra_args(
    args: &Node,
    shape: ArgsShape,
    installer: &str,
    findings: &mut Findings,
) -> Vec<Flag> {
    let as_mapping = "write each as max-pods: \"110\"";
    let as_list = "write each as - {name: max-pods, value: \"110\"}";
    let wanted = match (shape, &args.value) {
        _ if args.is_open() => None,
        (ArgsShape::Mapping(_) | ArgsShape::Either, Value::Map(_)) => None,
        (ArgsShape::List(_) | ArgsShape::Either, Value::List(_)) => None,
        (ArgsShape::Mapping(when), _) => Some((format!("a mapping {when}"), as_mapping)),
        (ArgsShape::List(when), _) => Some((format!("a list {when}"), as_list)),
        (ArgsShape::Either, _) => Some(("a mapping or a list".into(), as_mapping)),
    };
    if let Some((shape, fix)) = wanted {
        findings.error(
            Code::WrongShape,
            args.place,
            format!("this kubeletExtraArgs is refused: it is {shape}"),
            fix,
        );
    }
    args.no_repeats(findings);
    let mut pairs: Vec<(&Node, &Node)> = args.fields().map(|(name, value)| (name, value)).collect();
    // Of a repeated key only the last counts.
    pairs = pairs
        .into_iter()
        .map(|pair| (pair.0.text(), pair))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect();
    for item in args.items() {
        item.only_keys("an entry of kubeletExtraArgs", &["name", "value"], findings);
        match (item.get("name"), &item.value) {
            (name, Value::Map(_)) if name.text().is_empty() => {
                findings.error(
                    Code::WrongShape,
                    item.place,
                    "this entry has no name",
                    "write {name: ..., value: ...}",
                );
            }
            (name, Value::Map(_)) => pairs.push((name, item.get("value"))),
            _ => {}
        }
    }
    let flag = |(name, value): (&Node, &Node)| {
        leading_dashes(name, installer, findings);
        let value = value.string(&format!("the value of {}", quoted(name.text())), findings);
        Flag {
            name: name.text().into(),
            value: Some(value.into()),
            place: name.place,
        }
    };
    pairs.into_iter().map(flag).collect()
}
