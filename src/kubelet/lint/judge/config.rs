//! A KubeletConfiguration. The kubelet skips the keys that it does not know, and starts all the
//! same.

use crate::kubelet::field_table::Shape;
use crate::kubelet::finding::Findings;
use crate::kubelet::lint::syntax::tree::Node;
use crate::kubelet::lint::{shape, taint_list};
use crate::kubelet::placeholder::quoted;
use crate::kubelet::registration::lost;
use crate::kubelet::{Code, field_table, flag_table, version};
use crate::model::Taint;
use crate::text::{limits, nearest};

const LOOK_UP: &str = "remove it, or look up its name in the KubeletConfiguration reference";

/// Checks configs that are laid over one another, and gives the taints that result.
/// `flags_key` names the place in the file for settings that exist only as flags.
pub(super) fn read(
    configs: &[Node],
    flags_key: Option<&str>,
    findings: &mut Findings,
) -> Vec<Taint> {
    let mut registered = Vec::new();
    for config in configs {
        check_fields(
            config,
            "",
            flags_key.unwrap_or("the kubelet's flags"),
            findings,
        );
        let list = config.get("registerWithTaints");
        if list.is_null() {
            continue;
        }
        for time in list
            .items()
            .iter()
            .map(|taint| taint.get("timeAdded"))
            .filter(|time| !time.is_open())
        {
            findings.error(
                Code::InvalidTaint,
                time.place,
                "the kubelet refuses a taint with a timeAdded",
                "remove it",
            );
        }
        let earlier = std::mem::replace(
            &mut registered,
            taint_list::read(list, "registerWithTaints", findings),
        );
        if let Some(lost) =
            lost(&earlier, &registered).filter(|_| !taint_list::has_placeholder(list))
        {
            let message =
                format!("this registerWithTaints replaces an earlier one, and drops {lost}");
            let fix = "list every taint in the last one; under Karpenter, in the NodePool";
            findings.error(Code::DisplacedTaints, list.place, message, fix);
        }
    }
    registered
}

/// Go cannot read null as a duration, unless the field is a pointer. In a patch, null removes the
/// field.
pub(super) fn empty_durations(config: &Node, findings: &mut Findings) {
    const POINTERS: [&str; 3] = [
        "containerLogMonitorInterval",
        "cpuCFSQuotaPeriod",
        "crashLoopBackOff.maxContainerRestartPeriod",
    ];
    let is_duration = |path: &&str| matches!(field_table::shape(path), Some(Shape::Duration));
    for path in field_table::fields()
        .filter(is_duration)
        .filter(|path| !POINTERS.contains(path))
    {
        let (group, name) = path
            .rsplit_once('.')
            .map_or((config, path), |(group, name)| (config.at(group), name));
        for (key, _) in group
            .fields()
            .filter(|(key, value)| key.text() == name && value.is_null())
        {
            let message = format!("{path} has no value, so the kubelet does not start");
            findings.error(
                Code::InvalidValue,
                key.place,
                message,
                "give it a duration such as 30s, or remove it",
            );
        }
    }
}

fn check_fields(group: &Node, prefix: &str, flags_key: &str, findings: &mut Findings) {
    if !group.may_be_mapping() {
        let what = prefix.strip_suffix('.').unwrap_or("the kubelet's config");
        findings.error(
            Code::WrongShape,
            group.place,
            format!("{what} must be a mapping"),
            "write field: value",
        );
    }
    group.no_repeats(findings);
    let siblings = field_table::keys_under(prefix);
    for (key, value) in group.fields() {
        let path = format!("{prefix}{}", key.text());
        if !siblings.contains(&key.text()) {
            let message = format!(
                "{} is not a field of the kubelet's config, so it does nothing",
                quoted(&path)
            );
            // The search for what was meant is slow, and so many findings are not shown.
            let is_worth_it = findings.list.len() < 10 * limits::KUBELET_FINDINGS;
            let fix = if is_worth_it {
                fix(key.text(), &siblings, flags_key)
            } else {
                LOOK_UP.into()
            };
            findings.error(Code::UnknownField, key.place, message, fix);
            continue;
        }
        if let Some(change) = version::of_field(&path) {
            findings.changed(
                change,
                Code::UnknownField,
                key.place,
                &path,
                "remove it, or use a newer kubelet",
            );
        }
        match field_table::shape(&path) {
            Some(shape) => shape::check(value, shape, &path, findings),
            None => check_fields(value, &format!("{path}."), flags_key, findings),
        }
    }
}

fn fix(key: &str, siblings: &[&str], flags_key: &str) -> String {
    if let Some(field) = nearest(key, siblings.iter().copied()) {
        return format!("the field is {field}");
    }
    let flag = nearest(key.split('=').next().unwrap_or(key), flag_table::names());
    match (
        flag.and_then(flag_table::field_of)
            .or_else(|| nearest(key, field_table::fields())),
        flag,
    ) {
        (Some(field), _) if field.contains('.') => {
            format!("the field is {field}, written as nested keys")
        }
        (Some(field), _) if field == key => {
            format!("check its indentation: {field} is at the config's top level")
        }
        (Some(field), _) => format!("the field is {field}"),
        (None, Some(flag)) => format!("there is no such field: put --{flag} in {flags_key}"),
        (None, None) => LOOK_UP.into(),
    }
}
