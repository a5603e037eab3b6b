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
            let cases = [&BOUND[..], &[("aaaaaa", "bee", "Approve")]].concat();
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
    ] {
        judge(
            &format!("{{file: {{path: {path}}}}}"),
            (path, &text),
            &BOUND,
        )
        .expect(2, &[cause]);
    }
}
