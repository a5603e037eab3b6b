//! systemd's two passes over a kubelet's flags: the `EnvironmentFile`, then a lone `$VARIABLE` in
//! `ExecStart`.

use std::iter::Peekable;

use super::TextPlace;

/// Text that remembers where each of its characters came from.
pub type Traced = Vec<(char, TextPlace)>;

/// What the first pass makes of one logical line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    Assignment(Assignment),
    /// It has no `=`.
    Stray {
        text: String,
        place: TextPlace,
    },
    /// It follows a comment that ends in a backslash, which hides it from systemd before 254.
    Hidden {
        text: String,
        place: TextPlace,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub name: String,
    pub place: TextPlace,
    pub value: Traced,
    /// A quote that is still open at the end of the file.
    pub unclosed: Option<TextPlace>,
}

impl Assignment {
    /// systemd drops an assignment to anything but a plain name, `export A` included.
    pub fn takes_effect(&self) -> bool {
        is_variable_name(&self.name)
    }

    pub fn text(&self) -> String {
        self.value.iter().map(|(c, _)| c).collect()
    }
}

/// One argument of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub place: TextPlace,
    /// It runs to the end of the value, inside a quote that never closes.
    pub unclosed: bool,
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The first pass. Like systemd's, it accepts any text.
pub fn parse_environment_file(text: &str) -> Vec<Line> {
    let lines = text.split_inclusive('\n').zip(1..);
    parse_traced(lines.flat_map(|(text, line)| {
        text.chars()
            .zip(1..)
            .map(move |(c, column)| (c, TextPlace { line, column }))
    }))
}

/// The first pass, over a file that another program would assemble from pieces.
pub fn parse_traced(text: impl IntoIterator<Item = (char, TextPlace)>) -> Vec<Line> {
    let mut text = text.into_iter().peekable();
    let mut lines = Vec::new();
    while let Some((first, place)) = text.find(|(c, _)| !is_space(*c)) {
        if matches!(first, '#' | ';') {
            skip_comment(&mut text, &mut lines);
            continue;
        }
        let mut name = String::from(first);
        while let Some((c, _)) = text.next_if(|(c, _)| *c != '=' && !is_newline(*c)) {
            name.push(c);
        }
        let name = name.trim_end_matches(is_space).to_owned();
        lines.push(match text.next() {
            Some(('=', _)) => {
                let (value, unclosed) = value(&mut text);
                Line::Assignment(Assignment {
                    name,
                    place,
                    value,
                    unclosed,
                })
            }
            _ => Line::Stray { text: name, place },
        });
    }
    lines
}

fn skip_comment(
    text: &mut Peekable<impl Iterator<Item = (char, TextPlace)>>,
    lines: &mut Vec<Line>,
) {
    let mut hidden: Option<(String, TextPlace)> = None;
    loop {
        let next = text.next().map(|(c, _)| c).filter(|c| !is_newline(*c));
        if let Some(c) = next
            && (c != '\\' || text.next().is_none_or(|(escaped, _)| escaped != '\n'))
        {
            if let Some((text, _)) = &mut hidden {
                text.push(c);
            }
            continue;
        }
        lines.extend(
            hidden
                .take()
                .map(|(text, place)| Line::Hidden { text, place }),
        );
        if next.is_none() {
            return;
        }
        hidden = text.peek().map(|(_, place)| (String::new(), *place));
    }
}

/// Quotes count only at the start and straight after another quoted part, where spaces are skipped.
fn value(text: &mut impl Iterator<Item = (char, TextPlace)>) -> (Traced, Option<TextPlace>) {
    let mut value = Traced::new();
    while let Some((c, place)) = text.next() {
        match c {
            '\'' | '"' if !quoted(c, text, &mut value) => return (value, Some(place)),
            '\'' | '"' | ' ' | '\t' => {}
            _ => {
                unquoted(&mut std::iter::once((c, place)).chain(text), &mut value);
                break;
            }
        }
    }
    (value, None)
}

/// Reads up to the closing quote, and says whether there was one.
fn quoted(
    quote: char,
    text: &mut impl Iterator<Item = (char, TextPlace)>,
    value: &mut Traced,
) -> bool {
    while let Some((c, place)) = text.next() {
        match c {
            _ if c == quote => return true,
            '\\' if quote == '"' => match text.next() {
                None | Some(('\n', _)) => {}
                Some((escaped @ ('"' | '\\' | '`' | '$'), _)) => value.push((escaped, place)),
                Some(other) => value.extend([(c, place), other]),
            },
            _ => value.push((c, place)),
        }
    }
    false
}

fn unquoted(text: &mut impl Iterator<Item = (char, TextPlace)>, value: &mut Traced) {
    let mut kept = value.len();
    while let Some((c, place)) = text.next().filter(|(c, _)| !is_newline(*c)) {
        match c {
            '\\' => value.extend(text.next().filter(|(escaped, _)| !is_newline(*escaped))),
            _ => value.push((c, place)),
        }
        if !is_space(c) {
            kept = value.len();
        }
    }
    value.truncate(kept);
}

/// The second pass. Quotes group and vanish, a backslash escapes anything, and nothing is an error.
pub fn split_words(value: &[(char, TextPlace)]) -> Vec<Word> {
    split_traced(value)
        .into_iter()
        .map(|(word, _)| word)
        .collect()
}

/// The same words, each with the places of its characters.
pub(crate) fn split_traced(value: &[(char, TextPlace)]) -> Vec<(Word, Traced)> {
    let mut text = value.iter().copied();
    let mut words = Vec::new();
    while let Some((first, place)) = text.find(|(c, _)| !is_space(*c)) {
        let mut chars = std::iter::once((first, place)).chain(text.by_ref());
        let mut word = Traced::new();
        let mut quote = None;
        while let Some((c, at)) = chars.next() {
            match (c, quote) {
                ('\\', _) => word.extend(chars.next()),
                (_, Some(open)) if c == open => quote = None,
                ('\'' | '"', None) => quote = Some(c),
                (_, None) if is_space(c) => break,
                _ => word.push((c, at)),
            }
        }
        let text = word.iter().map(|(c, _)| c).collect();
        words.push((
            Word {
                text,
                place,
                unclosed: quote.is_some(),
            },
            word,
        ));
    }
    words
}

/// `text` as the second pass must see it to keep it whole.
pub fn quote_word(text: &str) -> String {
    if text.contains(|c| is_space(c) || "\"'\\".contains(c)) {
        format!("\"{}\"", escape(text, "\"\\"))
    } else {
        text.into()
    }
}

/// `text` as the whole value of an assignment.
pub fn quote_value(text: &str) -> String {
    format!("\"{}\"", escape(text, "\"\\`$"))
}

/// `text` as it must stand in the middle of an unquoted value.
pub fn escape_unquoted(text: &str) -> String {
    escape(text, "\\")
}

fn escape(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

fn is_newline(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r')
}
