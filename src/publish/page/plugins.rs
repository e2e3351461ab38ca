//! The overview's lists of presets and Plugins: the unresolved ones, and the rest with their
//! values.

use serde::Serialize;

use super::paged::Paged;
use super::query::Query;
use crate::publish::SpecErrors;
use crate::results::{Failure, PluginState, PresetState, text};
use crate::value::Value;

const ROWS_PER_PAGE: usize = 20;
const MAX_PREVIEW_LENGTH: usize = 2048;

#[derive(Serialize)]
pub(super) struct PluginSection<'a> {
    /// These three ignore the search.
    total: usize,
    failed: usize,
    pending: usize,
    unresolved: Paged<Row<'a>>,
    plugins: Paged<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    kind: &'static str,
    key: String,
    preset: &'a str,
    cluster: &'a str,
    is_pending: bool,
    /// Both are empty unless it has failed.
    reason: &'static str,
    message: &'a str,
    /// Why its file does not load.
    error: Option<&'a str>,
    #[serde(serialize_with = "preview")]
    values: Option<&'a Value>,
}

impl<'a> PluginSection<'a> {
    pub(super) fn new(
        presets: &'a [PresetState],
        plugins: &'a [PluginState],
        errors: &'a SpecErrors,
        query: &Query,
    ) -> PluginSection<'a> {
        // A healthy preset gets no row, since its Plugins are listed.
        let presets = presets.iter().map(|it| Row::of_preset(it, errors));
        let mut rows = Vec::from_iter(presets.filter(|row| row.is_pending || row.has_error()));
        rows.extend(plugins.iter().map(|it| Row::of_plugin(it, errors)));
        let has_failed = |row: &Row| !row.reason.is_empty();
        let total = rows.len();
        let failed = rows.iter().filter(|row| has_failed(row)).count();
        let pending = rows.iter().filter(|row| row.is_pending).count();

        let search = query.search();
        rows.retain(|row| {
            let texts = [
                row.kind,
                &row.key,
                row.cluster,
                row.reason,
                row.message,
                row.error.unwrap_or_default(),
            ];
            query.get("state").is_none() && search.without(&texts).is_satisfied()
        });
        let (unresolved, mut rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(Row::has_error);
        rest.sort_by_key(|row| !row.is_pending);
        PluginSection {
            total,
            failed,
            pending,
            unresolved: Paged::new(query, "unresolved", ROWS_PER_PAGE, unresolved),
            plugins: Paged::new(query, "plugins", ROWS_PER_PAGE, rest),
        }
    }
}

impl<'a> Row<'a> {
    fn has_error(&self) -> bool {
        !self.reason.is_empty() || self.error.is_some()
    }

    fn of_preset(state: &'a PresetState, errors: &'a SpecErrors) -> Row<'a> {
        let (key, failure) = (state.key.to_string(), state.failure.as_ref());
        Row {
            error: errors.of_preset(state),
            ..Row::new("PluginPreset", key, failure, state.is_pending)
        }
    }

    fn of_plugin(state: &'a PluginState, errors: &'a SpecErrors) -> Row<'a> {
        let (key, failure) = (state.key.to_string(), state.failure.as_ref());
        Row {
            preset: state.preset.as_deref().unwrap_or_default(),
            cluster: state.cluster.as_deref().unwrap_or_default(),
            values: state.good.as_ref().map(|good| &good.helm_values),
            error: errors.of_plugin(state),
            ..Row::new("Plugin", key, failure, state.is_pending)
        }
    }

    fn new(
        kind: &'static str,
        key: String,
        failure: Option<&'a Failure>,
        is_pending: bool,
    ) -> Row<'a> {
        Row {
            kind,
            key,
            preset: "",
            cluster: "",
            is_pending,
            reason: failure.map_or("", |failure| failure.reason.name()),
            message: failure.map_or("", |failure| &failure.message),
            error: None,
            values: None,
        }
    }
}

fn preview<S: serde::Serializer>(values: &Option<&Value>, to: S) -> Result<S::Ok, S::Error> {
    let written = values.and_then(|values| serde_json::to_string_pretty(values).ok());
    (written.map(|written| text::cut(&written, MAX_PREVIEW_LENGTH, "…"))).serialize(to)
}
