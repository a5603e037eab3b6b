//! Regular expressions for names.

use std::fmt;

use regex::bytes::{Regex, RegexBuilder};

use crate::text::{BadValue, limits};

/// A regular expression for whole host names: anchored, and blind to ASCII case.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    regex: Regex,
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        self.regex.is_match(name.as_bytes())
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the two plainly start with different letters, so that no name matches both.
    pub(crate) fn excludes(&self, other: &Self) -> bool {
        self.opening()
            .zip(other.opening())
            .any(|(a, b)| !a.eq_ignore_ascii_case(&b))
    }

    /// What every match starts with.
    fn opening(&self) -> impl Iterator<Item = u8> {
        let text = if self.text.contains('|') {
            ""
        } else {
            self.text.trim_start_matches('^')
        };
        let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
        let is_optional = rest.trim_start_matches('+').starts_with(['?', '*', '{']);
        text.bytes()
            .take((text.len() - rest.len()).saturating_sub(is_optional.into()))
    }
}

crate::text::parsed!(Pattern, |text| {
    let bad = |hint: String| BadValue::new(text, "a usable regular expression", hint);
    if text.len() > limits::REGEX_BYTES {
        return Err(bad(format!(
            "the limit is {}",
            limits::size(limits::REGEX_BYTES)
        )));
    }
    let compile = |pattern: &str| {
        let mut builder = RegexBuilder::new(pattern);
        builder
            .unicode(false)
            .case_insensitive(true)
            .size_limit(limits::REGEX_COMPILED_BYTES);
        builder.dfa_size_limit(limits::REGEX_COMPILED_BYTES);
        builder.build().map_err(|error| match error {
            regex::Error::CompiledTooBig(limit) => bad(format!(
                "it compiles to more than the limit of {}; repeat less",
                limits::size(limit)
            )),
            _ => {
                let said = error.to_string();
                let cause = said.rsplit("error: ").next().unwrap_or_default();
                bad(format!(
                    "{cause} (\".*\" matches any text, and \"[.]\" a dot)"
                ))
            }
        })
    };
    // Alone first: `a)|(b` is only sound between the anchors, and would escape them.
    compile(text)?;
    Ok(Self {
        text: text.into(),
        regex: compile(&format!("^(?:{text})$"))?,
    })
});

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alternative_is_anchored() {
        let pattern: Pattern = "dog|Cat".parse().unwrap();
        assert!(pattern.matches("dog") && pattern.matches("cat"));
        assert!(!pattern.matches("dog-1") && !pattern.matches("bobcat"));
        assert!("a)|(b".parse::<Pattern>().is_err());
    }

    #[test]
    fn patterns_exclude_each_other_only_by_letters_that_every_match_has() {
        let excludes = |other: &str| {
            "cp-.*"
                .parse::<Pattern>()
                .unwrap()
                .excludes(&other.parse().unwrap())
        };
        assert!(["web-.*", "^cx.*", "cpu[0-9]+"].into_iter().all(excludes));
        let overlapping = [
            "CP-1",
            "c.*",
            "w?cp-1",
            "cx*p-1",
            "cx{0}p-",
            "cx+?.*|cp-1",
            "cx+*p-1",
            "web|cp-1",
        ];
        assert!(!overlapping.into_iter().any(excludes));
    }
}
