//! Looks for one shared cause. It evaluates each group of candidates, and moves targets into and
//! out of shared incidents.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grouping::{self, Candidates};
use super::ledger::Ledger;
use super::quorum::{self, Decision, Onset, Vote};
use super::records::{Claim, SharedKey, StepView, Target};
use super::shared::{SharedIncidents, most_common};
use super::{Cause, Outcome};
use crate::results::{Micros, TargetState};

pub(super) struct Correlation<'a, 'b> {
    pub(super) cause: Cause,
    pub(super) steps: &'a [StepView<'a>],
    pub(super) targets: &'b mut [Target<'a>],
    pub(super) shared: &'b mut SharedIncidents,
    pub(super) ledger: &'b mut Ledger,
    /// The subject of a network incident.
    pub(super) site: &'b Arc<str>,
}

impl<'a> Correlation<'a, '_> {
    /// Returns the earliest deadline of a decision that is still pending.
    pub(super) fn apply(mut self) -> Option<Micros> {
        let mut frozen = self.review_members();
        let grouper = grouping::Grouper {
            cause: self.cause,
            steps: self.steps,
            targets: self.targets,
            shared: self.shared,
            site: self.site,
            now: self.now(),
        };
        let groups = grouper.candidates(|target| self.is_suspect(target));
        let evaluate = |mut group: Candidates<'a>| {
            let without_result = group.open.and_then(|key| frozen.remove(&key));
            group.targets.extend(without_result.unwrap_or_default());
            self.evaluate(&group)
        };
        groups.into_iter().filter_map(evaluate).min()
    }

    fn now(&self) -> Micros {
        self.ledger.now.as_microsecond()
    }

    fn is_member(&self, target: &Target<'_>) -> bool {
        let shared = target.shared_key().and_then(|key| self.shared.get(key));
        shared.is_some_and(|shared| shared.incident.cause == self.cause)
    }

    /// Releases the members that have recovered or now have another problem. Returns the indexes of
    /// the members that have no new result.
    fn review_members(&mut self) -> BTreeMap<SharedKey, Vec<usize>> {
        let mut frozen: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for index in 0..self.targets.len() {
            let target = &self.targets[index];
            let Some(key) = target.shared_key().filter(|_| self.is_member(target)) else {
                continue;
            };
            let has_place = grouping::can_group(self.cause, target);
            if target.is_frozen() {
                frozen.entry(key).or_default().push(index);
            } else if self.cause != Cause::Certificate && target.result.state != TargetState::Down {
                self.release(index, Outcome::Recovered);
            } else if target.is_confirmed() && !(has_place && self.cause.lasts_in(target.result)) {
                self.release(index, Outcome::Merged);
            }
        }
        frozen
    }

    fn release(&mut self, index: usize, outcome: Outcome) {
        let target = &mut self.targets[index];
        if outcome == Outcome::Merged {
            target.record.came_from = target.shared_key();
        }
        let assignment = std::mem::take(&mut target.record.assignment);
        self.shared.leave(assignment, outcome, self.ledger);
    }

    /// Whether the target may have this cause, judging by its own record alone.
    fn is_suspect(&self, target: &Target<'_>) -> bool {
        match self.is_member(target) {
            true => target.is_frozen() || self.cause.lasts_in(target.result),
            false => {
                self.cause.shows_in(target.result)
                    && target.claim != Claim::Shared
                    && !target.record.ruled_out.contains(self.cause)
            }
        }
    }

    fn evaluate(&mut self, group: &Candidates<'a>) -> Option<Micros> {
        for &index in &group.targets {
            let target = &self.targets[index];
            // The target now fails at another address, or with another certificate.
            if self.is_member(target) && target.shared_key() != group.open && target.is_confirmed()
            {
                self.release(index, Outcome::Merged);
            }
        }
        let (mut affected, votes) = self.votes(group);
        let decision = self.decision(group, &affected, &votes);
        affected.retain(|index| self.is_suspect(&self.targets[*index]));
        if let Decision::Shared(onset) = decision {
            self.open_or_join(group, &affected, onset);
        } else if let Some(key) = group.open {
            self.mark_over(key, &affected, decision);
        }
        for &index in &affected {
            let claim = match decision {
                Decision::Shared(_) => Claim::Shared,
                _ if self.is_member(&self.targets[index]) => Claim::Shared,
                Decision::Pending { .. } => Claim::Pending,
                Decision::NotShared => continue,
            };
            self.targets[index].claim = claim;
        }
        match decision {
            Decision::Pending { due } => Some(due),
            Decision::Shared(_) | Decision::NotShared => None,
        }
    }

    /// Returns the indexes of the affected targets, and all votes. A failure that is known to have
    /// another cause has no vote.
    fn votes(&self, group: &Candidates<'a>) -> (Vec<usize>, Vec<Vote<'a>>) {
        let targets = || {
            group
                .targets
                .iter()
                .map(|index| (*index, &self.targets[*index]))
        };
        let suspects = || targets().map(|(_, it)| it).filter(|it| self.is_suspect(it));
        let reason = most_common(suspects().filter_map(|it| it.result.reason));
        let lasting =
            (group.open.and_then(|key| self.shared.get(key))).filter(|it| it.over_since.is_none());
        let joins_after = lasting.map_or(Micros::MIN, |shared| shared.onset.last_pass);
        let (mut affected, mut votes) = (Vec::new(), Vec::new());
        for (index, target) in targets() {
            let result = target.result;
            let could_join = || match self.cause {
                Cause::Certificate => true,
                Cause::Step if result.reason != reason => false,
                _ => result.problem_since().as_microsecond() > joins_after,
            };
            let is_affected = self.is_suspect(target) && (self.is_member(target) || could_join());
            let has_same_symptom = self.cause.shows_in(result)
                && (self.cause != Cause::Step || result.reason == reason);
            if is_affected {
                affected.push(index);
            }
            if is_affected || result.ok() || !(has_same_symptom || target.claim == Claim::Shared) {
                votes.push(Vote {
                    result,
                    is_affected,
                });
            }
        }
        votes.extend(group.healthy.iter().map(|result| Vote {
            result,
            is_affected: false,
        }));
        (affected, votes)
    }

    fn decision(
        &mut self,
        group: &Candidates<'a>,
        affected: &[usize],
        votes: &[Vote<'_>],
    ) -> Decision {
        let (cause, now) = (self.cause, self.now());
        let open = group.open.and_then(|key| self.shared.get(key));
        if cause == Cause::Certificate {
            // Having the same certificate is proof enough, so the times of the failures do not
            // matter.
            let confirmed = affected
                .iter()
                .filter(|index| self.targets[**index].is_confirmed());
            return match open.is_some() || confirmed.count() >= cause.minimum() {
                true => Decision::Shared(Onset {
                    first_failure: now,
                    last_pass: Micros::MIN,
                }),
                false => Decision::NotShared,
            };
        }
        if let Some(open) = open.filter(|open| open.over_since.is_none()) {
            return match quorum::still_holds(cause, votes, open.onset, now) {
                true => Decision::Shared(open.onset),
                false => Decision::NotShared,
            };
        }
        let evaluation = quorum::evaluate(cause, votes, now);
        for &index in affected {
            let target = &mut self.targets[index];
            if target.result.problem_since().as_microsecond() <= evaluation.unrelated_until {
                target.record.ruled_out.insert(cause);
            }
        }
        evaluation.decision
    }

    /// Moves the affected targets that are down into the group's incident, opening it if needed.
    fn open_or_join(&mut self, group: &Candidates<'a>, affected: &[usize], onset: Onset) {
        let joins = |index: &usize| {
            let target = &self.targets[*index];
            let is_down = target.result.state == TargetState::Down;
            target.is_confirmed()
                && (is_down || self.cause == Cause::Certificate)
                && !self.is_member(target)
        };
        let joiners: Vec<usize> = affected.iter().copied().filter(joins).collect();
        // Targets that are still under their thresholds count for the common labels. Otherwise each
        // would replace the incident when it joined.
        let failing = affected
            .iter()
            .map(|index| &self.targets[*index])
            .filter(|it| !it.is_frozen());
        let key = match group.open {
            Some(key) if joiners.is_empty() => Some(key),
            Some(key) => {
                let outsiders = failing.filter(|it| it.shared_key() != Some(key));
                self.shared.admit(key, outsiders, self.ledger);
                Some(key)
            }
            // A cause of higher precedence may still claim these targets.
            None if joiners.is_empty() || failing.clone().any(|it| it.claim == Claim::Pending) => {
                None
            }
            None => {
                let (identity, subject) = (group.identity.clone(), group.subject.clone());
                self.shared
                    .open(identity, subject, onset, failing, self.ledger)
            }
        };
        let Some((key, shared)) = key.and_then(|key| Some((key, self.shared.get_mut(key)?))) else {
            return;
        };
        (shared.onset, shared.over_since) = (onset, None);
        for index in joiners {
            self.shared.join(key, &mut self.targets[index], self.ledger);
        }
    }

    /// Marks the cause as over, and releases the members that have failed again since then. A
    /// member stays while its failure may mean that the cause has returned.
    fn mark_over(&mut self, key: SharedKey, affected: &[usize], decision: Decision) {
        let now = self.now();
        let Some(shared) = self.shared.get_mut(key) else {
            return;
        };
        let over_since = *shared
            .over_since
            .insert(shared.over_since.map_or(now, |it| it.min(now)));
        for &index in affected {
            let target = &mut self.targets[index];
            let has_failed_since = target.is_confirmed() && target.result.started_at() > over_since;
            let is_alone =
                decision == Decision::NotShared || target.record.ruled_out.contains(self.cause);
            if target.shared_key() == Some(key) && has_failed_since && is_alone {
                target.record.ruled_out.insert(self.cause);
                self.release(index, Outcome::Merged);
            }
        }
    }
}
