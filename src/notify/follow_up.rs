//! Follows up on an announced incident that was merged, ended only in part, or ended while no
//! daemon was running.

use std::sync::Arc;

use crate::destination::{Event, Notice};
use crate::history::Millis;
use crate::incidents::{
    Cause, Incident, Outcome, Site, Snapshot, Summary, TargetName, TargetStatus,
};
use crate::results::text;

/// The most targets that a note names as still failing.
const MAX_NAMED: usize = 3;

pub(super) enum Disposition<'a> {
    /// The same fault is open under another id, as after a restart.
    Renamed(&'a Arc<Incident>),
    MergedInto(&'a Arc<Incident>),
    Ended(Outcome),
    /// Another shard now runs its Canary, and reports it under the same key.
    HandedOver,
    Unknown,
}

/// `open_shared` are the shared incidents that are open.
pub(super) fn disposition<'a>(
    incident: &Summary,
    open_shared: &[&'a Arc<Incident>],
    snapshot: &Snapshot<'a>,
    site: &Site,
) -> Disposition<'a> {
    let has_same_key =
        |it: &Incident| it.cause == incident.cause && *it.key(&site.location) == *incident.key;
    let same = match (incident.cause, incident.targets.first()) {
        (Cause::Target, Some(target)) => snapshot.incident_of(target).filter(|it| has_same_key(it)),
        _ => open_shared.iter().copied().find(|it| has_same_key(it)),
    };
    if let Some(same) = same {
        return Disposition::Renamed(same);
    }
    if let Some(successor) = open_shared
        .iter()
        .find(|it| incident.merged_into == Some(it.id))
    {
        return Disposition::MergedInto(successor);
    }
    // A successor that has ended may have left a target down, so the targets themselves are
    // checked.
    let (mut outcomes, mut is_unknown) = (Vec::new(), false);
    for target in &incident.targets {
        match snapshot.target_status(target) {
            TargetStatus::In(open) => return Disposition::MergedInto(open),
            TargetStatus::Left(outcome) => outcomes.push(outcome),
            TargetStatus::OtherShard => {}
            TargetStatus::Unknown => is_unknown = true,
        }
    }
    let count = |outcome: &&Outcome| outcomes.iter().filter(|it| it == outcome).count();
    match outcomes.iter().max_by_key(count) {
        _ if is_unknown => Disposition::Unknown,
        Some(most_common) => Disposition::Ended(*most_common),
        None => Disposition::HandedOver,
    }
}

/// The end of a shared incident that has left some targets failing. It is delayed, because it would
/// read as an all-clear until those targets' own incidents are announced.
pub(super) struct PartialEnd {
    incident: Summary,
    still_failing: Vec<TargetName>,
    since: Millis,
}

impl PartialEnd {
    pub(super) fn new(incident: Summary, still_failing: Vec<TargetName>, now: Millis) -> Self {
        PartialEnd {
            incident,
            still_failing,
            since: now,
        }
    }

    /// Returns the notice once each of those targets has recovered too, or its own incident is due.
    pub(super) fn notice(
        &mut self,
        snapshot: &Snapshot,
        wait: Millis,
        now: Millis,
    ) -> Option<Notice> {
        let mut is_settled = true;
        self.still_failing.retain(|target| {
            let open = snapshot.incident_of(target);
            is_settled &= open.is_none_or(|it| !it.is_provisional);
            open.is_some()
        });
        let notice = || Notice::new(Event::Resolved, self.incident.clone());
        match self.still_failing.len() {
            0 => Some(notice()),
            count if is_settled && now - self.since >= wait => Some(Notice {
                note: Some(self.note()),
                still_failing: Some(count),
                ..notice()
            }),
            _ => None,
        }
    }

    fn note(&self) -> String {
        let named = self
            .still_failing
            .iter()
            .take(MAX_NAMED)
            .map(|it| &*it.target);
        let named = text::listed(&Vec::from_iter(named), self.still_failing.len());
        format!("Still failing: {named}")
    }
}
