//! Which changes of a Canary's status get an Event.

use super::describe::summary;
use super::status::Status;
use crate::operator::client::{ApiError, Client};
use crate::operator::events::NewEvent;
use crate::operator::mirror::key_of;
use crate::value::Value;

/// Called before `status` replaces `written`, so that a crash between the two loses no Event.
pub(super) async fn record(
    client: &Client,
    canary: &Value,
    written: &Status,
    status: &Status,
) -> Result<(), ApiError> {
    let Some(transition) = transition(written, status) else {
        return Ok(());
    };
    match transition.record(client, canary).await {
        Ok(()) => {}
        Err(ApiError::NotLeading) => return Err(ApiError::NotLeading),
        // The status matters more, and must not wait for this.
        Err(error) => tracing::warn!(canary = %key_of(canary), "{error}"),
    }
    Ok(())
}

/// A first verdict is a transition only when it is a failure.
fn transition(written: &Status, status: &Status) -> Option<NewEvent> {
    if let Some(stalled) = status.condition("Stalled") {
        return (written.condition("Stalled") != Some(stalled))
            .then(|| NewEvent::invalid(&stalled.message, status.observed_generation));
    }
    let verdict = status.verdict?;
    (written.verdict.is_none_or(|before| before.ok) != verdict.ok).then(|| NewEvent {
        is_warning: !verdict.ok,
        reason: if verdict.ok { "Passing" } else { "Failing" },
        message: summary(status, verdict.ok),
        // The verdict that it ends, which is the same for whichever replica sees the transition.
        dedup_key: match written.verdict {
            Some(before) => before.since.to_string(),
            None => status.run_generation.to_string(),
        },
    })
}
