//! A systemd `EnvironmentFile`.

use std::sync::LazyLock;

use regex::Regex;

use super::Settings;
use super::variables::{self, holds_flags, looks_like_flag, names_kubelet};
use crate::kubelet::finding::Findings;
use crate::kubelet::lint::syntax::traced::{self, Text};
use crate::kubelet::placeholder::is_unknown;
use crate::kubelet::systemd::{
    Assignment, Line, parse_environment_file, parse_traced, split_words,
};
use crate::kubelet::{Code, TextPlace};

/// `None` when nothing in the file is meant for a kubelet.
pub(super) fn read(text: &Text, findings: &mut Findings) -> Option<Settings> {
    let lines = parse_traced(text.iter().copied());
    let assignments: Vec<&Assignment> = lines
        .iter()
        .filter_map(|line| {
            if let Line::Assignment(assignment) = line {
                Some(assignment)
            } else {
                None
            }
        })
        .collect();
    let variables = variables::effective(&assignments, findings);
    // Flags with no assignment anywhere are some other kind of file.
    let mut is_meant = !variables.is_empty();
    for assignment in &assignments {
        if let Some(place) = assignment.unclosed.filter(|_| assignment.takes_effect()) {
            unclosed(assignment, place, findings);
            is_meant |= names_kubelet(&assignment.text());
        }
    }
    let has_crlf_continuation = traced::string(text).contains("\\\r\n");
    for line in &lines {
        is_meant |= ignored(line, has_crlf_continuation, findings);
    }
    let meant = variables
        .iter()
        .flat_map(|variable| split_words(before_comment(variable, findings)))
        .collect();
    is_meant.then(|| Settings {
        meant,
        ..variables::settings("env", &variables, findings)
    })
}

/// The first line that gives a kubelet's variable a flag, in any language.
pub(super) fn line_with_flags(text: &Text) -> Option<TextPlace> {
    static LINE: LazyLock<Regex> =
        pattern!(r#"(?m)^[ \t]*(\w+ +)?\w*KUBELET\w* *\+?=["'\\\s]*(\$\{?\w+\}? +)?(--[a-z]|-v)"#);
    let whole = traced::string(text);
    let (_, place) = text.get(whole.split_at(LINE.find(&whole)?.start()).0.chars().count())?;
    Some(TextPlace::of_line(place.line))
}

/// Whether it is code or prose. systemd skips a stray line and applies the rest, so beside an
/// assignment of flags only the marks of Terraform or a Dockerfile count.
pub(super) fn is_something_else(text: &Text) -> bool {
    static SETS: LazyLock<Regex> = pattern!(
        r#"(?m)^[ \t\u{feff}]*(export[ \t]+)?([A-Z_]*KUBELET[A-Z0-9_]*[ \t]*\+?=|\w+=["']?-[-v])"#
    );
    static CODE: LazyLock<Regex> = pattern!(
        r#"(?m)^(FROM +\S+( +(?i:as) +\S+)?|[a-z]+( +"[^"\n]*")* +\{|[ \t]*\w+ += +<<-?\w+)\s*$"#
    );
    static PHRASE: LazyLock<Regex> = pattern!(r"^[A-Za-z/.&\[$][^ \t]*[ \t]+[^ \t]");
    let whole = traced::string(text);
    if SETS.is_match(&whole) {
        return CODE.is_match(&whole);
    }
    let is_foreign = |start: &str| {
        PHRASE.is_match(start) && !start.starts_with("KUBELET") && !start.starts_with("export")
    };
    parse_traced(text.iter().copied())
        .iter()
        .any(|line| match line {
            Line::Stray { text, .. } => is_foreign(text),
            Line::Assignment(Assignment {
                name, place, value, ..
            }) => {
                // A space on each side of the sign, and a quote or a bracket.
                let is_spaced = value
                    .first()
                    .is_some_and(|(c, at)| at.column > place.column + name.len() + 3 || *c == '[');
                is_foreign(name) || (is_spaced && !name.contains(char::is_uppercase))
            }
            Line::Hidden { .. } => false,
        })
}

/// After a closing quote systemd drops the spaces, so a comment there joins the last argument.
fn before_comment<'a>(
    variable: &'a Assignment,
    findings: &mut Findings,
) -> &'a [(char, TextPlace)] {
    let pairs = variable.value.iter().zip(variable.value.iter().skip(1));
    // A quote and a space leave a wider gap than any escape does.
    let comment = pairs.enumerate().find(|(_, ((_, before), (c, place)))| {
        *c == '#' && before.line == place.line && place.column > before.column + 2
    });
    let Some((index, (_, (_, place)))) = comment else {
        return &variable.value;
    };
    let message = "a comment cannot follow a value: systemd appends it to the last argument";
    findings.error(
        Code::TrailingComment,
        *place,
        message,
        "move the comment to a line of its own",
    );
    variable.value.split_at(index + 1).0
}

