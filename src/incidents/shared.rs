//! The open shared incidents: how targets join and leave one, and how it summarizes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::Ledger;
use super::quorum::Onset;
use super::records::{Assignment, SharedKey, Target};
use super::{Cause, Group, Incident, Labels, Membership, Outcome, StepId, Targets};
use crate::results::{CheckResult, Micros, Reason};

/// What the targets of a shared incident have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SharedIdentity {
    pub(super) cause: Cause,
    pub(super) tenant: Option<Arc<str>>,
    /// The subject. A step's name is prefixed with its Canary, and the network's is empty.
    pub(super) name: Arc<str>,
}

impl SharedIdentity {
    pub(super) fn new(
        cause: Cause,
        tenant: Option<Arc<str>>,
        subject: &Arc<str>,
        member: &StepId,
    ) -> Self {
        let name = match cause {
            Cause::Network => Arc::default(),
            Cause::Step => format!("{}/{subject}", member.canary).into(),
            _ => subject.clone(),
        };
        SharedIdentity {
            cause,
            tenant,
            name,
        }
    }
}

pub(super) struct SharedIncident {
    pub(super) incident: Arc<Incident>,
    identity: SharedIdentity,
    pub(super) onset: Onset,
    /// When the cause was seen to be over. The incident stays open until its targets have left.
    pub(super) over_since: Option<Micros>,
    /// How many targets have left with each outcome. The most common one becomes the incident's.
    exits: BTreeMap<Outcome, usize>,
    /// The largest membership so far, which the incident shows once it has ended.
    peak: (usize, Targets),
    /// Its `Opened` event has not been emitted yet.
    is_new: bool,
}

#[derive(Default)]
pub(super) struct SharedIncidents {
    open: BTreeMap<SharedKey, SharedIncident>,
    keys: BTreeMap<SharedIdentity, SharedKey>,
    last_key: u32,
}

impl SharedIncidents {
    pub(super) fn get(&self, key: SharedKey) -> Option<&SharedIncident> {
        self.open.get(&key)
    }

    pub(super) fn get_mut(&mut self, key: SharedKey) -> Option<&mut SharedIncident> {
        self.open.get_mut(&key)
    }

    pub(super) fn find(&self, identity: &SharedIdentity) -> Option<SharedKey> {
        self.keys.get(identity).copied()
    }

    pub(super) fn has_any(&self, cause: Cause) -> bool {
        self.keys.keys().any(|identity| identity.cause == cause)
    }

    pub(super) fn incidents(&self) -> impl Iterator<Item = &Arc<Incident>> {
        self.open.values().map(|shared| &shared.incident)
    }

