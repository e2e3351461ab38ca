//! Builds the ConfigMap that holds an output.

use super::{text_of, within_limit};
use crate::results::{Failure, Reason};
use crate::spec::Size;
use crate::value::Value;

/// The API server's limit.
const MAX_CONFIG_MAP: Size = Size(1 << 20);

/// A whole ConfigMap that the API server would take, so that a mistake shows under `run` as well.
pub(super) fn build(written: &Value, namespace: &str) -> Result<Value, Failure> {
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
    within_limit("a ConfigMap's data", size, MAX_CONFIG_MAP)?;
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
