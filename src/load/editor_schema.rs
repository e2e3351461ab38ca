//! The JSON Schema for editors: each kind's shape, with all the shorthand that the loader takes.

use serde_json::{Value as Json, json};

use super::shape::{Fields, Number, Shape, Templates};
use crate::spec::{API_VERSION, GROUP, Kind};
use crate::value::lenient;

/// Returns the schema of any document that a spec file may hold.
pub(crate) fn editor_schema() -> Json {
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
                "then": document(*kind),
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

fn document(kind: Kind) -> Json {
    let Shape::Map(fields) = Shape::of(kind) else {
        return json!({});
    };
    let mut schema = map(fields, Templates::Nowhere);
    // Shorthand: `spec` as its list of steps.
    let spec = &mut schema["properties"]["spec"]["anyOf"];
    if let Some(steps) = spec.pointer("/0/properties/steps/anyOf/0").cloned()
        && let Some(forms) = spec.as_array_mut()
    {
        forms.push(steps);
    }
    schema
}

/// Returns a schema that accepts every way to write a value of this shape.
fn value(shape: &Shape, templates: Templates) -> Json {
    let scalar = || json!({"type": ["string", "number", "boolean"]});
    let mut forms = match shape {
        Shape::Any(schema) => return schema.clone(),
        Shape::Boolean => {
            let words = any_case(&lenient::BOOLEANS.map(|(word, _)| word));
            vec![json!({"type": "boolean"}), text_like(&words)]
        }
        Shape::Number(range) => vec![number(range), text_like("^[-+]?[0-9.]+$")],
        Shape::Formatted(format) if let Some(choices) = format.choices => {
            let (words, others) = choices();
            vec![
                json!({"enum": words}),
                text_like(&any_case(&words)),
                text_like(others),
            ]
        }
        // A size may be a bare number, and a duration may not.
        Shape::Formatted(format) if (format.parse)("200").is_err() => {
            vec![json!({"type": "string"})]
        }
        Shape::Text | Shape::Formatted(_) => vec![scalar()],
        Shape::Choice(words) => {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            let numbers = words.iter().filter_map(|word| word.parse::<f64>().ok());
            let listed = words.iter().map(|word| json!(word));
            let listed = Vec::from_iter(listed.chain(numbers.map(Json::from)));
            vec![json!({"enum": listed}), text_like(&any_case(&words))]
        }
        Shape::List(item) => {
            let item = value(item, templates);
            vec![json!({"type": "array", "items": item}), item]
        }
        Shape::Map(fields) if fields.takes_text => vec![scalar(), map(fields, templates)],
        Shape::Map(fields) => vec![map(fields, templates)],
    };
    if templates == Templates::Here && !shape.refuses_templates() {
        forms.push(text_like(r"\$\("));
    }
    json!({"anyOf": forms})
}

fn number(range: &Number) -> Json {
    let mut schema = json!({"type": if range.whole { "integer" } else { "number" }});
    for (name, bound) in [("minimum", range.minimum), ("maximum", range.maximum)] {
        if bound.is_finite() {
            schema[name] = bound.into();
        }
    }
    schema
}

fn map(fields: &Fields, around: Templates) -> Json {
    let field = |name: &str, shape, may_be_null| {
        let mut schema = value(shape, fields.templates_in(name, around));
        if let Some(forms) = schema.get_mut("anyOf").and_then(Json::as_array_mut)
            && may_be_null
        {
            forms.push(json!({"type": "null"}));
        }
        schema
    };
    let others = fields.others.as_deref();
    let others = others.map_or(false.into(), |shape| field("", shape, true));
    let mut schema = json!({"type": "object", "additionalProperties": others});
    for (name, known) in &fields.known {
        schema["properties"][name] = field(name, &known.shape, !known.required);
        if let Some(description) = &known.description {
            schema["properties"][name]["description"] = description.as_str().into();
        }
    }
    let required = fields.known.iter().filter(|(_, known)| known.required);
    schema["required"] = required.map(|(name, _)| name.as_str()).collect();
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