    /// Opens an incident for the `failing` targets. Returns None if there are none.
    pub(super) fn open<'a>(
        &mut self,
        identity: SharedIdentity,
        subject: Arc<str>,
        onset: Onset,
        failing: impl Iterator<Item = &'a Target<'a>> + Clone,
        ledger: &mut Ledger,
    ) -> Option<SharedKey> {
        let first = failing.clone().min_by_key(|it| it.result.problem_since())?;
        let labels = first
            .labels()
            .map(|(name, value)| (name.into(), value.into()));
        let group = Group {
            labels: common_labels(labels.collect(), failing),
            ..Group::default()
        };
        let started_at = first.result.problem_since();
        let (id, reason) = (ledger.new_id(), first.result.problem()?);
        let targets = Targets::Many(Arc::new(group));
        let incident = Incident::new(id, identity.cause, subject, started_at, reason, targets);
        Some(self.insert(identity, Arc::new(incident), onset, true))
    }

    /// Restores an incident from a Canary's status. Other Canaries may restore the same one.
    pub(super) fn inherit(&mut self, holding: &Membership, tenant: Option<Arc<str>>) -> SharedKey {
        let incident = &holding.incident;
        let identity = SharedIdentity::new(
            incident.cause,
            tenant,
            &incident.subject,
            &holding.member.step,
        );
        let Some(key) = self.find(&identity) else {
            let started_at = incident.started_at.as_microsecond();
            let onset = Onset {
                first_failure: started_at,
                last_pass: started_at - 1,
            };
            return self.insert(identity, incident.clone(), onset, false);
        };
        // Statuses may differ in age. A merge only removes labels and a severity only rises, so
        // those tell which copy is newer.
        let age = |it: &Incident| (std::cmp::Reverse(it.labels().len()), it.severity);
        if let Some(known) = self.open.get_mut(&key)
            && age(incident) > age(&known.incident)
        {
            known.incident = incident.clone();
        }
        key
    }

    fn insert(
        &mut self,
        identity: SharedIdentity,
        incident: Arc<Incident>,
        onset: Onset,
        is_new: bool,
    ) -> SharedKey {
        self.last_key = self.last_key.wrapping_add(1);
        let key = SharedKey(self.last_key);
        self.keys.insert(identity.clone(), key);
        let shared = SharedIncident {
            peak: (0, incident.targets.clone()),
            incident,
            identity,
            onset,
            over_since: None,
            exits: BTreeMap::new(),
            is_new,
        };
        self.open.insert(key, shared);
        key
    }

    /// Prepares an incident for targets that are about to join. Labels route an alert and must
    /// never change, so a new incident replaces this one if the targets lack any of its labels.
    pub(super) fn admit<'a>(
        &mut self,
        key: SharedKey,
        joiners: impl Iterator<Item = &'a Target<'a>>,
        ledger: &mut Ledger,
    ) {
        let Some(shared) = self.open.get_mut(&key) else {
            return;
        };
        let Targets::Many(group) = &shared.incident.targets else {
            return;
        };
        let labels = common_labels(group.labels.clone(), joiners);
        if labels == group.labels {
            return;
        }
        let successor = Incident {
            id: ledger.new_id(),
            targets: Targets::Many(Arc::new(Group {
                labels,
                ..Group::default()
            })),
            ..(*shared.incident).clone()
        };
        let id = successor.id;
        shared.peak.0 = 0;
        let merged = std::mem::replace(&mut shared.incident, Arc::new(successor));
        if !std::mem::replace(&mut shared.is_new, true) {
            ledger.end(merged, Outcome::Merged, Some(id));
        }
    }

    /// Moves a target from its current incident, if any, into a shared one.
    pub(super) fn join(&mut self, key: SharedKey, target: &mut Target<'_>, ledger: &mut Ledger) {
        target.record.came_from = target.shared_key().or(target.record.came_from);
        match std::mem::replace(&mut target.record.assignment, Assignment::Shared(key)) {
            Assignment::Own(own) => {
                ledger.end(own, Outcome::Merged, self.get(key).map(|it| it.incident.id));
            }
            other => self.leave(other, Outcome::Merged, ledger),
        }
    }

    /// Removes a target from its incident. A single-target incident ends with that.
    pub(super) fn leave(&mut self, assignment: Assignment, outcome: Outcome, ledger: &mut Ledger) {
        match assignment {
            Assignment::None => {}
            Assignment::Own(incident) => ledger.end(incident, outcome, None),
            Assignment::Shared(key) => {
                if let Some(shared) = self.open.get_mut(&key) {
                    *shared.exits.entry(outcome).or_default() += 1;
                }
            }
        }
    }

    /// Removes a target whose Canary has moved to another replica, without ending its incident.
    pub(super) fn hand_over(&mut self, assignment: Assignment) {
        if let Assignment::Shared(key) = assignment
            && let Some(shared) = self.open.get_mut(&key)
        {
            shared.exits.clear();
        }
    }

    /// Updates each incident from its members, and ends those that have none left.
    pub(super) fn refresh(&mut self, targets: &[Target<'_>], ledger: &mut Ledger) {
        let mut members: BTreeMap<SharedKey, Vec<&Target>> = BTreeMap::new();
        let mut leavers: BTreeMap<SharedKey, Vec<&Target>> = BTreeMap::new();
        for target in targets {
            if let Some(key) = target.shared_key() {
                members.entry(key).or_default().push(target);
            }
            if let Some(key) = target.record.came_from {
                leavers.entry(key).or_default().push(target);
            }
        }
        for (key, empty) in self
            .open
            .extract_if(.., |key, _| !members.contains_key(key))
        {
            self.keys.remove(&empty.identity);
            // An incident that was handed over has no exits, and continues on the other replica.
            if let Some((outcome, _)) = empty.exits.iter().max_by_key(|(_, count)| **count) {
                let incident = Incident {
                    targets: empty.peak.1,
                    ..(*empty.incident).clone()
                };
                let still_failing = leavers.get(&key).into_iter().flatten();
                let still_failing = still_failing.map(|it| it.member()).collect();
                ledger.end_empty(incident, *outcome, still_failing);
            }
        }
        for (shared, members) in self.open.values_mut().zip(members.values()) {
            let summarized = summarize(&shared.incident, members, shared.peak.0);
            if members.len() >= shared.peak.0 {
                shared.peak = (members.len(), summarized.targets.clone());
            }
            if std::mem::take(&mut shared.is_new) {
                shared.incident = Arc::new(summarized);
                ledger.record_opened(&shared.incident);
            } else {
                ledger.replace(&mut shared.incident, summarized);
            }
        }
    }
}

