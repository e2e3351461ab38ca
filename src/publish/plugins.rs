//! Presets and Plugins, as `/api/v1/plugins` gives them.

use std::io::{self, Write};

use super::report::write_json;
use crate::results::{Failure, PluginState, Plugins, PresetState};
use crate::spec::Key;
use crate::value::Value;

pub(super) fn write(all: &Plugins, out: &mut dyn Write) -> io::Result<()> {
    let presets: Value = all.presets().iter().map(preset).collect();
    let plugins: Value = all.snapshot().iter().map(plugin).collect();
    let mut entries = presets.items().iter().chain(plugins.items());
    let ok = entries.all(|entry| entry["ok"].as_bool() == Some(true));
    write_json(
        &Value::map([
            ("ok", ok.into()),
            ("plugins", plugins),
            ("presets", presets),
        ]),
        out,
    )
}

fn preset(state: &PresetState) -> Value {
    let own = [("plugins", state.plugins.into())];
    entry(&state.key, state.is_resolved(), state.failure.as_ref(), own)
}

fn plugin(state: &PluginState) -> Value {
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
    entry(&state.key, state.is_resolved(), state.failure.as_ref(), own)
}

fn entry(
    key: &Key,
    ok: Option<bool>,
    failure: Option<&Failure>,
    own: impl IntoIterator<Item = (&'static str, Value)>,
) -> Value {
    let common = [
        ("namespace", key.namespace.clone().into()),
        ("name", key.name.clone().into()),
        ("ok", ok.into()),
    ];
    Value::map(
        common
            .into_iter()
            .chain(failure.into_iter().flat_map(cause))
            .chain(own),
    )
}

pub(super) fn cause(failure: &Failure) -> [(&'static str, Value); 2] {
    [
        ("reason", failure.reason.name().into()),
        ("message", failure.message.as_str().into()),
    ]
}
