//! The `config` action. It works out a value, which the engine judges like any other answer, and
//! publishes it only once that has passed: a failed step never replaces a good output.

mod compile;
mod file;
mod template;

use std::path::Path;
use std::sync::Arc;

pub(super) use compile::{ConfigPlan, link, stamped_by};
pub(super) use template::{Templates, stamp_jobs};

use super::tenancy::require_trust;
use crate::objects::Reader;
use crate::results::{Failure, Findings, Output, Reason};
use crate::spec::{Config, Size};
use crate::value::{Value, yaml};

/// It is kept whole in a Canary's status, and sent to every client at each change.
const LARGEST_FLAG: Size = Size(32 << 10);
/// The API server's limit.
const LARGEST_CONFIG_MAP: Size = Size(1 << 20);

/// A `config` action as rendered, its template stamped.
pub(super) struct Draft {
    spec: Config,
    stamped: Option<Value>,
    is_sensitive: bool,
}

/// Where a draft is published.
pub(super) struct Place<'a> {
    /// Its namespace, and whether that is trusted.
    pub(super) objects: &'a Reader,
    pub(super) folder: &'a Path,
    pub(super) plan: &'a ConfigPlan,
}

impl Draft {
    pub(super) fn new(spec: Config, rendered: &Value) -> Draft {
        Draft {
            is_sensitive: rendered.is_sensitive(),
            spec,
            stamped: rendered.get("template").cloned(),
        }
    }

    fn value(&self) -> &Value {
        self.spec.value.as_ref().unwrap_or(&Value::Null)
    }

    pub(super) fn evaluate(&self, found: &mut Findings) -> Result<(), Failure> {
        if self.is_sensitive {
            let message = "it holds a sensitive value, which is never published; \
                a source that is no secret can say sensitive: false";
            return Err(Failure::new(Reason::Forbidden, message));
        }
        let value = self.value();
        if holds_nothing(value) && !self.spec.allow_empty {
            let message = "the value is empty, and is not published without allowEmpty: true";
            return Err(Failure::new(Reason::Empty, message));
        }
        if self.spec.flag {
            within_limit("a flag's value", value.to_string().len(), LARGEST_FLAG)?;
        }
        found.set("value", value.clone());
        Ok(())
    }

    pub(super) async fn publish(
        &self,
        target: Arc<str>,
        place: Place<'_>,
    ) -> Result<Output, Failure> {
        let (file, key_ref) = (self.spec.file.as_deref(), self.spec.config_map.as_ref());
        let name = file.or(key_ref.map(|key_ref| key_ref.key.as_str()));
        let text = text_of(self.value(), name.unwrap_or_default());
        let named = key_ref.map(|key_ref| {
            let metadata = Value::map([("name", key_ref.name.as_str().into())]);
            let data = Value::map([(&key_ref.key, self.value().clone())]);
            Value::map([("metadata", metadata), ("data", data)])
        });
        let config_maps = (self.stamped.iter().chain(&named))
            .map(|written| config_map(written, place.objects.namespace()))
            .collect::<Result<_, _>>()?;
        let output = Output {
            config_maps,
            is_flag: self.spec.flag,
            ..Output::new(target, self.value().clone(), &text)
        };
        if let Some(file) = file {
            require_trust(place.objects, "write a file")?;
            place.plan.check_file(file)?;
            file::replace(place.folder.join(file), text).await?;
        }
        Ok(output)
    }
}

/// Also `{backends: []}`, and the text that an empty list gives through `join`, `tojson` or `toyaml`.
fn holds_nothing(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::List(items) => items.iter().all(holds_nothing),
        Value::Map(map) => map.iter().all(|(_, inner)| holds_nothing(inner)),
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

/// A whole ConfigMap that the API server would take, so that a mistake shows under `run` as well.
fn config_map(written: &Value, namespace: &str) -> Result<Value, Failure> {
    let invalid = |message: String| Failure::new(Reason::Template, message);
    let metadata = &written["metadata"];
    let name = metadata["name"].scalar_text().unwrap_or_default();
    if let Some(rule) = crate::spec::name_fault(&name) {
        return Err(invalid(format!(
            "{name:?} cannot name a ConfigMap: use {rule}"
        )));
    }
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let mut data = Vec::new();
    for (key, value) in written["data"].entries() {
        if key.is_empty()
            || key.len() > 253
            || key == "."
            || key.starts_with("..")
            || !key.chars().all(is_allowed)
        {
            return Err(invalid(format!(
                "{key:?} cannot be a ConfigMap's key: use letters, digits, -, _ and ."
            )));
        }
        data.push((
            key,
            value
                .scalar_text()
                .map_or_else(|| text_of(value, key), String::from),
        ));
    }
    let size = data.iter().map(|(key, text)| key.len() + text.len()).sum();
    within_limit("a ConfigMap's data", size, LARGEST_CONFIG_MAP)?;
    let as_text = |value: &Value| value.scalar_text().as_deref().into();
    let maps = ["labels", "annotations"].into_iter();
    let maps = maps
        .filter_map(|field| Some((field, metadata[field].as_map()?.map_values(as_text).into())));
    let identity = [
        ("name", Value::from(&*name)),
        ("namespace", namespace.into()),
    ];
    Ok(Value::map([
        ("apiVersion", "v1".into()),
        ("kind", "ConfigMap".into()),
        ("metadata", Value::map(maps.chain(identity))),
        (
            "data",
            Value::map(data.into_iter().map(|(key, text)| (key, text.into()))),
        ),
    ]))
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