/// Keeps the `labels` that every one of `targets` has.
fn common_labels<'a>(mut labels: Labels, targets: impl Iterator<Item = &'a Target<'a>>) -> Labels {
    for target in targets {
        labels.retain(|(name, value)| target.labels().any(|it| it == (name, value)));
    }
    labels
}

pub(super) fn most_common(reasons: impl Iterator<Item = Reason>) -> Option<Reason> {
    let mut counts: BTreeMap<Reason, usize> = BTreeMap::new();
    for reason in reasons {
        *counts.entry(reason).or_default() += 1;
    }
    let most_common = counts.into_iter().max_by_key(|(_, count)| *count);
    most_common.map(|(reason, _)| reason)
}

/// The first result with the most common reason and, within a sample, the most common message.
fn representative<'a>(
    results: impl Iterator<Item = &'a CheckResult> + Clone,
) -> Option<&'a CheckResult> {
    const SAMPLE: usize = 64;
    let reason = most_common(results.clone().filter_map(CheckResult::problem));
    let sample = Vec::from_iter(results.filter(|it| it.problem() == reason).take(SAMPLE));
    let alike = |one: &&CheckResult| sample.iter().filter(|it| it.message == one.message).count();
    sample.iter().copied().rev().max_by_key(alike)
}

/// Recomputes an incident from its members. `peak` is the most members that it has had.
fn summarize(incident: &Incident, members: &[&Target<'_>], peak: usize) -> Incident {
    let mut incident = incident.clone();
    let known = || members.iter().filter(|member| !member.is_frozen());
    let confirmed = || members.iter().filter(|member| member.is_confirmed());
    // The few members that remain after the rest recover are not representative of the outage.
    if confirmed().count() * 2 > peak
        && let Some(representative) = representative(confirmed().map(|member| member.result))
    {
        incident.update_message(representative);
    }
    if let Some(impact) = known().map(|member| member.impact()).max() {
        // A member with no current result may be the worst one, so the impact cannot improve
        // without it.
        let is_whole = known().count() == members.len();
        incident.impact = if is_whole {
            impact
        } else {
            impact.max(incident.impact)
        };
    }
    if let Some(severity) = known().map(|member| member.severity()).max() {
        incident.escalate_to(severity);
    }
    if let Targets::Many(group) = &mut incident.targets {
        let listed = members.iter().take(Group::LISTED).map(|it| it.member());
        let group = Arc::make_mut(group);
        (group.first, group.count) = (listed.collect(), members.len());
    }
    incident
}
