//! JSON Schemas, derived from the types: an exact one of each kind, which the loader reads, and
//! one for editors, widened by all the shorthand that the loader takes.

use serde_json::{Value as Json, json};

use crate::registry::{self, ACTIONS};
use crate::spec::{API_VERSION, GROUP, Kind};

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

/// The schema for editors: any document that a spec file may hold.
pub(crate) fn schema() -> Json {
    let is_ours = json!({"anyOf": [{"type": "null"}, {"pattern": any_case(&[API_VERSION])}]});
    let mut rules: Vec<_> = (Kind::ALL.iter())
        .map(|kind| {
            json!({
                "if": {
                    "type": "object",
                    "required": ["kind"],
                    "properties": {
                        "apiVersion": is_ours,
                        "kind": {"pattern": any_case(&[kind.name()])},
                    },
                },
                "then": editable(*kind),
            })
        })
        .collect();
    let kinds: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).collect();
    rules.push(json!({
        "if": {"properties": {"apiVersion": is_ours}},
        "then": {
            "required": ["kind"],
            "properties": {
                "kind": {"anyOf": [{"enum": kinds}, {"pattern": any_case(&kinds)}, {"pattern": "List$"}]},
                "items": {"items": {"$ref": "#"}},
            },
        },
    }));
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": format!("{GROUP} documents"),
        "items": {"$ref": "#"},
        "allOf": rules,
    })
}

/// A whole document of one kind, with no shorthand.
pub(crate) fn document(kind: Kind) -> Json {
    let spec = of_spec(kind);
    let needs_spec = spec.get("required").is_some();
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

/// The schema of a kind's `spec`, with a field in each step for every action.
pub(crate) fn of_spec(kind: Kind) -> Json {
    let mut schema = kind.bare_schema();
    if let Some(step) = schema.pointer_mut("/properties/steps/items/properties") {
        for action in ACTIONS {
            step[action.name] = (action.schema)();
        }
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

fn editable(kind: Kind) -> Json {
    let mut schema = widen_map(&document(kind), false);
    if kind == Kind::Canary {
        let steps = widen(&of_spec(kind)["properties"]["steps"]["items"], false);
        let spec = schema["properties"]["spec"].take();
        schema["properties"]["spec"] = json!({"anyOf": [spec, {"type": "array", "items": steps}]});
    }
    schema
}

/// Adds the other ways in which a value may be written. `templated` is whether it may be a template.
fn widen(exact: &Json, templated: bool) -> Json {
    let schema = without_null(exact);
    let mut forms = match (choices(schema), &types(schema)[..]) {
        (Some(words), _) => {
            let numbers = words.iter().filter_map(|word| word.parse::<f64>().ok());
            let listed = words.iter().map(|word| json!(word));
            let listed: Vec<_> = listed.chain(numbers.map(Json::from)).collect();
            vec![json!({"enum": listed}), text_like(&any_case(&words))]
        }
        (_, ["boolean"]) => {
            let words = any_case(&["true", "false", "yes", "no", "on", "off"]);
            vec![json!({"type": "boolean"}), text_like(&words)]
        }
        (_, ["integer" | "number"]) => vec![schema.clone(), text_like("^[-+]?[0-9.]+$")],
        (_, ["array"]) => {
            let item = widen(&schema["items"], templated);
            vec![json!({"type": "array", "items": item}), item]
        }
        (_, ["object"]) => vec![widen_map(schema, templated)],
        (_, ["string"]) if schema.get("format").is_some() => vec![json!({"type": "string"})],
        (_, types) if types.contains(&"string") => {
            vec![json!({"type": ["string", "number", "boolean"]})]
        }
        _ => return exact.clone(),
    };
    if templated && !matches!(types(schema)[..], ["boolean" | "integer" | "number"]) {
        forms.push(text_like(r"\$\("));
    }
    described(json!({"anyOf": forms}), exact)
}

fn widen_map(exact: &Json, templated: bool) -> Json {
    let mut schema = exact.clone();
    schema["type"] = "object".into();
    let required = one_or_many(&exact["required"]);
    for (name, field) in exact["properties"].as_object().into_iter().flatten() {
        let opens_templates = name == "valueFrom" || registry::action(name).is_some();
        let mut widened = match without_null(field) {
            map if !templated && opens_templates && types(map) == ["object"] => {
                described(json!({"anyOf": [widen_map(map, true)]}), field)
            }
            _ => widen(field, templated),
        };
        if !required.iter().any(|required| required == name) {
            allow_null(&mut widened);
        }
        schema["properties"][name] = widened;
    }
    if exact["additionalProperties"].is_object() {
        schema["additionalProperties"] = widen(&exact["additionalProperties"], templated);
        allow_null(&mut schema["additionalProperties"]);
    }
    schema
}

fn allow_null(schema: &mut Json) {
    if let Some(forms) = schema.get_mut("anyOf").and_then(Json::as_array_mut) {
        forms.push(json!({"type": "null"}));
    }
}

fn described(mut schema: Json, exact: &Json) -> Json {
    if let Some(description) = exact.get("description") {
        schema["description"] = description.clone();
    }
    schema
}

fn text_like(pattern: &str) -> Json {
    json!({"type": "string", "pattern": pattern})
}

/// A pattern for any of `words`, since JSON Schema's patterns have no flag for letter case.
fn any_case(words: &[&str]) -> String {
    let spell = |letter: char| match (letter.to_ascii_lowercase(), letter.to_ascii_uppercase()) {
        (lower, upper) if lower == upper => format!("[{letter}]"),
        (lower, upper) => format!("[{lower}{upper}]"),
    };
    let spelt = words.iter().map(|word| word.chars().map(spell).collect());
    format!("^({})$", spelt.collect::<Vec<String>>().join("|"))
}
