use csr_warden::text::limits::*;

use super::{capped, laughs, repeat, validate};
use crate::commands::{Desk, POLICY};

fn desk(rest: &str) -> Desk {
    Desk::new().with("policy.yaml", format!("{POLICY}{rest}"))
}

#[test]
fn a_policy_with_too_many_or_too_large_parts_is_refused_before_it_is_compiled() {
    let rule = |body: String| format!("rules: [{{name: r, {body}}}]");
    let path = |text: String| {
        format!(
            "enrich: {{a: {{resource: {{apiVersion: a/v1, kind: A, fields: {{name: '{text}'}}}}}}}}"
        )
    };
    for (rest, words) in [
        ("#".repeat(POLICY_BYTES), "limit of 1 MiB"),
        (
            format!(
                "enrich:\n{}",
                repeat(SOURCES, |n| format!("  s{n}: {{nodes: {{}}}}\n"))
            ),
            "101 sources, over the limit of 100",
        ),
        (
            format!(
                "rules:\n{}",
                repeat(RULES + 1, |n| format!("- name: r{n}\n"))
            ),
            "rules, over the limit of 1000",
        ),
        (
            rule(format!(
                "serving: {{withinNames: [{}]}}",
                "'a{3000}',".repeat(50_000)
            )),
            "expressions, over the limit of 500",
        ),
        (
            rule(format!("match: {{name: {}}}", "a".repeat(REGEX_BYTES + 1))),
            "the limit is 4 KiB",
        ),
        (
            rule("match: {name: '((a{999}){999}){999}'}".into()),
            "limit of 256 KiB",
        ),
        (
            rule(format!("nodeNames: [{}]", "a,".repeat(TEMPLATES + 1))),
            "templates in one rule, over the limit of 256",
        ),
        (
            rule(format!("nodeNames: ['{}']", "{name}".repeat(100))),
            "the limit is 512 bytes",
        ),
        (path(".a".repeat(JSON_PATH_BYTES)), "512 bytes"),
        (
            path(format!(".a[?{}@.b{}]", "(".repeat(99), ")".repeat(99))),
            "6 levels",
        ),
    ] {
        validate(&desk(&rest)).expect(1, &[words]);
    }
}

#[test]
fn a_policy_at_its_limits_loads() {
    let rule = |n| match n {
        ..REGEXES => format!("- {{name: r{n}, match: {{name: 'pool{n}-[a-z0-9]{{1,63}}'}}}}\n"),
        _ => format!("- {{name: r{n}, match: {{labels: {{pool: p{n}}}}}}}\n"),
    };
    validate(&desk(&format!("rules:\n{}", repeat(RULES, rule)))).expect(0, &["1000 rules"]);
}

#[test]
fn aliases_and_nesting_are_bounded_in_policies_and_dumps() {
    let long = format!(
        "a: &a {}\nb: [{}]",
        "x".repeat(1 << 19),
        "*a,".repeat(20_000)
    );
    let indented = repeat(500, |n| format!("{}a:\n", " ".repeat(n)));
    for (text, words) in [
        (laughs(), "1000000 values"),
        (long, "64 MiB"),
        (format!("a: {}", "[".repeat(500_000)), "64 levels"),
        (format!("a:\n{}x", "- ".repeat(200_000)), "64 levels"),
        (indented, "64 levels"),
    ] {
        validate(&desk(&text)).expect(1, &[words]);
        capped(
            &Desk::new().with("dump", text),
            "check --policy policy.yaml dump",
        )
        .expect(2, &[words]);
    }
    let json = Desk::new().with("dump", "{\"a\":".repeat(500_000));
    capped(&json, "check --policy policy.yaml dump").expect(2, &["recursion limit"]);
}
