//! Fits a rendered `http` action to the endpoint that it calls, and to its owner's settings.

use crate::owner::Settings;
use crate::value::Value;

pub(super) fn adapt(mut action: Value, item: &Value, owner: &Settings) -> Value {
    // A port that is declared `h2c` need not speak HTTP/1.1 at all.
    if item["appProtocol"].as_str() == Some("h2c")
        && action["url"] == item["url"]
        && action["version"].is_null()
    {
        action = with(&action, "version", "2".into());
    }
    if !owner.status.is_empty() {
        let statuses = owner.status.iter().map(ToString::to_string).collect();
        action = expecting(&action, "status", statuses);
    }
    if let Some(text) = &owner.body_contains {
        action = expecting(&action, "bodyContains", text.as_str().into());
    }
    if let Some(most) = owner.max_redirects {
        action = with(&action, "maxRedirects", most.into());
    }
    if !owner.headers.is_empty() {
        let is_replaced =
            |name: &str| (owner.headers.keys()).any(|it| it.eq_ignore_ascii_case(name));
        let kept = action["headers"].entries();
        let kept = kept
            .filter(|(name, _)| !is_replaced(name))
            .map(|(name, value)| (name, value.clone()));
        let added = (owner.headers.iter()).map(|(name, value)| (&**name, value.as_str().into()));
        action = with(&action, "headers", Value::map(kept.chain(added)));
    }
    action
}

fn expecting(action: &Value, field: &str, value: Value) -> Value {
    with(
        action,
        "expect",
        with(&action.exposed()["expect"], field, value),
    )
}

/// Sets one field. A map that is sensitive as a whole stays sensitive.
fn with(map: &Value, field: &str, value: Value) -> Value {
    let fields = map.exposed().as_map().cloned().unwrap_or_default();
    let changed = Value::from(fields.with(field, value));
    match map {
        Value::Secret(_) => changed.into_secret(),
        _ => changed,
    }
}
