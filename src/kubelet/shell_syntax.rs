//! Signs that an argument was written for a shell, and that systemd read it another way.

use super::finding::Findings;
use super::placeholder::quoted;
use super::systemd::Word;
use super::{Code, flag_table};

/// Reports a word that holds a second flag: after a space that quotes kept, or with the space lost.
pub(super) fn swallows(word: &Word, findings: &mut Findings) -> bool {
    let text = word.text.as_str();
    let name_end = text.find('=').unwrap_or(text.len());
    let dashes = text.len() - text.trim_start_matches('-').len();
    let hidden = text
        .match_indices('-')
        .filter(|(at, _)| *at > dashes)
        .find_map(|(at, _)| {
            let (before, rest) = text.split_at(at);
            let spaced = before.ends_with(char::is_whitespace);
            let starts_flag = match rest.strip_prefix("--") {
                Some(long) if spaced || at < name_end => {
                    long.starts_with(|c: char| c.is_ascii_alphabetic())
                }
                // A label or a host name may hold "--", so it takes a real flag to be sure.
                Some(long) => flag_table::names().any(|name| match long.strip_prefix(name) {
                    Some("") => name.contains('-'),
                    Some(after) => after.starts_with('='),
                    None => false,
                }),
                None => spaced && (rest.starts_with("-v=") || rest.starts_with("-v ")),
            };
            starts_flag.then_some((before, rest, spaced))
        });
    let Some((before, rest, spaced)) = hidden else {
        return false;
    };
    let fix = if spaced {
        "remove the quotes inside the value: systemd takes one of them as the start of a \
         quoted argument"
    } else {
        "put a space between the flags, and all of them inside one pair of quotes"
    };
    let message = format!(
        "{} swallows {}: the kubelet gets them as one argument",
        quoted(before.trim_end()),
        quoted(rest)
    );
    findings.error(Code::SwallowedFlag, word.place, message, fix);
    true
}

/// Reports shell syntax. A lower-case `$word` may be meant as it stands, so it is only a warning.
pub(super) fn is_unexpanded(word: &Word, findings: &mut Findings) -> bool {
    let after_dollar = || {
        word.text
            .split('$')
            .skip(1)
            .filter_map(|rest| rest.chars().next())
    };
    let certain = word.text.matches('`').count() > 1
        || after_dollar().any(|c| matches!(c, '(' | '{') || c.is_ascii_uppercase());
    let message = format!(
        "{} is not expanded: no shell reads it, so the kubelet gets it as written",
        quoted(&word.text)
    );
    let fix = "write the value itself, or have a script work it out and write this file";
    if certain {
        findings.error(Code::Unexpanded, word.place, message, fix);
    } else if after_dollar().any(|c| c.is_ascii_lowercase()) {
        findings.warn(Code::Unexpanded, word.place, message, fix);
    }
    certain
}

/// Joins the words of each `$(a b)` or `` `a b` ``, so that it is one fault and not one for each
/// word.
pub(super) fn with_substitutions_whole(words: &[Word]) -> Vec<Word> {
    let mut whole: Vec<Word> = Vec::new();
    let mut open: Option<(usize, char)> = None;
    for word in words {
        whole.push(word.clone());
        match open {
            Some((start, closer)) if word.text.contains(closer) => {
                let rest = whole.split_off(start + 1);
                if let Some(first) = whole.last_mut() {
                    first
                        .text
                        .extend(rest.iter().flat_map(|word| [" ", &word.text]));
                }
                open = None;
            }
            Some(_) => {}
            None if word.text.matches('`').count() == 1 => open = Some((whole.len() - 1, '`')),
            None if word
                .text
                .rsplit_once("$(")
                .is_some_and(|(_, after)| !after.contains(')')) =>
            {
                open = Some((whole.len() - 1, ')'));
            }
            None => {}
        }
    }
    whole
}
