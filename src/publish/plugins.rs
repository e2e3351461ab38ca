//! Presets and Plugins, as `/api/v1/plugins` gives them.

use std::io::{self, Write};

use super::SpecErrors;
use super::report::write_json;
use crate::results::{Failure, PluginState, Plugins, PresetState};
use crate::spec::Key;
use crate::value::Value;

pub(super) fn write(all: &Plugins, errors: &SpecErrors, out: &mut dyn Write) -> io::Result<()> {
    let presets: Value = all.presets().iter().map(|it| preset(it, errors)).collect();
    let plugins: Value = all.snapshot().iter().map(|it| plugin(it, errors)).collect();
    let mut entries = presets.items().iter().chain(plugins.items());
    // A file that does not load may hold presets that are not listed.
    let ok = errors.all.is_empty() && entries.all(|entry| entry["ok"].as_bool() == Some(true));
    let mut answer = vec![
        ("ok", ok.into()),
        ("plugins", plugins),
        ("presets", presets),
    ];
    if !errors.all.is_empty() {
        let all = errors.all.iter().map(|error| Value::from(error.as_str()));
        answer.push(("errors", all.collect()));
    }
    write_json(&Value::map(answer), out)
}

fn preset(state: &PresetState, errors: &SpecErrors) -> Value {
    let own = [("plugins", state.plugins.into())];
    let (failure, error) = (state.failure.as_ref(), errors.of_preset(state));
    entry(&state.key, state.is_resolved(), failure, error, own)
}

fn plugin(state: &PluginState, errors: &SpecErrors) -> Value {
    let holder = if state.preset.is_some() {
        "spec"
    } else {
        "status"
    };
    let options = (state.good.as_ref()).map(|good| good.object[holder]["optionValues"].clone());
    let own = [
        ("preset", state.preset.clone().into()),
        ("cluster", state.cluster.clone().into()),
        ("optionValues", options.into()),
    ];
    let (failure, error) = (state.failure.as_ref(), errors.of_plugin(state));
    entry(&state.key, state.is_resolved(), failure, error, own)
}

fn entry(
    key: &Key,
    ok: Option<bool>,
    failure: Option<&Failure>,
    error: Option<&str>,
    own: impl IntoIterator<Item = (&'static str, Value)>,
) -> Value {
    let common = [
        ("namespace", key.namespace.clone().into()),
        ("name", key.name.clone().into()),
        ("ok", error.map_or(ok, |_| Some(false)).into()),
    ];
    Value::map(
        common
            .into_iter()
            .chain(failure.into_iter().flat_map(cause))
            .chain(error.map(|error| ("error", error.into())))
            .chain(own),
    )
}

pub(super) fn cause(failure: &Failure) -> [(&'static str, Value); 2] {
    [
        ("reason", failure.reason.name().into()),
        ("message", failure.message.as_str().into()),
    ]
}
