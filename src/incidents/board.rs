//! All incidents at one moment. It never changes, so readers share it and hold no lock.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Group, Incident, IncidentId, Member, Targets};
use crate::spec::Key;

#[derive(Default)]
pub(crate) struct Board {
    /// Each list has the newest first.
    pub(crate) open: Vec<Arc<Incident>>,
    pub(crate) ended: Vec<Arc<Incident>>,
    /// For each Canary that has any, its targets that are in an open incident, step by step.
    pub(super) holdings: BTreeMap<Key, Vec<Holding>>,
    /// The same of Canaries that other replicas run, as far as their status tells.
    elsewhere: BTreeMap<Key, Vec<Holding>>,
}

#[derive(Clone)]
pub(crate) struct Holding {
    pub(crate) member: Member,
    pub(crate) incident: Arc<Incident>,
}

impl Incident {
    /// What lists are in order of.
    pub(crate) fn rank(&self) -> (Reverse<Timestamp>, IncidentId) {
        (Reverse(self.started_at), self.id)
    }
}

impl Board {
    pub(crate) fn find(&self, id: IncidentId) -> Option<&Arc<Incident>> {
        self.open.iter().chain(&self.ended).find(|it| it.id == id)
    }

    pub(crate) fn holdings_of(&self, canary: &Key) -> &[Holding] {
        let holdings = self.holdings.get(canary).or(self.elsewhere.get(canary));
        holdings.map_or(&[], Vec::as_slice)
    }

    /// The targets of an open incident, Canary by Canary. A status may not name them all.
    pub(crate) fn members_of(&self, id: IncidentId) -> impl Iterator<Item = &Member> {
        let elsewhere = (self.elsewhere.iter()).filter(|(key, _)| !self.holdings.contains_key(key));
        let holdings = (self.holdings.iter().chain(elsewhere)).flat_map(|(_, holdings)| holdings);
        holdings.filter_map(move |it| (it.incident.id == id).then_some(&it.member))
    }

    /// Those of each Canary that runs here.
    pub(crate) fn own_holdings(&self) -> impl Iterator<Item = &Vec<Holding>> {
        self.holdings.values()
    }

    /// Adds the incidents of Canaries that other replicas run. Each status tells of a shared
    /// incident's targets in that Canary alone, so those are added up.
    pub(super) fn add_elsewhere(&mut self, canaries: &BTreeMap<Key, Vec<Holding>>) {
        let mut incidents: BTreeMap<IncidentId, Incident> = BTreeMap::new();
        for holdings in canaries.values() {
            let parts: BTreeMap<_, _> = holdings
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
        // While a Canary changes hands, its incident may be here already.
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
