//! The field `bootstrapToken`.

use lab::json;

use super::*;
use crate::commands::{Desk, Ran};

/// Runs a case for each token and machine.
fn judge(source: &str, file: (&str, &str), cases: &[(&str, &str, &str)]) -> Ran {
    let case = |(id, node, expect): &(&str, &str, &str)| json!({"name": node, "kind": "bootstrap", "node": node, "user": format!("system:bootstrap:{id}"), "expect": expect});
    let claim = |name: &str, annotations| json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": name, "annotations": annotations}});
    let objects = [
        claim("ant", json!({"token": "aaaaaa"})),
        claim("bee", json!({})),
        claim("cow", json!({"token": "A.s3cret"})),
    ];
    let cases = json!({"policy": "policy.yaml", "objects": objects, "cases": Vec::from_iter(cases.iter().map(case))});
    let ran = Desk::new()
        .with(
            "policy.yaml",
            format!("version: 1\nsigners: [client]\nsources: {{a: {source}}}"),
        )
        .with(file.0, file.1)
        .with("cases.yaml", cases.to_string())
        .run("test cases.yaml");
    assert_no_secret(&format!("{ran:?}"));
    ran
}

const BOUND: [(&str, &str, &str); 2] = [
    ("aaaaaa", "ant", "Approve"),
    ("bbbbbb", "ant", "Deny BootstrapNotAllowed"),
];

#[test]
fn an_id_or_a_whole_token_binds_a_machine_in_any_kind_of_record() {
    for value in ["aaaaaa".into(), token("aaaaaa")] {
        let tree = format!("machines: [{{name: ant, bootstrapToken: {value}}}, {{name: bee}}]");
        let table = format!("Name;Bootstrap Token\r\nant;{value}\r\nbee;\r\n");
        for (path, text, fields) in [
            (
                "m.yaml",
                &tree,
                "{name: .name, bootstrapToken: .bootstrapToken}",
            ),
            (
                "m.csv",
                &table,
                "{name: Name, bootstrapToken: Bootstrap Token}",
            ),
        ] {
            // A table cannot leave a cell out, so a blank one is a token that is yet to come.
            let unbound = if path == "m.csv" {
                "Deny TokenUnknown"
            } else {
                "Approve"
            };
            let cases = [&BOUND[..], &[("aaaaaa", "bee", unbound)]].concat();
            judge(&format!("{{file: {{path: {path}}}}}"), (path, text), &cases).expect(0, &[]);
            let cases = [&BOUND[..], &[("aaaaaa", "bee", "Deny TokenUnknown")]].concat();
            judge(
                &format!("{{file: {{path: {path}, fields: {fields}}}}}"),
                (path, text),
                &cases,
            )
            .expect(0, &[]);
        }
    }
    let claims = "{resource: {apiVersion: karpenter.sh/v1, kind: NodeClaim, selector: '*', fields: {bootstrapToken: .metadata.annotations.token}}}";
    let cases = [
        &BOUND[..],
        &[
            ("aaaaaa", "bee", "Deny TokenUnknown"),
            ("aaaaaa", "cow", "Deny BootstrapNotAllowed"),
        ],
    ]
    .concat();
    judge(claims, ("unused", ""), &cases).expect(0, &["neither a token nor"]);
}

#[test]
fn a_record_whose_token_is_in_doubt_is_refused_and_not_quoted() {
    let whole = token("aaaaaa");
    for (path, text, cause) in [
        (
            "m.yaml",
            "machines: [{name: ant, bootstrapToken: aaaaaa.s3cret}]".into(),
            "neither a token nor",
        ),
        (
            "m.csv",
            "name,bootstrapToken\nant,AAAAAAA.s3cret0123456789\n".into(),
            "line 2",
        ),
        (
            "m.yaml",
            "machines: [{name: ant, bootstrapToken: }]".into(),
            "blank bootstrapToken",
        ),
        (
            "m.yaml",
            format!("machines: [{{name: ant, bootstrapToken: {whole}, bootstrapUser: pxe}}]"),
            "keep one",
        ),
        (
            "m.csv",
            format!("name,bootstrapToken,addresses\nant,{whole},nowhere\n"),
            "nowhere",
        ),
        (
            "m.csv",
            format!("name,bootstrapToken,addresses\nant,{whole}x,nowhere\n"),
            "line 2",
        ),
        (
            "m.yaml",
            "machines: [{name: ant, bootstrapToken: {id: aaaaaa, secret: s3cret}}]".into(),
            "line 1",
        ),
        (
            "m.csv",
            format!("name,hostnames,bootstrapToken\nant,{whole},\n"),
            "outside its bootstrapToken",
        ),
    ] {
        judge(
            &format!("{{file: {{path: {path}}}}}"),
            (path, &text),
            &BOUND,
        )
        .expect(2, &[cause]);
    }
}

#[test]
fn a_token_that_is_yet_to_come_lets_no_other_in() {
    let waits = [("zzzzzz", "bee", "Deny TokenUnknown")];
    for blank in ["null", "[]", "''"] {
        let hosts = format!("hosts: [{{name: bee, bootstrapToken: {blank}}}]");
        judge(
            "{file: {path: m.yaml, records: .hosts}}",
            ("m.yaml", &hosts),
            &waits,
        )
        .expect(0, &[]);
    }
    let enriched = "{karpenter: {}}}\nenrich: {b: {file: {path: m.csv, fields: {name: name, bootstrapToken: token}}}";
    judge(
        enriched,
        ("m.csv", "name,token\nant,aaaaaa\n"),
        &[&BOUND[..], &waits].concat(),
    )
    .expect(0, &[]);
}

#[test]
fn lint_quotes_no_line_of_a_kubeadm_config() {
    let discovery = json!({"bootstrapToken": {"token": token("aaaaaa")}});
    let spec = json!({"joinConfiguration": {"discovery": discovery}, "preKubeadmCommands": ["vpn up -k s3cret"]});
    let template = json!({"apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": "KubeadmConfigTemplate", "spec": {"template": {"spec": spec}}});
    for text in [
        template.to_string(),
        "kind: KubeadmConfig\nspec:\n  x: \"s3cret\n".into(),
    ] {
        let ran = format!(
            "{:?}",
            Desk::new().with("t.yaml", text).run("kubelet lint t.yaml")
        );
        assert!(ran.contains("line "), "{ran}");
        assert_no_secret(&ran);
    }
}
