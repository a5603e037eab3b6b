//! A script's edits with `sed`.

use std::sync::LazyLock;

use regex::Regex;

use super::host::{Host, holds_flags};
use super::{Search, Settings, shortened};
use crate::kubelet::lint::syntax::traced::{self, Text, Traced};
use crate::kubelet::placeholder::is_masked;
use crate::kubelet::systemd::Word;

impl Search {
    /// The file that it edits is not at hand, so the flags that it puts into one of the kubelet's
    /// are judged alone. Says whether it only fills in stand-ins, so that its input is as good as
    /// its output.
    pub(super) fn sed(&mut self, arguments: &[(String, &Text)], host: &mut Host) -> bool {
        static FLAG: LazyLock<Regex> = pattern!(r#"--[a-z][a-z0-9-]*=[^\s"'&\\]+"#);
        let path = arguments
            .last()
            .map(|(path, _)| path)
            .filter(|path| holds_flags(path));
        let path = path.map(|path| shortened(path));
        let mut fills = Vec::new();
        let is_aimed = arguments
            .last()
            .is_some_and(|(path, _)| host.may_matter(path));
        for (_, expression) in arguments {
            let Some((old, new)) = substitution(expression) else {
                continue;
            };
            fills.push(host.fills(&traced::string(&old), is_aimed));
            let text = traced::string(&new);
            let words = FLAG
                .find_iter(&text)
                .filter(|flag| !text.split_at(flag.end()).1.starts_with(['&', '\\']));
            let mut places = text.char_indices().zip(&new);
            let words: Vec<Word> = words
                .filter_map(|flag| {
                    let (_, (_, place)) = places.find(|((at, _), _)| *at == flag.start())?;
                    Some(Word {
                        text: flag.as_str().into(),
                        place: *place,
                        unclosed: false,
                    })
                })
                .collect();
            if let Some(path) = path.as_ref().filter(|_| !words.is_empty()) {
                let name = words
                    .iter()
                    .rfind(|word| word.text.starts_with("--hostname-override="));
                let late_name = name.map(|word| word.place);
                self.kubelets.push(Settings {
                    late_name,
                    ..Settings::new("shell", format!("sed's edit of {path}"), words)
                });
            }
        }
        !fills.is_empty() && !fills.contains(&false)
    }
}

/// What `s/old/new/` looks for and what it puts there. `/address/a text` looks for nothing.
fn substitution(expression: &Text) -> Option<(Traced, Traced)> {
    let command = match expression {
        [('/', _), rest @ ..] => traced::trim(delimited(rest, '/').1),
        _ => expression.get(
            expression
                .iter()
                .take_while(|(c, _)| c.is_ascii_digit() || *c == '$')
                .count()..,
        )?,
    };
    match command {
        [('s', _), (sign, _), rest @ ..] if !sign.is_alphanumeric() && !is_masked(*sign) => {
            let (old, rest) = delimited(rest, *sign);
            Some((old, delimited(rest, *sign).0))
        }
        [('a' | 'i' | 'c', _), text @ ..] => Some((Traced::new(), text.into())),
        _ => None,
    }
}

/// The text up to `sign`, which a backslash escapes, and the text after it.
fn delimited(mut rest: &Text, sign: char) -> (Traced, &Text) {
    let mut text = Traced::new();
    loop {
        rest = match rest {
            [('\\', _), escaped, after @ ..] if escaped.0 == sign => {
                text.push(*escaped);
                after
            }
            [c, after @ ..] if c.0 != sign => {
                text.push(*c);
                after
            }
            _ => return (text, rest.get(1..).unwrap_or_default()),
        }
    }
}
