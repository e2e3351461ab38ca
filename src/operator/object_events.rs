//! Tells an object's owner of an incident of one of its targets, with an Event on that object.
//!
//! The owner may be untrusted, and could otherwise read answers through a trusted Canary. So an
//! Event gives the target and the reason, and never the result's message.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::Shared;
use super::client::ApiError;
use super::events::NewEvent;
use crate::incidents::{Board, Impact, Incident, IncidentId, Outcome, Targets};
use crate::objects::{self, Query};
use crate::value::Value;

const TICK: Duration = Duration::from_secs(1);
const MAX_EVENTS_PER_TICK: usize = 20;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server deletes an Event after an hour, so a long incident is recorded again.
const REPEAT_SECONDS: i64 = 1800;

/// The last Event that was recorded for an open incident.
struct Recorded {
    incident: Arc<Incident>,
    /// The item that its target came from.
    item: Value,
    period: i64,
}

/// Never returns.
pub(super) async fn run(shared: &Shared) {
    let mut recorded: HashMap<IncidentId, Recorded> = HashMap::new();
    loop {
        sleep(TICK).await;
        let board = shared.incidents.board();
        if let Err(error) = record_changes(shared, &board, &mut recorded).await {
            tracing::debug!("{error}");
        }
    }
}

/// Work that an error or the limit leaves undone is resumed at the next tick.
async fn record_changes(
    shared: &Shared,
    board: &Board,
    recorded: &mut HashMap<IncidentId, Recorded>,
) -> Result<(), ApiError> {
    let is_own = |it: &&Arc<Incident>| !it.is_elsewhere && !it.is_provisional;
    let open: HashMap<_, _> = (board.open.iter().filter(is_own).map(|it| (it.id, it))).collect();
    let ended = recorded.keys().filter(|id| !open.contains_key(id)).copied();
    for id in Vec::from_iter(ended.take(MAX_EVENTS_PER_TICK)) {
        let end = board.find(id).and_then(|incident| incident.end.as_ref());
        if let Some(event) = end.and_then(|end| recovery_event(&recorded[&id], end.outcome)) {
            record(shared, &recorded[&id], event).await?;
        }
        recorded.remove(&id);
    }
    let now = Timestamp::now().as_second();
    let changed = open.into_values().filter_map(|incident| {
        let period = (now - incident.started_at.as_second()) / REPEAT_SECONDS;
        let is_known = |it: &Recorded| (it.period, it.incident.impact) == (period, incident.impact);
        if recorded.get(&incident.id).is_some_and(is_known) {
            return None;
        }
        Some(Recorded {
            item: item_of(shared, incident)?,
            incident: incident.clone(),
            period,
        })
    });
    for entry in Vec::from_iter(changed.take(MAX_EVENTS_PER_TICK)) {
        record(shared, &entry, failure_event(shared, &entry)).await?;
        recorded.insert(entry.incident.id, entry);
    }
    Ok(())
}

fn item_of(shared: &Shared, incident: &Incident) -> Option<Value> {
    let Targets::One { step, .. } = &incident.targets else {
        return None;
    };
    let run = shared.environment.store.get(&step.canary)?.state().run?;
    let results = run.steps.iter().find(|it| it.name == step.name)?;
    Some(results.latest(&incident.subject)?.item.clone()?.into())
}

fn failure_event(
    shared: &Shared,
    Recorded {
        incident,
        item,
        period,
    }: &Recorded,
) -> NewEvent {
    let (reason, state) = match incident.impact {
        Impact::Degraded => ("TargetDegraded", "degraded"),
        Impact::Tolerated | Impact::Down => ("TargetDown", "down"),
    };
    // A lookup's problem says only what the object itself holds.
    let problem = item.get("broken").and(item["message"].as_str());
    let (target, cause) = (&incident.subject, incident.reason.name());
    let what = problem.map_or_else(|| format!("{target} is {state} ({cause})"), String::from);
    NewEvent {
        is_warning: true,
        reason,
        message: format!("{what}; see {}", shared.incidents.url_of(incident)),
        dedup_key: format!("{} {period}", incident.id),
    }
}

/// A lookup's problem never passes: once it is fixed, it is gone.
fn recovery_event(
    Recorded { incident, item, .. }: &Recorded,
    outcome: Outcome,
) -> Option<NewEvent> {
    let what = match outcome {
        Outcome::Recovered => "is up again",
        Outcome::Gone if item.get("broken").is_some() => "no longer has a problem",
        _ => return None,
    };
    Some(NewEvent {
        is_warning: false,
        reason: "TargetRecovered",
        message: format!("{} {what}", incident.subject),
        dedup_key: incident.id.to_string(),
    })
}

/// The object is read with the Canary's own rights, so a spec that makes an item up cannot put
/// Events where it may not look.
async fn record(shared: &Shared, entry: &Recorded, event: NewEvent) -> Result<(), ApiError> {
    let Targets::One { step, .. } = &entry.incident.targets else {
        return Ok(());
    };
    let item = &entry.item;
    let (kind, names) = match item.get("metadata") {
        Some(metadata) => (item, metadata),
        None => (&item["object"], &item["object"]),
    };
    let [api_version, kind, namespace, name] = [
        &kind["apiVersion"],
        &kind["kind"],
        &names["namespace"],
        &names["name"],
    ]
    .map(|value| value.as_str().unwrap_or_default());
    let query = Query::named(api_version, kind, namespace, name);
    let reader = shared.environment.reader_for(&step.canary.namespace);
    let object = match timeout(LOOKUP_TIMEOUT, reader.list(&query)).await {
        Ok(Ok(mut found)) => found.pop(),
        Ok(Err(objects::Error::Unavailable(why))) => return Err(ApiError::Unavailable(why)),
        Ok(Err(_)) | Err(_) => None,
    };
    let Some(object) = object else {
        return Ok(());
    };
    match event.record(&shared.client, &object).await {
        Err(ApiError::Refused(why)) => {
            tracing::warn!("{why}");
            Ok(())
        }
        outcome => outcome,
    }
}
