//! An immutable snapshot of all incidents, which readers share without a lock.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Group, Incident, IncidentId, Member, Targets};
use crate::spec::Key;

#[derive(Default)]
pub(crate) struct Board {
    /// Both lists are sorted newest first.
    pub(crate) open: Vec<Arc<Incident>>,
    pub(crate) ended: Vec<Arc<Incident>>,
    /// The targets that are in an open incident, by Canary and in the order of its steps.
    pub(super) memberships: BTreeMap<Key, Vec<Membership>>,
    /// The same for Canaries that other replicas run, as read from their status.
    elsewhere: BTreeMap<Key, Vec<Membership>>,
}

#[derive(Clone)]
pub(crate) struct Membership {
    pub(crate) member: Member,
    pub(crate) incident: Arc<Incident>,
}

impl Incident {
    /// The sort key of incident lists: newest first, then by id.
    pub(crate) fn rank(&self) -> (Reverse<Timestamp>, IncidentId) {
        (Reverse(self.started_at), self.id)
    }
}

impl Board {
    pub(crate) fn find(&self, id: IncidentId) -> Option<&Arc<Incident>> {
        self.open.iter().chain(&self.ended).find(|it| it.id == id)
    }

    pub(crate) fn memberships_of(&self, canary: &Key) -> &[Membership] {
        let memberships = self.memberships.get(canary).or(self.elsewhere.get(canary));
        memberships.map_or(&[], Vec::as_slice)
    }

    /// The targets of an open incident, grouped by Canary. The list may be incomplete for a Canary
    /// that another replica runs, because a status has limited room.
    pub(crate) fn members_of(&self, id: IncidentId) -> impl Iterator<Item = &Member> {
        let elsewhere =
            (self.elsewhere.iter()).filter(|(key, _)| !self.memberships.contains_key(key));
        let memberships =
            (self.memberships.iter().chain(elsewhere)).flat_map(|(_, memberships)| memberships);
        memberships.filter_map(move |it| (it.incident.id == id).then_some(&it.member))
    }

    /// The memberships of each Canary that this replica runs.
    pub(crate) fn own_memberships(&self) -> impl Iterator<Item = &Vec<Membership>> {
        self.memberships.values()
    }

    /// Adds the incidents of Canaries that other replicas run. A status lists only its own Canary's
    /// part of a shared incident, so the parts are added up.
    pub(super) fn add_elsewhere(&mut self, canaries: &BTreeMap<Key, Vec<Membership>>) {
        let mut incidents: BTreeMap<IncidentId, Incident> = BTreeMap::new();
        for memberships in canaries.values() {
            let parts: BTreeMap<_, _> = memberships
                .iter()
                .map(|it| (it.incident.id, &it.incident))
                .collect();
            for (id, part) in parts {
                let Some(whole) = incidents.get_mut(&id) else {
                    incidents.insert(id, (**part).clone());
                    continue;
                };
                if let Targets::Many(group) = &mut whole.targets {
                    let group = Arc::make_mut(group);
                    group.count = group.count.saturating_add(part.target_count());
                    group.first.extend(part.first_targets());
                    group.first.truncate(Group::LISTED);
                }
            }
        }
        // During a takeover, an incident may be both in a status and tracked here.
        self.open
            .iter()
            .for_each(|own| drop(incidents.remove(&own.id)));
        let incidents = incidents.into_values().map(|incident| Incident {
            is_elsewhere: true,
            ..incident
        });
        self.open.extend(incidents.map(Arc::new));
        self.elsewhere = canaries.clone();
    }

    pub(super) fn sort(&mut self) {
        self.open.sort_by_cached_key(|incident| incident.rank());
        self.ended.sort_by_cached_key(|incident| incident.rank());
    }
}
