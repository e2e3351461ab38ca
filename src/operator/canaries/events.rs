//! Events, for the turns in a Canary's life. Each is named after its turn, so that neither a
//! retry nor a second replica can raise it twice.

use super::describe::summary;
use super::status::Status;
use crate::operator::client::{Client, Fault, Request, Resource};
use crate::operator::conditions::this_second;
use crate::operator::mirror::key_of;
use crate::results::text;
use crate::spec::Key;
use crate::value::Value;

struct Turn {
    reason: &'static str,
    message: String,
    /// Tells it from other turns with this reason.
    occasion: String,
}

/// Called before `status` replaces `written`, so that a crash between the two loses no Event.
pub(super) async fn raise(
    client: &Client,
    canary: &Value,
    written: &Status,
    status: &Status,
) -> Result<(), Fault> {
    let Some(turn) = turn(written, status) else {
        return Ok(());
    };
    let key = key_of(canary);
    let hash = text::sha256(
        format!(
            "{} {} {}",
            canary["metadata"]["uid"], turn.reason, turn.occasion
        )
        .as_bytes(),
    );
    let stem = text::cut(&key.name, 200, "");
    let name = format!("{}.{}", stem.trim_end_matches(['.', '-']), &hash[..16]);
    let event = event(canary, &name, turn);
    match client
        .write(
            Resource::EVENT,
            &Key::new(&key.namespace, &name),
            Request::Create(&event),
        )
        .await
    {
        Ok(_) | Err(Fault::Outdated) => {}
        Err(Fault::NotLeading) => return Err(Fault::NotLeading),
        // The status matters more, and must not wait for this.
        Err(fault) => tracing::warn!(canary = %key, "{fault}"),
    }
    Ok(())
}

/// A first verdict is a turn only when it is a failure.
fn turn(written: &Status, status: &Status) -> Option<Turn> {
    if let Some(stalled) = status.condition("Stalled") {
        return (written.condition("Stalled") != Some(stalled)).then(|| Turn {
            reason: "Invalid",
            message: stalled.message.clone(),
            occasion: status.observed_generation.to_string(),
        });
    }
    let verdict = status.verdict?;
    (written.verdict.is_none_or(|before| before.ok) != verdict.ok).then(|| Turn {
        reason: if verdict.ok { "Passing" } else { "Failing" },
        message: summary(status, verdict.ok),
        // The verdict that it ends, which is the same for whichever replica sees the turn.
        occasion: match written.verdict {
            Some(before) => before.since.to_string(),
            None => status.run_generation.to_string(),
        },
    })
}

fn event(canary: &Value, name: &str, turn: Turn) -> Value {
    let kind = ["apiVersion", "kind"].map(|field| (field, canary[field].clone()));
    let identity =
        ["namespace", "name", "uid"].map(|field| (field, canary["metadata"][field].clone()));
    let now = Value::from(this_second());
    Value::map([
        ("metadata", Value::map([("name", name.into())])),
        (
            "involvedObject",
            Value::map(kind.into_iter().chain(identity)),
        ),
        (
            "type",
            if turn.reason == "Passing" {
                "Normal"
            } else {
                "Warning"
            }
            .into(),
        ),
        ("reason", turn.reason.into()),
        ("message", text::message(&turn.message).into()),
        ("source", Value::map([("component", "canaryd".into())])),
        ("firstTimestamp", now.clone()),
        ("lastTimestamp", now),
        ("count", 1.into()),
    ])
}
