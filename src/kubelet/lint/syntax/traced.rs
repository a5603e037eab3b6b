//! Text in which each character knows its place in the user's file, however many layers deep it is.

use crate::kubelet::TextPlace;
use crate::kubelet::placeholder::{is_masked, mask};
pub(crate) use crate::kubelet::systemd::Traced;
use crate::text::{Diagnostic, limits};

pub(crate) type Text = [(char, TextPlace)];

/// A character that could pass for part of a placeholder becomes U+FFFD, and a CR with no LF after
/// it becomes one.
pub(crate) fn of_file(text: &str) -> Traced {
    let marked = usize::from(text.starts_with('\u{feff}'));
    let lines = text
        .split_inclusive('\n')
        .zip(1..)
        .flat_map(|(text, line)| {
            text.char_indices()
                .zip(1..)
                .map(move |((at, c), column): ((usize, char), usize)| {
                    let c = if c == '\r' && text.get(at..) != Some("\r\n") {
                        '\n'
                    } else {
                        c
                    };
                    // A byte order mark takes no column.
                    let column = if line == 1 {
                        (column - marked).max(1)
                    } else {
                        column
                    };
                    (
                        if is_masked(c) {
                            char::REPLACEMENT_CHARACTER
                        } else {
                            c
                        },
                        TextPlace { line, column },
                    )
                })
        });
    lines.collect()
}

/// Text that a program adds because of what is at `place`.
pub(crate) fn at(text: &str, place: TextPlace) -> Traced {
    text.chars().map(|c| (c, place)).collect()
}

pub(crate) fn string(text: &Text) -> String {
    text.iter().map(|(c, _)| c).collect()
}

/// Where it starts.
pub(crate) fn place(text: &Text) -> TextPlace {
    text.first().map(|(_, place)| *place).unwrap_or_default()
}

/// Each with its line break.
pub(crate) fn lines(text: &Text) -> impl Iterator<Item = &Text> {
    text.split_inclusive(|(c, _)| *c == '\n')
}

pub(crate) fn trim(text: &Text) -> &Text {
    let start = text.iter().take_while(|(c, _)| c.is_whitespace()).count();
    let end = text.len()
        - text
            .iter()
            .rev()
            .take_while(|(c, _)| c.is_whitespace())
            .count();
    text.get(start..end).unwrap_or_default()
}

pub(crate) fn strip_prefix<'t>(text: &'t Text, prefix: &str) -> Option<&'t Text> {
    prefix.chars().try_fold(text, |rest, wanted| {
        Some(rest.split_first().filter(|(first, _)| first.0 == wanted)?.1)
    })
}

pub(crate) fn split_once(text: &Text, sign: char) -> Option<(&Text, &Text)> {
    let (before, rest) = text.split_at(text.iter().position(|(c, _)| *c == sign)?);
    Some((before, rest.get(1..)?))
}

pub(crate) fn masked(text: &Text) -> Traced {
    text.iter().map(|(c, place)| (mask(*c), *place)).collect()
}

/// `text` with every match of `pattern` made a placeholder.
pub(crate) fn mask_matches(text: &Text, pattern: &regex::Regex) -> Traced {
    let whole = string(text);
    let mut matches = pattern.find_iter(&whole).peekable();
    let chars = whole.char_indices().zip(text).map(|((at, c), (_, place))| {
        while matches.next_if(|matched| matched.end() <= at).is_some() {}
        (
            if matches.peek().is_some_and(|matched| matched.start() <= at) {
                mask(c)
            } else {
                c
            },
            *place,
        )
    });
    chars.collect()
}

/// With no byte order mark, and with LF for CRLF.
pub(crate) fn tidied(text: &Text) -> Traced {
    let text = strip_prefix(text, "\u{feff}").unwrap_or(text);
    let next = text.iter().skip(1).map(|(c, _)| *c).chain(['\n']);
    text.iter()
        .zip(next)
        .filter(|((c, _), next)| (*c, *next) != ('\r', '\n'))
        .map(|(c, _)| *c)
        .collect()
}

/// What aliases, variables and paths that many commands share have added to a file. Copies of
/// copies would otherwise grow without bound.
#[derive(Clone, Debug, Default)]
pub(crate) struct Copied(usize);

impl Copied {
    pub(crate) fn add(&mut self, chars: usize, place: TextPlace) -> Result<(), Diagnostic> {
        self.0 += chars;
        if self.0 <= limits::KUBELET_COPIED_CHARS {
            return Ok(());
        }
        let limit = limits::size(limits::KUBELET_COPIED_CHARS);
        let message = format!("the file's aliases and variables expand past the limit of {limit}");
        Err(place.diagnostic(message, "split the file, or use fewer of them"))
    }
}
