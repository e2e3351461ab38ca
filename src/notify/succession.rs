//! What has become of an announced incident that was merged, or that ended while no daemon watched.

use std::sync::Arc;

use crate::incidents::{Cause, Incident, Outcome, Site, Situation, Summary, Whereabouts};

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