fn unclosed(assignment: &Assignment, place: TextPlace, findings: &mut Findings) {
    let message = format!(
        "this quote never closes, so {} takes the rest of the file",
        assignment.name
    );
    if assignment.text().trim_end().contains('\n') {
        findings.error(Code::UnclosedQuote, place, message, "close the quote")
    } else {
        findings.warn(Code::UnclosedQuote, place, message, "close the quote")
    }
}

/// Reports a line with flags that systemd skips, and says whether it was meant to set a variable.
fn ignored(line: &Line, has_crlf_continuation: bool, findings: &mut Findings) -> bool {
    let (text, place, has_flags) = match line {
        Line::Assignment(assignment)
            if assignment.name == "Environment" && names_kubelet(&assignment.text()) =>
        {
            let message = "this sets a variable called Environment: only a unit's [Service] \
                section has that key";
            let fix = "write KUBELET_EXTRA_ARGS=\"--flag=value ...\"; in a drop-in, put \
                [Service] above it";
            findings.error(Code::IgnoredText, assignment.place, message, fix);
            return true;
        }
        Line::Assignment(assignment)
            if assignment.takes_effect() || is_unknown(&assignment.name) =>
        {
            return false;
        }
        Line::Assignment(assignment) => {
            (&assignment.name, assignment.place, holds_flags(assignment))
        }
        Line::Stray { text, place } => (
            text,
            *place,
            text.starts_with("KUBELET_") && text.contains("--"),
        ),
        Line::Hidden { text, place } => {
            let hides = |line: &Line| matches!(line, Line::Assignment(a) if a.takes_effect() && holds_flags(a));
            let hides_flags = parse_environment_file(text).iter().any(hides);
            if hides_flags {
                let message = "the comment above ends in a backslash, so systemd before 254 \
                    skips this line too";
                findings.error(
                    Code::IgnoredText,
                    *place,
                    message,
                    "remove the backslash from the comment",
                );
            }
            return hides_flags;
        }
    };
    let text = text.trim_start_matches(['"', '\'']);
    let (cause, fix) = if looks_like_flag(text) {
        if has_crlf_continuation {
            (
                "a backslash before CRLF does not continue the line above",
                "save the file with LF line ends",
            )
        } else {
            (
                "it is outside any assignment",
                "end the line above with a backslash, or keep all the flags inside one \
                 pair of quotes",
            )
        }
    } else if !has_flags || text.trim_start_matches('\u{feff}').starts_with(['#', ';']) {
        return false;
    } else if text.starts_with('\u{feff}') {
        (
            "the file starts with a byte order mark, which becomes part of the name",
            "save the file without a BOM",
        )
    } else if text.starts_with("export ") || text.starts_with("export\t") {
        (
            "an environment file is not a shell script, and has no export",
            "remove the word export",
        )
    } else {
        (
            "it does not start with a variable's name and '='",
            "write NAME=\"--flag=value ...\"; there is no += either",
        )
    };
    findings.error(
        Code::IgnoredText,
        place,
        format!("systemd skips this line: {cause}"),
        fix,
    );
    !looks_like_flag(text)
}
