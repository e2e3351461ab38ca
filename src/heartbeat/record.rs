//! What is stored of a Canary's heartbeats, and how that changes. The JSON is part of the store's
//! format and of a Canary's status.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::results::text;

const MAX_MESSAGE: usize = 256;
/// How far the clocks of replicas may differ. A time that is further ahead is from a wrong clock.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Records {
    /// How often these have been written.
    pub(crate) revision: i64,
    /// For each step, by its name: `loadedAt`, and the `last` report with `at`, `ok` and `message`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub(crate) steps: BTreeMap<String, Record>,
}

impl Records {
    pub(crate) fn is_unwritten(&self) -> bool {
        self.revision == 0
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    /// When the step was first loaded, by any replica.
    pub(crate) loaded_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last: Option<Report>,
}

impl Record {
    pub(super) fn new(loaded_at: Timestamp) -> Record {
        Record {
            loaded_at,
            last: None,
        }
    }

    /// When the present silence began.
    pub(crate) fn silent_since(&self) -> Timestamp {
        self.last.as_ref().map_or(self.loaded_at, |last| last.at)
    }

    pub(super) fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.silent_since().duration_since(now) > CLOCK_SKEW
    }

    /// A report whose sender is still waiting becomes the last, whatever the clocks say. One that
    /// is saved late yields to any that another replica has taken since.
    pub(super) fn take(&mut self, unsaved: &Unsaved, now: Timestamp) {
        let is_newer = |last: &Report| last.at > unsaved.report.at;
        if !unsaved.is_late || !self.last.as_ref().is_some_and(is_newer) || self.is_ahead_of(now) {
            self.last = Some(unsaved.report.clone());
        }
    }

    fn restart_silence(&mut self, now: Timestamp) {
        match &mut self.last {
            Some(last) => last.at = now,
            None => self.loaded_at = now,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Report {
    pub(crate) at: Timestamp,
    pub(crate) ok: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
}

impl Report {
    pub(crate) fn new(at: Timestamp, ok: bool, message: &str) -> Report {
        let message = text::cut(text::message(message).trim(), MAX_MESSAGE, "…");
        Report { at, ok, message }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Unsaved {
    pub(super) report: Report,
    /// A write of it has failed.
    pub(super) is_late: bool,
}

/// What one replica wants stored.
#[derive(Clone, Default)]
pub(crate) struct Change {
    /// The steps of the spec, and when this replica first loaded each.
    pub(super) steps: BTreeMap<String, Timestamp>,
    pub(super) reports: BTreeMap<String, Unsaved>,
    /// What was last seen in the storage. None until that has been read.
    pub(super) known: Option<Records>,
    /// A run has found a time in the future, which would keep its step green until then.
    pub(super) resets_future_times: bool,
}

impl Change {
    /// What to store in place of `stored`, if anything. Only the newest spec may add and remove steps.
    pub(crate) fn applied_to(
        &self,
        stored: &Records,
        is_newest_spec: bool,
        now: Timestamp,
    ) -> Option<Records> {
        // The storage has gone back, as when it is restored from a backup.
        let newer = (self.known.as_ref()).filter(|known| known.revision > stored.revision);
        let mut records = newer.unwrap_or(stored).clone();
        if is_newest_spec {
            (records.steps).retain(|step, _| self.steps.contains_key(step));
        }
        for (step, loaded_at) in &self.steps {
            let report = self.reports.get(step);
            if is_newest_spec || report.is_some() {
                let record = records.steps.entry(step.clone());
                let record = record.or_insert_with(|| Record::new(*loaded_at));
                report.iter().for_each(|report| record.take(report, now));
            }
        }
        for record in records.steps.values_mut() {
            if self.resets_future_times && record.is_ahead_of(now) {
                record.restart_silence(now);
            }
        }
        (records != *stored).then(|| Records {
            revision: records.revision.saturating_add(1),
            ..records
        })
    }

    /// A step's record as it will be once this is saved. None while that is not known.
    pub(super) fn record(&self, step: &str, now: Timestamp) -> Option<Record> {
        let (loaded_at, report) = (self.steps.get(step)?, self.reports.get(step));
        if self.known.is_none() && report.is_none() {
            return None;
        }
        let stored = self.known.as_ref().and_then(|known| known.steps.get(step));
        let mut record = stored.cloned().unwrap_or(Record::new(*loaded_at));
        report.iter().for_each(|report| record.take(report, now));
        Some(record)
    }

    /// Keeps `stored` if it is newer than what is known, since a watch may deliver a state after a
    /// write has returned a later one.
    pub(super) fn observe(&mut self, stored: Records) -> bool {
        let is_newer = (self.known.as_ref()).is_none_or(|known| known.revision < stored.revision);
        if is_newer {
            self.known = Some(stored);
        }
        is_newer
    }

    pub(super) fn matches_stored_steps(&self) -> bool {
        (self.known.as_ref()).is_some_and(|known| known.steps.keys().eq(self.steps.keys()))
    }
}
