//! JSONPaths, by which `fields` and `records` point into a document.

use std::collections::HashMap;

use jsonpath_rust::parser::model::{JpQuery, Segment, Selector};
use serde_json::Value;

use crate::text::BadValue;
use crate::text::limits::{JSON_PATH_BYTES, JSON_PATH_DEPTH};

/// A JSONPath, by RFC 9535 or as kubectl spells it: `$.status.ip`, `.status.ip` or `{.status.ip}`.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath(JpQuery);

/// The records that a path leads to.
pub(crate) struct RecordList<'v> {
    /// Each with its key, if it is a member of a map.
    pub members: Vec<(Option<&'v str>, &'v Value)>,
    /// The document itself says that there are none, and no filter has passed one over.
    pub is_empty_list: bool,
}

impl JsonPath {
    pub fn find<'v>(&self, object: &'v Value) -> Vec<&'v Value> {
        let matches = jsonpath_rust::query::js_path_process(&self.0, object).unwrap_or_default();
        matches.into_iter().map(|each| each.val()).collect()
    }

    /// The whole document.
    pub(crate) fn root() -> Self {
        Self(JpQuery::new(Vec::new()))
    }

    /// A path to one place gives the members of the list or map there. Any other path gives what it
    /// finds, with a list standing for its items. `None` if the document has no such list or map.
    pub(crate) fn records<'v>(&self, document: &'v Value) -> Option<RecordList<'v>> {
        let mut segments = self.0.segments.clone();
        if segments.iter().all(picks_one) {
            segments.push(Segment::Selector(Selector::Wildcard));
        }
        let values = Self(JpQuery::new(segments.clone())).find(document);

        // `.hosts[*]` ends by picking members out of a container. `.groups[*].hosts` ends at the
        // containers themselves, so there a group that has no `hosts` is not an empty list.
        let picks_members = segments.pop().is_some_and(|last| !picks_one(&last));
        let containers = if picks_members {
            Self(JpQuery::new(segments)).find(document)
        } else {
            self.find(document)
        };
        // A match does not say under which key it stands, so that is looked up by its address.
        let mut keys = HashMap::new();
        if picks_members {
            for (key, value) in containers.iter().filter_map(|c| c.as_object()).flatten() {
                keys.insert(std::ptr::from_ref(value), key.as_str());
            }
        }

        let mut members = Vec::new();
        for value in values {
            let key = keys.get(&std::ptr::from_ref(value)).copied();
            match value {
                // A list of addresses under its machine's name is one record.
                Value::Array(items) if key.is_none() || items.iter().all(Value::is_object) => {
                    members.extend(items.iter().map(|item| (None, item)));
                }
                _ => members.push((key, value)),
            }
        }
        let contained = containers
            .into_iter()
            .filter_map(size)
            .reduce(usize::saturating_add);
        if members.is_empty() && contained.is_none() {
            return None;
        }
        Some(RecordList {
            members,
            is_empty_list: contained == Some(0),
        })
    }
}

fn picks_one(segment: &Segment) -> bool {
    matches!(
        segment,
        Segment::Selector(Selector::Name(_) | Selector::Index(_))
    )
}

/// How many members a list or a map has.
fn size(value: &Value) -> Option<usize> {
    match value {
        Value::Array(items) => Some(items.len()),
        Value::Object(map) => Some(map.len()),
        _ => None,
    }
}

