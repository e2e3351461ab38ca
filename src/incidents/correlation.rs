//! Looks for one kind of shared cause: has each group of targets judged, and moves targets into and
//! out of shared incidents accordingly.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grouping::{self, Candidates};
use super::ledger::Ledger;
use super::records::{Claim, SharedKey, StepView, Target};
use super::share::{self, Onset, Verdict, Vote};
use super::shared::{SharedIncidents, commonest};
use super::{Cause, Outcome};
use crate::results::{Micros, TargetState};

pub(super) struct Correlation<'a, 'b> {
    pub(super) cause: Cause,
    pub(super) steps: &'a [StepView<'a>],
    pub(super) targets: &'b mut [Target<'a>],
    pub(super) shared: &'b mut SharedIncidents,
    pub(super) ledger: &'b mut Ledger,
    /// What an incident of the network is called.
    pub(super) site: &'b Arc<str>,
}

impl<'a> Correlation<'a, '_> {
    /// Gives the time at which a share that is still pending is due.
    pub(super) fn apply(mut self) -> Option<Micros> {
        let mut frozen = self.review_members();
        let search = grouping::Search {
            cause: self.cause,
            steps: self.steps,
            targets: self.targets,
            shared: self.shared,
            site: self.site,
            now: self.now(),
        };
        let groups = search.candidates(|target| self.is_suspect(target));
        let judge = |mut group: Candidates<'a>| {
            let unheard = group.open.and_then(|key| frozen.remove(&key));
            group.targets.extend(unheard.unwrap_or_default());
            self.judge(&group)
        };
        groups.into_iter().filter_map(judge).min()
    }

    fn now(&self) -> Micros {
        self.ledger.now.as_microsecond()
    }

    fn is_member(&self, target: &Target<'_>) -> bool {
        let shared = target.shared_key().and_then(|key| self.shared.get(key));
        shared.is_some_and(|shared| shared.incident.cause == self.cause)
    }

    /// Lets go of the members that now have another problem. Gives those that have no new result.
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
        let holder = std::mem::take(&mut target.record.holder);
        self.shared.leave(holder, outcome, self.ledger);
    }

    /// Whether the target counts for the cause, as far as its own record tells.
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

    fn judge(&mut self, group: &Candidates<'a>) -> Option<Micros> {
        for &index in &group.targets {
            let target = &self.targets[index];
            // It has moved to another address or certificate, and fails there.
            if self.is_member(target) && target.shared_key() != group.open && target.is_confirmed()
            {
                self.release(index, Outcome::Merged);
            }
        }
        let (mut bad, votes) = self.votes(group);
        let verdict = self.verdict(group, &bad, &votes);
        bad.retain(|index| self.is_suspect(&self.targets[*index]));
        if let Verdict::Shared(onset) = verdict {
            self.share(group, &bad, onset);
        } else if let Some(key) = group.open {
            self.wind_down(key, &bad, verdict);
        }
        for &index in &bad {
            let claim = match verdict {
                Verdict::Shared(_) => Claim::Shared,
                _ if self.is_member(&self.targets[index]) => Claim::Shared,
                Verdict::Pending { .. } => Claim::Pending,
                Verdict::NotShared => continue,
            };
            self.targets[index].claim = claim;
        }
        match verdict {
            Verdict::Pending { due } => Some(due),
            Verdict::Shared(_) | Verdict::NotShared => None,
        }
    }

    /// The indexes of the targets that vote for the cause, and all votes. A failure that is known to
    /// have another cause counts neither way.
    fn votes(&self, group: &Candidates<'a>) -> (Vec<usize>, Vec<Vote<'a>>) {
        let targets = || {
            group
                .targets
                .iter()
                .map(|index| (*index, &self.targets[*index]))
        };
        let suspects = || targets().map(|(_, it)| it).filter(|it| self.is_suspect(it));
        let reason = commonest(suspects().filter_map(|it| it.result.reason));
        let lasting =
            (group.open.and_then(|key| self.shared.get(key))).filter(|it| it.over_since.is_none());
        let joins_after = lasting.map_or(Micros::MIN, |shared| shared.onset.last_pass);
        let (mut bad, mut votes) = (Vec::new(), Vec::new());
        for (index, target) in targets() {
            let result = target.result;
            let could_join = || match self.cause {
                Cause::Certificate => true,
                Cause::Step if result.reason != reason => false,
                _ => result.problem_since().as_microsecond() > joins_after,
            };
            let is_bad = self.is_suspect(target) && (self.is_member(target) || could_join());
            let looks_alike = self.cause.shows_in(result)
                && (self.cause != Cause::Step || result.reason == reason);
            if is_bad {
                bad.push(index);
            }
            if is_bad || result.ok() || !(looks_alike || target.claim == Claim::Shared) {
                votes.push(Vote { result, is_bad });
            }
        }
        votes.extend(group.healthy.iter().map(|result| Vote {
            result,
            is_bad: false,
        }));
        (bad, votes)
    }

    fn verdict(&mut self, group: &Candidates<'a>, bad: &[usize], votes: &[Vote<'_>]) -> Verdict {
        let (cause, now) = (self.cause, self.now());
        let open = group.open.and_then(|key| self.shared.get(key));
        if cause == Cause::Certificate {
            // That they have the same certificate is proof enough, whenever each began to fail.
            let confirmed = bad
                .iter()
                .filter(|index| self.targets[**index].is_confirmed());
            return match open.is_some() || confirmed.count() >= cause.minimum() {
                true => Verdict::Shared(Onset {
                    first_failure: now,
                    last_pass: Micros::MIN,
                }),
                false => Verdict::NotShared,
            };
        }
        if let Some(open) = open.filter(|open| open.over_since.is_none()) {
            return match share::still_holds(cause, votes, open.onset, now) {
                true => Verdict::Shared(open.onset),
                false => Verdict::NotShared,
            };
        }
        let judgement = share::judge(cause, votes, now);
        for &index in bad {
            let target = &mut self.targets[index];
            if target.result.problem_since().as_microsecond() <= judgement.own_until {
                target.record.ruled_out.insert(cause);
            }
        }
        judgement.verdict
    }

    /// Puts those of `bad` that are down into the group's incident.
    fn share(&mut self, group: &Candidates<'a>, bad: &[usize], onset: Onset) {
        let joins = |index: &usize| {
            let target = &self.targets[*index];
            let is_down = target.result.state == TargetState::Down;
            target.is_confirmed()
                && (is_down || self.cause == Cause::Certificate)
                && !self.is_member(target)
        };
        let joiners: Vec<usize> = bad.iter().copied().filter(joins).collect();
        // Those that are still under their thresholds count for the labels, or each would start a
        // new incident as it joined.
        let failing = bad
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
            // A cause that comes before this one may yet take them.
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

    /// The cause is over. A member that has failed again since then has a fault of its own, unless
    /// that may be the start of the cause's return.
    fn wind_down(&mut self, key: SharedKey, bad: &[usize], verdict: Verdict) {
        let now = self.now();
        let Some(shared) = self.shared.get_mut(key) else {
            return;
        };
        let over_since = *shared
            .over_since
            .insert(shared.over_since.map_or(now, |it| it.min(now)));
        for &index in bad {
            let target = &mut self.targets[index];
            let has_failed_since = target.is_confirmed() && target.result.started_at() > over_since;
            let is_alone =
                verdict == Verdict::NotShared || target.record.ruled_out.contains(self.cause);
            if target.shared_key() == Some(key) && has_failed_since && is_alone {
                target.record.ruled_out.insert(self.cause);
                self.release(index, Outcome::Merged);
            }
        }
    }
}
