//! What each kind of document may hold, read once from its JSON Schema. The loader checks documents
//! against these shapes, and the schema for editors is written from them.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::LazyLock;

use serde_json::Value as Json;

use crate::destination::DESTINATIONS;
use crate::registry::ACTIONS;
use crate::schema;
use crate::spec::{self, Kind};
use crate::value::Value;

pub(super) enum Shape {
    /// Any value. The schema is kept, because it may say more than the loader checks.
    Any(Json),
    Boolean,
    Number(Number),
    Text,
    /// Text that has its own parser, such as a duration.
    Formatted(&'static Format),
    Choice(Vec<String>),
    List(Box<Shape>),
    Map(Fields),
}

pub(super) struct Number {
    pub(super) whole: bool,
    pub(super) minimum: f64,
    pub(super) maximum: f64,
}

pub(super) struct Fields {
    pub(super) known: BTreeMap<String, Field>,
    /// The shape of any other field, where others are allowed.
    pub(super) others: Option<Box<Shape>>,
    /// Text may stand in place of the whole map.
    pub(super) takes_text: bool,
}

pub(super) struct Field {
    pub(super) shape: Shape,
    pub(super) required: bool,
    /// A step's action or a Notifier's destination, whose fields are templates.
    pub(super) is_action: bool,
    pub(super) description: Option<String>,
}

/// Where `$( … )` is evaluated, relative to one value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Templates {
    Nowhere,
    /// In the value's fields, but not in the value itself.
    Below,
    Here,
}

pub(super) struct Format {
    name: &'static str,
    /// The words for it in a message, such as "a duration".
    pub(super) noun: &'static str,
    pub(super) parse: fn(&str) -> Result<(), String>,
    takes_templates: bool,
    pub(super) choices: Option<fn() -> Choices>,
}

/// The words that an editor offers, and a pattern for the other values.
type Choices = (Vec<&'static str>, &'static str);

/// Every type that is `written_as_text!`.
static FORMATS: &[Format] = &[
    Format::of::<spec::Crontab>("crontab", "a crontab time"),
    Format::of::<spec::Duration>("time-span", "a duration").without_templates(),
    Format::of::<spec::NameServer>("name-server", "a name server's address"),
    Format {
        choices: Some(spec::RecordType::choices),
        ..Format::of::<spec::RecordType>("record-type", "a type of DNS record")
    },
    Format::of::<spec::Schedule>("schedule", "a schedule"),
    Format::of::<spec::Share>("share", "a count or percentage").without_templates(),
    Format::of::<spec::Size>("size", "a size").without_templates(),
    Format::of::<spec::SourceAddress>("source-address", "an IP address"),
    Format::of::<spec::StatusRange>("status", "a status code or class"),
    Format::of::<spec::Time>("point-in-time", "a time"),
    Format::of::<spec::Zone>("time-zone", "a time zone"),
];

impl Format {
    const fn of<T: FromStr<Err = String>>(name: &'static str, noun: &'static str) -> Format {
        Format {
            name,
            noun,
            parse: |text| text.parse::<T>().map(drop),
            takes_templates: true,
            choices: None,
        }
    }

    const fn without_templates(mut self) -> Format {
        self.takes_templates = false;
        self
    }

    fn named_by(schema: &Json) -> Option<&'static Format> {
        FORMATS
            .iter()
            .find(|format| schema["format"] == format.name)
    }
}

