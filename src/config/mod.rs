//! The `config` action. It works out a value, which the engine judges like any other answer, and
//! publishes it only once that has passed: a failed step never replaces a good output.

mod config_map;
mod file;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{Action, Context, Family, Literal, Policy, Role, read_spec, result_fields};
use crate::results::{Failure, Field, Findings, Output, Reason, Type};
use crate::spec::{KeyRef, NamedValue, Size};
use crate::tenancy::require_trust;
use crate::value::{Value, yaml};

/// The engine stamps a `templateRef` first. It adds the `value`, and the whole object under this
/// key, which no spec can give.
pub(crate) const STAMPED: &str = "template";

/// A flag's value is kept whole in the Canary's status, and sent to every client at each change.
const MAX_FLAG: Size = Size(32 << 10);

/// Publishes a value: in the report, and as a file, a ConfigMap or a feature flag.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    /// What to publish. Give this or `templateRef`.
    value: Option<Value>,
    /// The ClusterConfigTemplate to stamp into the Canary's namespace.
    #[serde(rename = "templateRef")]
    _template_ref: Option<TemplateRef>,
    /// Values for that template's params.
    #[serde(default, rename = "params")]
    #[schemars(with = "Vec<NamedValue>")]
    _params: Vec<Value>,
    /// A ConfigMap in the Canary's namespace for the operator to keep it in.
    config_map: Option<KeyRef>,
    /// A file to replace with it, relative to the spec's file.
    file: Option<String>,
    /// Also serve it as the feature flag `NAMESPACE/CANARY/STEP`.
    #[serde(default)]
    flag: bool,
    /// Publish an empty list, map or text too. Otherwise the last good output stays.
    #[serde(default)]
    allow_empty: bool,
    #[serde(skip)]
    stamped: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TemplateRef {
    /// May be left out.
    #[serde(rename = "kind")]
    _kind: Option<TemplateKind>,
    /// The template's name.
    #[serde(rename = "name")]
    _name: String,
}

#[derive(Deserialize, JsonSchema)]
enum TemplateKind {
    ClusterConfigTemplate,
}

// A sensitive value is refused, so none can be here.
result_fields! {
    []
    VALUE = Field::new("value", Type::Any).public().reported();
}

impl Action for Config {
    const NAME: &str = "config";
    const FAMILY: Family = Family::Config;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[];

    fn validate(fields: &mut Literal<'_>) {
        let has = |key: &str| fields.value.get(key).is_some();
        match (has("value"), has("templateRef")) {
            (true, true) => fields.refuse("templateRef", "give value or templateRef, not both"),
            (_, false) if has("params") => fields.refuse(
                "params",
                "these are a template's params, so they need templateRef; value reads the Canary's params",
            ),
            (false, false) => fields.refuse_whole("config needs a value or a templateRef"),
            _ => {}
        }
        if fields.value["params"].as_str().is_some() {
            fields.refuse_value("params", "params is a list, and cannot be a template");
        }
    }

    fn target(_: &Value, _: &str) -> Option<String> {
        None
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        if context.rendered.is_sensitive() {
            let message = "it holds a sensitive value, which is never published; \
                a source that is no secret can say sensitive: false";
            return Err(Failure::new(Reason::Forbidden, message));
        }
        let value = self.value();
        if is_empty(value) && !self.allow_empty {
            let message = "the value is empty, and is not published without allowEmpty: true";
            return Err(Failure::new(Reason::Empty, message));
        }
        if self.flag {
            within_limit("a flag's value", value.to_string().len(), MAX_FLAG)?;
        }
        found.set(VALUE, value.clone());
        Ok(())
    }

    async fn commit(&self, context: &Context<'_>) -> Result<Option<Output>, Failure> {
        let (file, key_ref) = (self.file.as_deref(), self.config_map.as_ref());
        let name = file.or(key_ref.map(|key_ref| key_ref.key.as_str()));
        let text = text_of(self.value(), name.unwrap_or_default());
        let named = key_ref.map(|key_ref| {
            let metadata = Value::map([("name", key_ref.name.as_str().into())]);
            let data = Value::map([(&key_ref.key, self.value().clone())]);
            Value::map([("metadata", metadata), ("data", data)])
        });
        let config_maps = (self.stamped.iter().chain(&named))
            .map(|written| config_map::build(written, context.objects.namespace()))
            .collect::<Result<_, _>>()?;
        let output = Output {
            config_maps,
            is_flag: self.flag,
            ..Output::new(self.value().clone(), &text)
        };
        if let Some(file) = file {
            require_trust(context.objects, "write a file")?;
            file::check_path(file, context.written["file"].as_str().unwrap_or_default())?;
            if context.may_publish {
                file::replace(context.folder.join(file), text).await?;
            }
        }
        Ok(Some(output))
    }

    fn parse(rendered: &Value) -> Result<Config, Failure> {
        let spec = rendered.as_map().map(|action| action.without(STAMPED));
        Ok(Config {
            stamped: rendered.get(STAMPED).cloned(),
            ..read_spec(&spec.into())?
        })
    }
}

impl Config {
    fn value(&self) -> &Value {
        self.value.as_ref().unwrap_or(&Value::Null)
    }
}

/// Also true of `{backends: []}`, and of what `join`, `tojson` or `toyaml` make of an empty list.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::List(items) => items.iter().all(is_empty),
        Value::Map(map) => map.iter().all(|(_, inner)| is_empty(inner)),
        Value::Text(text) => matches!(text.trim(), "" | "[]" | "{}"),
        _ => false,
    }
}

/// Text as it is; anything else as YAML, or as JSON under a `.json` name.
fn text_of(value: &Value, name: &str) -> String {
    match value {
        Value::Text(text) => text.to_string(),
        _ if name.to_ascii_lowercase().ends_with(".json") => {
            serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
        }
        _ => yaml::to_string(value),
    }
}

fn within_limit(what: &str, bytes: usize, limit: Size) -> Result<(), Failure> {
    if bytes <= limit.0 {
        return Ok(());
    }
    Err(Failure::new(
        Reason::Limit,
        format!("{what} is {bytes} bytes, over the limit of {limit}"),
    ))
}
