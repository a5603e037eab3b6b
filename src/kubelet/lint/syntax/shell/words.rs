//! A shell's quotes, escapes and expansions.

use super::variables::Variables;
use crate::kubelet::lint::syntax::traced::{self, Copied, Text, Traced};
use crate::kubelet::systemd::is_variable_name;
use crate::text::Diagnostic;

pub(super) struct WordReader<'t> {
    rest: &'t Text,
    /// Where in the last word a variable with no quotes around it had white space.
    gaps: Vec<usize>,
    pub variables: Variables,
    pub copied: &'t mut Copied,
}

impl<'t> WordReader<'t> {
    pub(super) fn new(text: &'t Text, variables: Variables, copied: &'t mut Copied) -> Self {
        Self {
            rest: text,
            gaps: Vec::new(),
            variables,
            copied,
        }
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest.first().map(|(c, _)| *c)
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        traced::strip_prefix(self.rest, prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub(super) fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'t Text {
        let length = self.rest.iter().take_while(|(c, _)| fits(*c)).count();
        take(&mut self.rest, length)
    }

    pub(super) fn line(&mut self) -> &'t Text {
        let length = traced::lines(self.rest).next().map_or(0, <[_]>::len);
        take(&mut self.rest, length)
    }

    /// The next word, split as a shell splits a variable with no quotes around it. An assignment
    /// stays whole.
    pub(super) fn fields(&mut self) -> Result<Vec<Traced>, Diagnostic> {
        let mut word = self.word()?;
        let name = traced::split_once(&word, '=').map(|(name, _)| traced::string(name));
        if self.gaps.is_empty()
            || name.is_some_and(|name| is_variable_name(name.trim_end_matches('+')))
        {
            return Ok(vec![word]);
        }
        let mut fields = Vec::new();
        for gap in self.gaps.iter().rev() {
            fields.push(word.split_off(gap + 1));
            word.pop();
        }
        Ok(fields
            .into_iter()
            .chain([word])
            .filter(|field| !field.is_empty())
            .rev()
            .collect())
    }

    pub(super) fn word(&mut self) -> Result<Traced, Diagnostic> {
        self.gaps.clear();
        self.take_while(|c| c == ' ' || c == '\t');
        let mut word = Traced::new();
        while let Some(c) = self.peek().filter(|c| !" \t\n;&|<>()".contains(*c)) {
            let mut rest = self.rest;
            if self.eat("\\\n") {
            } else if self.eat("\\") {
                word.extend(take(&mut self.rest, 1));
            } else if self.eat("'") {
                word.extend(self.take_while(|c| c != '\''));
                self.eat("'");
            } else if self.eat("$'") {
                self.c_string(&mut word);
            } else if self.eat("\"") {
                rest = self.rest;
                self.expand_until(Some('"'), &mut rest, &mut word)?;
                self.rest = rest;
            } else if c == '$' || c == '`' {
                let start = word.len();
                self.expansion(&mut rest, &mut word)?;
                let added = word.iter().enumerate().skip(start);
                self.gaps.extend(
                    added
                        .filter(|(_, (c, _))| c.is_ascii_whitespace())
                        .map(|(at, _)| at),
                );
                self.rest = rest;
            } else {
                word.extend(take(&mut self.rest, 1));
            }
        }
        Ok(word)
    }

    /// The rest of a `$'...'`.
    fn c_string(&mut self, word: &mut Traced) {
        loop {
            word.extend(self.take_while(|c| c != '\'' && c != '\\'));
            if !self.eat("\\") {
                self.eat("'");
                return;
            }
            word.extend(
                take(&mut self.rest, 1)
                    .iter()
                    .map(|(c, place)| (unescaped(*c), *place)),
            );
        }
    }

    /// The body of a here-document whose delimiter has no quotes.
    pub(super) fn expanded(&mut self, mut body: &Text) -> Result<Traced, Diagnostic> {
        let mut done = Traced::new();
        self.expand_until(None, &mut body, &mut done)?;
        Ok(done)
    }

    fn expand_until(
        &mut self,
        end: Option<char>,
        rest: &mut &Text,
        done: &mut Traced,
    ) -> Result<(), Diagnostic> {
        loop {
            match **rest {
                [] => return Ok(()),
                [(c, _), ..] if Some(c) == end => {
                    take(rest, 1);
                    return Ok(());
                }
                [('\\', _), ('\n', _), ..] => _ = take(rest, 2),
                [('\\', _), (c, _), ..] if "$`\\".contains(c) || Some(c) == end => {
                    done.extend(take(rest, 2).last());
                }
                [('$' | '`', _), ..] => self.expansion(rest, done)?,
                _ => done.extend(take(rest, 1)),
            }
        }
    }

    fn expansion(&mut self, rest: &mut &Text, done: &mut Traced) -> Result<(), Diagnostic> {
        let after = || rest.iter().skip(1).map(|(c, _)| *c);
        let length = match (rest.first().map(|(c, _)| *c), after().next()) {
            (Some('`'), _) => after().take_while(|c| *c != '`').count() + 1,
            (_, Some('(')) => bracketed(after(), '(', ')'),
            (_, Some('{')) => bracketed(after(), '{', '}'),
            (_, Some('0'..='9' | '@' | '*' | '#' | '?' | '$' | '!')) => 1,
            _ => after()
                .take_while(|c| c.is_ascii_alphanumeric() || *c == '_')
                .count(),
        };
        let written = take(rest, length + 1);
        match self
            .variables
            .get(traced::string(written).trim_matches(['$', '{', '}']))
        {
            Some(value) => {
                self.copied.add(value.len(), traced::place(written))?;
                done.extend(value);
            }
            None if length == 0 => done.extend(written),
            None => done.extend(traced::masked(written)),
        }
        Ok(())
    }
}

/// What `c` stands for after a backslash, to `printf` and in `$'...'`.
pub(crate) fn unescaped(c: char) -> char {
    match c {
        'n' => '\n',
        't' => '\t',
        _ => c,
    }
}

fn take<'t>(rest: &mut &'t Text, length: usize) -> &'t Text {
    let (taken, after) = rest.split_at(length.min(rest.len()));
    *rest = after;
    taken
}

/// How many characters it takes to close the bracket that `chars` start with.
fn bracketed(chars: impl Iterator<Item = char>, open: char, close: char) -> usize {
    let mut depth = 0;
    let mut quote = None;
    let mut escaped = false;
    let mut before = '$';
    let inside = chars.take_while(|&c| {
        match (c, quote) {
            _ if std::mem::take(&mut escaped) => {}
            ('\\', None | Some('"')) => escaped = true,
            // A quote that spans lines is more often an apostrophe in a comment.
            (_, Some(mark)) if c == mark || c == '\n' => quote = None,
            (_, Some(_)) => {}
            ('\'' | '"', None) => quote = Some(c),
            // Braces nest only after a dollar sign.
            _ => {
                depth += i32::from(c == open && (c == '(' || before == '$')) - i32::from(c == close)
            }
        }
        before = c;
        depth > 0
    });
    inside.count() + 1
}
