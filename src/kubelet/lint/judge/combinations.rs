//! Values that are each sound, but stop a kubelet together.

use std::collections::BTreeSet;

use crate::kubelet::field_table::Shape;
use crate::kubelet::finding::Findings;
use crate::kubelet::flag::Flag;
use crate::kubelet::lint::find::Settings;
use crate::kubelet::lint::syntax::tree::Value;
use crate::kubelet::placeholder::{is_unknown, quoted};
use crate::kubelet::values::{integer, seconds, switch, wanted};
use crate::kubelet::{Code, Severity, TextPlace, Version, flag_table};

/// The value that the kubelet ends up with for each field: a flag's, or else the last config's.
struct Effective<'s> {
    settings: &'s Settings,
    flags: &'s [Flag],
}

/// A list or the keys of a mapping have commas between them, as in a flag.
struct Given {
    text: String,
    place: TextPlace,
}

impl Effective<'_> {
    fn given(&self, field: &str) -> Option<Given> {
        let name = flag_table::for_field(field);
        let mut flags: Vec<&Flag> = self
            .flags
            .iter()
            .filter(|flag| Some(flag.name.as_str()) == name)
            .collect();
        if !flag_table::type_of_field(field).is_some_and(|kind| kind.joins_with_commas()) {
            flags = flags.pop().into_iter().collect();
        }
        if let Some(last) = flags.last() {
            let values: Vec<&str> = flags.iter().map(|flag| flag.value()).collect();
            return Some(Given {
                text: values.join(","),
                place: last.place,
            });
        }
        let node = self
            .settings
            .configs
            .iter()
            .map(|config| config.get(field))
            .rfind(|node| !node.is_null())?;
        let parts: Vec<&str> = match &node.value {
            Value::Boolean(_, on) => vec![if *on { "true" } else { "false" }],
            Value::List(items) => items
                .iter()
                .map(|item| {
                    if item.entries().is_empty() {
                        item.text()
                    } else {
                        "{...}"
                    }
                })
                .collect(),
            Value::Map(entries) => entries.iter().map(|(key, _)| key.text()).collect(),
            _ => vec![node.text()],
        };
        Some(Given {
            text: parts.join(","),
            place: node.place,
        })
    }

    /// The default counts only if no installer's config lies under these settings.
    fn or_default(&self, field: &str, default: &str) -> Option<Given> {
        let default = || {
            self.settings.is_whole.then(|| Given {
                text: default.into(),
                place: TextPlace::default(),
            })
        };
        self.given(field)
            .or_else(default)
            .filter(|given| !is_unknown(&given.text))
    }
}

fn has(list: &str, item: &str) -> bool {
    list.split(',').any(|listed| listed.trim() == item)
}

/// Two fields with their defaults, when the pair is refused, and what the kubelet asks for.
type Rule = (
    [(&'static str, &'static str); 2],
    fn(&str, &str) -> bool,
    &'static str,
);

const RULES: &[Rule] = &[
    (
        [
            ("imageGCLowThresholdPercent", "80"),
            ("imageGCHighThresholdPercent", "85"),
        ],
        |low, high| {
            integer(low)
                .zip(integer(high))
                .is_some_and(|(low, high)| low >= high && high >= 0 && low <= 100)
        },
        "the first must be below the second",
    ),
    (
        [
            ("shutdownGracePeriodCriticalPods", "0s"),
            ("shutdownGracePeriod", "0s"),
        ],
        |part, whole| {
            seconds(part)
                .zip(seconds(whole))
                .is_some_and(|(part, whole)| part > whole)
        },
        "the first is a part of the second, and cannot be longer",
    ),
    (
        [
            ("shutdownGracePeriodByPodPriority", ""),
            ("shutdownGracePeriod", "0s"),
        ],
        |priorities, whole| !priorities.is_empty() && seconds(whole) > Some(0.0),
        "set only one of them",
    ),
    (
        [("imageMaximumGCAge", "0s"), ("imageMinimumGCAge", "2m")],
        |most, least| {
            seconds(most)
                .zip(seconds(least))
                .is_some_and(|(most, least)| most > 0.0 && most <= least)
        },
        "the first must be longer than the second",
    ),
    (
        [
            ("maxParallelImagePulls", "1"),
            ("serializeImagePulls", "false"),
        ],
        |pulls, serial| integer(pulls) > Some(1) && switch(serial) == Some(true),
        "set the second to false",
    ),
    (
        [
            ("enforceNodeAllocatable", "pods"),
            ("systemReservedCgroup", ""),
        ],
        |levels, cgroup| levels.contains("system-reserved") && cgroup.is_empty(),
        "name the cgroup on which to enforce it",
    ),
    (
        [
            ("enforceNodeAllocatable", "pods"),
            ("kubeReservedCgroup", ""),
        ],
        |levels, cgroup| levels.contains("kube-reserved") && cgroup.is_empty(),
        "name the cgroup on which to enforce it",
    ),
    (
        [
            ("cgroupsPerQOS", "true"),
            ("enforceNodeAllocatable", "pods"),
        ],
        |per_class, levels| switch(per_class) == Some(false) && has(levels, "pods"),
        "make the second an empty list",
    ),
    (
        [("systemCgroups", ""), ("cgroupRoot", "")],
        |system, root| !system.is_empty() && root.is_empty(),
        "set the second too, usually to /",
    ),
    (
        [("reservedSystemCPUs", ""), ("systemReservedCgroup", "")],
        |cpus, cgroup| !cpus.is_empty() && !cgroup.is_empty(),
        "set only one of them",
    ),
    (
        [("reservedSystemCPUs", ""), ("kubeReservedCgroup", "")],
        |cpus, cgroup| !cpus.is_empty() && !cgroup.is_empty(),
        "set only one of them",
    ),
];

