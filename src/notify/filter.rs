//! Applies a Notifier's `when` to open incidents. It caches its verdicts, and bounds its work.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::{Notifier, Params};
use crate::incidents::{Incident, IncidentId, Severity, Site, Snapshot, Summary};
use crate::results::Reason;

/// The evaluation steps that one Notifier may use in a round, so that it cannot delay the others.
const STEPS_PER_ROUND: usize = 1_000_000;
/// What it costs to prepare an incident for `when`.
const STEPS_TO_PREPARE: usize = 200;

#[derive(Clone, PartialEq)]
pub(super) enum Verdict {
    Accepted,
    Declined,
    /// `when` could not be evaluated, for this reason.
    Failed(Arc<str>),
    /// This round's budget is used up.
    Deferred,
}

pub(super) struct Filter {
    plan: Arc<Notifier>,
    params: Params,
    steps_left: usize,
    verdicts: HashMap<IncidentId, (CacheKey, Verdict)>,
    scans: HashMap<IncidentId, MemberScan>,
}

/// An incident is evaluated again when one of these changes.
type CacheKey = (Severity, Reason, usize);

/// The progress of evaluating a shared incident's members one by one.
struct MemberScan {
    cache_key: CacheKey,
    declined: usize,
    has_found: bool,
}

fn cache_key(incident: &Incident) -> CacheKey {
    (incident.severity, incident.reason, incident.target_count())
}

impl Filter {
    pub(super) fn new(plan: Arc<Notifier>, params: Params) -> Filter {
        Filter {
            plan,
            params,
            steps_left: 0,
            verdicts: HashMap::new(),
            scans: HashMap::new(),
        }
    }

    pub(super) fn begin_round(&mut self, is_open: impl Fn(&IncidentId) -> bool) {
        self.steps_left = STEPS_PER_ROUND;
        self.verdicts.retain(|id, _| is_open(id));
        self.scans.retain(|id, _| is_open(id));
    }

    pub(super) fn verdict_on(&mut self, incident: &Incident, site: &Site) -> Verdict {
        if !self.plan.has_when() {
            return Verdict::Accepted;
        }
        if let Some((_, verdict)) =
            (self.verdicts.get(&incident.id)).filter(|it| it.0 == cache_key(incident))
        {
            return verdict.clone();
        }
        let verdict = self.evaluate(incident, site);
        if verdict != Verdict::Deferred {
            self.verdicts
                .insert(incident.id, (cache_key(incident), verdict.clone()));
        }
        verdict
    }

    /// Whether `when` would accept some member of `shared` if that had failed alone. A scan that
    /// runs out of budget returns false, and resumes in the next round.
    pub(super) fn accepts_any_member(
        &mut self,
        shared: &Incident,
        snapshot: &Snapshot,
        site: &Site,
    ) -> bool {
        let known = self
            .scans
            .remove(&shared.id)
            .filter(|it| it.cache_key == cache_key(shared));
        let mut scan = known.unwrap_or(MemberScan {
            cache_key: cache_key(shared),
            declined: 0,
            has_found: false,
        });
        let is_over = scan.has_found || scan.declined >= shared.target_count();
        let members = snapshot.board.members_of(shared.id).skip(scan.declined);
        for member in members.take(if is_over { 0 } else { usize::MAX }) {
            // A Canary that was just taken over has no results yet.
            let alone = snapshot.incident_if_alone(shared, member);
            match alone.map_or(Verdict::Deferred, |it| self.evaluate(&it, site)) {
                Verdict::Deferred => break,
                Verdict::Declined => scan.declined += 1,
                Verdict::Accepted | Verdict::Failed(_) => {
                    scan.has_found = true;
                    break;
                }
            }
        }
        self.scans.entry(shared.id).or_insert(scan).has_found
    }

    fn evaluate(&mut self, incident: &Incident, site: &Site) -> Verdict {
        if self.steps_left == 0 {
            return Verdict::Deferred;
        }
        let (holds, steps) = self
            .plan
            .accepts(&Summary::new(incident, site), &self.params);
        self.steps_left = self.steps_left.saturating_sub(steps + STEPS_TO_PREPARE);
        match holds {
            Ok(true) => Verdict::Accepted,
            Ok(false) => Verdict::Declined,
            Err(why) => Verdict::Failed(why.into()),
        }
    }
}