crate::text::parsed!(JsonPath, |text| {
    let bare = text
        .strip_prefix('{')
        .and_then(|t| t.strip_suffix('}'))
        .unwrap_or(text)
        .trim();
    if matches!(bare, "$" | ".") {
        return Ok(Self::root());
    }
    let bare = bare.strip_prefix('$').unwrap_or(bare);
    let mut path = String::from("$");
    let mut depth = 0_usize;
    let mut word = String::new();
    let mut chars = bare.chars();
    // kubectl takes `a-b` and `a\.b/c` after a dot, where the RFC wants brackets.
    while let Some(c) = chars.next() {
        match (depth, c) {
            (0, '\\') => word.extend(chars.next()),
            (0, '.' | '[') => {
                push_word(&mut path, std::mem::take(&mut word));
                depth += usize::from(c == '[');
                path.push(c);
            }
            (0, _) => word.push(c),
            _ => {
                depth = depth + usize::from("[(".contains(c)) - usize::from("])".contains(c));
                path.push(c);
            }
        }
        if depth > JSON_PATH_DEPTH || text.len() > JSON_PATH_BYTES {
            let limits =
                format!("{JSON_PATH_BYTES} bytes and {JSON_PATH_DEPTH} levels of brackets");
            return Err(BadValue::new(
                text,
                "a usable JSONPath",
                format!("the limits are {limits}"),
            ));
        }
    }
    push_word(&mut path, word);
    let hint = "write it like .status.ip or .status.addresses[?(@.type==\"InternalIP\")].address";
    let query = jsonpath_rust::parser::parse_json_path(&path)
        .ok()
        .filter(|_| !bare.is_empty());
    query
        .map(Self)
        .ok_or_else(|| BadValue::new(text, "a JSONPath", hint))
});

fn push_word(path: &mut String, word: String) {
    if word.is_empty() || word.contains(['*', '\'', ']', ' ']) {
        path.push_str(&word);
        return;
    }
    if path.ends_with('.') && !path.ends_with("..") {
        path.pop();
    }
    path.push_str(&format!("['{word}']"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_the_members_of_a_list_or_map_and_nothing_found_is_not_an_empty_list() {
        let document = serde_json::json!({
            "list": [{"n": 1}, {"n": 2}], "map": {"a": {"n": 1}}, "none": [], "null": null, "ips": {"a": ["x"]},
            "pools": {"p": [{"n": 1}, {"n": 2}]}, "groups": [{"hosts": [{"n": 1}]}, {"hosts": []}],
        });
        let records = |path: &str| {
            let records = path.parse::<JsonPath>().unwrap().records(&document)?;
            let each = records
                .members
                .iter()
                .map(|(key, value)| format!("{}{value}", key.unwrap_or("")));
            Some((each.collect::<String>(), records.is_empty_list))
        };
        for (paths, members, is_empty_list) in [
            (".list .list[*] .pools .pools.*", r#"{"n":1}{"n":2}"#, false),
            (".map .map.* .map[?(@.n==1)]", r#"a{"n":1}"#, false),
            (".list[?(@.n==1)] .groups[*].hosts", r#"{"n":1}"#, false),
            (".ips", r#"a["x"]"#, false),
            (".none .none[*]", "", true),
            (".list[?(@.n==3)]", "", false),
        ] {
            paths.split(' ').for_each(|path| {
                assert_eq!(
                    records(path),
                    Some((members.into(), is_empty_list)),
                    "{path}"
                )
            });
        }
        for path in [
            ".lost",
            ".lost[*]",
            ".null",
            ".null[*]",
            ".list[0].n",
            ".groups[*].lost",
        ] {
            assert_eq!(records(path), None, "{path}");
        }
    }

    #[test]
    fn kubectl_and_rfc_spellings_agree() {
        let object = serde_json::json!({"s": {"a.b/c-d": "x", "l": [{"t": "A", "v": "x"}, {"t": "B", "v": "y"}]}});
        for text in [
            "$.s.l[0].v",
            "s.l[0].v",
            r#"{.s.l[?(@.t=="A")].v}"#,
            r".s.a\.b/c-d",
            "$.s['a.b/c-d']",
        ] {
            assert_eq!(
                text.parse::<JsonPath>().unwrap().find(&object),
                ["x"],
                "{text}"
            );
        }
        assert_eq!(
            ".s.l[*].v".parse::<JsonPath>().unwrap().find(&object),
            ["x", "y"]
        );
        for text in ["", ".s[", ".s]", ".s[?((((((((@.a))))))))]"] {
            assert!(text.parse::<JsonPath>().is_err(), "{text}");
        }
    }
}
