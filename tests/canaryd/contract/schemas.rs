//! The fields of every kind, as `canaryd schema` and `canaryd crds` declare them.

use serde::Deserialize;
use serde_json::Value;

use super::facts::Facts;
use crate::support::binary::{Folder, list};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
/// A narrower range shows as the loss of one of these.
const NUMBERS: [i64; 6] = [-1, 0, 1, 255, 65_535, 4_294_967_295];

#[test]
fn every_kind_keeps_its_spec_fields() {
    let schema: Value = serde_json::from_str(&Folder::new().canaryd(&["schema"]).stdout).unwrap();
    let mut facts = Facts::default();
    for rule in list(&schema["allOf"]) {
        let document = &rule["then"];
        if let [kind] = list(&document["properties"]["kind"]["anyOf"][0]["enum"]) {
            add_schema(kind.as_str().unwrap(), document, &mut facts);
        }
    }
    facts.assert_keeps("spec-fields");
}

#[test]
fn every_crd_keeps_its_names_columns_and_fields() {
    let (text, mut facts) = (Folder::new().canaryd(&["crds"]).stdout, Facts::default());
    for document in serde_yaml::Deserializer::from_str(&text) {
        let definition = Value::deserialize(document).unwrap();
        let (name, spec) = (&definition["metadata"]["name"], &definition["spec"]);
        let (name, names) = (name.as_str().unwrap(), &spec["names"]);
        let aliases = [&names["shortNames"], &names["categories"]].map(list);
        let own = [&spec["scope"], &names["kind"], &names["singular"]];
        for word in aliases.into_iter().flatten().chain(own) {
            facts.add(name, word);
        }
        let served = list(&spec["versions"]).iter();
        for version in served.filter(|version| version["served"] == true) {
            let [kind, number] = [&names["kind"], &version["name"]].map(|it| it.as_str().unwrap());
            let root = format!("{kind}/{number}");
            if version["subresources"].get("status").is_some() {
                facts.add(&root, "status subresource");
            }
            for column in list(&version["additionalPrinterColumns"]) {
                facts.add(&root, format!("column {}", column["name"]));
            }
            add_schema(&root, &version["schema"]["openAPIV3Schema"], &mut facts);
        }
    }
    facts.assert_keeps("crds");
}

/// Adds what the value at `path` may be. A schema that takes more gives more facts, never others.
fn add_schema(path: &str, schema: &Value, facts: &mut Facts) {
    if let Some(forms) = schema["anyOf"].as_array() {
        return add_forms(path, forms, facts);
    }
    if let Some(words) = schema["enum"].as_array() {
        return words.iter().for_each(|word| facts.add(path, word));
    }
    if let Some(pattern) = schema["pattern"].as_str() {
        if regex::Regex::new(pattern).unwrap().is_match("$(item)") {
            facts.add(path, "template");
        }
        return;
    }
    let types = match &schema["type"] {
        Value::String(name) => vec![&**name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ => TYPES.to_vec(),
    };
    types.iter().for_each(|name| facts.add(path, name));
    for (wider, narrower) in [("number", "integer"), ("string", "template")] {
        if types.contains(&wider) {
            facts.add(path, narrower);
        }
    }
    if matches!(
        types[..],
        ["integer" | "number"] | ["integer" | "number", "null"]
    ) {
        let bound = |name: &str, otherwise| schema[name].as_f64().unwrap_or(otherwise);
        let range = bound("minimum", f64::MIN)..=bound("maximum", f64::MAX);
        let taken = NUMBERS.iter().filter(|it| range.contains(&(**it as f64)));
        taken.for_each(|number| facts.add(path, number));
    }
    if let Some(item) = schema.get("items") {
        add_schema(&format!("{path}[]"), item, facts);
    }
    if types.contains(&"object") {
        add_fields(path, schema, facts);
    }
}

fn add_forms(path: &str, forms: &[Value], facts: &mut Facts) {
    let item = forms.iter().find_map(|form| form.get("items"));
    for form in forms {
        if Some(form) == item {
            facts.add(path, "one item");
        }
        // A field that has become a list still takes its old value, as that one item.
        if Some(form) != item || form["anyOf"][0]["type"] != "object" {
            add_schema(path, form, facts);
        }
    }
}

fn add_fields(path: &str, schema: &Value, facts: &mut Facts) {
    let required = list(&schema["required"]);
    let fields = schema["properties"].as_object().into_iter().flatten();
    for (name, field) in fields {
        let path = format!("{path}.{name}");
        add_schema(&path, field, facts);
        if !required.iter().any(|it| it == name) {
            facts.add(&path, "optional");
        }
    }
    // With `optional` on each released field, this leaves no room for a new one that is required.
    if schema.get("properties").is_some() {
        let bounds = (0..5).filter(|most| required.len() <= *most);
        bounds.for_each(|most| facts.add(path, format!("requires<={most}")));
    }
    if schema["additionalProperties"].is_object() {
        add_schema(&format!("{path}.*"), &schema["additionalProperties"], facts);
    }
}
