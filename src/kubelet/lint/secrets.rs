//! Join configurations hold tokens and keys, and a report may end up in a CI log.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Bootstrap tokens, long runs of base64 or hexadecimal, and whatever follows a word such as
/// `password`, as stars. Every character keeps its line and column.
pub(crate) fn without_secrets(text: &str) -> String {
    static UNNAMED: LazyLock<Regex> = pattern!(
        r"(?-u)\b[a-z0-9]{6}\.([a-z0-9]{16})\b|([A-Za-z0-9+]{48}[A-Za-z0-9+/=]*|LS0tLS1CRUdJT[A-Za-z0-9+/=]*)"
    );
    hide(&UNNAMED, &without_named_secrets(text))
}

/// Only what is called a secret. An argument's other values are shown as they are.
pub(super) fn without_named_secrets(text: &str) -> String {
    static NAMED: LazyLock<Regex> = pattern!(
        r#"(?xi-u)
          (?: (?:token|secret|password|activation-?code|(?:certificate|private|api|auth|access|setup)[-_]?key)
                (?: [\\"']* [\ ]? [:=]+ [\ \\"']* | \ + [\\"']+ )
            | --[a-z-]*(?:token|secret|password|key) \ +
            | --manifest-url-header [=\ ] [\\"']* [a-z-]+ : \ ? (?:(?:bearer|basic)\ )?
            | authorization [\\"']* : [\ \[\\"']* (?:bearer|basic) \ + )
          ( [a-z0-9_+/.~@!%^*] [a-z0-9_+/.~@!%^*=:-]* )"#
    );
    hide(&NAMED, text)
}

/// Stars in place of the group that matched, which ends its match.
fn hide(pattern: &Regex, text: &str) -> String {
    let stars = |captures: &Captures| {
        let secret = captures
            .iter()
            .flatten()
            .last()
            .map_or("", |group| group.as_str());
        format!(
            "{}{}",
            captures
                .get_match()
                .as_str()
                .strip_suffix(secret)
                .unwrap_or_default(),
            "*".repeat(secret.len())
        )
    };
    pattern.replace_all(text, stars).into_owned()
}
