//! A systemd unit or drop-in: its `Environment=` lines, and an `ExecStart=` that runs a kubelet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::Settings;
use super::enroll::{Enrollment, Naming, STOCK};
use super::variables::{self, looks_like_flag, names_kubelet};
use crate::kubelet::Code;
use crate::kubelet::finding::Findings;
use crate::kubelet::lint::syntax::template;
use crate::kubelet::lint::syntax::traced::{self, Text, Traced};
use crate::kubelet::placeholder::{is_masked, mask, quoted};
use crate::kubelet::systemd::{Assignment, Word, is_variable_name, split_traced, split_words};

/// `None` when it is not the kubelet's. `in_service` is for text that is appended to a unit.
pub(super) fn read(text: &Text, mut in_service: bool, findings: &mut Findings) -> Option<Settings> {
    // systemd fills in specifiers such as %H.
    static SPECIFIER: LazyLock<Regex> = pattern!("%[A-Za-z]");
    let mut assignments = Vec::new();
    let mut command = None;
    let before = findings.list.len();
    let whole = traced::string(text);
    let mut before_start = Vec::new();
    if !names_kubelet(&whole) && !whole.contains("csr-warden") {
        return None;
    }
    for line in logical_lines(&traced::mask_matches(
        &without_doubled_percent(text),
        &SPECIFIER,
    )) {
        let (key, value) = traced::split_once(&line, '=').unwrap_or((&line, &[]));
        let key = traced::string(traced::trim(key));
        let place = traced::place(&line);
        let (cause, fix) = match key.as_str() {
            _ if key.starts_with('[') => {
                in_service = key == "[Service]";
                continue;
            }
            "Environment" if in_service => {
                environment(value, &mut assignments, findings);
                continue;
            }
            "ExecStartPre" if in_service => {
                before_start.push((split_traced(value), place));
                continue;
            }
            "ExecStart" if in_service => {
                if command.is_some() && !traced::trim(value).is_empty() {
                    let message = "systemd refuses a service with a second ExecStart";
                    findings.error(
                        Code::Reassigned,
                        place,
                        message,
                        "put an empty ExecStart= above it",
                    );
                }
                command = kubelet_arguments(value);
                continue;
            }
            "Environment" | "ExecStart" => (
                "it is outside the [Service] section",
                "put [Service] above it",
            ),
            _ if looks_like_flag(&key) => {
                ("it is no setting", "end the line above with a backslash")
            }
            _ if key.contains("KUBELET_") || key.eq_ignore_ascii_case("environment") => (
                "a unit has no such key",
                "write Environment=\"KUBELET_EXTRA_ARGS=--flag=value ...\"",
            ),
            _ => continue,
        };
        if names_kubelet(&traced::string(&line))
            || (command.is_some() && looks_like_flag(&key))
            || !assignments.is_empty()
        {
            findings.error(
                Code::IgnoredText,
                place,
                format!("systemd skips this line: {cause}"),
                fix,
            );
        }
    }
    let named: Vec<&Assignment> = assignments
        .iter()
        .filter(|assignment| names_kubelet(&assignment.name))
        .collect();
    let variables = variables::effective(&named, findings);
    let enrollment = before_start.iter().rev().find_map(|(words, place)| {
        Enrollment::of(
            &Vec::from_iter(spelt_out(words, &assignments).iter().map(String::as_str)),
            *place,
        )
    });
    let kubelets = command
        .as_ref()
        .map(|words| Naming::of(spelt_out(words, &assignments).iter().map(String::as_str)));
    if let Some(enrollment) = &enrollment {
        enrollment.compare(kubelets.as_ref().unwrap_or(&Naming::of(STOCK)), findings);
    }
    match command {
        Some(arguments) => Some(Settings::new(
            "systemd",
            "ExecStart",
            expand(arguments, &assignments, &variables, findings),
        )),
        None if variables.is_empty() && findings.list.len() == before && enrollment.is_none() => {
            None
        }
        None => Some(variables::settings("systemd", &variables, findings)),
    }
}

/// With each variable that the unit sets replaced by its words, but for those that kubeadm's files
/// set again.
fn spelt_out(words: &[(Word, Traced)], assignments: &[Assignment]) -> Vec<String> {
    let each = |(word, _): &(Word, Traced)| {
        let name = word
            .text
            .strip_prefix('$')
            .filter(|_| !STOCK.contains(&word.text.as_str()));
        let set = assignments
            .iter()
            .rfind(|assignment| Some(assignment.name.as_str()) == name);
        set.map_or(vec![word.text.clone()], |set| {
            split_words(&set.value)
                .into_iter()
                .map(|word| word.text)
                .collect()
        })
    };
    words.iter().flat_map(each).collect()
}