pub(super) fn check(settings: &Settings, flags: &[Flag], findings: &mut Findings) {
    let effective = Effective { settings, flags };
    for ([(first, a), (second, b)], is_refused, fix) in RULES {
        let Some((a, b)) = effective
            .or_default(first, a)
            .zip(effective.or_default(second, b))
        else {
            continue;
        };
        if is_refused(&a.text, &b.text) {
            let shown = |field: &str, given: &Given| {
                if given.place == TextPlace::default() {
                    format!("{field} left at {}", quoted(&given.text))
                } else {
                    format!("{field} {}", quoted(&given.text))
                }
            };
            let message = format!(
                "the kubelet refuses {} with {}",
                shown(first, &a),
                shown(second, &b)
            );
            findings.error(Code::InvalidValue, a.place.max(b.place), message, *fix);
        }
    }
    if let Some(levels) = effective.given("enforceNodeAllocatable")
        && has(&levels.text, "none")
        && levels.text.contains(',')
    {
        let message =
            "the kubelet refuses none together with another level of enforceNodeAllocatable";
        findings.error(
            Code::InvalidValue,
            levels.place,
            message,
            "keep only none, or remove it",
        );
    }
    if let Some(once) = effective
        .given("runOnce")
        .filter(|once| switch(&once.text) == Some(true))
        && findings.version >= Some(Version(32))
    {
        findings.error(
            Code::InvalidValue,
            once.place,
            "from 1.32 the kubelet refuses to run once",
            "remove it",
        );
    }
    if let Some(servers) = effective.given("clusterDNS")
        && let Some(bad) = servers
            .text
            .split(',')
            .find(|server| wanted(Shape::Address, server.trim_matches('"')).is_some())
    {
        let message = format!("the kubelet skips the DNS server {}", quoted(bad));
        findings.warn(
            Code::InvalidValue,
            servers.place,
            message,
            "give it an IP address, with no brackets or port",
        );
    }
    soft_eviction(&effective, findings);
}

/// No installer sets a grace period, but flags may rely on a config file that is elsewhere.
fn soft_eviction(effective: &Effective, findings: &mut Findings) {
    let Some(soft) = effective.given("evictionSoft") else {
        return;
    };
    let periods = effective
        .given("evictionSoftGracePeriod")
        .map(|given| given.text)
        .unwrap_or_default();
    let covered: BTreeSet<&str> = periods.split([',', '=']).map(str::trim).collect();
    let signals = soft
        .text
        .split(',')
        .filter_map(|item| item.split('<').next())
        .map(str::trim);
    let mut lacking = signals
        .filter(|signal| !signal.is_empty() && !is_unknown(signal) && !covered.contains(signal));
    if let Some(signal) = lacking.next().filter(|_| !is_unknown(&periods)) {
        let severity = if effective.settings.configs.is_empty() {
            Severity::Warning
        } else {
            Severity::Error
        };
        let message = format!(
            "the soft threshold {} has no grace period, which stops the kubelet",
            quoted(signal)
        );
        findings.add(
            severity,
            Code::InvalidValue,
            soft.place,
            message,
            "give it one in evictionSoftGracePeriod",
        );
    }
}
