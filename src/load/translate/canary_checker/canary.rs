//! Translates the metadata and the schedule of a Canary.

use super::steps;
use crate::load::translate::draft::Draft;
use crate::load::translate::reader::{Field, Fields};
use crate::load::translate::text::duration;
use crate::spec::{API_VERSION, Kind};
use crate::value::Value;

pub(super) fn translate(written: &Field<'_>) -> Draft {
    let document = written.fields();
    let mut draft = Draft::default();
    draft.set("apiVersion", API_VERSION, &document.get("apiVersion"));
    draft.set("kind", Kind::Canary.name(), &document.get("kind"));
    // The status is not part of the spec, so it is marked as read and ignored.
    document.get("status");
    let metadata = document.get("metadata");
    draft.set("metadata", metadata.value.clone(), &metadata);
    let spec = document.get("spec").fields();
    if let Some(rest) = without_suspension(metadata.value) {
        draft.set("metadata", rest, &metadata);
        draft.set("spec.suspend", true, &metadata);
    }
    let replicas = spec.get("replicas");
    if replicas.number() == Some(0) {
        draft.set("spec.suspend", true, &replicas);
    }
    schedule(&spec, draft.at("spec"));
    spec.get("icon").warn_dropped("it only decorates");
    steps::translate(&spec, draft.at("spec"));
    draft
}

/// The metadata without the annotation that pauses a Canary, if it has that.
fn without_suspension(metadata: &Value) -> Option<Value> {
    let annotations = metadata["annotations"].as_map()?;
    if annotations.get("suspend")?.scalar_text()? != "true" {
        return None;
    }
    let (metadata, rest) = (metadata.as_map()?, annotations.without("suspend"));
    Some(match rest.as_slice() {
        [] => metadata.without("annotations").into(),
        _ => metadata.with("annotations", rest.into()).into(),
    })
}

fn schedule(spec: &Fields<'_>, draft: &mut Draft) {
    let (schedule, interval) = (spec.get("schedule"), spec.get("interval"));
    match (schedule.text(), interval.positive()) {
        (Some(text), seconds) => {
            if seconds.is_some() {
                interval.warn_dropped("schedule takes its place");
            }
            written_schedule(text.trim(), &schedule, draft);
        }
        (None, Some(seconds)) => {
            let every = format!("@every {}", duration(u64::from(seconds) * 1000));
            draft.set("schedule", every, &interval);
        }
        // Suspending the Canary would make `run` pass without checking anything.
        (None, None) => spec.whole.warn(
            "with no schedule canary-checker's daemon never runs this, and canaryd's runs it every \
             minute: add a schedule, or replicas: 0",
        ),
    }
}

fn written_schedule(text: &str, from: &Field<'_>, draft: &mut Draft) {
    let zoned = text.strip_prefix("CRON_TZ=").or(text.strip_prefix("TZ="));
    if let Some((zone, times)) = zoned.and_then(|rest| rest.split_once(' ')) {
        draft.set("timeZone", zone, from);
        draft.set("schedule", times.trim(), from);
    } else if text == "@never" {
        from.warn("@never becomes suspend: true, so `run` needs --canary to run it");
        draft.set("suspend", true, from);
    } else {
        draft.set("schedule", text, from);
    }
}
