use lab::{Value, json};

use super::{Desk, POLICY};

/// The part of JSON Schema that ours uses. Any other keyword fails the test.
fn fits(value: &Value, schema: &Value, root: &Value) -> bool {
    let Some(keywords) = schema.as_object() else {
        return schema == true;
    };
    let is = |kind: &Value| match kind.as_str().unwrap() {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "string" => value.is_string(),
        "integer" => value.is_i64(),
        "boolean" => value.is_boolean(),
        other => other == "null" && value.is_null(),
    };
    let fields = || value.as_object().into_iter().flatten();
    let by_pattern = |key: &str| {
        let mut patterns = schema["patternProperties"]
            .as_object()
            .into_iter()
            .flatten();
        patterns
            .find(|(pattern, _)| regex::Regex::new(pattern).unwrap().is_match(key))
            .map(|(_, own)| own)
    };
    keywords.iter().all(|(keyword, rule)| {
        let mut each = rule
            .as_array()
            .map_or(std::slice::from_ref(rule), Vec::as_slice)
            .iter();
        match keyword.as_str() {
            "$ref" => fits(
                value,
                root.pointer(&rule.as_str().unwrap()[1..]).unwrap(),
                root,
            ),
            "type" => each.any(is),
            "const" | "enum" => each.any(|allowed| allowed == value),
            "anyOf" => each.any(|choice| fits(value, choice, root)),
            "oneOf" => each.filter(|choice| fits(value, choice, root)).count() == 1,
            "required" => {
                !value.is_object() || each.all(|key| value.get(key.as_str().unwrap()).is_some())
            }
            "properties" => {
                fields().all(|(key, field)| rule.get(key).is_none_or(|own| fits(field, own, root)))
            }
            "patternProperties" => fields()
                .all(|(key, field)| by_pattern(key).is_none_or(|own| fits(field, own, root))),
            "additionalProperties" => fields().all(|(key, field)| {
                !schema["properties"][key].is_null()
                    || by_pattern(key).is_some()
                    || fits(field, rule, root)
            }),
            "items" => value
                .as_array()
                .into_iter()
                .flatten()
                .all(|item| fits(item, rule, root)),
            "minProperties" => Some(fields().count() as u64) >= rule.as_u64(),
            "minimum" => value
                .as_i64()
                .is_none_or(|number| Some(number) >= rule.as_i64()),
            "maximum" => value.as_i64() <= rule.as_i64(),
            "$schema" | "$defs" | "title" | "description" | "default" | "format" | "writeOnly" => {
                true
            }
            other => panic!("this test does not know the keyword {other}"),
        }
    })
}

#[test]
fn every_shipped_policy_fits_the_schema() {
    let schema = Desk::new().run("schema").expect(0, &[]).json();
    let paths = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/policies")).unwrap();
    let paths = paths
        .map(|entry| entry.unwrap().path())
        .filter(|p| !p.file_stem().unwrap().to_string_lossy().contains('.'));
    let checked = paths.inspect(|path| {
        let policy = lab::yaml(&std::fs::read_to_string(path).unwrap());
        assert!(fits(&policy, &schema, &schema), "{path:?}");
    });
    assert!(checked.count() >= 5);
}

#[test]
fn the_schema_refuses_the_shapes_that_validate_refuses() {
    let schema = Desk::new().run("schema").json();
    for (key, value) in [
        ("version", json!(2)),
        ("sources", json!({})),
        ("sources", json!({"a": {"file": {}}})),
        (
            "sources",
            json!({"a": {"file": {"path": "machines.yaml"}, "nodes": {}}}),
        ),
        (
            "sources",
            json!({"a": {"file": {"path": "machines.yaml", "fields": {"adresses": ".ip"}}}}),
        ),
        ("signers", json!(["kubelet"])),
        ("grace", json!(300)),
        (
            "rules",
            json!([{"name": "a", "serving": {"verifyDns": true}}]),
        ),
        ("rule", json!([])),
    ] {
        let mut policy = lab::yaml(POLICY);
        policy[key] = value;
        assert!(!fits(&policy, &schema, &schema), "{policy}");
        Desk::new()
            .with("policy.yaml", policy.to_string())
            .run("validate policy.yaml")
            .expect(1, &[]);
    }
}