impl Shape {
    pub(super) fn of(kind: Kind) -> &'static Shape {
        static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
            let schemas = Kind::ALL.iter().copied().map(schema::document);
            schemas.map(|schema| Shape::new(&schema)).collect()
        });
        &SHAPES[kind as usize]
    }

    /// Returns the words for this shape in a message, such as "a list".
    pub(super) fn noun(&self) -> &'static str {
        match self {
            Shape::Any(_) => "a value",
            Shape::Boolean => "true or false",
            Shape::Number(Number { whole: true, .. }) => "a whole number",
            Shape::Number(_) => "a number",
            Shape::Text | Shape::Choice(_) => "text",
            Shape::Formatted(format) => format.noun,
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
        }
    }

    pub(super) fn refuses_templates(&self) -> bool {
        match self {
            Shape::Boolean | Shape::Number(_) => true,
            Shape::Formatted(format) => !format.takes_templates,
            _ => false,
        }
    }

    fn new(whole: &Json) -> Shape {
        let schema = schema::without_null(whole);
        if let Some(choices) = schema::choices(schema) {
            return Shape::Choice(choices.into_iter().map(String::from).collect());
        }
        if let Some(format) = Format::named_by(schema) {
            return Shape::Formatted(format);
        }
        match schema::types(schema)[..] {
            ["boolean"] => Shape::Boolean,
            [name @ ("integer" | "number")] => Shape::Number(Number::new(schema, name)),
            ["string", ..] | [_, "string"] => Shape::Text,
            ["array"] => Shape::List(Box::new(Shape::new(&schema["items"]))),
            ["object"] => Shape::Map(Fields::new(schema)),
            // The schema `true` could not hold a description.
            _ if !schema.is_object() => Shape::Any(serde_json::json!({})),
            _ => Shape::Any(whole.clone()),
        }
    }
}

impl Number {
    fn new(schema: &Json, type_name: &str) -> Number {
        // schemars states the upper bound of small types only.
        let of_type = match schema["format"].as_str() {
            Some("uint32") => u32::MAX.into(),
            Some("int32") => i32::MAX.into(),
            _ => f64::INFINITY,
        };
        Number {
            whole: type_name == "integer",
            minimum: schema["minimum"].as_f64().unwrap_or(f64::NEG_INFINITY),
            maximum: schema["maximum"].as_f64().unwrap_or(of_type),
        }
    }
}

impl Fields {
    pub(super) fn shape_of(&self, name: &str) -> Option<&Shape> {
        let known = self.known.get(name).map(|field| &field.shape);
        known.or(self.others.as_deref())
    }

    /// A map with none of its fields is most likely text that holds a colon.
    pub(super) fn reads_as_text(&self, value: &Value) -> bool {
        self.takes_text && !value.entries().any(|(key, _)| self.known.contains_key(key))
    }

    pub(super) fn is_action(&self, name: &str) -> bool {
        self.known.get(name).is_some_and(|field| field.is_action)
    }

    /// Where templates are evaluated in the field `name`, given where they are in this map.
    pub(super) fn templates_in(&self, name: &str, around: Templates) -> Templates {
        match around {
            Templates::Nowhere if name == "valueFrom" || self.is_action(name) => Templates::Below,
            Templates::Nowhere => Templates::Nowhere,
            Templates::Below | Templates::Here => Templates::Here,
        }
    }

    fn new(schema: &Json) -> Fields {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let properties = &schema["properties"];
        let all_here = |names: Vec<&'static str>| {
            let has_all = names.iter().all(|name| properties.get(name).is_some());
            has_all.then_some(names)
        };
        let actions = all_here(ACTIONS.iter().map(|it| it.name).collect())
            .or_else(|| all_here(DESTINATIONS.iter().map(|it| it.name).collect()))
            .unwrap_or_default();
        let known = (properties.as_object().into_iter().flatten()).map(|(name, schema)| {
            let field = Field {
                shape: Shape::new(schema),
                required: required.iter().any(|required| required == name),
                is_action: actions.contains(&name.as_str()),
                description: [schema, schema::without_null(schema)]
                    .iter()
                    .find_map(|it| Some(it["description"].as_str()?.to_owned())),
            };
            (name.clone(), field)
        });
        let others = &schema["additionalProperties"];
        Fields {
            known: known.collect(),
            others: (others != false).then(|| Box::new(Shape::new(others))),
            takes_text: schema["x-or-text"] == true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_formats(schema: &Json) {
        if schema["format"].is_string() && schema::types(schema).contains(&"string") {
            assert!(Format::named_by(schema).is_some(), "FORMATS lacks {schema}");
        }
        match schema {
            Json::Object(fields) => fields.values().for_each(check_formats),
            Json::Array(items) => items.iter().for_each(check_formats),
            _ => {}
        }
    }

    #[test]
    fn every_format_has_its_parser() {
        for kind in Kind::ALL {
            check_formats(&schema::of_spec(*kind));
        }
    }
}