/// `%%` is one `%`, which starts no specifier.
fn without_doubled_percent(text: &Text) -> Traced {
    let runs = text.chunk_by(|a, b| a.0 == '%' && b.0 == '%');
    runs.flat_map(|run| run.iter().step_by(2))
        .copied()
        .collect()
}

/// Without comments, and with a line that ends in a backslash joined to the next.
fn logical_lines(text: &Text) -> Vec<Traced> {
    let mut lines = Vec::<Traced>::new();
    let mut continued = false;
    for line in traced::lines(text)
        .map(traced::trim)
        .filter(|line| !matches!(line.first(), Some(('#' | ';', _))))
    {
        let (body, backslash) = match line {
            [body @ .., ('\\', place)] => (body, Some((' ', *place))),
            _ => (line, None),
        };
        let body = body.iter().copied().chain(backslash);
        match lines.last_mut().filter(|_| continued) {
            Some(last) => last.extend(body),
            None => lines.push(body.collect()),
        }
        continued = backslash.is_some();
    }
    lines
}

fn environment(value: &Text, assignments: &mut Vec<Assignment>, findings: &mut Findings) {
    let words = split_traced(value);
    let is_kubelets = names_kubelet(&traced::string(value));
    if words.is_empty() {
        assignments.clear();
    }
    for (word, text) in words {
        let pair =
            traced::split_once(&text, '=').map(|(name, value)| (traced::string(name), value));
        match pair.filter(|(name, _)| is_variable_name(name)) {
            _ if word.unclosed && is_kubelets => {
                let message =
                    "this quote does not close on its line, so systemd skips the assignment";
                findings.error(
                    Code::UnclosedQuote,
                    word.place,
                    message,
                    "close it, or end the line with a backslash",
                );
            }
            Some((name, value)) => {
                assignments.push(Assignment {
                    name,
                    place: word.place,
                    value: value.into(),
                    unclosed: None,
                });
            }
            None if is_kubelets && looks_like_flag(&word.text) => {
                let message = format!(
                    "systemd skips {}: a space ends an assignment here",
                    quoted(&word.text)
                );
                let fix = "put the whole in one pair of quotes, as in Environment=\"NAME=--a --b\"";
                findings.error(Code::IgnoredText, word.place, message, fix);
            }
            None => {}
        }
    }
}

fn kubelet_arguments(command: &Text) -> Option<Vec<(Word, Traced)>> {
    let mut words = split_traced(command).into_iter();
    words
        .next()
        .filter(|(program, _)| program.text.rsplit('/').next() == Some("kubelet"))?;
    Some(words.collect())
}

/// A variable that the unit does not set comes from another file.
fn expand(
    arguments: Vec<(Word, Traced)>,
    assignments: &[Assignment],
    meant_for_it: &[&Assignment],
    findings: &mut Findings,
) -> Vec<Word> {
    let values: BTreeMap<&str, &Traced> =
        assignments.iter().map(|a| (&*a.name, &a.value)).collect();
    let mut words = Vec::new();
    let mut used = BTreeSet::new();
    for (word, text) in arguments {
        match word
            .text
            .strip_prefix('$')
            .filter(|name| is_variable_name(name))
        {
            Some(name) if !used.insert(name.to_owned()) => {}
            Some(name) => match values.get(name) {
                Some(value) => words.extend(split_words(value)),
                None => words.push(Word {
                    text: word.text.chars().map(mask).collect(),
                    ..word
                }),
            },
            None => {
                let name = word.text.trim_matches(['$', '{', '}']);
                let is_whole = used.insert(name.to_owned()) && word.text == format!("${{{name}}}");
                // In braces it is one argument, whatever spaces it has.
                let text = match values
                    .get(name)
                    .filter(|value| is_whole && !value.is_empty())
                {
                    Some(value) => traced::string(value),
                    None => traced::string(&template::mask_variables(&text, |_| true)),
                };
                words.push(Word { text, ..word });
            }
        }
    }
    let is_unused = |variable: &&&Assignment| {
        !used.contains(&variable.name)
            && variable.value.first().is_some_and(|(c, _)| !is_masked(*c))
    };
    for variable in meant_for_it.iter().filter(is_unused) {
        let message = format!("ExecStart does not expand {}", variable.name);
        let fix = format!("add ${}", variable.name);
        findings.warn(Code::IgnoredText, variable.place, message, fix);
    }
    words
}
