//! The values that stop a kubelet. Labels, taints and the name are in `registration`.

use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;

use super::field_table::{self, Shape};
use super::finding::Findings;
use super::flag::Flag;
use super::flag_table::{self, ValueType};
use super::placeholder::{is_unknown, quoted};
use super::{Code, version};
use crate::text::{list, nearest};

pub(super) fn check(flag: &Flag, kind: ValueType, findings: &mut Findings) {
    let name = flag.name.as_str();
    let value = flag.value();
    if matches!(name, "help" | "version") && switch(value) != Some(false) {
        let message = format!("with --{name} the kubelet prints and exits");
        findings.error(Code::InvalidValue, flag.place, message, "remove it");
    } else if name == "cloud-provider" && matches!(value, "azure" | "gce" | "vsphere") {
        let what = "the built-in cloud providers";
        let fix = "give it external, and run a cloud controller manager";
        findings.changed(
            version::IN_TREE_CLOUD_PROVIDERS,
            Code::InvalidValue,
            flag.place,
            what,
            fix,
        );
    } else if let Some(wanted) = wanted_by_flag(name, kind, value) {
        let message = format!("the kubelet refuses {} for --{name}", quoted(value));
        findings.error(
            Code::InvalidValue,
            flag.place,
            message,
            format!("give it {wanted}"),
        );
    }
}

/// What the flag should have been given, if `value` will not do.
fn wanted_by_flag(name: &str, kind: ValueType, value: &str) -> Option<String> {
    let items = || {
        value
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty() && !is_unknown(item))
    };
    let pairs = |sign: char, keys: Shape, values: Shape| {
        items().find_map(|item| match item.split_once(sign) {
            Some((key, value)) => wanted(keys, key.trim()).or_else(|| wanted(values, value.trim())),
            None => Some(format!("key{sign}value pairs with commas between")),
        })
    };
    let unless = |sound: bool, wanted: &str| (!sound).then(|| wanted.to_owned());
    match (
        name,
        kind,
        flag_table::field_of(name).and_then(field_table::shape),
    ) {
        ("node-ip", ..) => unless(
            are_node_addresses(items()),
            "an IP address, or one of each family with a comma between",
        ),
        ("vmodule", ..) => pairs('=', Shape::Text, field_table::INT32),
        (_, ValueType::Pairs(sign), Some(Shape::Map(keys, values))) => pairs(sign, *keys, *values),
        (_, ValueType::Gates, _) => pairs('=', Shape::Text, Shape::Boolean)
            .map(|_| "Name=true or Name=false, with commas between".into()),
        (_, ValueType::List, Some(Shape::List(shape))) => {
            items().find_map(|item| wanted(*shape, item.trim_matches('"')))
        }
        _ if is_unknown(value) => None,
        ("cloud-provider", ..) => unless(
            matches!(value, "" | "external"),
            "external, and run a cloud controller manager",
        ),
        ("reserved-memory", ..) => unless(
            value.is_empty() || value.split(';').all(is_reservation),
            "a NUMA node and its limits, as in 0:memory=1Gi,hugepages-2Mi=64Mi",
        ),
        // Only in a config does 0 stand for the default.
        ("port", ..) => wanted(Shape::Integer(1, 65535), value),
        (_, ValueType::Repeated, _) => pairs('=', Shape::Text, Shape::Text),
        (_, _, Some(shape)) => wanted(shape, value),
        (_, ValueType::Switch, None) => wanted(Shape::Boolean, value),
        (_, ValueType::Integer, None) => wanted(field_table::INT32, value),
        (_, ValueType::Duration, None) => wanted(Shape::Duration, value),
        _ => None,
    }
}

