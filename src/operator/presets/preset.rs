//! Writes one preset's status, from what has been written of its Plugins.

use std::sync::Arc;

use super::{PresetStatus, Writer};
use crate::objects::Metadata;
use crate::operator::client::Resource;
use crate::operator::conditions::Conditions;
use crate::operator::workers::ReconcileResult;
use crate::results::text;
use crate::spec::Key;
use crate::value::from_value;

#[derive(Default)]
struct Tally {
    plugins: usize,
    failed: usize,
    first_failure: Option<String>,
    /// Something is yet to be resolved or written.
    is_pending: bool,
}

pub(super) async fn write(writer: Arc<Writer>, key: Key) -> ReconcileResult {
    let (loaded, presets) = (writer.resolved.lock().clone(), &writer.presets);
    let source = loaded.presets.get(&key);
    let Some((source, preset)) = source.and_then(|source| Some((source, source.current(presets)?)))
    else {
        return Ok(false);
    };
    let written: PresetStatus = from_value(&preset["status"]).unwrap_or_default();
    let generation = Metadata::of(&preset).generation();
    let conditions = Conditions {
        earlier: &written.conditions,
        generation,
    };
    let tally = tally(&writer, &key);
    // While Plugins are being written, only a new generation or a first failure is reported.
    let is_seen = written.observed_generation == generation;
    let is_known_to_fail = is_seen
        && written
            .conditions
            .first()
            .is_some_and(|ready| ready.status == "False");
    let conditions = match (
        &source.error,
        source.list_error.as_ref().or(tally.first_failure.as_ref()),
    ) {
        (Some(error), _) => conditions.stalled(error),
        (_, Some(_)) if tally.is_pending && source.list_error.is_none() && is_known_to_fail => {
            return Ok(false);
        }
        (_, Some(failure)) => conditions.ready(false, "Unresolved", &text::message(failure)),
        _ if tally.is_pending && is_seen => return Ok(false),
        _ if tally.is_pending => {
            conditions.reconciling("Pending", "its Plugins are being resolved and written")
        }
        _ if tally.plugins == 0 => conditions.ready(true, "Resolved", "it selects no cluster"),
        _ => conditions.ready(true, "Resolved", "every Plugin is resolved"),
    };
    let status = PresetStatus {
        observed_generation: generation,
        conditions,
        plugins: tally.plugins,
        failed: tally.failed,
    };
    if status == written {
        return Ok(false);
    }
    writer
        .shared
        .client
        .write_status(Resource::PRESET, &preset, &status)
        .await?;
    Ok(true)
}

fn tally(writer: &Writer, key: &Key) -> Tally {
    let store = &writer.shared.environment.store.plugins;
    let Some(preset) = store.preset(key) else {
        return Tally {
            is_pending: true,
            ..Tally::default()
        };
    };
    let mut tally = Tally {
        first_failure: preset.failure.map(|failure| failure.message),
        is_pending: preset.is_pending,
        ..Tally::default()
    };
    let (states, written) = (store.of_preset(key), writer.written.lock());
    for state in states {
        let report = written.get(&state.key).filter(|(last, _)| *last == state);
        let failure =
            (state.failure.as_ref().map(|failure| &failure.message)).or_else(|| report?.1.as_ref());
        tally.plugins += 1;
        tally.failed += usize::from(failure.is_some());
        tally.is_pending |= report.is_none() || state.is_pending;
        tally.first_failure = tally.first_failure.or_else(|| failure.cloned());
    }
    tally
}
