//! A Notifier's `when`, applied to open incidents. It remembers its verdicts, and bounds its work.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::{Notifier, Params};
use crate::incidents::{Incident, IncidentId, Severity, Site, Situation, Summary};
use crate::results::Reason;

/// The steps of work that one Notifier may take in a round, so that it cannot hold up the others.
const STEPS_IN_A_ROUND: usize = 1_000_000;
/// What it costs to prepare an incident for `when`.
const STEPS_TO_PREPARE: usize = 200;

#[derive(Clone, PartialEq)]
pub(super) enum Verdict {
    Accepted,
    Declined,
    /// `when` could not be evaluated, for this reason.
    Failed(Arc<str>),
    /// There is no work left in this round.
    Later,
}

pub(super) struct Filter {
    plan: Arc<Notifier>,
    params: Params,
    steps_left: usize,
    verdicts: HashMap<IncidentId, (Basis, Verdict)>,
    searches: HashMap<IncidentId, Search>,
}

/// An incident is judged again when one of these changes.
type Basis = (Severity, Reason, usize);

/// How far the members of a shared incident have been judged.
struct Search {
    basis: Basis,
    declined: usize,
    has_found: bool,
}

fn basis(incident: &Incident) -> Basis {
    (incident.severity, incident.reason, incident.target_count())
}

impl Filter {
    pub(super) fn new(plan: Arc<Notifier>, params: Params) -> Filter {
        Filter {
            plan,
            params,
            steps_left: 0,
            verdicts: HashMap::new(),
            searches: HashMap::new(),
        }
    }

    pub(super) fn begin_round(&mut self, is_open: impl Fn(&IncidentId) -> bool) {
        self.steps_left = STEPS_IN_A_ROUND;
        self.verdicts.retain(|id, _| is_open(id));
        self.searches.retain(|id, _| is_open(id));
    }

    pub(super) fn judge(&mut self, incident: &Incident, site: &Site) -> Verdict {
        if !self.plan.has_when() {
            return Verdict::Accepted;
        }
        if let Some((_, verdict)) =
            (self.verdicts.get(&incident.id)).filter(|it| it.0 == basis(incident))
        {
            return verdict.clone();
        }
        let verdict = self.evaluate(incident, site);
        if verdict != Verdict::Later {
            self.verdicts
                .insert(incident.id, (basis(incident), verdict.clone()));
        }
        verdict
    }

    /// Whether it would take some member of `shared`, had that failed alone. A search that runs out of
    /// work says no, and goes on in the next round.
    pub(super) fn takes_a_member(
        &mut self,
        shared: &Incident,
        situation: &Situation,
        site: &Site,
    ) -> bool {
        let known = self
            .searches
            .remove(&shared.id)
            .filter(|it| it.basis == basis(shared));
        let mut search = known.unwrap_or(Search {
            basis: basis(shared),
            declined: 0,
            has_found: false,
        });
        let is_over = search.has_found || search.declined >= shared.target_count();
        let members = situation.board.members_of(shared.id).skip(search.declined);
        for member in members.take(if is_over { 0 } else { usize::MAX }) {
            // A Canary that was just taken over has no results yet.
            let alone = situation.alone(shared, member);
            match alone.map_or(Verdict::Later, |it| self.evaluate(&it, site)) {
                Verdict::Later => break,
                Verdict::Declined => search.declined += 1,
                Verdict::Accepted | Verdict::Failed(_) => {
                    search.has_found = true;
                    break;
                }
            }
        }
        self.searches.entry(shared.id).or_insert(search).has_found
    }

    fn evaluate(&mut self, incident: &Incident, site: &Site) -> Verdict {
        if self.steps_left == 0 {
            return Verdict::Later;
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
