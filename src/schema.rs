//! The exact JSON Schema of each kind, derived from the types. The loader and the CRDs read it.

use serde_json::{Value as Json, json};

use crate::destination::DESTINATIONS;
use crate::registry::ACTIONS;
use crate::spec::{API_VERSION, Kind};

/// What the API server and other tools add to `metadata`.
pub(crate) const MANAGED_METADATA: [&str; 11] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// A whole document of one kind, with no shorthand.
pub(crate) fn document(kind: Kind) -> Json {
    let spec = of_spec(kind);
    let needs_spec = spec.get("required").is_some() || kind == Kind::Notifier;
    let required = ["kind", "metadata", "spec"];
    json!({
        "type": "object",
        "additionalProperties": false,
        "required": required[..if needs_spec { 3 } else { 2 }],
        "properties": {
            "apiVersion": {"enum": [API_VERSION], "description": "May be left out in a file."},
            "kind": {"enum": [kind.name()]},
            "metadata": metadata(),
            "spec": spec,
            "status": {"description": "Written by the operator, and passed over in a file."},
        },
    })
}

fn metadata() -> Json {
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut properties = json!({
        "name": {"type": "string", "description": "Lower-case letters, digits, `-` and `.`."},
        "namespace": {"type": "string", "description": "Default: `default`."},
        "labels": texts,
        "annotations": texts,
    });
    for name in MANAGED_METADATA {
        properties[name] = json!({});
    }
    json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["name"],
        "properties": properties,
    })
}

/// The schema of a kind's `spec`, with a field in each step for every action, and in a Notifier for
/// every destination.
pub(crate) fn of_spec(kind: Kind) -> Json {
    let mut schema = kind.bare_schema();
    if let Some(step) = schema.pointer_mut("/properties/steps/items/properties") {
        for action in ACTIONS {
            step[action.name] = (action.schema)();
        }
    }
    for destination in DESTINATIONS.iter().filter(|_| kind == Kind::Notifier) {
        schema["properties"][destination.name] = (destination.schema)();
    }
    schema
}

/// The schema of `T`, from that of an `Option<T>`.
pub(crate) fn without_null(schema: &Json) -> &Json {
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([some, none]) if none["type"] == "null" => some,
        _ => schema,
    }
}

/// The names under `type`, other than null.
pub(crate) fn types(schema: &Json) -> Vec<&str> {
    let names = one_or_many(&schema["type"]).iter().filter_map(Json::as_str);
    names.filter(|name| *name != "null").collect()
}

/// The words of an enum. One whose variants have descriptions is a `oneOf`.
pub(crate) fn choices(schema: &Json) -> Option<Vec<&str>> {
    if let Some(variants) = schema["oneOf"].as_array() {
        let words: Option<Vec<_>> = variants.iter().map(choices).collect();
        return Some(words?.concat());
    }
    let words = one_or_many(schema.get("enum").or(schema.get("const"))?);
    Some(words.iter().filter_map(Json::as_str).collect())
}

fn one_or_many(value: &Json) -> &[Json] {
    let many = value.as_array().map(Vec::as_slice);
    many.unwrap_or(std::slice::from_ref(value))
}
