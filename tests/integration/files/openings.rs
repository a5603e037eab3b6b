//! Policies that would load and leave something open.

use crate::commands::Desk;

const RACK: &str = "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\n";
const ANT: &str = "machines: [{name: ant}]";

fn desk(policy: &str, machines: &str) -> Desk {
    Desk::new()
        .with("policy.yaml", policy)
        .with("machines.yaml", machines)
}

/// Each policy loaded in version 0.1.0. `HERE` is where its message says that a line goes.
#[test]
fn each_refusal_gives_a_line_that_mends_it() {
    let source = |section: &str, kind: &str, settings: &str| {
        let others = if section == "enrich" {
            RACK
        } else {
            "version: 1\n"
        };
        format!(
            "{others}signers: [serving, client]\n{section}:\n  a: {{{kind}: {{{settings}HERE}}}}"
        )
    };
    let nodes = "version: 1\nsources: {a: {nodes: {}}}\n";
    let mut policies = vec![
        format!("{RACK}HERE\nrules: [{{name: r, client: {{attestation: [ssh]}}}}]"),
        format!("{RACK}HERE\nrules: [{{name: r, client: {{bootstrap: false}}}}]"),
        format!("{RACK}HERE\nbootstrappers: {{users: [pxe]}}"),
        "version: 1\nHERE\nsources: {a: {http: {url: 'https://a', fields: {name: .a, bootstrapUser: .b}}}}".into(),
        format!("{nodes}HERE"),
        format!("{nodes}rules: [{{name: r, serving: {{HERE}}}}]"),
        format!("{RACK}enrich: {{a: {{nodes: {{}}}}}}\nrules: [{{name: r, match: {{source: rack}}, serving: {{HERE}}}}]"),
        source("sources", "hetzner", "tokenFile: t, "),
        source("sources", "metal3", ""),
        source("sources", "hetznerBareMetal", ""),
        source("sources", "resource", "apiVersion: a.b/v1, kind: C, "),
        source("enrich", "netbird", "tokenFile: t, "),
        source("enrich", "tailscale", "tokenFile: t, "),
    ];
    for (kind, settings) in [
        ("http", ""),
        ("netbox", "tokenFile: t, filters: {tag: [a]}, "),
        ("hetzner", "tokenFile: t, selector: a, "),
        ("ec2", "filters: {a: [b]}, "),
        ("netbird", "tokenFile: t, groups: [a], "),
        ("tailscale", "tokenFile: t, tags: [a], "),
    ] {
        policies.push(source(
            "sources",
            kind,
            &format!("{settings}url: 'http://127.0.0.1.example', "),
        ));
    }
    let bound = "machines: [{name: ant, bootstrapUser: 'system:bootstrap:abcdef'}]";
    let cases = policies.into_iter().map(|policy| (policy, ANT));
    for (policy, machines) in cases.chain([(format!("{RACK}HERE"), bound)]) {
        let refused = desk(&policy.replace("HERE", ""), machines).run("validate policy.yaml");
        let said = &refused.expect(1, &["add `"]).err;
        let line = said.split('`').nth(1).unwrap();
        desk(&policy.replace("HERE", line), machines)
            .run("validate policy.yaml")
            .expect(0, &["ok"]);
    }
}

#[test]
fn what_is_meant_or_opens_nothing_still_loads() {
    for policy in [
        format!("{RACK}signers: [serving]\nrules: [{{name: r, client: {{rename: true}}}}]"),
        format!("{RACK}grace:\nrules: [{{name: r, node: {{labels: {{a: ''}}}}}}]"),
        format!("{RACK}signers: [client]\nenrich: {{a: {{metal3: {{}}}}, b: {{netbird: {{tokenFile: t, groups: ['*']}}}}}}"),
        "version: 1\nsources: {a: {hetzner: {tokenFile: t, url: 'http://[::1]:1'}}}".into(),
        "version: 1\nsigners: [client]\nsources: {a: {metal3: {selector: '*'}}, b: {metal3: {namespace: b}}}".into(),
        "version: 1\nsources: {a: {nodes: {}}, b: {karpenter: {}}}\n\
         rules: [{name: r, match: {source: a}, serving: {withinNetworks: [10.0.0.0/8]}}, {name: rest}]".into(),
    ] {
        desk(&policy, ANT).run("validate policy.yaml").expect(0, &["ok"]);
    }
}

#[test]
fn a_blank_that_would_lift_a_restriction_is_refused_by_its_path() {
    let rule = |settings: &str| format!("signers: [client]\nrules: [{{name: r, {settings}}}]");
    for (rest, path) in [
        ("rules:".into(), "rules"),
        ("rules: []".into(), "rules"),
        ("signers:".into(), "signers"),
        ("ledger:".into(), "ledger"),
        ("enrich:".into(), "enrich"),
        (rule("match: "), "rules[0].match"),
        // A source's name is no setting, whatever it is.
        (
            "enrich: {dns: {metal3: {selector: ' '}}}".into(),
            "enrich.dns.metal3.selector",
        ),
        (rule("client: {joinWindow: }"), "rules[0].client.joinWindow"),
        (
            rule("client: {attestation: []}"),
            "rules[0].client.attestation",
        ),
        (rule("match: {labels: {}}"), "rules[0].match.labels"),
        (
            rule("serving: {withinNetworks: []}"),
            "rules[0].serving.withinNetworks",
        ),
    ] {
        let refused = desk(&format!("{RACK}{rest}"), ANT).run("validate policy.yaml");
        refused.expect(1, &[&format!(" {path} is blank")]);
    }
    for key in ["bootstrapUser", "providerID"] {
        let refused =
            desk(RACK, &format!("machines: [{{name: ant, {key}: }}]")).run("validate policy.yaml");
        refused.expect(1, &[&format!("has a blank {key}")]);
    }
}

#[test]
fn a_whole_token_is_refused_as_a_bootstrap_user_and_never_shown() {
    const SECRET: &str = "0123456789abcdef";
    for user in [
        format!("abcdef.{SECRET}"),
        format!("system:bootstrap:abcdef.{SECRET}"),
    ] {
        let policy = format!("{RACK}signers: [client]\nbootstrappers: {{users: ['{user}']}}");
        let refused = desk(&policy, ANT).run("validate policy.yaml");
        assert!(!refused.expect(1, &["a whole token"]).err.contains(SECRET));
        for (file, fields, text, cause) in [
            (
                "m.yaml",
                "",
                format!("machines: [{{name: ant, bootstrapUser: '{user}'}}]"),
                "a whole token",
            ),
            (
                "m.yaml",
                "",
                format!("machines: [{{name: ant, bootstrapUser: '{user}', typo: 1}}]"),
                "typo",
            ),
            (
                "m.csv",
                "",
                format!("name,bootstrapUser\nant,{user}"),
                "a whole token",
            ),
            (
                "m.json",
                ", fields: {name: .n, bootstrapUser: .u}",
                format!(r#"[{{"n": "ant", "u": "{user}"}}]"#),
                "a whole token",
            ),
        ] {
            let policy = format!(
                "version: 1\nsigners: [client]\nsources: {{a: {{file: {{path: {file}{fields}}}}}}}"
            );
            let refused = desk(&policy, ANT)
                .with(file, text)
                .run("validate policy.yaml");
            assert!(
                !refused.expect(1, &[cause]).err.contains(SECRET),
                "{refused:?}"
            );
        }
    }
}
