//! What has become of an announced incident that was merged, that ended only in part, or that ended
//! while no daemon watched.

use std::sync::Arc;

use crate::destination::{Event, Notice};
use crate::history::Millis;
use crate::incidents::{
    Cause, Incident, Outcome, Site, Situation, Summary, TargetName, Whereabouts,
};
use crate::results::text;

/// How many of the targets that still fail a note names.
const NAMED: usize = 3;

pub(super) enum Fate<'a> {
    /// The same fault is open under another id, as after a restart.
    Renamed(&'a Arc<Incident>),
    MergedInto(&'a Arc<Incident>),
    Ended(Outcome),
    /// Another shard has its Canary now, and tells of it under the same key.
    HandedOver,
    Unknown,
}

/// `open_shared` are the shared incidents that are open.
pub(super) fn fate<'a>(
    incident: &Summary,
    open_shared: &[&'a Arc<Incident>],
    situation: &Situation<'a>,
    site: &Site,
) -> Fate<'a> {
    let has_same_key =
        |it: &Incident| it.cause == incident.cause && *it.key(&site.location) == *incident.key;
    let same = match (incident.cause, incident.targets.first()) {
        (Cause::Target, Some(target)) => situation.holder(target).filter(|it| has_same_key(it)),
        _ => open_shared.iter().copied().find(|it| has_same_key(it)),
    };
    if let Some(same) = same {
        return Fate::Renamed(same);
    }
    if let Some(successor) = open_shared
        .iter()
        .find(|it| incident.merged_into == Some(it.id))
    {
        return Fate::MergedInto(successor);
    }
    // A successor that has ended may have left a target down, so only the targets can tell.
    let (mut outcomes, mut is_unknown) = (Vec::new(), false);
    for target in &incident.targets {
        match situation.whereabouts(target) {
            Whereabouts::In(holder) => return Fate::MergedInto(holder),
            Whereabouts::Left(outcome) => outcomes.push(outcome),
            Whereabouts::OtherShard => {}
            Whereabouts::Unknown => is_unknown = true,
        }
    }
    let count = |outcome: &&Outcome| outcomes.iter().filter(|it| it == outcome).count();
    match outcomes.iter().max_by_key(count) {
        _ if is_unknown => Fate::Unknown,
        Some(commonest) => Fate::Ended(*commonest),
        None => Fate::HandedOver,
    }
}

/// The end of a shared incident that has left some targets failing. Told at once, it would be an
/// all-clear for as long as their own incidents wait.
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

    /// There is one once each of those targets has recovered too, or its own incident is due.
    pub(super) fn notice(
        &mut self,
        situation: &Situation,
        wait: Millis,
        now: Millis,
    ) -> Option<Notice> {
        let mut is_judged = true;
        self.still_failing.retain(|target| {
            let holder = situation.holder(target);
            is_judged &= holder.is_none_or(|it| !it.is_provisional);
            holder.is_some()
        });
        let notice = || Notice::new(Event::Resolved, self.incident.clone());
        match self.still_failing.len() {
            0 => Some(notice()),
            count if is_judged && now - self.since >= wait => Some(Notice {
                note: Some(self.note()),
                still_failing: Some(count),
                ..notice()
            }),
            _ => None,
        }
    }

    fn note(&self) -> String {
        let named = self.still_failing.iter().take(NAMED).map(|it| &*it.target);
        let named = text::listed(&Vec::from_iter(named), self.still_failing.len());
        format!("Still failing: {named}")
    }
}
