//! A later release may add fields to a NodeIdentity. They outlive a rewrite by this one.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Identity;

/// The `spec` to store for `identity`, given the `stored` one that it was read from.
pub fn rewrite(stored: &Value, identity: &Identity) -> Value {
    let mut rewritten = json!(identity);
    if let Ok(understood) = Identity::read(&stored.to_string()) {
        copy_unknown(stored, &json!(understood), &mut rewritten);
    }
    rewritten
}

/// Copies each field that `stored` has and `understood` lacks.
fn copy_unknown(stored: &Value, understood: &Value, rewritten: &mut Value) {
    match (stored, understood, rewritten) {
        (Value::Object(stored), Value::Object(understood), Value::Object(rewritten)) => {
            for (name, value) in stored {
                match (understood.get(name), rewritten.get_mut(name)) {
                    (Some(known), Some(new)) => copy_unknown(value, known, new),
                    (None, None) => _ = rewritten.insert(name.clone(), value.clone()),
                    _ => {}
                }
            }
        }
        (Value::Array(stored), Value::Array(understood), Value::Array(rewritten)) => {
            let items: HashMap<_, _> = stored
                .iter()
                .zip(understood)
                .filter_map(|pair| Some((key_of(pair.1)?, pair)))
                .collect();
            for new in rewritten {
                if let Some(&(stored, understood)) = key_of(new).and_then(|key| items.get(&key)) {
                    copy_unknown(stored, understood, new);
                }
            }
        }
        _ => {}
    }
}

/// What tells a certificate, an undo or a revocation from the others in its list.
fn key_of(item: &Value) -> Option<String> {
    ["sha256", "revokedAt", "at"]
        .iter()
        .find_map(|field| item.get(field)?.as_str().map(String::from))
}
