//! A Notifier's status. Every shard sends, so each writes its own entry, and the conditions follow from
//! all of them. Doc comments here become descriptions in the CRD. No I/O.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::incidents::Summary;
use crate::notify::Report;
use crate::operator::conditions::{self, Condition, Conditions};
use crate::results::text;

/// A shard renews its entry this often, and one that has not for three times as long has been removed.
const RENEWAL: SignedDuration = SignedDuration::from_hours(1);
const MAX_ANNOUNCED_BYTES: usize = 128 << 10;

/// Whether its messages are delivered.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::operator) struct NotifierStatus {
    /// The `metadata.generation` that the operator last saw, or -1.
    observed_generation: i64,
    /// `Ready` unless some shard cannot deliver. `Stalled` while the spec does not load.
    #[schemars(schema_with = "conditions::schema")]
    conditions: Vec<Condition>,
    /// The kind of destination, such as `slack`.
    #[serde(skip_serializing_if = "String::is_empty")]
    destination: String,
    /// One entry for each shard of the operator.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shards: Vec<Shard>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Shard {
    /// The shard's Lease, as `NAMESPACE/NAME`.
    lease: String,
    /// When its leader last wrote this entry.
    #[schemars(with = "String")]
    updated_at: Timestamp,
    /// Why it cannot deliver.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// When it last delivered a message, to the minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    last_delivery: Option<Timestamp>,
    /// Without a store: the incidents whose end it has yet to deliver, for the next leader.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    announced: Vec<serde_json::Map<String, serde_json::Value>>,
}

/// What this shard's leader knows of a Notifier.
pub(super) struct ShardState<'a> {
    pub(super) lease: &'a str,
    pub(super) generation: i64,
    pub(super) spec_error: Option<&'a str>,
    pub(super) report: &'a Report,
    pub(super) now: Timestamp,
}

impl NotifierStatus {
    /// An entry that cannot be read is left out.
    pub(super) fn announced_by(&self, lease: &str) -> Vec<Summary> {
        let own = self.shards.iter().filter(|shard| shard.lease == lease);
        let written = own.flat_map(|shard| &shard.announced);
        written
            .filter_map(|it| serde_json::from_value(it.clone().into()).ok())
            .collect()
    }

    pub(super) fn updated(&self, known: &ShardState) -> NotifierStatus {
        let is_other = |shard: &&Shard| {
            shard.lease != known.lease && known.now.duration_since(shard.updated_at) < RENEWAL * 3
        };
        let others = self.shards.iter().filter(is_other).cloned();
        let mut shards = Vec::from_iter(others.chain([self.own_entry(known)]));
        shards.sort_by(|left, right| left.lease.cmp(&right.lease));
        let conditions = Conditions {
            earlier: &self.conditions,
            generation: known.generation,
        };
        let error = shards.iter().find_map(|shard| shard.error.as_deref());
        let destination = known
            .report
            .checked
            .as_ref()
            .map_or("", |it| it.destination.name);
        NotifierStatus {
            observed_generation: known.generation,
            conditions: match (known.spec_error, error) {
                (Some(error), _) => conditions.stalled(error),
                (None, Some(error)) => conditions.ready(false, "Failing", error),
                _ if shards.iter().any(|shard| shard.last_delivery.is_some()) => {
                    conditions.ready(true, "Delivering", "its last message was delivered")
                }
                _ => conditions.ready(true, "Loaded", "no message has been sent yet"),
            },
            destination: destination.into(),
            shards,
        }
    }

    fn own_entry(&self, known: &ShardState) -> Shard {
        let written = self.shards.iter().find(|shard| shard.lease == known.lease);
        let written = written.cloned().unwrap_or_default();
        let minute = |time: Timestamp| Timestamp::from_second(time.as_second() / 60 * 60).ok();
        let mut entry = Shard {
            lease: known.lease.into(),
            updated_at: written.updated_at,
            error: known.report.error.clone(),
            last_delivery: known
                .report
                .totals
                .last_delivery
                .and_then(minute)
                .or(written.last_delivery),
            announced: announced(&known.report.announced),
        };
        if entry != written || known.now.duration_since(written.updated_at).abs() > RENEWAL {
            entry.updated_at = Timestamp::from_second(known.now.as_second()).unwrap_or(known.now);
        }
        entry
    }
}

/// Shortens each incident to what is needed to detect its end and to announce it.
fn announced(incidents: &[Summary]) -> Vec<serde_json::Map<String, serde_json::Value>> {
    let mut budget = MAX_ANNOUNCED_BYTES;
    let fit = |incident: &Summary| {
        let short = Summary {
            message: text::cut(&incident.message, 200, "…").into(),
            targets: incident.targets.iter().take(3).cloned().collect(),
            ..incident.clone()
        };
        let json = serde_json::to_value(short).ok()?;
        budget = budget.checked_sub(json.to_string().len())?;
        let mut fields = json.as_object()?.clone();
        // The API server would drop them, and the status would never be as it was written.
        fields.retain(|_, value| !value.is_null());
        Some(fields)
    };
    incidents.iter().map_while(fit).collect()
}
