//! One Canary's flags, in flagd's JSON.
//!
//! A user's value only ever stands as a variant, and the document has no `$evaluators`, so a
//! `targeting` or `$ref` inside the value stays data.

use serde_json::json;

use crate::results::State;
use crate::value::Value;

/// The Canary's members of the `flags` object, joined by commas. Empty when it has no flag.
pub(super) fn members(state: &State) -> String {
    let verdict = (state.shown_verdict()).map(|verdict| (state.key.to_string(), verdict.ok.into()));
    let steps = state.run.iter().flat_map(|run| &run.steps);
    let values = steps.filter_map(|step| {
        let output = step.outputs.iter().find(|output| output.is_flag)?;
        Some((format!("{}/{}", state.key, step.name), output.value.clone()))
    });
    let members = (verdict.into_iter().chain(values))
        .filter_map(|(key, value)| Some(format!("{}:{}", json!(key), definition(value)?)));
    members.collect::<Vec<_>>().join(",")
}

/// Returns None for a value that JSON writes as null. No flag has that type, and some providers
/// would refuse the whole document.
fn definition(value: Value) -> Option<serde_json::Value> {
    let (variants, chosen) = match value {
        Value::Null => return None,
        Value::Float(number) if !number.is_finite() => return None,
        Value::Bool(is_on) => (
            json!({"on": true, "off": false}),
            if is_on { "on" } else { "off" },
        ),
        // Most SDKs have no flags of list type.
        Value::List(_) => (json!({"current": {"items": value}}), "current"),
        _ => (json!({"current": value}), "current"),
    };
    Some(json!({"state": "ENABLED", "variants": variants, "defaultVariant": chosen}))
}

/// A whole flag document from the members of several Canaries.
pub(super) fn document<'a>(members: impl Iterator<Item = &'a str>) -> String {
    format!(r#"{{"flags":{{{}}}}}"#, Vec::from_iter(members).join(","))
}
