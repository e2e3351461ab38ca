//! Logs what a daemon's Canaries and Plugins do.

use std::collections::BTreeSet;

use crate::results::{Changes, Event, Events, Failure, Store};
use crate::spec::{Key, Kind};

/// Never returns.
pub(super) async fn canaries(mut events: Events) {
    loop {
        match events.next().await {
            Ok(event) => log_event(&event),
            Err(missed) => tracing::warn!(events = missed.0, "the log has fallen behind"),
        }
    }
}

fn log_event(event: &Event) {
    match event {
        Event::RunFinished { canary, run } => {
            tracing::debug!(%canary, ok = run.ok, seconds = run.duration_seconds, "ran");
        }
        Event::TargetsChanged { canary, targets } => {
            for turn in targets.iter() {
                let (step, target) = (&*turn.step, &*turn.target);
                let reason = turn.reason.map(|reason| reason.name());
                tracing::debug!(%canary, step, target, ok = reason.is_none(), reason, "turned");
            }
        }
        Event::VerdictChanged {
            canary,
            cause: Some(first),
        } => {
            let (step, target, reason) = (&*first.step, &*first.target, first.reason.name());
            tracing::warn!(%canary, step, target, reason, cause = &*first.message, "failing");
        }
        Event::VerdictChanged {
            canary,
            cause: None,
        } => tracing::info!(%canary, "passing"),
        Event::Removed { canary } => tracing::debug!(%canary, "removed"),
    }
}

/// Never returns.
pub(super) async fn plugins(store: &Store) {
    let all = &store.plugins;
    let plugin = |key: &Key| all.get(key).map(|one| (one.is_pending, one.failure));
    let preset = |key: &Key| all.preset(key).map(|one| (one.is_pending, one.failure));
    tokio::join!(
        log(Kind::Plugin, all.changes(), plugin),
        log(Kind::PluginPreset, all.preset_changes(), preset),
    );
}

/// `status_of` gives whether an object is pending and why it failed, or None if it is gone.
async fn log(
    kind: Kind,
    mut changes: Changes,
    status_of: impl Fn(&Key) -> Option<(bool, Option<Failure>)>,
) {
    let (kind, mut failing) = (kind.name(), BTreeSet::new());
    loop {
        for key in changes.next().await {
            match status_of(&key) {
                Some((
                    _,
                    Some(Failure {
                        reason, message, ..
                    }),
                )) if failing.insert(key.clone()) => {
                    tracing::warn!(kind, name = %key, reason = reason.name(), cause = message, "not resolved");
                }
                Some((false, None)) if failing.remove(&key) => {
                    tracing::info!(kind, name = %key, "resolved")
                }
                None => drop(failing.remove(&key)),
                _ => {}
            }
        }
    }
}