/// What a value of this shape looks like, if `text` is not one.
pub(super) fn wanted(shape: Shape, text: &str) -> Option<String> {
    let is_percentage = || {
        let number = text
            .strip_suffix('%')
            .and_then(|number| number.parse().ok());
        number.is_some_and(|number: f64| (0.0..=100.0).contains(&number))
    };
    Some(match shape {
        _ if is_unknown(text) => return None,
        Shape::NumberOr(shape) => return wanted(*shape, text),
        Shape::Choice(_) | Shape::Address | Shape::CpuList | Shape::Quantity if text.is_empty() => {
            return None;
        }
        Shape::Boolean if switch(text).is_none() => "true or false".into(),
        Shape::Integer(least, most) if integer(text).is_none_or(|n| n < least || n > most) => {
            match (least > i32::MIN.into(), most < i32::MAX.into()) {
                (true, false) if integer(text).is_none_or(|n| n < least) => {
                    format!("a whole number, {least} or more")
                }
                (false, false) if integer(text).is_none() => "a whole number".into(),
                _ => format!("a whole number from {least} to {most}"),
            }
        }
        Shape::Fraction if !text.parse().is_ok_and(|n: f64| n > 0.0 && n <= 1.0) => {
            "a number above 0, and at most 1".into()
        }
        Shape::Choice(words) if !words.split(' ').any(|word| word == text) => {
            nearest(text, words.split(' ')).map_or_else(|| list(words.split(' '), "or"), Into::into)
        }
        Shape::Duration if seconds(text).is_none() => {
            "a number with a unit, such as 30s or 1h30m".into()
        }
        Shape::Address if text.trim().parse::<IpAddr>().is_err() => "an IP address".into(),
        Shape::CpuList if !text.split(',').all(is_cpu_range) => "CPU numbers, as in 0-3,8".into(),
        Shape::Quantity if !is_quantity(text) => "a quantity, such as 500m, 100Mi or 1Gi".into(),
        Shape::Threshold if !is_quantity(text) && !is_percentage() => {
            "a quantity or a percentage, such as 100Mi or 10%".into()
        }
        _ => return None,
    })
}

fn are_node_addresses<'t>(items: impl Iterator<Item = &'t str>) -> bool {
    let addresses: Result<Vec<IpAddr>, _> = items.map(str::parse).collect();
    match addresses.as_deref() {
        Ok([] | [_]) => true,
        Ok([a, b]) => {
            a.to_canonical().is_ipv4() != b.to_canonical().is_ipv4()
                && !a.is_unspecified()
                && !b.is_unspecified()
        }
        _ => false,
    }
}

fn is_reservation(text: &str) -> bool {
    let is_limit = |limit: &str| {
        limit.split_once('=').is_some_and(|(resource, amount)| {
            (resource == "memory" || resource.starts_with("hugepages-")) && is_quantity(amount)
        })
    };
    text.split_once(':').is_some_and(|(node, limits)| {
        node.parse::<u32>().is_ok() && limits.split(',').all(is_limit)
    })
}

fn is_cpu_range(text: &str) -> bool {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    matches!((first.parse::<u32>(), last.parse::<u32>()), (Ok(first), Ok(last)) if first <= last)
}

fn is_quantity(text: &str) -> bool {
    static FORM: LazyLock<Regex> =
        pattern!(r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$");
    FORM.is_match(text)
}

/// A boolean as Go spells it.
pub(super) fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// An integer as Go spells it.
pub(super) fn integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = digits
        .starts_with(|c: char| c.is_ascii_digit())
        .then(|| digits.replace('_', "").to_lowercase())?;
    let based = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| {
            Some((
                digits
                    .strip_prefix(prefix)
                    .filter(|rest| !rest.is_empty())?,
                radix,
            ))
        });
    let (digits, radix) = based.unwrap_or((&digits, 10));
    let size = i64::try_from(u64::from_str_radix(digits, radix).ok()?).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// A duration as Go spells it.
pub(super) fn seconds(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    if !unsigned.starts_with(numeric) || unsigned.ends_with(numeric) {
        return (unsigned == "0").then_some(0.0);
    }
    let numbers = unsigned
        .split(|c| !numeric(c))
        .filter(|number| !number.is_empty());
    let units = unsigned.split(numeric).filter(|unit| !unit.is_empty());
    let parts = numbers.zip(units).map(|(number, unit)| {
        let unit = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        Some(number.parse::<f64>().ok()? * unit)
    });
    parts
        .sum::<Option<f64>>()
        .map(|size| if text.starts_with('-') { -size } else { size })
}

/// Whether Go quotes it as itself: letters, marks, numbers, punctuation, symbols and the plain
/// space.
pub(super) fn is_printable(c: char) -> bool {
    // Rust escapes the same characters, and also a combining mark that starts a string.
    matches!(c, ' '..='~') || format!("a{c}").escape_debug().count() == 2
}
